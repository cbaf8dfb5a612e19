#include "slurm/query/show.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

#define BLANKS " \t\r"

enum { FIELD_INDENT = 3 };

static bool is_free_text(const char *word)
{
    return text_after(word, "Reason=") || text_after(word, "Comment=") ||
           text_after(word, "Extra=");
}

/* pdsh and clush put the host before each line. */
static const char *skip_host(const char *line)
{
    size_t length = strcspn(line, BLANKS "=\n");

    return length > 0 && line[length - 1] == ':' && line[length] == ' ' ? line + length + 1 : line;
}

struct show_records show_parse(struct arena *arena, const char *text, const char *first)
{
    struct show_records records = {0};
    struct show_record *record = NULL;

    for (const char *line = text; line; line = text_next_line(line)) {
        const char *at = skip_host(line);
        size_t indent = strspn(at, BLANKS);
        const char *name = indent < FIELD_INDENT ? text_after(at + indent, first) : NULL;

        if (name) {
            record = ARENA_NEW(arena, struct show_record);
            record->name = arena_copy(arena, name, strcspn(name, BLANKS "\n"));
            list_add(arena, records, record);
        }
        while (record && !strchr("\n", *(at += strspn(at, BLANKS)))) {
            size_t length = strcspn(at, is_free_text(at) ? "\r\n" : BLANKS "\n");

            if (memchr(at, '=', length))
                list_add(arena, record->fields, arena_copy(arena, at, length));
            at += length;
        }
    }
    return records;
}

struct show_record *show_parse_config(struct arena *arena, const char *text)
{
    struct show_record *record = ARENA_NEW(arena, struct show_record);

    for (const char *line = text; line; line = text_next_line(line)) {
        char *value = arena_copy(arena, line, strcspn(line, "\n")), *key = strsep(&value, "=");

        if (value)
            list_add(arena, record->fields,
                     arena_format(arena, "%s=%s", text_trim(key), text_trim(value)));
    }
    return record;
}

const char *show_get(const struct show_record *record, const char *key)
{
    size_t length = strlen(key);

    if (!record)
        return NULL;
    list_each (field, record->fields) {
        if (strncasecmp(field, key, length) != 0 || field[length] != '=')
            continue;

        const char *value = field + length + 1;
        return strcmp(value, "(null)") == 0 || strcmp(value, "N/A") == 0 ? "" : value;
    }
    return NULL;
}
