#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

char *text_copy(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);

    memmove(to, from, length);
    to[length] = '\0';
    return to;
}

char *text_copy_until(char *to, size_t size, const char *from, char stop)
{
    size_t length = (size_t)(strchrnul(from, stop) - from);

    return text_copy(to, MIN(length + 1, size), from);
}

char *text_format(char *to, size_t size, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    vsnprintf(to, size, fmt, args);
    va_end(args);
    return to;
}

char *text_append(char *to, size_t size, const char *fmt, ...)
{
    size_t used = strlen(to);
    va_list args;

    va_start(args, fmt);
    vsnprintf(to + used, size - used, fmt, args);
    va_end(args);
    return to;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    if (strncmp(text, prefix, length) != 0)
        return NULL;
    return text + length;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t tail = strlen(suffix);

    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool text_take_entry(const char **list, char *entry, size_t size)
{
    if (!*list)
        return false;

    const char *comma = strchr(*list, ',');
    text_copy_until(entry, size, *list, ',');
    text_trim(entry);
    if (comma)
        *list = comma + 1;
    else
        *list = NULL;
    return true;
}

char *text_trim(char *text)
{
    size_t start = 0;
    size_t end = strlen(text);

    while (end > 0 && isspace((unsigned char)text[end - 1]))
        end--;
    while (start < end && isspace((unsigned char)text[start]))
        start++;
    return text_copy(text, end - start + 1, text + start);
}

const char *text_next_line(const char *line)
{
    const char *end = strchr(line, '\n');

    if (!end || end[1] == '\0')
        return NULL;
    return end + 1;
}

struct reading text_take_number(const char **cursor)
{
    const char *at = *cursor;
    struct reading number = {0};

    while (*at == ' ' || *at == '\t')
        at++;
    for (; *at >= '0' && *at <= '9'; at++) {
        if (__builtin_mul_overflow(number.value, 10, &number.value) ||
            __builtin_add_overflow(number.value, (uint64_t)(*at - '0'), &number.value))
            return (struct reading){0};
        number.known = true;
    }
    if (number.known)
        *cursor = at;
    return number;
}

struct reading text_number(const char *text)
{
    struct reading number = text_take_number(&text);

    if (text[strspn(text, " \t\r\n")] != '\0')
        return (struct reading){0};
    return number;
}

const char *text_field(const char *text, const char *key)
{
    bool delimited = text_ends_with(key, ":") || text_ends_with(key, "=");

    for (const char *line = text; line; line = text_next_line(line)) {
        const char *rest = text_after(line, key);

        if (rest && (delimited || *rest == ' ' || *rest == '\t'))
            return rest + strspn(rest, " \t");
    }
    return NULL;
}

struct reading text_field_number(const char *text, const char *key)
{
    const char *field = text_field(text, key);

    if (!field)
        return (struct reading){0};
    return text_take_number(&field);
}

bool text_list_has(const char *list, const char *entry)
{
    char found[256] = "";

    if (!*entry)
        return false;
    while (text_take_entry(&list, found, sizeof(found)))
        if (strcmp(found, entry) == 0)
            return true;
    return false;
}

const char *text_variable(char *const *environment, const char *name)
{
    for (; *environment; environment++) {
        const char *rest = text_after(*environment, name);

        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

char **text_overlay(char *const *added, size_t count, char *const *environment)
{
    size_t length = 0;

    while (environment[length])
        length++;

    char **list = array_new(count + length + 1, sizeof(*list));
    if (!list)
        return NULL;
    for (size_t i = 0; i < count; i++)
        list[i] = added[count - 1 - i];
    for (size_t i = 0; i < length; i++)
        list[count + i] = environment[i];
    return list;
}

void text_list_append(char *list, size_t size, const char *separator, const char *entry)
{
    if (list[0])
        text_append(list, size, "%s", separator);
    text_append(list, size, "%s", entry);
}

char *text_copy_field(char *to, size_t size, const char *text, const char *key)
{
    return text_copy_until(to, size, text_or(text_field(text, key), ""), '\n');
}

const char *text_last_line(const char *text)
{
    const char *newline = strrchr(text, '\n');

    if (!newline)
        return text;
    return newline + 1;
}

void text_cut_last_name(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
    else
        *path = '\0';
}
