/* R47: gpuward.conf.  Each line goes through the real parser alone, so that one slip hides none. */
#include "config/lint/parts.h"

#include "base/spelling.h"
#include "health/finding.h"
#include "slurm/conf/keyvalue.h"

static void check_names(struct lint *lint, const struct conf_line *line)
{
    struct texts known = {0};
    struct keyvalue_span span;

    list_add(lint->arena, known, "NodeName");
    for (size_t i = 0; settings_key_name(i); i++)
        list_add(lint->arena, known, settings_key_name(i));
    for (const char *at = line->text;
         keyvalue_match(at += strspn(at, KEYVALUE_BLANKS), &span) == KEYVALUE_PAIR; at = span.end) {
        const char *name = arena_copy(lint->arena, at, span.key_length);
        const char *nearest = spelling_nearest(name, known);

        if (nearest && strcasecmp(nearest, name) == 0)
            continue;
        lint_warning(lint, RULE_BAD_GPUWARD_CONF, .line = line,
                     .text = lint_text(lint, "gpuward has no setting %s, and ignores it.", name),
                     .advice = nearest ? lint_text(lint, "Did you mean %s?", nearest) : NULL,
                     .fix = nearest ? lint_text(lint, "%.*s%s%s", (int)(at - line->text),
                                                line->text, nearest, at + span.key_length)
                                    : NULL);
    }
}

static void check_verdicts(struct lint *lint, const struct conf_line *line, const char *verdicts)
{
    struct texts entries = arena_split(lint->arena, verdicts);

    list_each (entry, entries) {
        const char *pattern = arena_copy(lint->arena, entry, strcspn(entry, ":"));

        if (!finding_pattern_is_known(pattern))
            lint_warning(lint, RULE_BAD_GPUWARD_CONF, .line = line,
                         .text = lint_text(
                             lint,
                             "'gpuward check' has no finding %s, so this verdict does nothing.",
                             pattern));
    }
}

static void check_line(struct lint *lint, const struct conf_line *line, struct settings *scratch)
{
    const char *text = conf_escape(lint->arena, line->text);
    struct err err;
    int result = settings_parse(scratch, text, strlen(text), &err);
    struct texts ids = arena_split(lint->arena, scratch->lint_ignore);

    check_verdicts(lint, line, scratch->verdicts);
    settings_free(scratch);
    if (result != 0)
        lint_warning(lint, RULE_BAD_GPUWARD_CONF, .line = line,
                     .text = lint_text(lint, "gpuward will go on without any of this file: %s.",
                                       text_after(err.text, "line 1: ") ?: err.text));
    else
        check_names(lint, line);
    list_each (id, ids) {
        if (rule_for_id(id))
            lint->ignore = conf_list_with(lint->arena, lint->ignore, id);
        else
            lint_warning(lint, RULE_BAD_GPUWARD_CONF, .line = line,
                         .text = lint_text(lint, "No rule is called %s; they are %s.", id,
                                           rule_id_range().text));
    }
}

void lint_settings(struct lint *lint)
{
    struct conf_file *file = ARENA_NEW(lint->arena, struct conf_file);
    struct settings *scratch = ARENA_NEW(lint->arena, struct settings);
    const char *text = lint->options->settings_text;
    unsigned row = 1;

    file->path = lint->options->settings_path;
    for (const char *at = text ? text_after(text, "\xef\xbb\xbf") ?: text : NULL; at;) {
        struct conf_line *line = ARENA_NEW(lint->arena, struct conf_line);
        struct buf joined = {0};

        *line = (struct conf_line){file, at, .row = row, .order = lint->conf->lines.count + row};
        for (bool continues = true; continues && at; at = text_next_line(at), row++)
            continues = keyvalue_join(at, &joined);
        line->row_count = row - line->row;
        line->text = text_trim(arena_take(lint->arena, &joined));
        if (*line->text)
            check_line(lint, line, scratch);
    }
}
