/* The parser of the delimited rows that squeue and sinfo print, and of the values in any answer. */
#include "slurm/query/parts.h"

#include <string.h>

#include "base/text.h"

struct field field_of(const char *text)
{
    return (struct field){.text = text, .length = strlen(text)};
}

bool field_take(struct field *rest, const char *delimiter, struct field *field)
{
    const char *end = memmem(rest->text, rest->length, delimiter, strlen(delimiter));
    size_t taken = rest->length;

    *field = *rest;
    if (end) {
        field->length = (size_t)(end - rest->text);
        taken = field->length + strlen(delimiter);
    }
    rest->text += taken;
    rest->length -= taken;
    return end != NULL;
}

bool field_is(struct field field, const char *text)
{
    return field.length == strlen(text) && field_starts_with(field, text);
}

bool field_starts_with(struct field field, const char *prefix)
{
    size_t length = strlen(prefix);

    return field.length >= length && memcmp(field.text, prefix, length) == 0;
}

bool field_is_unset(struct field field)
{
    return field_is(field, "(null)") || field_is(field, "N/A");
}

void field_copy(struct field field, char *to, size_t size)
{
    text_copy(to, MIN(size, field.length + 1), field.text);
}

struct reading field_number(struct field field)
{
    char digits[32];
    const char *at = digits;

    field_copy(field, digits, sizeof(digits));
    return text_take_number(&at);
}

struct reading field_seconds(struct field field)
{
    char text[64];
    const char *at = text;
    uint64_t days = 0;
    uint64_t seconds = 0;

    field_copy(field, text, sizeof(text));
    for (;;) {
        struct reading part = text_take_number(&at);

        if (!part.known || part.value > UINT32_MAX || seconds > UINT32_MAX)
            return (struct reading){0};
        if (*at == '-')
            days = part.value;
        else
            seconds = 60 * seconds + part.value;
        if (*at != '-' && *at != ':')
            return reading_of(days * 24 * 3600 + seconds);
        at++;
    }
}

bool field_take_range(const char **cursor, uint64_t *first, uint64_t *last)
{
    const char *at = *cursor;

    if (*at == ' ') /* that ends the field, so what follows is another's */
        return false;

    struct reading number = text_take_number(&at);
    if (!number.known)
        return false;
    *first = number.value;
    *last = number.value;
    if (*at == '-') {
        at++;
        *last = text_take_number(&at).value;
    }
    if (*at == ',')
        at++;
    *cursor = at;
    return true;
}
