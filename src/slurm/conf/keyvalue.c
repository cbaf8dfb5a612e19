#include "slurm/conf/keyvalue.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"

static bool is_blank(char c)
{
    return c != '\0' && strchr(KEYVALUE_BLANKS, c) != NULL;
}

bool keyvalue_join(const char *row, struct buf *logical)
{
    const char *at = row;

    for (;;) {
        size_t plain = strcspn(at, "\n#\\");

        buf_append(logical, at, plain);
        if (at[plain] != '\\')
            return false;

        const char *escaped = at + plain + 1;
        const char *next = keyvalue_skip_blanks(escaped);
        if (!*next || *next == '\n' || (*next == '#' && next > escaped))
            return true;
        buf_append(logical, escaped, 1);
        at = escaped + 1;
    }
}

unsigned keyvalue_take_line(const char **cursor, struct buf *logical, struct buf *row_ends)
{
    unsigned rows = 0;
    bool continues;

    do {
        continues = keyvalue_join(*cursor, logical);
        if (row_ends)
            buf_append(row_ends, &logical->size, sizeof(logical->size));
        *cursor = text_next_line(*cursor);
        rows++;
    } while (continues && *cursor);
    return rows;
}

/* Return the quote that closes the value at `value`, or NULL if it is not in quotes as a whole. */
static const char *closing_quote(const char *value)
{
    if (*value != '"')
        return NULL;

    const char *quote = strchr(value + 1, '"');
    if (quote && (!quote[1] || is_blank(quote[1])))
        return quote;
    return NULL;
}

enum keyvalue_match keyvalue_match(const char *text, struct keyvalue_span *span)
{
    const char *at = text;

    while (isalnum((unsigned char)*at) || *at == '_' || *at == '.')
        at++;
    *span = (struct keyvalue_span){.key_length = (size_t)(at - text)};
    at = keyvalue_skip_blanks(at);
    if (*at && strchr("+-*/", *at)) {
        span->sign = *at;
        at++;
    }
    if (span->key_length == 0 || *at != '=')
        return KEYVALUE_NO_PAIR;
    span->spaced = is_blank(at[1]);
    at = keyvalue_skip_blanks(at + 1);

    const char *quote = closing_quote(at);
    if (quote) {
        span->value = at + 1;
        span->value_length = (size_t)(quote - span->value);
        span->end = quote + 1;
    } else {
        span->value = at;
        span->value_length = strcspn(at, KEYVALUE_BLANKS);
        span->end = at + span->value_length;
    }
    if (!*at)
        return KEYVALUE_NO_VALUE;
    return KEYVALUE_PAIR;
}

/* Cut the pair at *cursor out of the line, in place, and move to what follows its blanks.  Return
 * 0, or -1 if no pair with a value stands there. */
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

    *cursor = key + (keyvalue_skip_blanks(span.end) - key);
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
        number += keyvalue_take_line(&text, &logical, NULL);
        if (logical.failed)
            return err_set(err, ENOMEM, "line %u", pair.line);

        char *at = logical.data + strspn(logical.data, KEYVALUE_BLANKS);
        while (*at)
            if (take_pair(&at, &pair, err) != 0 || visit(&pair, arg, err) != 0)
                return err_wrap(err, "line %u", pair.line);
    }
    return 0;
}
