/* parts.h - the steps of a snapshot: learn what is read, copy it, and scrub the copy. */
#ifndef DOCTOR_SNAPSHOT_PARTS_H
#define DOCTOR_SNAPSHOT_PARTS_H

#include "base/arena.h"
#include "base/fs.h"
#include "base/namemap.h"
#include "base/tar.h"
#include "doctor/snapshot/snapshot.h"

/* This StateDir cannot be made, so that a snapshot leaves no state behind. */
#define SNAPSHOT_NO_STATE "/dev/null/none"

enum { SNAPSHOT_MAX_PATHS = 1 << 16, SNAPSHOT_MAX_STUCK = 16 };

/* The notes are in memory that all the processes of a snapshot share.  Zero-initialised is empty.
 */
struct snapshot_notes {
    struct noted_path {
        uint64_t hash; /* 0 if the place is free */
        bool is_whole; /* its writer may have been killed */
        bool was_opened;
        char path[FS_PATH_SIZE];
    } paths[SNAPSHOT_MAX_PATHS];
    bool overflowed;

    /* The file that is being read, and those that never answered. */
    char reading[FS_PATH_SIZE], stuck[SNAPSHOT_MAX_STUCK][FS_PATH_SIZE];
    int64_t reading_since_us;
    size_t stuck_count;

    struct snapshot_counts counts;
};

/* Do what doctor and check do, and note each path that they touch.  It changes the environment. */
void snapshot_note_reads(const struct settings *settings, struct snapshot_notes *into);

/* Append the lines of gpu/answers.h.  Only children call the driver, so it does not hang.  If
 * memory runs out, answers->failed is set. */
void snapshot_ask_driver(const struct settings *settings, struct buf *answers);

/* A copied file has no link in its path, and comes after its folder in the list. */
struct snapshot_file {
    struct tar_entry entry;
    bool was_read;
    const char *problem; /* why it is empty, or NULL */
};

struct snapshot_files LIST_OF(struct snapshot_file);

/* Copy what was noted below `root`, and every folder and link on the way to it.  A read may hang;
 * `notes` then says which. */
struct snapshot_files snapshot_copy(struct arena *arena, int root, struct snapshot_notes *notes);

/* What tells this machine from another of its kind gets a stand-in, the same wherever it occurs. */
struct scrubber {
    struct arena *arena;
    struct texts hosts;
    struct namemap stand_ins;
};

/* Return a scrubber that knows this host's names.  Its results live in `arena`. */
struct scrubber scrubber_for_this_host(struct arena *arena);

/* Return `path` with stand-ins for the host names and ids in it. */
const char *scrub_path(struct scrubber *scrubber, const char *path);

/* Return `text`, which is the content of the file `path`, with stand-ins for its host names, serial
 * numbers and other ids. */
const char *scrub_text(struct scrubber *scrubber, const char *path, const char *text);

/* The same for text that has no other secrets than UUIDs and addresses. */
const char *scrub_ids(struct scrubber *scrubber, const char *text);

#endif
