/* This file runs the steps of a snapshot under their deadlines, and lays out its archive. */
#include "doctor/snapshot/parts.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/child_call.h"
#include "base/clock.h"
#include "base/text.h"

#define NOTING_US (40 * SECOND_US)
#define COPYING_US (120 * SECOND_US)
#define ONE_READ_US (3 * SECOND_US)

#define DEVICES_TAR "devices.tar"
#define ANSWERS_FILE "answers"

struct snapshot {
    const struct settings *settings;
    struct snapshot_notes *notes;
    int fd;             /* where the child that copies sends the archive */
    struct buf answers; /* of NVIDIA's driver */
};

struct archive_layout {
    struct arena *arena;
    struct buf archive;
    struct buf devices; /* what only root can unpack */
    struct buf unread;  /* a line for each */
    bool hides_numbers; /* of NVIDIA's devices; see put_entry() */
};

/* Add the entry to the archive, below SNAPSHOT_FOLDER. */
static void put(struct archive_layout *layout, struct tar_entry entry)
{
    entry.path = arena_format(layout->arena, SNAPSHOT_FOLDER "/%s", entry.path);
    tar_add(&layout->archive, &entry);
}

static void put_bytes(struct archive_layout *layout, const char *path, const char *data,
                      size_t size)
{
    put(layout,
        (struct tar_entry){.path = path, .mode = S_IFREG | 0644, .data = data, .size = size});
}

static void put_file(struct archive_layout *layout, const char *path, const struct buf *bytes)
{
    if (bytes->failed)
        layout->archive.failed = true;
    put_bytes(layout, path, bytes->data, bytes->size);
}

/* Add a copied entry.  A user cannot make a device, so a link to /dev/null stands in.  That has the
 * wrong numbers for NVIDIA's, which `check` compares only if /proc/devices names the driver. */
static void put_entry(struct archive_layout *layout, const struct tar_entry *entry)
{
    if (S_ISCHR(entry->mode)) {
        tar_add(&layout->devices, entry);
        put(layout,
            (struct tar_entry){.path = entry->path, .mode = S_IFLNK | 0777, .data = "/dev/null"});
    } else if (layout->hides_numbers && strcmp(entry->path, "proc/devices") == 0) {
        tar_add(&layout->devices, entry);
    } else {
        put(layout, *entry);
    }
}

static void put_readme(struct archive_layout *layout, bool has_answers)
{
    AUTO_BUF struct buf text = {0};
    struct utsname system = {0};
    const char *who = geteuid() == 0 ? "root" : "a user";

    uname(&system);
    buf_printf(&text,
               "The hardware files that gpuward " GPUWARD_VERSION " read on Linux %s, %s, as %s.\n"
               "Serial numbers, UUIDs, addresses and host names are replaced.\n\n"
               "    gpuward check --sysroot " SNAPSHOT_FOLDER "\n",
               system.release, system.machine, who);
    if (has_answers)
        buf_puts(&text,
                 "\nThe file " ANSWERS_FILE " has what NVIDIA's driver said. gpuward's simulated\n"
                 "driver replays it, given the line Replay=" SNAPSHOT_FOLDER "/" ANSWERS_FILE
                 ".\n");
    if (layout->devices.size > 0)
        buf_puts(&text,
                 "\nLinks stand in for the device files. Root can unpack the real ones here,\n"
                 "from " DEVICES_TAR ".\n");
    if (layout->unread.size > 0)
        buf_printf(&text, "\nThese could not be read, and are empty:\n\n%s", layout->unread.data);
    put_file(layout, "README", &text);
}

/* Return the entry with stand-ins in its path, and in its target or its text.  Binary data stays.
 */
static struct tar_entry scrubbed(struct scrubber *scrubber, struct tar_entry entry)
{
    if (S_ISLNK(entry.mode)) {
        entry.data = scrub_path(scrubber, entry.data);
    } else if (S_ISREG(entry.mode) && strlen(entry.data) == entry.size) {
        entry.data = scrub_text(scrubber, entry.path, entry.data);
        entry.size = strlen(entry.data);
    }
    entry.path = scrub_path(scrubber, entry.path);
    return entry;
}

/* Copy and scrub the noted files, and write their archive to snapshot->fd.  If memory runs out,
 * write nothing. */
static int send_archive(struct arena *arena, void *arg, struct err *err)
{
    const struct snapshot *snapshot = arg;
    struct snapshot_counts *counts = &snapshot->notes->counts;
    int root = fs_open_root(snapshot->settings->sys_root, err);
    struct snapshot_files files = snapshot_copy(arena, root, snapshot->notes);
    struct scrubber scrubber = scrubber_for_this_host(arena);
    struct archive_layout layout = {.arena = arena};

    list_each (file, files)
        if (S_ISCHR(file->entry.mode) && text_after(file->entry.path, "dev/nvidia"))
            layout.hides_numbers = true;
    put(&layout, (struct tar_entry){.path = "", .mode = S_IFDIR | 0755});
    list_each (file, files) {
        struct tar_entry entry = scrubbed(&scrubber, file->entry);

        put_entry(&layout, &entry);
        if (S_ISREG(entry.mode))
            counts->files++;
        if (file->problem) {
            counts->unread++;
            buf_printf(&layout.unread, "    /%s: %s\n", entry.path, file->problem);
        }
    }
    if (snapshot->answers.size > 0) {
        const char *answers = scrub_ids(&scrubber, snapshot->answers.data);

        put_bytes(&layout, ANSWERS_FILE, answers, strlen(answers));
        counts->files++;
    }
    put_readme(&layout, snapshot->answers.size > 0);
    if (layout.devices.size > 0) {
        tar_finish(&layout.devices);
        put_file(&layout, DEVICES_TAR, &layout.devices);
    }
    tar_finish(&layout.archive);
    if (!layout.archive.failed)
        fs_write_all(snapshot->fd, layout.archive.data, layout.archive.size);
    return 0;
}

static void copy_main(int fd, void *arg)
{
    struct snapshot *snapshot = arg;
    struct err err;

    snapshot->fd = fd;
    arena_run(send_archive, snapshot, &err);
}

static void note_main(int fd, void *arg)
{
    const struct snapshot *snapshot = arg;

    (void)fd;
    snapshot_note_reads(snapshot->settings, snapshot->notes);
}

/* Return true if the child that copies has spent too long on one file. */
static bool is_stuck_on_file(const struct child_call *call)
{
    const struct snapshot *snapshot = call->arg;
    int64_t since_us = __atomic_load_n(&snapshot->notes->reading_since_us, __ATOMIC_RELAXED);

    return since_us > 0 && clock_now_us() - since_us > ONE_READ_US;
}

/* Have a child note which files gpuward reads.  Fail unless it noted them all. */
static int note_files(struct snapshot *snapshot, struct err *err)
{
    AUTO_CHILD_CALL struct child_call call = {
        .name = "gw-snapshot",
        .work = note_main,
        .arg = snapshot,
        .deadline_us = clock_now_us() + NOTING_US,
    };
    enum child_outcome outcome = child_call(&call);

    if (outcome == CHILD_NOT_STARTED) {
        *err = call.why;
        return -1;
    }
    if (outcome != CHILD_OK)
        return err_set(err, 0, "the process that looks at the hardware hung or crashed");
    if (snapshot->notes->overflowed)
        return err_set(err, 0, "this node has over %d such files, or one with a very long name",
                       SNAPSHOT_MAX_PATHS);
    return 0;
}

/* Have a child copy the noted files, and append its archive to `archive`.  A sick GPU's files may
 * never answer, and that is when a snapshot is wanted most.  So if the child is stuck on a file,
 * another begins again and leaves that file out. */
static int copy_files(struct snapshot *snapshot, struct buf *archive, struct err *err)
{
    struct snapshot_notes *notes = snapshot->notes;
    AUTO_CHILD_CALL struct child_call call = {
        .name = "gw-snapshot",
        .work = copy_main,
        .arg = snapshot,
        .deadline_us = clock_now_us() + COPYING_US,
        .is_stuck = is_stuck_on_file,
    };

    for (;;) {
        enum child_outcome outcome = child_call(&call);

        if (outcome == CHILD_NOT_STARTED) {
            *err = call.why;
            return -1;
        }
        if (outcome == CHILD_OK && call.answer.size > 0)
            break;
        if (!is_stuck_on_file(&call) || notes->stuck_count == SNAPSHOT_MAX_STUCK)
            return err_set(err, 0, "copying hung or crashed, at or after /%s", notes->reading);
        text_copy(notes->stuck[notes->stuck_count], FS_PATH_SIZE, notes->reading);
        notes->stuck_count++;
        notes->reading_since_us = 0;
    }
    buf_append(archive, call.answer.data, call.answer.size);
    if (archive->failed)
        return err_set(err, ENOMEM, "cannot keep the archive");
    return 0;
}

static int run_steps(struct snapshot *snapshot, struct buf *archive, struct err *err)
{
    if (note_files(snapshot, err) != 0)
        return -1;
    snapshot_ask_driver(snapshot->settings, &snapshot->answers);
    if (snapshot->answers.failed)
        return err_set(err, ENOMEM, "cannot keep the driver's answers");
    return copy_files(snapshot, archive, err);
}

int snapshot_take(const struct settings *settings, struct buf *archive,
                  struct snapshot_counts *counts, struct err *err)
{
    struct snapshot_notes *notes =
        mmap(NULL, sizeof(*notes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (notes == MAP_FAILED)
        return err_set(err, errno, "cannot take a snapshot");

    struct snapshot snapshot = {.settings = settings, .notes = notes, .fd = -1};
    int result = run_steps(&snapshot, archive, err);

    *counts = notes->counts;
    buf_free(&snapshot.answers);
    munmap(notes, sizeof(*notes));
    if (result != 0)
        return err_wrap(err, "cannot take a snapshot");
    return 0;
}
