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

/* Release the buffer's memory, and leave it empty and ready for use. */
void buf_free(struct buf *buf);

/* These append bytes, a string, formatted text, and one byte `count` times. */
void buf_append(struct buf *buf, const void *data, size_t size);
void buf_puts(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *fmt, ...) PRINTF(2, 3);
void buf_repeat(struct buf *buf, char byte, size_t count);

/* Append a finite number, rounded to at most `decimals` places, which is from 0 to 9.  This is much
 * faster than printf(). */
void buf_decimal(struct buf *buf, double number, int decimals);

/* Remove the first `size` bytes, or all if there are fewer. */
void buf_consume(struct buf *buf, size_t size);

/* Return the buffer's bytes as a string, which is "" if it has none. */
const char *buf_text(const struct buf *buf);

#endif
