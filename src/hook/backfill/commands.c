/* Backfill=commands: a site's own programs. */
#include "hook/backfill/parts.h"

#include <string.h>
#include <sys/wait.h>

#include "base/exec.h"
#include "base/text.h"
#include "base/trust.h"

int backfill_run(const struct backfill_call *call, const char *path, const char *const *argv,
                 struct buf *out, struct err *err)
{
    AUTO_EXEC_RESULT struct exec_result result = {0};
    char node[256], config[PATH_MAX + 16];
    const char *env[] = {
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        text_format(node, sizeof(node), "SLURMD_NODENAME=%s", settings_node_name()),
        *call->settings->condor_config
            ? text_format(config, sizeof(config), "CONDOR_CONFIG=%s", call->settings->condor_config)
            : NULL,
        NULL,
    };

    if (trust_path(path, err) != 0 ||
        (*call->settings->condor_config && trust_path(call->settings->condor_config, err) != 0) ||
        exec_capture(&(struct exec_request){path, argv, env}, call->deadline_us, MIB, &result,
                     err) != 0)
        return -1;
    if (result.status == 0) {
        if (out)
            buf_puts(out, buf_text(&result.out));
        return 0;
    }

    char why[320];
    text_copy(why, sizeof(why), buf_text(result.errors.size > 0 ? &result.errors : &result.out));
    for (char *at = text_trim(why); (at = strchr(at, '\n'));)
        *at = ' ';
    return err_set(err, 0, "%s ended with %s %d%s%s", path,
                   WIFEXITED(result.status) ? "status" : "signal",
                   WIFEXITED(result.status) ? WEXITSTATUS(result.status) : WTERMSIG(result.status),
                   *why ? ": " : "", why);
}

static int stop(const struct backfill_call *call, struct err *err)
{
    const char *path = call->settings->backfill_stop;

    return backfill_run(call, path, (const char *[]){path, "stop", NULL}, NULL, err);
}

static int start(const struct backfill_call *call, struct err *err)
{
    const char *path = call->settings->backfill_start;

    return backfill_run(call, path, (const char *[]){path, "start", NULL}, NULL, err);
}

const struct backfill_system backfill_commands = {stop, start};
