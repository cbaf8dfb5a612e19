/* buf.h - a buffer of bytes that grows. */
#ifndef BASE_BUF_H
#define BASE_BUF_H

#include "base/memory.h"

/* Zero-initialised is empty.  The bytes are always followed by a NUL.  When memory runs out an
 * append is dropped whole and `failed` stays set, so a caller may check once, at the end. */
struct buf {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

#define AUTO_BUF __attribute__((cleanup(buf_free)))

void buf_free(struct buf *buf);
void buf_append(struct buf *buf, const void *data, size_t size);
void buf_puts(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *fmt, ...) PRINTF(2, 3);
void buf_repeat(struct buf *buf, char byte, size_t count);

/* A finite number, rounded to at most so many decimals, from 0 to 9; much faster than printf(). */
void buf_decimal(struct buf *buf, double number, int decimals);

/* Remove the first `size` bytes, or all if there are fewer. */
void buf_consume(struct buf *buf, size_t size);

/* Never NULL. */
const char *buf_text(const struct buf *buf);

#endif
