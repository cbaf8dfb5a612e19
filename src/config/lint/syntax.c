/* R45: lines that Slurm cannot read, or reads otherwise than they look. */
#include "config/lint/parts.h"

#include <ctype.h>
#include <errno.h>

#include "slurm/conf/keyvalue.h"

/* What web pages and word processors put in place of plain characters. */
static const struct {
    const char *bytes, *plain, *name;
} lookalikes[] = {
    {"\xc2\xa0", " ", "non-breaking space (U+00A0)"},
    {"\xe2\x80\xaf", " ", "non-breaking space (U+202F)"},
    {"\xe2\x80\x8b", "", "zero-width space (U+200B)"},
    {"\xef\xbb\xbf", "", "byte-order mark (U+FEFF)"},
    {"\xe2\x80\x93", "-", "dash (U+2013)"},
    {"\xe2\x80\x9c", "\"", "curly quote (U+201C)"},
    {"\xe2\x80\x9d", "\"", "curly quote (U+201D)"},
};

static const char *parse_error(const struct lint *lint, const struct conf_line *line)
{
    return lint_text(lint, "Parse error in file %s line %u", basename(line->file->path),
                     line->row + line->row_count - 1);
}

static bool is_refused(const struct conf_line *line)
{
    bool refused = line->junk || (!line->is_record && line->pairs.count > 1) ||
                   (line->included && !line->included->text);

    list_each (pair, line->pairs)
        refused |= pair->fault != CONF_FINE;
    return refused;
}

static bool check_lookalikes(struct lint *lint, const struct conf_line *line)
{
    AUTO_BUF struct buf plain = {0};
    const char *name = NULL, *copied = line->text;

    for (const char *at = copied; *at; at++) {
        for (size_t i = 0; (*at & 0x80) && i < COUNT_OF(lookalikes); i++) {
            if (text_after(at, lookalikes[i].bytes)) {
                buf_printf(&plain, "%.*s%s", (int)(at - copied), copied, lookalikes[i].plain);
                copied = at + strlen(lookalikes[i].bytes);
                name = name ?: lookalikes[i].name;
            }
        }
    }
    if (!name)
        return false;
    buf_puts(&plain, copied);
    lint_report(
        lint, error_if(is_refused(line)), RULE_BAD_SYNTAX, .line = line,
        .text = lint_text(
            lint, "The line holds a %s, which Slurm takes for a letter like any other.", name),
        .says = is_refused(line) ? parse_error(lint, line) : NULL, .advice = "Type the line anew.",
        .fix = text_trim(arena_take(lint->arena, &plain)));
    return true;
}

static void check_include(struct lint *lint, const struct conf_line *line)
{
    const struct conf_file *file = line->included;
    const char *after = line->text + strlen("Include");
    bool indented = strchr(KEYVALUE_BLANKS, *line->text),
         bare = !indented && text_after(after + strspn(after, KEYVALUE_BLANKS), line->include) &&
                *line->include;

    if (!bare || line->junk)
        lint_error(
            lint, RULE_BAD_SYNTAX, .line = line,
            .text = "Slurm takes Include only in the first column, followed by one path with no "
                    "'=', quotes or blanks.",
            .says = strpbrk(line->text, "\"'") && !indented ? "s_p_parse_file: cannot stat file"
                                                            : parse_error(lint, line),
            .advice = "Write it so.",
            .fix = line->junk || !*line->include ? NULL
                                                 : lint_text(lint, "Include %s", line->include));
    else if (!file->text && strpbrk(line->include, "*?["))
        lint_error(lint, RULE_BAD_SYNTAX, .line = line,
                   .text = "Slurm expands no wildcards in Include.",
                   .says = lint->release >= 2311 ? "Slurm does not support glob parsing"
                                                 : "s_p_parse_file: cannot stat file",
                   .advice = "Give each file an Include line of its own.");
    else if (!file->text && strstr(file->path, "%c"))
        lint_error(lint, RULE_BAD_SYNTAX, .line = line,
                   .text = "%c stands for the ClusterName, which is not set before this line.",
                   .advice = "Move ClusterName up.");
    else if (!file->text)
        lint_error(lint, RULE_BAD_SYNTAX, .line = line,
                   .text = lint_text(lint, "The Include fails: %s.", file->problem.text),
                   .says = file->problem.code == ENOENT ? "s_p_parse_file: cannot stat file" : NULL,
                   .advice = file->problem.code == ENOENT
                                 ? "Correct the path. A relative one starts at the folder of "
                                   "slurm.conf, also in an included file."
                                 : "Correct or delete the line.");
    else if (file->is_spare)
        lint_note(lint, RULE_BAD_SYNTAX, .line = line,
                  .text = lint_text(lint, "That file is not here, so %s was read in its place.",
                                    file->path),
                  .advice = "Make sure that the cluster has it.");
}

/* The likeliest repair, for junk that follows this pair. */
static const char *mend_junk(const struct lint *lint, const struct conf_pair *pair,
                             const char **advice)
{
    const char *text = pair->line->text, *junk = pair->line->junk;

    if (*junk == ',' || text[pair->end - 1] == ',') {
        *advice = "Leave out the blank in the list.";
        return lint_text(lint, "%.*s%s", (int)pair->end, text, junk);
    }
    if (*pair->value == '\'' && strchr(junk, '\'')) {
        char *fix = lint_text(lint, "%s", text);

        *advice = "Single quotes mean nothing to Slurm; use double ones.";
        *strchr(fix + pair->start, '\'') = *strchr(fix + (junk - text), '\'') = '"';
        return fix;
    }
    *advice = "Put a value with blanks in double quotes, or start a comment with #.";
    return strpbrk(junk, "=\"") || strchr(pair->value, '"')
               ? NULL
               : lint_text(lint, "%.*s%s=\"%s %s\"", (int)pair->start, text, pair->name,
                           pair->value, junk);
}

static void check_junk(struct lint *lint, const struct conf_line *line)
{
    const struct conf_pair *before = NULL;
    const char *advice = "Write Key=Value, or start a comment with #.", *fix = NULL;

    list_each (pair, line->pairs)
        if (line->text + pair->start < line->junk)
            before = pair;
    if (before)
        fix = mend_junk(lint, before, &advice);
    lint_error(lint, RULE_BAD_SYNTAX, .line = line, .pair = before, .fix = fix, .advice = advice,
               .says = parse_error(lint, line),
               .text = lint_text(lint, "'%.*s' is not Key=Value, so Slurm refuses the file.",
                                 (int)MIN(strcspn(line->junk, KEYVALUE_BLANKS), 60), line->junk));
}

static void check_crowding(struct lint *lint, const struct conf_line *line)
{
    const struct conf_pair *first = line->pairs.items[0], *second = line->pairs.items[1];
    const char *row = conf_source_row(lint->arena, line, line->row);

    /* A record's stray tail is reported for its first key. */
    if (!first->key)
        return;
    if (strchr(text_trim(lint_text(lint, "%s", row)), '\r'))
        lint_error(lint, RULE_BAD_SYNTAX, .line = line,
                   .text = "Lines end in a bare carriage return, so Slurm sees them as one.",
                   .says = parse_error(lint, line),
                   .advice = "Convert the file with: tr '\\r' '\\n'");
    else
        lint_error(lint, RULE_BAD_SYNTAX, .pair = second, .says = parse_error(lint, line),
                   .text = lint_text(lint, "%s must have its line to itself.", first->name),
                   .advice = "Start a new line for each setting.",
                   .fix = lint_text(lint, "%.*s\n%s", (int)first->end, line->text,
                                    line->text + second->start));
}

static void check_number(struct lint *lint, const struct conf_pair *pair)
{
    const char *value = pair->value, *last = value + strlen(value) - 1;
    struct reading decimal = text_number(value);

    if (*value == '0' && decimal.known && decimal.value != pair->number)
        lint_warning(lint, RULE_BAD_SYNTAX, .pair = pair,
                     .text = lint_text(
                         lint,
                         "A leading zero makes a number octal, so Slurm reads %s as %" PRIu64 ".",
                         value, pair->number),
                     .advice = "Leave the zero out.",
                     .fix = lint_with(lint, pair, value + strspn(value, "0")));
    else if (isdigit((unsigned char)*value) && tolower((unsigned char)*last) == 'k')
        lint_warning(lint, RULE_BAD_SYNTAX, .pair = pair,
                     .text = lint_text(
                         lint,
                         "K means times 1024, not kilobytes, so Slurm reads %s as %" PRIu64 "%s.",
                         value, pair->number, strstr(pair->key->name, "Mem") ? " MiB" : ""),
                     .advice = "Write the plain number.",
                     .fix = lint_with(lint, pair, lint_text(lint, "%" PRIu64, pair->number)));
}

static void check_fault(struct lint *lint, const struct conf_pair *pair)
{
    static const char *const problems[] = {[CONF_NOT_A_NUMBER] = "is not a valid number",
                                           [CONF_NEGATIVE] = "is less than zero",
                                           [CONF_TOO_LARGE] = "is out of range",
                                           [CONF_NOT_A_BOOL] = "is not a valid option"};
    const char *advice = pair->fault == CONF_NOT_A_BOOL ? "Write YES or NO."
                                                        : "Write a whole number that fits.",
               *better = NULL;
    struct reading decimal = text_number(pair->value);
    uint64_t bytes;

    if (pair->fault == CONF_NOT_A_NUMBER && decimal.known) {
        advice = "A leading zero makes a number octal; leave it out.";
        better = lint_text(lint, "%" PRIu64, decimal.value);
    } else if (pair->fault == CONF_NOT_A_NUMBER &&
               (strstr(pair->key->name, "Mem") || strcmp(pair->key->name, "TmpDisk") == 0) &&
               units_parse_size(pair->value, &bytes, NULL) == 0) {
        advice = "Write it in MiB, with no unit.";
        better = lint_text(lint, "%" PRIu64, bytes / MIB);
    }
    lint_error(lint, RULE_BAD_SYNTAX, .pair = pair, .advice = advice,
               .fix = better ? lint_with(lint, pair, better) : NULL,
               .text =
                   lint_text(lint, "'%.60s' cannot be a value of %s, so Slurm refuses the file.",
                             pair->value, pair->key->name),
               .says = pair->fault == CONF_NOT_A_BOOL
                           ? lint_text(lint, "\"%.60s\" %s for \"%s\"", pair->value,
                                       problems[pair->fault], pair->name)
                           : lint_text(lint, "%s value (%.60s) %s", pair->name, pair->value,
                                       problems[pair->fault]));
}

static void check_pair(struct lint *lint, const struct conf_pair *pair)
{
    const struct conf_line *line = pair->line;
    const char *first =
        arena_copy(lint->arena, pair->value, pair->spaced ? strcspn(pair->value, "=") : 0);
    bool swallows = pair->spaced && strchr(pair->value, '=') &&
                    conf_keys_find(&lint->conf->keys, line->section, first);

    if (pair->empty)
        lint_error(lint, RULE_BAD_SYNTAX, .pair = pair, .says = parse_error(lint, line),
                   .fix = lint_without(lint, pair),
                   .text =
                       lint_text(lint, "%s has no value, so Slurm refuses the file.", pair->name),
                   .advice = "Leave it out, or write \"\" for an empty value.");
    else if (swallows)
        lint_report(
            lint, error_if(pair->fault != CONF_FINE), RULE_BAD_SYNTAX, .pair = pair,
            .text = lint_text(
                lint, "%s has no value, so Slurm takes the next pair for it, and %s is never set.",
                pair->name, first),
            .advice = "Give it a value, or leave it out.",
            .fix = conf_edit_replace(lint->arena, pair, pair->value));
    else if (pair->fault != CONF_FINE)
        check_fault(lint, pair);
    else if (pair->key->type != CONF_TEXT && pair->key->type != CONF_BOOL &&
             pair->key->type != CONF_REAL && *pair->value)
        check_number(lint, pair);
    else if (*pair->value == '"' &&
             !strchr(line->text + pair->start + strcspn(line->text + pair->start, "\"") + 1, '"') &&
             strchr(conf_source_row(lint->arena, line, pair->row), '#'))
        lint_warning(
            lint, RULE_BAD_SYNTAX, .pair = pair,
            .text = lint_text(lint, "# starts a comment even inside quotes, so %s is just %.60s.",
                              pair->name, pair->value),
            .advice = "Write \\# for it.",
            .fix = line->row_count == 1 ? conf_source_row(lint->arena, line, pair->row) : NULL);
    if (pair->sign)
        lint_warning(
            lint, RULE_BAD_SYNTAX, .pair = pair,
            .text =
                lint_text(lint, "Slurm reads %c= as a plain =, so this replaces any earlier %s.",
                          pair->sign, pair->name),
            .advice = "Give the whole value once.", .fix = lint_with(lint, pair, pair->value));
}

static void check_mark(struct lint *lint, const struct conf_file *file)
{
    struct conf_line *line = ARENA_NEW(lint->arena, struct conf_line);

    if (!file->has_bom)
        return;
    *line = (struct conf_line){
        file,     file->text,     "",
        .row = 1, .row_count = 1, .order = file->lines.count > 0 ? file->lines.items[0]->order : 0};
    lint_error(lint, RULE_BAD_SYNTAX, .line = line, .says = parse_error(lint, line),
               .text = "The file starts with a byte-order mark (BOM), so Slurm refuses it.",
               .advice =
                   "Save it as UTF-8 without one, or run: sed -i '1s/^\\xef\\xbb\\xbf//' FILE");
}

static void check_line(struct lint *lint, const struct conf_line *line)
{
    if (line->included)
        check_mark(lint, line->included);
    if (check_lookalikes(lint, line))
        return;
    if (line->included) {
        check_include(lint, line);
    } else if (line->junk) {
        check_junk(lint, line);
    } else if (!line->is_record && line->pairs.count > 1) {
        check_crowding(lint, line);
    } else {
        for (size_t i = 0; i < MIN(line->pairs.count, LINT_MAX_PAIRS); i++)
            if (line->pairs.items[i]->key)
                check_pair(lint, line->pairs.items[i]);
    }
}

void lint_syntax(struct lint *lint)
{
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++) {
        const struct conf_file *file = lint->conf->files[kind];

        check_mark(lint, file);
        if (!file->text && file->problem.code != ENOENT)
            lint_report(lint, error_if(file->problem.code != EACCES), RULE_BAD_SYNTAX, .file = file,
                        .text = lint_text(lint, "Not checked: %s.", file->problem.text),
                        .advice = "Make it a readable text file.");
    }
    list_each (line, lint->conf->lines)
        check_line(lint, line);
}
