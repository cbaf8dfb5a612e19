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

static const char *site_value(const struct plugin_settings *site, const char *key)
{
    for (int i = 0; i < site->count; i++)
        if (text_after(site->words[i], key))
            return site->words[i] + strlen(key);
    return NULL;
}

/* We are PREFIX/lib/gpuward/spank_gpuward.so, perhaps behind a link in Slurm's own folder. */
static int find_program(const struct plugin_settings *site, char path[PATH_MAX], struct err *err)
{
    static const char anchor;
    Dl_info self;

    if (site_value(site, "program=")) {
        text_copy(path, PATH_MAX, site_value(site, "program="));
    } else if (dladdr(&anchor, &self) && realpath(self.dli_fname, path)) {
        for (int level = 0; level < 3; level++)
            *(strrchr(path, '/') ?: path) = '\0';
        text_append(path, PATH_MAX, "/bin/gpuward");
    } else {
        return err_set(err, 0,
                       "cannot tell where the plugin is; add program=PATH in plugstack.conf");
    }
    return trust_path(path, err);
}

/* Slurm's commands are in PREFIX/bin, and we are PREFIX/sbin/slurmstepd. */
static char *path_to_slurm(char variable[PATH_MAX])
{
    char self[PATH_MAX] = "";
    char *rest =
        readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 ? strstr(self, "/sbin/slurm") : NULL;

    return text_format(variable, PATH_MAX, "PATH=%.*s/bin", rest ? (int)(rest - self) : 0, self);
}

static int spawn(const char *path, const char *const *argv, int fd, pid_t *pid)
{
    bool for_user = spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR;
    char conf[PATH_MAX], node[128], search[PATH_MAX];
    char *own_environment[] = {path_to_slurm(search), node, getenv("SLURM_CONF") ? conf : NULL,
                               NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;

    text_format(conf, sizeof(conf), "SLURM_CONF=%s", getenv("SLURM_CONF") ?: "");
    text_format(node, sizeof(node), "SLURMD_NODENAME=%s", getenv("SLURMD_NODENAME") ?: "");
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO && !for_user; stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_WRONLY, 0);

    int code = posix_spawn(pid, path, &actions, &attributes, (char *const *)argv,
                           for_user ? environ : own_environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static int start(struct helper *helper, const struct plugin_settings *site,
                 const char *const *words, struct err *err)
{
    const char *argv[16] = {"gpuward", "internal"}, **next = argv + 2;
    char path[PATH_MAX];
    int ends[2];

    while (*words)
        *next++ = *words++;
    if (site_value(site, "config=")) {
        *next++ = "--config";
        *next = site_value(site, "config=");
    }
    if (find_program(site, path, err) != 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return err_set(err, errno, "cannot run %s", path);

    int code = spawn(path, argv, ends[1], &helper->pid);
    close(ends[1]);
    helper->fd = ends[0];
    return code == 0 ? 0 : err_set(err, code, "cannot run %s", path);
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

/* slurmstepd's signals interrupt a wait. */
static bool await(int fd, short events, int64_t deadline_us)
{
    while (fd >= 0 && clock_now_us() < deadline_us)
        if (poll_one(fd, events, deadline_us) > 0)
            return true;
    return false;
}

void helper_send(const struct helper *helper, struct buf *records, int64_t deadline_us)
{
    for (size_t done = 0; done < records->size && await(helper->fd, POLLOUT, deadline_us);) {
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

        ssize_t length =
            await(helper->fd, POLLIN, deadline_us) ? read(helper->fd, block, sizeof(block)) : 0;
        if (length <= 0)
            return NULL;
        buf_append(&helper->inbox, block, (size_t)length);
    }
}

void helper_reap(struct helper *helper, int64_t deadline_us)
{
    for (int64_t pause_us = 100; helper->pid > 0 && waitpid(helper->pid, NULL, WNOHANG) == 0;
         pause_us *= 2) {
        if (clock_now_us() >= deadline_us) {
            kill(helper->pid, SIGKILL);
            break;
        }
        clock_sleep_for((pause_us = MIN(pause_us, 10 * MS_US)));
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
