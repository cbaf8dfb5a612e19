/* This file checks the other side of the handover: HTCondor's configuration, or the site's own
 * commands. */
#include "doctor/site/site.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/exec.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/trust.h"

#define OUR_FILE "99-gpuward.conf"

/* Append to `lines` what condor_config_val prints, trimmed.  Fail if it cannot be run, or fails. */
static int ask_condor(const struct site *site, const char *question, struct texts *lines,
                      struct err *err)
{
    const char *config = site->settings->condor_config;
    const char *env[2] = {NULL};
    const char *argv[] = {"condor_config_val", question, NULL};
    AUTO_EXEC_RESULT struct exec_result result = {0};
    char path[PATH_MAX];

    if (exec_find(argv[0], site->settings->condor_bin_dir, path, err) != 0)
        return -1;
    if (*config) {
        if (trust_path(config, err) != 0)
            return -1;
        env[0] = arena_format(site->arena, "CONDOR_CONFIG=%s", config);
    }

    const struct exec_request request = {.path = path, .argv = argv, .env = env};
    if (exec_capture(&request, clock_now_us() + 3 * SECOND_US, MIB, &result, err) != 0)
        return -1;
    if (result.status != 0) {
        const char *why = "";

        if (result.errors.size > 0)
            why = text_trim(result.errors.data);
        return err_set(err, 0, "%s failed: %.*s", argv[0], (int)strcspn(why, "\n"), why);
    }
    for (const char *line = buf_text(&result.out); line; line = text_next_line(line)) {
        char *copy = arena_copy(site->arena, line, strcspn(line, "\n"));

        list_add(site->arena, *lines, text_trim(copy));
    }
    return 0;
}

/* Return true if the line sets START so that our False is lost.  A line that builds on the START
 * before it keeps our False, as far as can be told from its text. */
static bool overrides_start(const char *line)
{
    if (strncasecmp(line, "START", strlen("START")) != 0)
        return false;

    const char *rest = line + strlen("START");
    rest += strspn(rest, " \t");
    if (*rest != '=')
        return false;
    return !strcasestr(rest, "$(START)") || strstr(rest, "||");
}

struct condor_scan {
    const char *last_file;
    const char *included_by, *overridden_by; /* the second only if it comes after the first */
};

/* Note whether one of HTCondor's files includes our file `closed`, or sets START after it. */
static void scan_file(const struct site *site, const char *file, const char *closed,
                      struct condor_scan *scan)
{
    struct texts lines = site_read_lines(site, file);

    scan->last_file = file;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(arena_format(site->arena, "%s", lines.items[i]));

        if (strncasecmp(line, "include", strlen("include")) == 0 && text_ends_with(line, closed))
            *scan = (struct condor_scan){.last_file = file, .included_by = file};
        else if (scan->included_by && overrides_start(line))
            scan->overridden_by = arena_format(site->arena, "%s line %zu", file, i + 1);
    }
}

/* Return the file that should include ours: a new one if HTCondor would read that last, or else the
 * last that it reads. */
static const char *place_for_include(const struct site *site, const char *last_file)
{
    struct texts folders = {0};

    if (ask_condor(site, "LOCAL_CONFIG_DIR", &folders, NULL) != 0 || folders.count == 0)
        return last_file;

    const char *folder = folders.items[0];
    if (strpbrk(folder, ", ") || !fs_exists(AT_FDCWD, folder, NULL))
        return last_file;

    const char *ours = arena_format(site->arena, "%s/" OUR_FILE, folder);
    if (text_after(last_file, folder) && strcmp(last_file, ours) < 0)
        return ours;
    return last_file;
}

static void check_htcondor(struct site_result *result)
{
    const struct site *site = result->site;
    const char *closed =
        arena_format(site->arena, "%s/backfill/htcondor.conf", settings_state_dir(site->settings));
    struct texts files = {0};
    struct condor_scan scan = {0};
    struct err why;

    if (ask_condor(site, "-config", &files, &why) != 0) {
        site_say(result, SEVERITY_FAIL,
                 "Backfill=htcondor, but %s; see CondorBinDir and CondorConfig", why.text);
        return;
    }
    list_each (file, files)
        if (*file == '/' && strcmp(file, closed) != 0)
            scan_file(site, file, closed, &scan);
    if (scan.included_by && !scan.overridden_by) {
        site_say(result, SEVERITY_OK, "HTCondor, which %s keeps closed across a restart",
                 scan.included_by);
        return;
    }

    const char *cause;
    if (scan.included_by)
        cause = arena_format(site->arena, "%s sets START after our file", scan.overridden_by);
    else
        cause = arena_format(site->arena, "HTCondor does not read %s", closed);
    site_say(result, SEVERITY_FAIL, "a startd that restarts would take work under Slurm's jobs: %s",
             cause);
    if (scan.last_file)
        fix_add(result, place_for_include(site, scan.last_file),
                arena_format(site->arena, "include ifexist : %s", closed));
}

static void check_commands(struct site_result *result)
{
    const struct settings *settings = result->site->settings;
    const char *programs[] = {settings->backfill_stop, settings->backfill_start};
    int needed = geteuid() == 0 ? X_OK : F_OK; /* only root runs them */
    struct err why;

    site_say(result, SEVERITY_OK, "stopped by %s, and started by %s", programs[0], programs[1]);
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        if (access(programs[i], needed) != 0)
            site_say(result, SEVERITY_FAIL, "%s is no program on this host", programs[i]);
        else if (trust_path(programs[i], &why) != 0)
            site_say(result, SEVERITY_FAIL, "%s", why.text);
    }
}

void site_check_backfill(struct site_result *result)
{
    if (result->site->settings->backfill == BACKFILL_HTCONDOR)
        check_htcondor(result);
    else if (result->site->settings->backfill == BACKFILL_COMMANDS)
        check_commands(result);
}
