/* Backfill=htcondor.  A fast drain is the quickest way to evict and stay closed, but a startd
 * forgets it when it restarts.  So we also leave a file for its configuration to include. */
#include "hook/backfill/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/exec.h"
#include "base/fs.h"
#include "base/text.h"
#include "job/backfill.h"

#define CLOSED_FILE "htcondor.conf"
#define DRAIN_REASON "gpuward: Slurm has jobs here"

enum { ADDRESS_SIZE = 1024, TRIES = 5 };

int htcondor_set_closed(const struct state *state, bool closed, struct err *err)
{
    if (closed)
        return state_write_text(state, CLOSED_FILE, "# Slurm has jobs here.\nSTART = False\n", err);
    state_remove(state, CLOSED_FILE);
    return 0;
}

struct process htcondor_find_startd(const struct process_list *all)
{
    for (size_t i = 0; i < all->count; i++) {
        const struct process *parent = process_list_find(all, all->processes[i].parent);

        /* For a moment, each child that it forks has its name too. */
        if (backfill_is_daemon(&all->processes[i], "condor_startd") &&
            !(parent && strcmp(parent->name, "condor_startd") == 0))
            return all->processes[i];
    }
    return (struct process){0};
}

static int run_tool(const struct backfill_call *call, const char *const *argv, struct buf *out,
                    struct err *err)
{
    char path[PATH_MAX];

    if (exec_find(argv[0], call->settings->condor_bin_dir, path, err) != 0)
        return -1;
    return backfill_run(call, path, argv, out, err);
}

/* The file is the condor user's, so no more is taken from it than an address. */
static bool read_address(const char *path, char address[ADDRESS_SIZE])
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 || fs_reread(fd, address, ADDRESS_SIZE) <= 0)
        return false;
    address[strcspn(address, "\n")] = '\0';
    return *address == '<' && text_ends_with(address, ">");
}

/* By its name, the tools would ask the collector, which may be far away or down.  Where the file is
 * takes as long to ask as the drain does, so that is remembered. */
static int find_address(const struct backfill_call *call, bool afresh, char address[ADDRESS_SIZE],
                        struct err *err)
{
    AUTO_JSON json_t *saved = afresh ? NULL : state_read(call->state, "startd");
    AUTO_BUF struct buf answer = {0};
    char path[PATH_MAX];

    if (read_address(json_text_at(saved, "address_file"), address))
        return 0;
    if (run_tool(call, (const char *[]){"condor_config_val", "STARTD_ADDRESS_FILE", NULL}, &answer,
                 err) != 0)
        return -1;
    if (!read_address(text_copy_until(path, sizeof(path), buf_text(&answer), '\n'), address))
        return err_set(err, 0, "the startd's address is not in %s", path);
    state_write(call->state, "startd",
                json_object_of((struct json_member[]){{"address_file", json_from_text(path)}, {0}}),
                NULL);
    return 0;
}

/* This is condor_reconfig without the network, and it waits for a startd that hangs. */
static void reconfigure(const struct backfill_call *call)
{
    char cgroups[PROCESS_CGROUPS_SIZE];

    process_signal(&call->daemon, process_cgroups(call->daemon.pid, cgroups), SIGHUP);
}

static int drain(const struct backfill_call *call, bool afresh, struct err *err)
{
    char address[ADDRESS_SIZE];

    if (find_address(call, afresh, address, err) != 0)
        return -1;
    if (run_tool(call,
                 (const char *[]){"condor_drain", "-fast", "-reason", DRAIN_REASON, address, NULL},
                 NULL, err) == 0)
        return 0;
    if (!strstr(err->text, "already in progress"))
        return -1;

    /* That drain may be someone else's, which lets jobs finish and can end at any time. */
    reconfigure(call);
    return !call->has_work
               ? 0
               : run_tool(call, (const char *[]){"condor_vacate", "-fast", "-addr", address, NULL},
                          NULL, err);
}

/* A startd that is just starting does not listen yet. */
static int stop(const struct backfill_call *call, struct err *err)
{
    for (int tries = 1; process_is_alive(&call->daemon); tries++) {
        if (drain(call, tries > 1, err) == 0)
            return 0;
        if (tries == TRIES || err->code == ENOENT ||
            clock_now_us() + 200 * MS_US >= call->deadline_us) {
            reconfigure(call);
            return -1;
        }
        clock_sleep_for(100 * MS_US);
    }
    return 0;
}

static int start(const struct backfill_call *call, struct err *err)
{
    AUTO_BUF struct buf reasons = {0};
    char address[ADDRESS_SIZE];

    if (call->daemon.pid == 0)
        return 0;
    reconfigure(call);
    if (find_address(call, false, address, err) != 0 ||
        run_tool(call,
                 (const char *[]){"condor_status", "-direct", address, "-af", "DrainReason", NULL},
                 &reasons, err) != 0)
        return -1;
    return strstr(buf_text(&reasons), DRAIN_REASON)
               ? run_tool(call, (const char *[]){"condor_drain", "-cancel", address, NULL}, NULL,
                          err)
               : 0;
}

const struct backfill_system backfill_htcondor = {stop, start};
