/* This file writes down what a check of the site found, and the steps that would close the gap. */
#include "doctor/site/site.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/escape.h"
#include "base/fs.h"
#include "base/text.h"
#include "slurm/conf/edit.h"
#include "slurm/conf/keyvalue.h"

void site_say(struct site_result *result, enum severity status, const char *fmt, ...)
{
    char text[2 * PATH_MAX];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    result->base.severity = status;
    result->base.text = arena_format(result->site->arena, "%s", text);
}

/* Append a step to the fix.  With a `line` of 0, it names no lines. */
static void add_step(struct site_result *result, const char *action, const char *file,
                     unsigned line, unsigned count, const char *text)
{
    const struct reading first_line = {.known = line != 0, .value = line};
    const struct reading line_count = {.known = line != 0, .value = count};
    json_t *step = json_object_of((struct json_member[]){
        {"action", json_string(action)},
        {"file", json_from_text(file)},
        {"line", json_from_reading(first_line)},
        {"line_count", json_from_reading(line_count)},
        {"text", json_from_text(text)},
        {0},
    });

    json_array_append_new(result->fix, step);
}

void fix_add(struct site_result *result, const char *file, const char *text)
{
    add_step(result, "add", file, 0, 0, text);
}

void fix_replace(struct site_result *result, const char *file, unsigned line, unsigned count,
                 const char *text)
{
    add_step(result, "replace", file, line, count, text);
}

void fix_run(struct site_result *result, const char *const *words)
{
    const struct site *site = result->site;
    const char *command = site_quote(site, words[0]);

    for (size_t i = 1; words[i]; i++)
        command = arena_format(site->arena, "%s %s", command, site_quote(site, words[i]));
    add_step(result, "run", NULL, 0, 0, command);
}

const char *site_slurm_line(const struct site *site, const char *key, const char *value)
{
    if (strchr(value, ' '))
        value = arena_format(site->arena, "\"%s\"", value);
    return conf_escape(site->arena, arena_format(site->arena, "%s=%s", key, value));
}

void fix_slurm_key(struct site_result *result, const char *key, const char *value)
{
    const struct conf_pair *pair = conf_setting(result->site->conf, key);
    const char *text = site_slurm_line(result->site, key, value);

    if (pair)
        fix_replace(result, pair->line->file->path, pair->line->row, pair->line->row_count, text);
    else
        fix_add(result, result->site->conf->files[SLURM_CONF]->path, text);
}

/* Return true if `line` starts with `key`, and is one pair and no more. */
static bool is_only_pair(const char *line, const char *key)
{
    struct keyvalue_span span;

    if (strncasecmp(line, key, strlen(key)) != 0)
        return false;
    return keyvalue_match(line, &span) == KEYVALUE_PAIR && !*span.end;
}

/* The last line that mentions the key is replaced.  If that has more on it, such as NodeName=, a
 * new line is added instead, since the last value holds. */
void fix_setting(struct site_result *result, const char *key, const char *value)
{
    const struct site *site = result->site;
    const char *text = arena_format(site->arena, "%s=%s", key, value);
    struct texts lines = site_read_lines(site, site->settings_path);
    unsigned alone_at = 0;
    bool continued = false;

    for (size_t i = 0; i < lines.count; i++) {
        struct buf joined = {0};
        bool continues = keyvalue_join(lines.items[i], &joined);
        const char *line = text_trim(arena_take(site->arena, &joined));

        if (strcasestr(line, key)) {
            alone_at = 0;
            if (!continued && !continues && is_only_pair(line, key))
                alone_at = (unsigned)i + 1;
        }
        continued = continues;
    }
    if (alone_at)
        fix_replace(result, site->settings_path, alone_at, 1, text);
    else
        fix_add(result, site->settings_path, text);
}

struct texts site_read_lines(const struct site *site, const char *path)
{
    AUTO_BUF struct buf text = {0};
    struct texts lines = {0};

    if (!fs_try_load(path, &text) || text.size == 0 || memchr(text.data, '\0', text.size))
        return lines;
    for (const char *line = text.data; line; line = text_next_line(line))
        list_add(site->arena, lines, arena_copy(site->arena, line, strcspn(line, "\n")));
    return lines;
}

const char *site_quote(const struct site *site, const char *word)
{
    struct buf quoted = {0};

    escape_shell(&quoted, word);
    return arena_take(site->arena, &quoted);
}
