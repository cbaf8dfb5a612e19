#include "slurm/conf/keyvalue.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"

bool keyvalue_join(const char *line, struct buf *logical)
{
    for (const char *at = line;; at++) {
        size_t plain = strcspn(at, "\n#\\");

        buf_append(logical, at, plain);
        at += plain;
        if (*at++ != '\\')
            return false;

        const char *next = at + strspn(at, KEYVALUE_BLANKS);
        if (!*next || *next == '\n' || (*next == '#' && next > at))
            return true;
        buf_append(logical, at, 1);
    }
}

enum keyvalue_match keyvalue_match(const char *text, struct keyvalue_span *span)
{
    const char *at = text;

    while (isalnum((unsigned char)*at) || *at == '_' || *at == '.')
        at++;
    *span = (struct keyvalue_span){.key_length = (size_t)(at - text)};
    at += strspn(at, KEYVALUE_BLANKS);
    if (*at && strchr("+-*/", *at))
        span->sign = *at++;
    if (span->key_length == 0 || *at++ != '=')
        return KEYVALUE_NO_PAIR;
    span->spaced = *at && strchr(KEYVALUE_BLANKS, *at);
    at += strspn(at, KEYVALUE_BLANKS);
    span->value = span->end = at;
    if (!*at)
        return KEYVALUE_NO_VALUE;

    const char *quote = *at == '"' ? strchr(at + 1, '"') : NULL;
    bool quoted = quote && (!quote[1] || strchr(KEYVALUE_BLANKS, quote[1]));
    span->value = at + quoted;
    span->value_length = quoted ? (size_t)(quote - span->value) : strcspn(at, KEYVALUE_BLANKS);
    span->end = span->value + span->value_length + quoted;
    return KEYVALUE_PAIR;
}

/* Cut the pair at *cursor out of the line, in place, and move past it. */
static int take_pair(char **cursor, struct keyvalue *pair, struct err *err)
{
    struct keyvalue_span span;
    char *key = *cursor;
    enum keyvalue_match match = keyvalue_match(key, &span);

    if (match == KEYVALUE_NO_PAIR || span.sign)
        return err_set(err, 0,
                       "expected Key=Value, but found '%.60s' (a value with blanks needs "
                       "double quotes)",
                       text_trim(key));
    key[span.key_length] = '\0';
    if (match == KEYVALUE_NO_VALUE)
        return err_set(err, 0, "%s has no value; write %s=\"\" for an empty one", key, key);

    *cursor = key + (span.end - key) + (*span.end != '\0');
    key[(size_t)(span.value - key) + span.value_length] = '\0';
    pair->key = key;
    pair->value = span.value;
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
            continues = keyvalue_join(text, &logical);
            text = text_next_line(text);
        }
        if (logical.failed)
            return err_set(err, ENOMEM, "line %u", pair.line);
        for (char *at = logical.data; *(at += strspn(at, KEYVALUE_BLANKS));)
            if (take_pair(&at, &pair, err) != 0 || visit(&pair, arg, err) != 0)
                return err_wrap(err, "line %u", pair.line);
    }
    return 0;
}
