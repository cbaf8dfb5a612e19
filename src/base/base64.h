/* base64.h - bytes as text, in the alphabet of RFC 4648. */
#ifndef BASE_BASE64_H
#define BASE_BASE64_H

#include <sys/types.h>

#include "base/buf.h"

/* Append the digits of `data` to `out`, and pad them with '=' to a multiple of four. */
void base64_encode(struct buf *out, const void *data, size_t size);

/* Append the digits of `data` to `out`, with no padding. */
void base64_encode_unpadded(struct buf *out, const void *data, size_t size);

/* Overwrite the start of `text` with the bytes that it stands for, and return how many they are.
 * Return -1 if it holds anything but digits. */
ssize_t base64_decode_unpadded(char *text);

#endif
