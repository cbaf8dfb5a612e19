#include "health/probe.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* Raise it when a record's members change meaning but not their size. */
enum { RECORD_VERSION = 1, MAX_STARTS = 2 };

struct launch {
    const struct probe *probe;
    int lock;
    int64_t limit_us;
};

/* The clock starts again at a reboot, which a StateDir on a disk outlives. */
static uint64_t layout_of(const struct probe *probe)
{
    const char *boot = state_boot_id();

    return (uint64_t)crc32(RECORD_VERSION, (const Bytef *)boot, (uInt)strlen(boot)) << 32 |
           probe->size;
}

static void go_private(struct probe *probe)
{
    fs_close(&probe->fd);
    probe->fd = memfd_create("gw-probe", MFD_CLOEXEC);
    probe->shared = false;
}

void probe_open(struct probe *probe, const struct state *state, const char *name)
{
    probe->child = CHILD_NONE;
    probe->fd = state_open_private(state, name);
    probe->shared = true;
    if (probe->fd < 0)
        go_private(probe);
}

void probe_close(struct probe *probe)
{
    child_reap(&probe->child);
    fs_close(&probe->fd);
}

/* A lock belongs to one opening of the file, so each needs its own. */
static int reopen(const struct probe *probe)
{
    char path[32];

    return open(text_format(path, sizeof(path), "/proc/self/fd/%d", probe->fd), O_RDWR | O_CLOEXEC);
}

static void read_record(struct probe *probe)
{
    struct probe_head *record = probe->record;
    bool valid = pread(probe->fd, record, sizeof(*record), 0) == sizeof(*record) &&
                 record->layout == layout_of(probe) &&
                 record->unused <= probe->size - sizeof(*record);
    size_t size = valid ? probe->size - record->unused : 0;

    if (!valid || pread(probe->fd, record, size, 0) != (ssize_t)size)
        memset(record, 0, probe->size);
}

static void probe_main(int socket, void *arg)
{
    const struct launch *launch = arg;
    const struct probe *probe = launch->probe;
    struct probe_head *record =
        mmap(NULL, probe->size, PROT_READ | PROT_WRITE, MAP_SHARED, launch->lock, 0);
    sigset_t alarm;

    close(socket);
    if (record == MAP_FAILED)
        return;
    setpgid(0, 0); /* slurmd kills a hook's group, maybe before our parent has moved us */
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL,
              &(struct itimerval){
                  .it_value = {launch->limit_us / SECOND_US, launch->limit_us % SECOND_US}},
              NULL);
    process_read(getpid(), &record->process);
    probe->work(record, probe->arg);
    __atomic_store_n(&record->finished_us, clock_now_us(), __ATOMIC_RELEASE);
}

/* The child takes over the lock. */
static void start(struct probe *probe, int lock, const struct probe_times *times)
{
    struct probe_head *record = probe->record, before = *record;
    bool hung = before.layout != 0 && before.finished_us == 0;
    size_t kept = MAX(before.finished_us != 0 ? probe->kept : 0, sizeof(*record));

    *record = (struct probe_head){.layout = layout_of(probe),
                                  .started_us = probe->own_start_us = clock_now_us(),
                                  .lenient = before.lenient,
                                  .after_hang = hung};
    probe->starts++;
    child_reap(&probe->child);
    if (ftruncate(lock, 0) != 0 || posix_fallocate(lock, 0, (off_t)probe->size) != 0 ||
        pwrite(lock, record, kept, 0) != (ssize_t)kept)
        go_private(probe); /* StateDir is full; the next start is there */
    else
        child_start_with(&probe->child, "gw-probe", probe->shared ? 0 : CHILD_DIES_WITH_US, lock,
                         probe_main, &(struct launch){probe, lock, times->limit_us}, NULL);
    fs_close(&probe->child.fd);
}

static bool is_of_use(const struct probe *probe)
{
    const struct probe_head *record = probe->record;

    if (record->finished_us == 0)
        return false;
    if (probe->starts > 0 && record->started_us == probe->own_start_us)
        return true;
    return record->started_us >= probe->started_after_us &&
           record->finished_us >= probe->finished_after_us && probe->serves(record, probe->arg);
}

static bool is_lenient(const struct probe_head *record)
{
    return record->lenient && !record->after_hang;
}

/* Another holds the lock.  Returns when to look again, or 0 with an outcome. */
static int64_t watch(struct probe *probe, const struct probe_times *times)
{
    const struct probe_head *record = probe->record;
    int64_t now_us = clock_now_us();

    read_record(probe);

    /* Otherwise it is a caller like us, or a probe that has only just been forked. */
    bool probing = process_is_alive(&record->process);
    int64_t due_us =
        record->started_us + (is_lenient(record) ? times->lenient_us : times->allowed_us);
    if (now_us < times->deadline_us && (!probing || now_us < due_us))
        return MIN(probing ? due_us : now_us + 50 * MS_US, times->deadline_us);
    if (!probing || now_us - record->started_us < times->allowed_us / 2)
        probe->outcome = PROBE_UNFINISHED;
    else
        probe->outcome = is_lenient(record) && now_us < due_us ? PROBE_SLOW : PROBE_HUNG;
    return 0;
}

/* Use the result that is there, or start a probe. */
static void advance(struct probe *probe, bool may_wait, const struct probe_times *times)
{
    AUTO_CLOSE int lock = reopen(probe);
    int64_t until_us = 0;

    while (lock >= 0 && !state_lock_file(lock, until_us))
        if (!may_wait || (until_us = watch(probe, times)) == 0)
            return;
    read_record(probe);
    if (is_of_use(probe))
        probe->outcome = PROBE_DONE;
    else if (lock < 0 || (probe->starts >= MAX_STARTS && probe->record->finished_us == 0))
        probe->outcome = PROBE_CRASHED;
    else if (clock_now_us() >= times->deadline_us)
        probe->outcome = PROBE_UNFINISHED;
    else
        start(probe, lock, times);
}

void probe_run(struct probe *const *probes, size_t count, const struct probe_times *times)
{
    for (size_t i = 0; i < count; i++) {
        probes[i]->outcome = PROBE_PENDING;
        probes[i]->starts = 0;
        advance(probes[i], false, times);
    }
    for (bool pending = true; pending;) {
        pending = false;
        for (size_t i = 0; i < count; i++) {
            if (probes[i]->outcome == PROBE_PENDING)
                advance(probes[i], true, times);
            pending |= probes[i]->outcome == PROBE_PENDING;
        }
    }
}

void probe_await_quiet(const struct probe *probe, int64_t deadline_us)
{
    AUTO_CLOSE int lock = reopen(probe);

    if (lock >= 0)
        state_lock_file(lock, deadline_us);
}
