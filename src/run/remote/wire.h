/* wire.h - frames as lines of text, which is all that srun carries whole from many tasks at once.
 *
 * A line is "gw NODE BASE64", and shorter than the 1024 bytes after which Slurm splits one.
 */
#ifndef RUN_REMOTE_WIRE_H
#define RUN_REMOTE_WIRE_H

#include "record/encoder.h"

#define WIRE_LINE_PREFIX "gw "
#define WIRE_LAUNCHER "." /* in place of a node's name, in the srun launcher's own lines */

/* Orders go the other way, as single letters. */
enum wire_order {
    WIRE_LAUNCH = 'l', /* this and the next are for the launcher alone */
    WIRE_ASK = 'a',
    WIRE_START = 's',
    WIRE_MARK = 'm',
    WIRE_FINISH = 'f',
};

/* Append the lines that carry these bytes from `node`. */
void wire_encode(const char *node, const void *data, size_t size, struct buf *out);

/* Flush the encoder, and write all that it holds.  Return 0, or -1 if nobody listens. */
int wire_send(int fd, const char *node, struct encoder *encoder);

/* Return the line at `*offset` in the buffer, with a NUL in place of its newline, and move the
 * offset past it.  Return NULL if no whole line is left. */
char *wire_next_line(struct buf *text, size_t *offset);

/* Decode one line, without its newline, in place.  Return false if it is not ours. */
bool wire_decode(char *line, const char **node, const void **data, size_t *size);

#endif
