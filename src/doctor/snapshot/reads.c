/* This file learns which files to save, by watching the real readers at work. */
#include "doctor/snapshot/parts.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "doctor/doctor.h"
#include "health/health_check.h"

#define CHECK_US (15 * SECOND_US)

/* These files are saved although no read of them is seen. */
static const char *const unwatched[] = {
    /* These are examined, and not opened through fs.h. */
    "dev/{null,kmsg,kfd,nvidia*,dri/{card,renderD}*}",
    /* These are read only on another CPU, or only after a fault. */
    "sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_cur_freq",
    "proc/driver/nvidia/version",
    /* These are for plan and lint, most of them through hwloc. */
    "proc/{cpuinfo,meminfo}",
    "sys/devices/system/{cpu,node}/{online,possible}",
    "sys/devices/system/cpu/cpu[0-9]*/{online,topology/*}",
    "sys/devices/system/cpu/cpu[0-9]*/cache/index*/{level,type,size,shared_cpu_map}",
    "sys/devices/system/node/node[0-9]*/{cpumap,meminfo,distance}",
    "sys/bus/pci/devices/*/{class,vendor,device,config,local_cpus,local_cpulist,numa_node}",
};

static struct snapshot_notes *notes;
static struct stat watched_root;

/* Enter `path` in the notes once, or set `overflowed`.  They are a hash table without a lock, since
 * several processes note at once and a sensor is read over and over. */
static void note(const char *path, bool opened)
{
    uInt length = (uInt)strlen(path);
    uint64_t hash = (uint64_t)adler32(1, (const Bytef *)path, length) << 32 |
                    crc32(0, (const Bytef *)path, length);

    if (length >= FS_PATH_SIZE) {
        notes->overflowed = true;
        return;
    }
    for (size_t step = 0; step < SNAPSHOT_MAX_PATHS; step++) {
        struct noted_path *noted = &notes->paths[(hash + step) % SNAPSHOT_MAX_PATHS];
        uint64_t found = __sync_val_compare_and_swap(&noted->hash, 0, hash);

        if (found != 0 && found != hash)
            continue;
        if (found == 0) {
            text_copy(noted->path, sizeof(noted->path), path);
            __atomic_store_n(&noted->is_whole, true, __ATOMIC_RELEASE);
        }
        if (opened)
            noted->was_opened = true;
        return;
    }
    notes->overflowed = true;
}

/* Note a path that fs.h has touched, if it is relative to the root of the hardware's files. */
static void observe(int root, const char *path, bool opened)
{
    struct stat status;

    if (*path == '/' || fstat(root, &status) != 0)
        return;
    if (status.st_dev == watched_root.st_dev && status.st_ino == watched_root.st_ino)
        note(path, opened);
}

static void note_unwatched(int root)
{
    AUTO_CLOSE int before = fs_open_root(".", NULL);
    glob_t found = {0};
    int flags = GLOB_BRACE;

    if (fchdir(root) != 0)
        return;
    for (size_t i = 0; i < COUNT_OF(unwatched); i++) {
        glob(unwatched[i], flags, NULL, &found);
        flags = GLOB_BRACE | GLOB_APPEND;
    }
    for (size_t i = 0; i < found.gl_pathc; i++)
        note(found.gl_pathv[i], true);
    globfree(&found);
    (void)!fchdir(before);
}

void snapshot_note_reads(const struct settings *settings, struct snapshot_notes *into)
{
    static struct settings passive;
    AUTO_CLOSE int root = fs_open_root(settings->sys_root, NULL);
    struct err err;

    notes = into;
    fstat(root, &watched_root);
    note_unwatched(root);
    gpu_unset_visibility_variables();
    fs_observe(observe);
    json_decref(doctor_examine(&(struct doctor_options){.settings = settings}));

    /* This check runs no kernel, shares no probe and leaves no state. */
    passive = *settings;
    text_copy(passive.verdicts, sizeof(passive.verdicts), "cuda.failed:off");
    text_copy(passive.state_dir, sizeof(passive.state_dir), SNAPSHOT_NO_STATE);

    const struct health_check_request request = {.settings = &passive, .timeout_us = CHECK_US};
    AUTO_HEALTH_CHECK struct health_check *check = health_check_new(&request, &err);
    if (check)
        health_check_run(check, &err);
}
