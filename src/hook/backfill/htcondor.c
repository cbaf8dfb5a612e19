/* This file stops and starts HTCondor, for Backfill=htcondor.  A fast drain is the quickest way to
 * evict and stay closed, but a startd forgets it when it restarts.  So we also leave a file for its
 * configuration to include. */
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
        const struct process *process = &all->processes[i];

        if (!backfill_is_daemon(process, "condor_startd"))
            continue;

        /* For a moment, each child that it forks has its name too. */
        const struct process *parent = process_list_find(all, process->parent);
        if (!parent || strcmp(parent->name, "condor_startd") != 0)
            return *process;
    }
    return (struct process){0};
}

/* Find one of HTCondor's tools, and run it as backfill_run() does. */
static int run_tool(const struct backfill_call *call, const char *const *argv, struct buf *out,
                    struct err *err)
{
    char path[PATH_MAX];

    if (exec_find(argv[0], call->settings->condor_bin_dir, path, err) != 0)
        return -1;
    return backfill_run(call, path, argv, out, err);
}

/* Read the "<...>" in the first line of the startd's address file, and return false if there is
 * none.  The file is the condor user's, so nothing else is taken from it. */
static bool read_address(const char *path, char address[ADDRESS_SIZE])
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 || fs_reread(fd, address, ADDRESS_SIZE) <= 0)
        return false;
    address[strcspn(address, "\n")] = '\0';
    return *address == '<' && text_ends_with(address, ">");
}

/* Find the startd's address, and return 0 or -1.  Given only its name, the tools would ask the
 * collector, which may be far away or down.  Asking where the address file is takes as long as the
 * drain does, so the answer is remembered, and used unless `afresh` is set. */
static int find_address(const struct backfill_call *call, bool afresh, char address[ADDRESS_SIZE],
                        struct err *err)
{
    const char *const argv[] = {"condor_config_val", "STARTD_ADDRESS_FILE", NULL};
    AUTO_BUF struct buf answer = {0};
    char path[PATH_MAX];

    if (!afresh) {
        AUTO_JSON json_t *saved = state_read(call->state, "startd");

        if (read_address(json_text_at(saved, "address_file"), address))
            return 0;
    }
    if (run_tool(call, argv, &answer, err) != 0)
        return -1;
    text_copy_until(path, sizeof(path), buf_text(&answer), '\n');
    if (!read_address(path, address))
        return err_set(err, 0, "the startd's address is not in %s", path);

    json_t *object =
        json_object_of((struct json_member[]){{"address_file", json_from_text(path)}, {0}});
    state_write(call->state, "startd", object, NULL);
    return 0;
}

/* Have the startd read its configuration again.  Unlike condor_reconfig, a signal needs no network,
 * and stays pending for a startd that hangs. */
static void reconfigure(const struct backfill_call *call)
{
    char cgroups[PROCESS_CGROUPS_SIZE];

    process_cgroups(call->daemon.pid, cgroups);
    process_signal(&call->daemon, cgroups, SIGHUP);
}

/* Try once to drain the startd, and return 0 or -1.  `afresh` is as for find_address(). */
static int drain(const struct backfill_call *call, bool afresh, struct err *err)
{
    char address[ADDRESS_SIZE];
    const char *const drain_argv[] = {"condor_drain", "-fast", "-reason",
                                      DRAIN_REASON,   address, NULL};
    const char *const vacate_argv[] = {"condor_vacate", "-fast", "-addr", address, NULL};

    if (find_address(call, afresh, address, err) != 0)
        return -1;
    if (run_tool(call, drain_argv, NULL, err) == 0)
        return 0;
    if (!strstr(err->text, "already in progress"))
        return -1;

    /* That drain may be someone else's, which lets jobs finish and can end at any time. */
    reconfigure(call);
    if (!call->has_work)
        return 0;
    return run_tool(call, vacate_argv, NULL, err);
}

/* Drain the startd, if one runs.  One that is just starting does not listen yet, so it gets several
 * tries.  If all fail, it is told to read our file instead. */
static int stop(const struct backfill_call *call, struct err *err)
{
    for (int tries = 1; process_is_alive(&call->daemon); tries++) {
        if (drain(call, tries > 1, err) == 0)
            return 0;

        bool tool_is_missing = err->code == ENOENT;
        bool time_is_short = clock_now_us() + 200 * MS_US >= call->deadline_us;
        if (tries == TRIES || tool_is_missing || time_is_short) {
            reconfigure(call);
            return -1;
        }
        clock_sleep_for(100 * MS_US);
    }
    return 0;
}

/* Have the startd, if one runs, see that our file is gone, and cancel its drain if that is ours. */
static int start(const struct backfill_call *call, struct err *err)
{
    AUTO_BUF struct buf reasons = {0};
    char address[ADDRESS_SIZE];
    const char *const status_argv[] = {"condor_status", "-direct",     address,
                                       "-af",           "DrainReason", NULL};
    const char *const cancel_argv[] = {"condor_drain", "-cancel", address, NULL};

    if (call->daemon.pid == 0)
        return 0;
    reconfigure(call);
    if (find_address(call, false, address, err) != 0 ||
        run_tool(call, status_argv, &reasons, err) != 0)
        return -1;
    if (!strstr(buf_text(&reasons), DRAIN_REASON))
        return 0;
    return run_tool(call, cancel_argv, NULL, err);
}

const struct backfill_system backfill_htcondor = {.stop = stop, .start = start};
