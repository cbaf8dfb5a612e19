#include "spank/spank.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/poll.h"
#include "base/text.h"
#include "base/trust.h"

/* Return what follows `key`, which ends with "=", in plugstack.conf, or NULL. */
static const char *site_value(const struct plugin_settings *site, const char *key)
{
    for (int i = 0; i < site->count; i++)
        if (text_after(site->words[i], key))
            return site->words[i] + strlen(key);
    return NULL;
}

/* Find gpuward, and check that nobody else could replace it.
 *
 * We are PREFIX/lib/gpuward/spank_gpuward.so, perhaps behind a link in Slurm's own folder. */
static int find_program(const struct plugin_settings *site, char path[PATH_MAX], struct err *err)
{
    static const char anchor;
    Dl_info self;

    if (site_value(site, "program=")) {
        text_copy(path, PATH_MAX, site_value(site, "program="));
    } else if (dladdr(&anchor, &self) && realpath(self.dli_fname, path)) {
        for (int level = 0; level < 3; level++)
            text_cut_last_name(path);
        text_append(path, PATH_MAX, "/bin/gpuward");
    } else {
        return err_set(err, 0,
                       "cannot tell where the plugin is; add program=PATH in plugstack.conf");
    }
    return trust_path(path, err);
}

/* Fill `variable` with a PATH that finds Slurm's commands.  They are in PREFIX/bin, and we are
 * PREFIX/sbin/slurmstepd. */
static void path_to_slurm(char variable[PATH_MAX])
{
    char self[PATH_MAX] = "";
    const char *rest = NULL;
    int prefix_length = 0;

    if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0)
        rest = strstr(self, "/sbin/slurm");
    if (rest)
        prefix_length = (int)(rest - self);
    text_format(variable, PATH_MAX, "PATH=%.*s/bin", prefix_length, self);
}

/* Start the program with default signals, and with `fd` as its stdin.  Return 0 or an errno value.
 */
static int spawn(const char *path, const char *const *argv, int fd, pid_t *pid)
{
    char conf[PATH_MAX], node[128], search[PATH_MAX];
    char *own_environment[] = {search, node, NULL, NULL};
    char **environment = environ;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;

    path_to_slurm(search);
    text_format(node, sizeof(node), "SLURMD_NODENAME=%s", text_or(getenv("SLURMD_NODENAME"), ""));
    if (getenv("SLURM_CONF")) {
        text_format(conf, sizeof(conf), "SLURM_CONF=%s", getenv("SLURM_CONF"));
        own_environment[2] = conf;
    }
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
    if (!submit_is_our_context()) {
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
        environment = own_environment;
    }

    int code = posix_spawn(pid, path, &actions, &attributes, (char *const *)argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static int start(struct helper *helper, const struct plugin_settings *site,
                 const char *const *words, struct err *err)
{
    const char *argv[16] = {"gpuward", "internal"};
    const char *config = site_value(site, "config=");
    size_t count = 2;
    char path[PATH_MAX];
    int ends[2];

    for (size_t i = 0; words[i]; i++)
        argv[count++] = words[i];
    if (config) {
        argv[count] = "--config";
        argv[count + 1] = config;
    }
    if (find_program(site, path, err) != 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return err_set(err, errno, "cannot run %s", path);

    int code = spawn(path, argv, ends[1], &helper->pid);
    close(ends[1]);
    helper->fd = ends[0];
    if (code != 0)
        return err_set(err, code, "cannot run %s", path);
    return 0;
}

void helper_start(struct helper *helper, const struct plugin_settings *site,
                  const char *const *words)
{
    struct err err;

    *helper = (struct helper){.fd = -1};
    if (start(helper, site, words, &err) == 0)
        return;
    slurm_error("gpuward: %s", err.text);
    helper->pid = 0;
    helper_close(helper);
}

void helper_put(struct buf *records, const char *key, const char *value)
{
    buf_printf(records, "%s=%s", key, value);
    buf_append(records, "", 1);
}

/* Wait for these events.  Return false if there is no helper, the deadline has passed, or the
 * kernel refuses to wait. */
static bool await(int fd, short events, int64_t deadline_us)
{
    if (fd < 0 || clock_now_us() >= deadline_us)
        return false;
    return poll_one(fd, events, deadline_us) > 0;
}

void helper_send(const struct helper *helper, struct buf *records, int64_t deadline_us)
{
    size_t done = 0;

    while (done < records->size && await(helper->fd, POLLOUT, deadline_us)) {
        ssize_t sent = send(helper->fd, records->data + done, records->size - done,
                            MSG_NOSIGNAL | MSG_DONTWAIT);

        if (sent < 0 && errno != EAGAIN)
            break;
        done += (size_t)MAX(sent, 0);
    }
    buf_free(records);
}

const char *helper_next(struct helper *helper, int64_t deadline_us)
{
    for (;;) {
        const char *record = buf_text(&helper->inbox) + helper->taken;
        char block[4096];

        if (helper->taken + strlen(record) < helper->inbox.size) {
            helper->taken += strlen(record) + 1;
            if (!text_after(record, "say="))
                return record;
            slurm_spank_log("%s", record + strlen("say="));
            continue;
        }
        if (!await(helper->fd, POLLIN, deadline_us))
            return NULL;

        ssize_t length = read(helper->fd, block, sizeof(block));
        if (length <= 0)
            return NULL;
        buf_append(&helper->inbox, block, (size_t)length);
    }
}

void helper_reap(struct helper *helper, int64_t deadline_us)
{
    int64_t pause_us = 100;

    while (helper->pid > 0 && waitpid(helper->pid, NULL, WNOHANG) == 0) {
        if (clock_now_us() >= deadline_us) {
            kill(helper->pid, SIGKILL);
            break;
        }
        clock_sleep_for(pause_us);
        pause_us = MIN(2 * pause_us, 10 * MS_US);
    }
    helper->pid = 0;
}

void helper_close(struct helper *helper)
{
    if (helper->fd >= 0)
        close(helper->fd);
    helper->fd = -1;
    helper->taken = 0;
    buf_free(&helper->inbox);
}

void helper_run(const struct plugin_settings *site, const char *const *words, int64_t deadline_us)
{
    struct helper helper;

    helper_start(&helper, site, words);
    while (helper_next(&helper, deadline_us))
        continue;
    helper_reap(&helper, deadline_us);
    helper_close(&helper);
}
