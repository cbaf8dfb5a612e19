#include "slurm/query/command.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/exec.h"
#include "base/fs.h"
#include "base/text.h"
#include "slurm/query/parts.h"

#define MAX_ANSWER (512 * MIB)

/* The only variables of ours that a command gets. */
static const struct {
    const char *prefix;
    bool for_root;
} inherited[] = {
    {"SLURM_CONF=", true},
    {"SLURM_CONF_SERVER=", true},
    {"SLURM_JWT=", true},
    {"LD_LIBRARY_PATH=", false},
};

enum { MAX_VARIABLES = COUNT_OF(inherited) + 4 };

/* Return the "NAME=value" in our environment that starts with `prefix`, or NULL. */
static const char *find_variable(const char *prefix)
{
    for (char **variable = environ; *variable; variable++)
        if (text_after(*variable, prefix))
            return *variable;
    return NULL;
}

/* Fill `env` for a command.  `conf` is "SLURM_CONF=PATH", or "" to pass on our own. */
static void choose_environment(const char *conf, const char *env[MAX_VARIABLES])
{
    size_t count = 0;

    if (*conf)
        env[count++] = conf;
    env[count++] = "LC_ALL=C";
    env[count++] = "SLURM_TIME_FORMAT=%s";
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        const char *variable = find_variable(inherited[i].prefix);

        if (!variable || text_after(conf, inherited[i].prefix))
            continue;
        if (inherited[i].for_root || geteuid() != 0)
            env[count++] = variable;
    }
    env[count] = NULL;
}

int slurm_ask(const struct slurm_site *site, const char *const *argv, int64_t deadline_us,
              struct buf *answer, struct err *err)
{
    AUTO_EXEC_RESULT struct exec_result result = {0};
    char path[PATH_MAX];
    char conf[PATH_MAX + 16] = "";
    const char *env[MAX_VARIABLES];
    const struct exec_request request = {.path = path, .argv = argv, .env = env};

    if (site->conf && *site->conf)
        text_format(conf, sizeof(conf), "SLURM_CONF=%s", site->conf);
    choose_environment(conf, env);
    if (exec_find(argv[0], site->bin_dir, path, err) != 0 ||
        exec_capture(&request, deadline_us, MAX_ANSWER, &result, err) != 0)
        return -1;
    if (result.status != 0) {
        const char *why = buf_text(&result.errors);

        if (result.errors.size == 0)
            why = buf_text(&result.out);
        return err_set(err, 0, "%s failed: %.*s", argv[0], (int)strcspn(why, "\n"), why);
    }
    if (answer) {
        buf_free(answer);
        *answer = result.out;
        result.out = (struct buf){0};
    }
    return 0;
}

int slurm_ask_named(const struct slurm_site *site, const char *const *argv, int64_t deadline_us,
                    struct buf *answer, struct err *err)
{
    if (clock_now_us() >= deadline_us)
        err_format(err, 0, "no time is left");
    else if (slurm_ask(site, argv, deadline_us, answer, err) == 0)
        return 0;
    return err_wrap(err, "'%s %s' did not work", argv[0], argv[1]);
}

unsigned slurm_parse_release(const char *text)
{
    const char *at = text + strcspn(text, "0123456789");
    struct reading year = text_take_number(&at);

    if (!year.known || year.value > 99 || *at != '.')
        return 0;
    at++;
    if (strspn(at, "0123456789") != 2)
        return 0;

    struct reading month = text_take_number(&at);
    return (unsigned)(100 * year.value + month.value);
}

int slurm_release(const struct slurm_site *site, int64_t deadline_us, unsigned *release,
                  struct err *err)
{
    /* Even for this, Slurm reads a configuration: it fails on a broken one, and without any it
     * asks the DNS.  So it gets one of ours. */
    static const char least_conf[] = "ClusterName=none\nSlurmctldHost=localhost\n";
    const char *const argv[] = {"sinfo", "--version", NULL};
    AUTO_CLOSE int conf = memfd_create("slurm.conf", MFD_CLOEXEC);
    AUTO_BUF struct buf answer = {0};
    char path[64];

    if (conf < 0 || fs_write_all(conf, least_conf, strlen(least_conf)) != 0)
        return err_set(err, errno, "cannot make a file in memory");
    text_format(path, sizeof(path), "/proc/%d/fd/%d", getpid(), conf);

    const struct slurm_site with_our_conf = {.bin_dir = site->bin_dir, .conf = path};
    if (slurm_ask(&with_our_conf, argv, deadline_us, &answer, err) != 0)
        return -1;
    *release = slurm_parse_release(buf_text(&answer));
    if (*release == 0)
        return err_set(err, 0, "'sinfo --version' names no release");
    return 0;
}
