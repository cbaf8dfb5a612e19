/* Running the steps of a snapshot under their deadlines, and laying out its archive. */
#include "doctor/snapshot/parts.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "doctor/probes/probe.h"

#define NOTING_US (40 * SECOND_US)
#define COPYING_US (120 * SECOND_US)
#define ONE_READ_US (3 * SECOND_US)

#define DEVICES_TAR "devices.tar"
#define ANSWERS_FILE "answers"

struct job {
    const struct settings *settings;
    struct snapshot_notes *notes;
    int fd;
    struct buf answers; /* of NVIDIA's driver */
};

struct layout {
    struct arena *arena;
    struct buf archive;
    struct buf devices; /* what only root can unpack */
    struct buf unread;  /* a line for each */
    bool hides_numbers;
};

static void put(struct layout *layout, struct tar_entry entry)
{
    entry.path = arena_format(layout->arena, SNAPSHOT_FOLDER "/%s", entry.path);
    tar_add(&layout->archive, &entry);
}

static void put_file(struct layout *layout, const char *path, const struct buf *bytes)
{
    layout->archive.failed |= bytes->failed;
    put(layout, (struct tar_entry){path, S_IFREG | 0644, bytes->data, bytes->size, 0});
}

/* A user cannot make a device, so a link to /dev/null stands in.  That has the wrong numbers for
 * NVIDIA's, which `check` compares only if /proc/devices names the driver. */
static void put_entry(struct layout *layout, const struct tar_entry *entry)
{
    if (S_ISCHR(entry->mode)) {
        tar_add(&layout->devices, entry);
        put(layout, (struct tar_entry){entry->path, S_IFLNK | 0777, "/dev/null", 0, 0});
    } else if (layout->hides_numbers && strcmp(entry->path, "proc/devices") == 0) {
        tar_add(&layout->devices, entry);
    } else {
        put(layout, *entry);
    }
}

static void put_readme(struct layout *layout, bool has_answers)
{
    AUTO_BUF struct buf text = {0};
    struct utsname system = {0};

    uname(&system);
    buf_printf(&text,
               "The hardware files that gpuward " GPUWARD_VERSION " read on Linux %s, %s, as %s.\n"
               "Serial numbers, UUIDs, addresses and host names are replaced.\n\n"
               "    gpuward check --sysroot " SNAPSHOT_FOLDER "\n",
               system.release, system.machine, geteuid() == 0 ? "root" : "a user");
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

static int send_archive(struct arena *arena, void *arg, struct err *err)
{
    const struct job *job = arg;
    struct snapshot_counts *counts = &job->notes->counts;
    struct snapshot_files files =
        snapshot_copy(arena, fs_open_root(job->settings->sys_root, err), job->notes);
    struct scrubber scrubber = scrubber_for_this_host(arena);
    struct layout layout = {.arena = arena};

    list_each (file, files)
        layout.hides_numbers |=
            S_ISCHR(file->entry.mode) && text_after(file->entry.path, "dev/nvidia");
    put(&layout, (struct tar_entry){.path = "", .mode = S_IFDIR | 0755});
    list_each (file, files) {
        struct tar_entry entry = scrubbed(&scrubber, file->entry);

        put_entry(&layout, &entry);
        counts->files += S_ISREG(entry.mode);
        counts->unread += file->problem != NULL;
        if (file->problem)
            buf_printf(&layout.unread, "    /%s: %s\n", entry.path, file->problem);
    }
    if (job->answers.size > 0) {
        const char *answers = scrub_ids(&scrubber, job->answers.data);

        put(&layout, (struct tar_entry){ANSWERS_FILE, S_IFREG | 0644, answers, strlen(answers), 0});
        counts->files++;
    }
    put_readme(&layout, job->answers.size > 0);
    if (layout.devices.size > 0) {
        tar_finish(&layout.devices);
        put_file(&layout, DEVICES_TAR, &layout.devices);
    }
    tar_finish(&layout.archive);
    job->notes->finished = !layout.archive.failed &&
                           fs_write_all(job->fd, layout.archive.data, layout.archive.size) == 0;
    return 0;
}

static void copy_main(int fd, void *arg)
{
    struct job *job = arg;
    struct err err;

    job->fd = fd;
    arena_run(send_archive, job, &err);
}

static void note_main(int fd, void *arg)
{
    const struct job *job = arg;

    snapshot_note_reads(job->settings, job->notes);
    fs_write_all(fd, "done", strlen("done"));
}

static bool is_stuck(const struct snapshot_notes *notes)
{
    int64_t since_us = __atomic_load_n(&notes->reading_since_us, __ATOMIC_RELAXED);

    return since_us > 0 && clock_now_us() - since_us > ONE_READ_US;
}

/* Until it ends, is stuck on a file, or runs out of time. */
static int run_child(struct job *job, void (*main)(int fd, void *arg), int64_t deadline_us,
                     struct buf *output, struct err *err)
{
    struct child child;

    if (child_start(&child, "gw-snapshot", CHILD_DIES_WITH_US, main, job, err) != 0)
        return -1;
    while (!probe_collect(&child, output, clock_now_us() + 100 * MS_US) && !is_stuck(job->notes) &&
           clock_now_us() < deadline_us)
        continue;
    child_kill(&child);
    child_wait(&child, clock_now_us() + 200 * MS_US);
    return 0;
}

/* A sick GPU's files may never answer, and that is when a snapshot is wanted most. */
static int take(struct job *job, struct buf *archive, struct err *err)
{
    struct snapshot_notes *notes = job->notes;
    AUTO_BUF struct buf said = {0};

    if (run_child(job, note_main, clock_now_us() + NOTING_US, &said, err) != 0)
        return -1;
    if (said.size == 0)
        return err_set(err, 0, "the process that looks at the hardware hung or crashed");
    if (notes->overflowed)
        return err_set(err, 0, "this node has over %d such files, or one with a very long name",
                       SNAPSHOT_MAX_PATHS);
    snapshot_ask_driver(job->settings, &job->answers);
    if (job->answers.failed)
        return err_set(err, ENOMEM, "cannot keep the driver's answers");
    for (int64_t deadline_us = clock_now_us() + COPYING_US;;) {
        if (run_child(job, copy_main, deadline_us, archive, err) != 0)
            return -1;
        if (notes->finished)
            return 0;
        if (!is_stuck(notes) || notes->stuck_count == SNAPSHOT_MAX_STUCK)
            return err_set(err, 0, "copying hung or crashed, at or after /%s", notes->reading);
        text_copy(notes->stuck[notes->stuck_count++], FS_PATH_SIZE, notes->reading);
        notes->reading_since_us = 0;
    }
}

int snapshot_take(const struct settings *settings, struct buf *archive,
                  struct snapshot_counts *counts, struct err *err)
{
    struct job job = {
        .settings = settings,
        .notes = mmap(NULL, sizeof(*job.notes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                      -1, 0),
        .fd = -1,
    };

    if (job.notes == MAP_FAILED)
        return err_set(err, errno, "cannot take a snapshot");

    int result = take(&job, archive, err);
    *counts = job.notes->counts;
    buf_free(&job.answers);
    munmap(job.notes, sizeof(*job.notes));
    return result == 0 ? 0 : err_wrap(err, "cannot take a snapshot");
}
