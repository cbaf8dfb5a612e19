/* unwrap.h - take a log's messages out of what carried them, and say which host each is from.
 *
 * That may be pdsh, clush, dshbak, pssh, srun, Ansible, tail, grep, or the JSON of journalctl or
 * dmesg. No I/O happens here.
 */
#ifndef HEALTH_KERNEL_LOG_UNWRAP_H
#define HEALTH_KERNEL_LOG_UNWRAP_H

#include "base/buf.h"
#include "node/kmsg_line.h"

enum { UNWRAP_MAX_JSON_MIB = 16 };

/* The reasons for which a part of a log was not read. */
enum log_gap {
    GAP_HOLE,
    GAP_LONG_LINE,
    GAP_CUT_LINE,
    GAP_BLOB_LINE, /* journalctl has left its text out */
    GAP_BROKEN_JSON,
    GAP_FOREIGN_LINE, /* it quotes a driver's error, but not as a kernel's log does */
    GAP_FAILED_READ,  /* it says that a host's log could not be had */
    GAP_COUNT
};

struct log_gaps {
    uint64_t count[GAP_COUNT];
    uint64_t first_line[GAP_COUNT]; /* 0 where that is not known */
};

/* Count a gap at the line with this number. */
static inline void log_gaps_add(struct log_gaps *gaps, enum log_gap gap, uint64_t number)
{
    if (gaps->count[gap] == 0)
        gaps->first_line[gap] = number;
    gaps->count[gap]++;
}

/* One line of a log.  Two are from the same machine only if both `host` and `source` agree. */
struct log_line {
    const char *text;    /* all of it */
    const char *message; /* what the kernel said; NULL if the line is known to be another's */
    const char *stamped; /* the part of it that starts with its time, if it has one */
    const char *host;    /* "" if none is named */
    const char *source;  /* what else says where it came from, such as a file; or "" */
    bool host_is_list;   /* it may be several, as in "n[1-3]" */
    bool is_kernels;     /* it is known to be, as by its tag or its kind of time */
    bool is_error;       /* its level is known, and is that of an error or worse */
    uint64_t repeats;
    uint64_t number;
};

/* Set `visit`, `arg` and `gaps`, and zero the rest. */
struct unwrapper {
    void (*visit)(const struct log_line *line, void *arg);
    void *arg;
    struct log_gaps *gaps;

    char block[KMSG_HOST_SIZE * 16]; /* the hosts, or the file, of the last heading */
    bool block_is_list;
    enum { UNWRAP_IN_BLOCK, UNWRAP_AFTER_RULE, UNWRAP_AFTER_HOSTS } heading;
    char last_label[KMSG_HOST_SIZE], last_host[KMSG_HOST_SIZE]; /* an indented line has the same */
    uint64_t bare_heading; /* the line of a heading that no text has followed yet; or 0 */
    bool has_lines, has_text;
    struct buf json;    /* a document that has not yet ended */
    uint64_t json_line; /* where that began; 0 outside one */
};

/* Take the log's next line, which has this number, and call visit() with each line within it. */
void unwrap_line(struct unwrapper *unwrapper, const char *text, uint64_t number);

/* Take the end of the log, and release what the unwrapper holds. */
void unwrap_end(struct unwrapper *unwrapper);

/* The rest is for unwrap_json.c. */

/* Note that the log, and its present block, are not empty. */
static inline void unwrap_note_text(struct unwrapper *unwrapper)
{
    unwrapper->bare_heading = 0;
    unwrapper->has_text = true;
}

/* Call visit() with a line that is no heading and no JSON. */
void unwrap_plain(struct unwrapper *unwrapper, const char *text, uint64_t number);

/* Call visit() with each line that a JSON document holds.  Return false if it does not parse. */
bool unwrap_json(struct unwrapper *unwrapper, const char *text, uint64_t number);

#endif
