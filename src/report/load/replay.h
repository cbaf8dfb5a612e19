/* replay.h - a loaded report's timeline, whose samples are read from its files on demand.
 *
 * The summary says what counts: a GPU that two files watched, or a task that two followed, is
 * played once, and a GPU not while another run held it.
 */
#ifndef REPORT_LOAD_REPLAY_H
#define REPORT_LOAD_REPLAY_H

#include "record/timeline.h"
#include "report/load/load.h"

/* Zero-initialised is empty.  The timeline's nodes, and the GPUs and then tasks at the head of
 * their series, are in the summary's order. */
struct replay {
    struct timeline timeline;
    struct report *report;
    struct buf title;
    json_t *names; /* owns those that were put together */
    struct replay_node {
        const void **tallies; /* beside its series */
        size_t *files, file_count;
    } * nodes;
};

#define AUTO_REPLAY __attribute__((cleanup(replay_free)))

/* Make the timeline of a report, which must have been loaded with `will_replay`.  It fails only if
 * memory runs out.  Call replay_free() either way. */
int replay_init(struct replay *replay, struct report *report, struct err *err);

/* Release all that the replay holds, but not its report, and leave it empty. */
void replay_free(struct replay *replay);

/* Call warn() with each of the report's warnings that says what an export of it lacks. */
void replay_warn(const struct replay *replay, void (*warn)(const char *text));

/* Read one node's files again, and send their samples to `sink`.  This is the timeline's play(). It
 * fails if a file cannot be read, or memory runs out. */
int replay_play(const struct timeline *timeline, size_t node, struct timeline_sink *sink,
                struct err *err);

#endif
