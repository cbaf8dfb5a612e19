#include "node/kmsg.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

enum { RECORD_SIZE = 8192 };

const char *kmsg_split_record(const char *record, uint64_t *priority, uint64_t *number)
{
    uint64_t time;
    uint64_t *const fields[] = {priority, number, &time};

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!isdigit((unsigned char)*record))
            return NULL;
        *fields[i] = text_take_number(&record).value;
        if (*record != ',')
            return NULL;
        record++;
    }
    record += strcspn(record, "; ");
    if (*record != ';')
        return NULL;
    return record + 1;
}

/* Treat each whole line in `block` as kmsg_read() describes.  Return how many bytes those lines
 * took. */
static size_t take_records(char *block, size_t size, uint64_t *next, kmsg_visitor *visit, void *arg)
{
    size_t used = 0;
    char *end;

    while ((end = memchr(block + used, '\n', size - used)) != NULL) {
        uint64_t priority, number;

        *end = '\0';
        const char *message = kmsg_split_record(block + used, &priority, &number);
        used = (size_t)(end + 1 - block);
        if (!message || number < *next)
            continue;
        *next = number + 1;
        if (priority < KMSG_PRIORITIES)
            visit(message, priority <= LOG_ERR, arg);
    }
    return used;
}

int kmsg_read(int root, uint64_t *next, kmsg_visitor *visit, void *arg, struct err *err)
{
    AUTO_CLOSE int fd = openat(root, "dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char block[2 * RECORD_SIZE];
    size_t held = 0;

    if (fd < 0)
        return err_set(err, errno, "cannot open /dev/kmsg");
    for (;;) {
        ssize_t length = read(fd, block + held, sizeof(block) - held);

        /* EPIPE says that the oldest record was overwritten while we read. */
        if (length < 0 && (errno == EPIPE || errno == EINTR))
            continue;
        if (length < 0 && errno != EAGAIN)
            return err_set(err, errno, "cannot read /dev/kmsg");
        if (length <= 0)
            return 0;
        held += (size_t)length;

        size_t used = take_records(block, held, next, visit, arg);
        held -= used;
        if (held >= RECORD_SIZE) /* no record is that long */
            held = 0;
        memmove(block, block + used, held);
    }
}
