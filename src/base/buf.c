#include "base/buf.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

/* Lengthen the buffer, and return the new bytes for the caller to fill, or NULL if memory runs
 * out. */
static char *extend(struct buf *buf, size_t size)
{
    if (!buf->data || buf->size + size >= buf->capacity) {
        size_t capacity = MAX(2 * buf->capacity, buf->size + size + 64);
        char *data = memory_resize(buf->data, capacity, 1);

        if (!data) {
            buf->failed = true;
            return NULL;
        }
        buf->data = data;
        buf->capacity = capacity;
    }
    buf->size += size;
    buf->data[buf->size] = '\0';
    return buf->data + buf->size - size;
}

void buf_append(struct buf *buf, const void *data, size_t size)
{
    char *room = extend(buf, size);

    if (room && size > 0)
        memcpy(room, data, size);
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_append(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    int length = vsnprintf(NULL, 0, fmt, args);
    va_end(args);

    if (length < 0)
        return;

    char *room = extend(buf, (size_t)length);
    if (!room)
        return;
    va_start(args, fmt);
    vsnprintf(room, (size_t)length + 1, fmt, args);
    va_end(args);
}

void buf_repeat(struct buf *buf, char byte, size_t count)
{
    char *room = extend(buf, count);

    if (room)
        memset(room, byte, count);
}

void buf_decimal(struct buf *buf, double number, int decimals)
{
    static const double scales[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    double scaled = fabs(number) * scales[decimals] + 0.5;
    char text[32];
    char *end = text + sizeof(text);
    char *at = end;

    if (!(scaled < 1e18)) {
        buf_printf(buf, "%.0f", number);
        return;
    }

    uint64_t digits = (uint64_t)scaled;
    while (decimals > 0 && digits % 10 == 0) {
        digits /= 10;
        decimals--;
    }

    /* The digits are written from the last to the first. */
    do {
        *--at = (char)('0' + digits % 10);
        digits /= 10;
        decimals--;
        if (decimals == 0)
            *--at = '.';
    } while (digits > 0 || decimals >= 0);
    if (number < 0 && scaled >= 1)
        *--at = '-';
    buf_append(buf, at, (size_t)(end - at));
}

void buf_consume(struct buf *buf, size_t size)
{
    size = MIN(size, buf->size);
    if (size == 0)
        return;
    buf->size -= size;
    memmove(buf->data, buf->data + size, buf->size + 1);
}

const char *buf_text(const struct buf *buf)
{
    return text_or(buf->data, "");
}
