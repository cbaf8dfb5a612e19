#include "node/kmsg_line.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <syslog.h>

#include "base/datetime.h"
#include "base/text.h"
#include "node/kmsg.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

/* Each of these lists ends with NULL. */
static const char *const date_words[] = {
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov",
    "dec", "mon", "tue", "wed", "thu", "fri", "sat", "sun", "am",  "pm",  NULL,
};
static const char *const error_levels[] = {"emerg", "alert", "crit", "err", "error", NULL};
static const char *const other_levels[] = {
    "kern", "warn", "warning", "notice", "info", "debug", NULL,
};

/* Lines start with these, and a colon, in logs that name no host. */
static const char *const tags[] = {
    "kernel",         "nvrm",          "amdgpu",     "nvidia", "nvidia-uvm", "nvidia_uvm",
    "nvidia-modeset", "nvidia-nvlink", "traps",      "dmesg",  "fatal",      "slurmd",
    "slurmctld",      "slurmdbd",      "slurmstepd", "srun",   "sbatch",     "salloc",
    "scontrol",       "sinfo",         "squeue",     NULL,
};

/* Return true if the first `length` bytes of `word` are, in either case, one of `words`. */
static bool is_one_of(const char *word, size_t length, const char *const *words)
{
    int first = tolower((unsigned char)*word);

    for (; *words; words++)
        if (**words == first && strlen(*words) == length && strncasecmp(word, *words, length) == 0)
            return true;
    return false;
}

/* Return the length of the level or the word of a date that `text` starts with, or 0. */
static size_t name_length(const char *text, struct kmsg_line *line)
{
    size_t length = 0;

    while (isalpha((unsigned char)text[length]))
        length++;
    if (length == 0 || !strchr(BLANKS ":.", text[length]))
        return 0;
    if (is_one_of(text, length, error_levels)) {
        line->is_error = true;
        return length;
    }
    if (is_one_of(text, length, date_words) || is_one_of(text, length, other_levels))
        return length;
    return 0;
}

/* Return the length of the time, level or facility that `text` starts with, or 0. */
static size_t decoration_length(const char *text, struct kmsg_line *line)
{
    if (*text == '[') {
        const char *bracket = strchr(text, ']');

        if (!bracket || text_after(text, "[drm"))
            return 0;
        return (size_t)(bracket - text) + 1;
    }
    if (*text == '<' && text[1] >= '0' && text[1] < '0' + KMSG_PRIORITIES && text[2] == '>') {
        line->is_error = text[1] - '0' <= LOG_ERR;
        return 3;
    }
    if (*text == ':' || (*text == '.' && isalpha((unsigned char)text[1])))
        return 1;
    if (!isdigit((unsigned char)*text))
        return name_length(text, line);

    size_t length = strspn(text, DIGITS "-+:.,/TZ");
    if (!strchr(BLANKS, text[length]))
        return 0;
    return length;
}

/* Return true if the first `length` bytes of `text` are an address of this family. */
static bool is_address(const char *text, size_t length, int family)
{
    char word[INET6_ADDRSTRLEN];
    struct in6_addr address;

    if (length >= sizeof(word))
        return false;
    text_copy(word, length + 1, text);
    return inet_pton(family, word, &address) == 1;
}

/* Return what follows all the blanks, times, levels and facilities that `text` starts with. */
static const char *skip_decorations(const char *text, struct kmsg_line *line)
{
    size_t length;

    do {
        while (*text == ' ' || *text == '\t')
            text++;
        length = decoration_length(text, line);
        if (length > 0 && text_after(text + length, " [") && is_address(text, length, AF_INET))
            text_copy(line->host, length + 1, text); /* netconsole's lines have no tag */
        text += length;
    } while (length > 0);
    return text;
}

/* Set the line's host from what stands between `start` and syslog's tag.  That is its last word,
 * unless it is a time or a level.  A host may be named by its address, or like a month. */
static void take_host(const char *start, const char *tag, struct kmsg_line *line)
{
    const char *end = tag;

    while (end > start && isblank((unsigned char)end[-1]))
        end--;

    const char *word = end;
    while (word > start && !isblank((unsigned char)word[-1]))
        word--;

    size_t length = (size_t)(end - word);
    if (length == 0 || strchr(":]>", end[-1]) || text_after(word, "kern."))
        return;
    if (strspn(word, DIGITS "-+:.,/TZ") == length && !is_address(word, length, AF_INET))
        return;
    text_copy(line->host, MIN(length + 1, KMSG_HOST_SIZE), word);
}

/* Return what follows "[ZONE] [HOST] kernel:", or RFC 5424's "HOST kernel - - -", which `text`
 * starts with.  Return NULL if that tag is not there.  `start` is the start of the line. */
static const char *skip_kernel_tag(const char *start, const char *text, struct kmsg_line *line)
{
    for (int words = 0; words < 3; words++) {
        const char *rest = NULL;

        if (*text == 'k')
            rest = text_or(text_after(text, "kernel:"), text_after(text, "kernel - - -"));
        if (rest) {
            take_host(start, text, line);
            return rest;
        }

        size_t length = strcspn(text, BLANKS);
        if (length == 0)
            return NULL;
        if (text[length - 1] == ':') { /* another program's tag */
            if (words > 0 && text_after(text, "slurm"))
                take_host(start, text, line);
            return NULL;
        }
        text = skip_decorations(text + length, line);
    }
    return NULL;
}

/* Return the message within rsyslog's "message repeated N times: [ MESSAGE]", or else `text`. */
static const char *skip_repeats(const char *text, struct kmsg_line *line)
{
    const char *rest = text_after(text, "message repeated ");

    if (!rest)
        return text;

    uint64_t repeats = text_take_number(&rest).value;
    rest = text_after(rest, " times: [");
    if (!rest || repeats == 0 || repeats > UINT32_MAX)
        return text;
    line->repeats = repeats;
    return skip_decorations(rest, line);
}

void kmsg_parse_line(const char *text, struct kmsg_line *line)
{
    uint64_t priority, number;
    const char *message = kmsg_split_record(text, &priority, &number);

    line->message = text;
    line->host[0] = '\0';
    line->is_error = false;
    line->repeats = 1;
    if (message) {
        line->is_error = priority <= LOG_ERR;
        if (priority < KMSG_PRIORITIES)
            line->message = message;
        return;
    }
    line->message = skip_decorations(text, line);

    bool is_error = line->is_error;
    const char *tagged = skip_kernel_tag(text, line->message, line);
    if (tagged)
        line->message = skip_repeats(skip_decorations(tagged, line), line);
    else
        line->is_error = is_error; /* those words were the message's own */
}

/* Return the length of the name of a host, a list of hosts or a file that `text` starts with. */
static size_t origin_length(const char *text)
{
    size_t length = 0;

    while (text[length]) {
        unsigned char byte = (unsigned char)text[length];

        if (!isalnum(byte) && isascii(byte) && !strchr("._-/,[]+@~", byte))
            break;
        length++;
    }
    return length;
}

size_t kmsg_label_length(const char *text)
{
    if (*text == '[')
        return 0;

    size_t length = origin_length(text);
    if (text[length] != ':' || length >= KMSG_HOST_SIZE)
        return 0;

    size_t word = strcspn(text, BLANKS);
    if (word > length + 1 && text[word - 1] == ':' && is_address(text, word - 1, AF_INET6))
        return word - 1;

    /* Of the names that look like times, a task's number and an address are none. */
    if (strspn(text, DIGITS "-+.,/T") == length && !is_address(text, length, AF_INET) &&
        (word != length + 1 || memchr(text, '.', length)))
        return 0;

    /* Brackets hold a list of hosts, or else a process's id. */
    const char *bracket = memchr(text, '[', length);
    if (bracket && strcspn(bracket, "-,") >= strcspn(bracket, "]"))
        return 0;
    if (is_one_of(text, length, tags) || is_one_of(text, length, error_levels) ||
        is_one_of(text, length, other_levels) || text_after(text, "nvidia-nvswitch"))
        return 0;
    return length;
}

struct reading kmsg_time_us(const char *text)
{
    const char *rest = text;
    struct reading number = text_take_number(&rest);
    struct datetime date;

    if (*rest == '\0') /* the journal's own */
        return number;
    if (text_after(text, "kern") || *text == '<')
        text = strchrnul(text, '[');
    text += strspn(text, "[ ");

    size_t length = strspn(text, DIGITS ".");
    if (length > 0 && text[length] == ']')
        return reading_of((uint64_t)MIN(strtod(text, NULL) * SECOND_US, 1e18));
    if (datetime_scan(text, strlen(text), DATE_ORDER_UNKNOWN, &date) == 0)
        return (struct reading){0};
    return reading_of((uint64_t)MAX(date.clock_us - date.zone_us, 0));
}

bool kmsg_is_marked(const char *text)
{
    uint64_t priority, number;

    if (text[0] == '[' && text[1 + strspn(text + 1, " " DIGITS ".")] == ']')
        return true;
    if (text_after(text, "kern  :")) /* dmesg -x */
        return true;

    /* This is dmesg -T.  No time of Slurm's starts with the day of the week. */
    if (text[0] == '[' && strcspn(text, " ") == strlen("[Sun") &&
        strcspn(text, "]") == strlen("[Sun Feb 23 16:24:18 2025"))
        return true;
    return strstr(text, " kernel: ") || kmsg_split_record(text, &priority, &number);
}
