#include "slurm/keyvalue.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/buf.h"
#include "base/text.h"

#define BLANKS " \t\r\v\f"

/* Append one physical line, less its comment and escapes, and say whether it continues. */
static bool append_physical(const char *line, struct buf *logical)
{
    for (const char *at = line; *at && *at != '\n' && *at != '#'; at++) {
        if (*at == '\\') {
            const char *next = ++at;

            next += strspn(next, BLANKS);
            if (!*next || *next == '\n' || (*next == '#' && next > at))
                return true;
        }
        buf_append(logical, at, 1);
    }
    return false;
}

/* Cut the pair at *cursor out of the line, in place, and move past it. */
static int take_pair(char **cursor, struct keyvalue *pair, struct err *err)
{
    char *key = *cursor, *key_end = key;

    while (isalnum((unsigned char)*key_end) || *key_end == '_' || *key_end == '.')
        key_end++;

    char *value = key_end + strspn(key_end, BLANKS);
    if (key_end == key || *value != '=')
        return err_set(err, 0,
                       "expected Key=Value, but found '%.60s' (a value with blanks needs "
                       "double quotes)",
                       text_trim(key));
    *key_end = '\0';
    value += 1 + strspn(value + 1, BLANKS);
    if (!*value)
        return err_set(err, 0, "%s has no value; write %s=\"\" for an empty one", key, key);

    char *quote = *value == '"' ? strchr(value + 1, '"') : NULL;
    bool quoted = quote && (!quote[1] || strchr(BLANKS, quote[1]));
    char *end = quoted ? quote : value + strcspn(value, BLANKS);

    *cursor = *end ? end + 1 : end;
    *end = '\0';
    pair->key = key;
    pair->value = quoted ? value + 1 : value;
    return 0;
}

int keyvalue_parse(const char *text,
                   int (*visit)(const struct keyvalue *pair, void *arg, struct err *err), void *arg,
                   struct err *err)
{
    unsigned number = 1;

    while (text) {
        AUTO_BUF struct buf logical = {0};
        struct keyvalue pair = {.line = number};

        buf_puts(&logical, "");
        for (bool continues = true; continues && text; number++) {
            continues = append_physical(text, &logical);
            text = text_next_line(text);
        }
        if (logical.failed)
            return err_set(err, ENOMEM, "line %u", pair.line);
        for (char *at = logical.data; *(at += strspn(at, BLANKS));)
            if (take_pair(&at, &pair, err) != 0 || visit(&pair, arg, err) != 0)
                return err_wrap(err, "line %u", pair.line);
    }
    return 0;
}
