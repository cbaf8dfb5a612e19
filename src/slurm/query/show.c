#include "slurm/query/show.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "slurm/query/parts.h"

#define BLANKS " \t\r"

/* Return true if `word` starts with a key whose value is a person's own text. */
static bool starts_free_text(const char *word)
{
    static const char *const keys[] = {"Reason=", "Comment=", "Extra=", "JobName="};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (text_after(word, keys[i]))
            return true;
    return false;
}

/* Put the line's next Key=Value in `pair`, and move *cursor past it.  Words without "=" are
 * skipped.  Return false at the end of the line. */
static bool take_pair(const char **cursor, struct field *pair)
{
    for (;;) {
        const char *word = *cursor + strspn(*cursor, BLANKS);
        size_t length = strcspn(word, BLANKS "\n");

        if (length == 0)
            return false;
        if (starts_free_text(word))
            length = strcspn(word, "\n");
        *cursor = word + length;
        if (memchr(word, '=', length)) {
            *pair = (struct field){.text = word, .length = length};
            return true;
        }
    }
}

bool show_line_is(const char *line, size_t indent, const char *key)
{
    if (strspn(line, " ") != indent)
        return false;

    const char *rest = text_after(line + indent, key);
    return rest && *rest == '=';
}

struct field show_line_get(const char *line, const char *key)
{
    struct field rest, found_key;

    while (take_pair(&line, &rest)) {
        field_take(&rest, "=", &found_key);
        if (field_is(found_key, key))
            return rest;
    }
    return field_of("");
}

/* Return the line without the "host:" that pdsh and clush put before it. */
static const char *skip_host(const char *line)
{
    size_t length = strcspn(line, BLANKS "=\n");

    if (length > 0 && line[length - 1] == ':' && line[length] == ' ')
        return line + length + 1;
    return line;
}

/* Add each Key=Value of the line to the record. */
static void add_pairs(struct arena *arena, struct show_record *record, const char *line)
{
    struct field pair;

    while (take_pair(&line, &pair)) {
        char *copy = arena_copy(arena, pair.text, pair.length);

        copy[strcspn(copy, "\r")] = '\0'; /* free text in a file that was saved on Windows */
        list_add(arena, record->fields, copy);
    }
}

struct show_records show_parse(struct arena *arena, const char *text, const char *first)
{
    struct show_records records = {0};
    struct show_record *record = NULL;

    for (const char *line = text; line; line = text_next_line(line)) {
        const char *start = skip_host(line);
        size_t indent = strspn(start, BLANKS);
        const char *name = text_after(start + indent, first);

        if (name && indent < SHOW_FIELD_INDENT) {
            record = ARENA_NEW(arena, struct show_record);
            record->name = arena_copy(arena, name, strcspn(name, BLANKS "\n"));
            list_add(arena, records, record);
        }
        if (record)
            add_pairs(arena, record, start);
    }
    return records;
}

struct show_record *show_parse_config(struct arena *arena, const char *text)
{
    struct show_record *record = ARENA_NEW(arena, struct show_record);

    for (const char *line = text; line; line = text_next_line(line)) {
        char *value = arena_copy(arena, line, strcspn(line, "\n"));
        char *key = strsep(&value, "=");

        if (!value)
            continue;

        const char *pair = arena_format(arena, "%s=%s", text_trim(key), text_trim(value));
        list_add(arena, record->fields, pair);
    }
    return record;
}

const char *show_get(const struct show_record *record, const char *key)
{
    size_t length = strlen(key);

    if (!record)
        return NULL;
    list_each (pair, record->fields) {
        if (strncasecmp(pair, key, length) != 0 || pair[length] != '=')
            continue;

        const char *value = pair + length + 1;
        if (field_is_unset(field_of(value)))
            return "";
        return value;
    }
    return NULL;
}

const char *show_text(const struct show_record *record, const char *key)
{
    return text_or(show_get(record, key), "");
}
