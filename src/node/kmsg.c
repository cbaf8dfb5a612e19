#include "node/kmsg.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

#define BLANKS " \t"

/* A priority is 8 * facility + level.  Not even root can write a record of the kernel's facility,
 * which is 0. */
enum { KERNEL_PRIORITIES = 8, RECORD_SIZE = 8192 };

/* Parse "PRIORITY,NUMBER,TIME,FLAGS[,...];MESSAGE", as Documentation/ABI/testing/dev-kmsg has it.
 * Return the message, or NULL for anything else. */
static const char *split_record(const char *record, uint64_t *priority, uint64_t *number)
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
static size_t take_records(char *block, size_t size, uint64_t *next,
                           void (*visit)(const char *message, void *arg), void *arg)
{
    size_t used = 0;
    char *end;

    while ((end = memchr(block + used, '\n', size - used)) != NULL) {
        uint64_t priority, number;

        *end = '\0';
        const char *message = split_record(block + used, &priority, &number);
        used = (size_t)(end + 1 - block);
        if (!message || number < *next)
            continue;
        *next = number + 1;
        if (priority < KERNEL_PRIORITIES)
            visit(message, arg);
    }
    return used;
}

int kmsg_read(int root, uint64_t *next, void (*visit)(const char *message, void *arg), void *arg,
              struct err *err)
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

/* Return true if the first `length` bytes of `word` are, in either case, one of the spaced
 * `words`. */
static bool is_one_of(const char *word, size_t length, const char *words)
{
    while (*words) {
        size_t own = strcspn(words, " ");

        if (own == length && strncasecmp(word, words, length) == 0)
            return true;
        words += own;
        if (*words == ' ')
            words++;
    }
    return false;
}

/* Return the length of the time, level or facility that `text` starts with, or 0. */
static size_t decoration_length(const char *text)
{
    static const char names[] =
        "jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun am pm "
        "kern emerg alert crit err error warn warning notice info debug";
    size_t word = strcspn(text, BLANKS);
    size_t letters = strcspn(text, BLANKS ":.");

    if (*text == '[' && !text_after(text, "[drm")) {
        const char *bracket = strchr(text, ']');

        if (!bracket)
            return 0;
        return (size_t)(bracket - text) + 1;
    }
    if (*text == '<' && text[1] >= '0' && text[1] < '0' + KERNEL_PRIORITIES && text[2] == '>')
        return 3;
    if (*text == ':' || (*text == '.' && isalpha((unsigned char)text[1])))
        return 1;
    if (isdigit((unsigned char)*text) && strspn(text, "0123456789-+:.,/TZ") == word)
        return word;
    if (is_one_of(text, letters, names))
        return letters;
    return 0;
}

/* Return what follows all the blanks, times, levels and facilities that `text` starts with. */
static const char *skip_decorations(const char *text)
{
    size_t length;

    do {
        text += strspn(text, BLANKS);
        length = decoration_length(text);
        text += length;
    } while (length > 0);
    return text;
}

/* Return what follows "[ZONE] [HOST] kernel:", or RFC 5424's "HOST kernel - - -", and set `host` if
 * one is named.  Return NULL if that tag is not there. */
static const char *skip_kernel_tag(const char *text, char host[KMSG_HOST_SIZE])
{
    const char *before = "";

    for (int words = 0; words < 3; words++) {
        const char *rest = text_after(text, "kernel:");
        size_t length = strcspn(text, BLANKS);

        if (!rest)
            rest = text_after(text, "kernel - - -");
        if (rest) {
            if (*before)
                text_copy(host, MIN(strcspn(before, BLANKS) + 1, KMSG_HOST_SIZE), before);
            return rest;
        }
        if (length == 0 || text[length - 1] == ':') /* another program's tag */
            return NULL;
        before = text;
        text = skip_decorations(text + length);
    }
    return NULL;
}

/* Return what follows a leading "HOST:", and set `host`, or else return the whole line.  pdsh,
 * clush and grep start a line with "NAME: ", and so does many a driver.  The name is taken for a
 * host unless it starts a GPU driver's message. */
static const char *skip_origin(const char *line, char host[KMSG_HOST_SIZE])
{
    size_t length = strcspn(line, BLANKS ":[<");

    if (line[length] != ':' || length == 0 || decoration_length(line) > 0)
        return line;
    if (is_one_of(line, length, "kernel NVRM amdgpu") || text_after(line, "nvidia-"))
        return line;
    text_copy(host, MIN(length + 1, KMSG_HOST_SIZE), line);
    return line + length + 1;
}

const char *kmsg_message(const char *line, char host[KMSG_HOST_SIZE])
{
    uint64_t priority, number;
    const char *message = split_record(line, &priority, &number);

    host[0] = '\0';
    if (message && priority < KERNEL_PRIORITIES)
        return message;
    if (message)
        return line;
    message = skip_decorations(skip_origin(line, host));

    const char *tagged = skip_kernel_tag(message, host);
    if (tagged)
        return skip_decorations(tagged);
    return message;
}

bool kmsg_is_marked(const char *line)
{
    uint64_t priority, number;

    if (line[0] == '[' && line[1 + strspn(line + 1, " 0123456789.")] == ']')
        return true;
    return strstr(line, " kernel: ") || split_record(line, &priority, &number);
}
