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

/* "PRIORITY,NUMBER,TIME,FLAGS[,...];MESSAGE", as Documentation/ABI/testing/dev-kmsg has it.  NULL
 * for anything else. */
static const char *split_record(const char *record, uint64_t *priority, uint64_t *number)
{
    uint64_t time;
    uint64_t *const fields[] = {priority, number, &time};

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!isdigit((unsigned char)*record))
            return NULL;
        *fields[i] = text_take_number(&record).value;
        if (*record++ != ',')
            return NULL;
    }
    record += strcspn(record, "; ");
    return *record == ';' ? record + 1 : NULL;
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
        char *line = block;

        /* EPIPE says that the oldest record was overwritten while we read. */
        if (length < 0 && (errno == EPIPE || errno == EINTR))
            continue;
        if (length <= 0)
            return length == 0 || errno == EAGAIN ? 0
                                                  : err_set(err, errno, "cannot read /dev/kmsg");
        held += (size_t)length;
        for (char *end; (end = memchr(line, '\n', held - (size_t)(line - block))); line = end + 1) {
            uint64_t priority, number;

            *end = '\0';
            const char *message = split_record(line, &priority, &number);
            if (!message || number < *next)
                continue;
            *next = number + 1;
            if (priority < KERNEL_PRIORITIES)
                visit(message, arg);
        }
        held -= (size_t)(line - block);
        held = held < RECORD_SIZE ? held : 0;
        memmove(block, line, held);
    }
}

static bool is_one_of(const char *word, size_t length, const char *words)
{
    for (size_t own; *words; words += own + (words[own] == ' ')) {
        own = strcspn(words, " ");
        if (own == length && strncasecmp(word, words, length) == 0)
            return true;
    }
    return false;
}

/* The length of the time, level or facility that `text` starts with, or 0. */
static size_t decoration_length(const char *text)
{
    static const char names[] =
        "jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun am pm "
        "kern emerg alert crit err error warn warning notice info debug";
    size_t word = strcspn(text, BLANKS), letters = strcspn(text, BLANKS ":.");

    if (*text == '[' && !text_after(text, "[drm"))
        return strchr(text, ']') ? (size_t)(strchr(text, ']') - text) + 1 : 0;
    if (*text == '<' && text[1] >= '0' && text[1] < '0' + KERNEL_PRIORITIES && text[2] == '>')
        return 3;
    if (*text == ':' || (*text == '.' && isalpha((unsigned char)text[1])))
        return 1;
    if (isdigit((unsigned char)*text) && strspn(text, "0123456789-+:.,/TZ") == word)
        return word;
    return is_one_of(text, letters, names) ? letters : 0;
}

static const char *skip_decorations(const char *text)
{
    for (size_t length = 1; length > 0; text += length) {
        text += strspn(text, BLANKS);
        length = decoration_length(text);
    }
    return text;
}

/* Past "[ZONE] [HOST] kernel:", or RFC 5424's "HOST kernel - - -".  NULL if that is not there. */
static const char *skip_kernel_tag(const char *text, char host[KMSG_HOST_SIZE])
{
    const char *before = "";

    for (int words = 0; words < 3; words++) {
        const char *rest = text_after(text, "kernel:") ?: text_after(text, "kernel - - -");
        size_t length = strcspn(text, BLANKS);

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

/* pdsh, clush and grep start a line with "NAME: ", and so does many a driver.  It is taken for a
 * host if it is not the start of a GPU driver's message. */
static const char *skip_origin(const char *line, char host[KMSG_HOST_SIZE])
{
    size_t length = strcspn(line, BLANKS ":[<");

    if (line[length] != ':' || length == 0 || decoration_length(line) > 0 ||
        is_one_of(line, length, "kernel NVRM amdgpu") || text_after(line, "nvidia-"))
        return line;
    text_copy(host, MIN(length + 1, KMSG_HOST_SIZE), line);
    return line + length + 1;
}

const char *kmsg_message(const char *line, char host[KMSG_HOST_SIZE])
{
    uint64_t priority, number;
    const char *message = split_record(line, &priority, &number);

    host[0] = '\0';
    if (message)
        return priority < KERNEL_PRIORITIES ? message : line;
    message = skip_decorations(skip_origin(line, host));

    const char *tagged = skip_kernel_tag(message, host);
    return tagged ? skip_decorations(tagged) : message;
}

bool kmsg_is_marked(const char *line)
{
    uint64_t priority, number;

    return (line[0] == '[' && line[1 + strspn(line + 1, " 0123456789.")] == ']') ||
           strstr(line, " kernel: ") || split_record(line, &priority, &number);
}
