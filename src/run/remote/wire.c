#include "run/remote/wire.h"

#include <string.h>

#include "base/base64.h"
#include "base/fs.h"
#include "base/text.h"

enum { BYTES_PER_LINE = 690 };

void wire_encode(const char *node, const void *data, size_t size, struct buf *out)
{
    const char *bytes = data;

    for (size_t from = 0; from < size; from += BYTES_PER_LINE) {
        buf_printf(out, WIRE_LINE_PREFIX "%s ", node);
        base64_encode_unpadded(out, bytes + from, MIN(size - from, BYTES_PER_LINE));
        buf_puts(out, "\n");
    }
}

int wire_send(int fd, const char *node, struct encoder *encoder)
{
    AUTO_BUF struct buf lines = {0};

    encoder_flush(encoder);
    wire_encode(node, encoder->out.data, encoder->out.size, &lines);
    buf_consume(&encoder->out, SIZE_MAX);

    /* Half a line would spoil the next.  The reader counts the frames that are missing. */
    if (lines.failed)
        return 0;
    return fs_write_all(fd, lines.data, lines.size);
}

char *wire_next_line(struct buf *text, size_t *offset)
{
    if (*offset >= text->size)
        return NULL;

    char *line = text->data + *offset;
    char *end = memchr(line, '\n', text->size - *offset);
    if (!end)
        return NULL;
    *end = '\0';
    *offset += (size_t)(end - line) + 1;
    return line;
}

bool wire_decode(char *line, const char **node, const void **data, size_t *size)
{
    if (!text_after(line, WIRE_LINE_PREFIX))
        return false;

    char *name = line + strlen(WIRE_LINE_PREFIX);
    char *space = strchr(name, ' ');
    if (!space)
        return false;
    *space = '\0';

    ssize_t decoded = base64_decode_unpadded(space + 1);
    if (decoded < 0)
        return false;
    *node = name;
    *data = space + 1;
    *size = (size_t)decoded;
    return true;
}
