#include "slurm/query/command.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/exec.h"
#include "base/fs.h"
#include "base/text.h"

#define MAX_ANSWER (512 * MIB)

static const struct {
    const char *name;
    bool for_root;
} inherited[] = {
    {"SLURM_CONF=", true},
    {"SLURM_CONF_SERVER=", true},
    {"SLURM_JWT=", true},
    {"LD_LIBRARY_PATH=", false},
};

enum { MAX_VARIABLES = COUNT_OF(inherited) + 4 };

static void choose_environment(const char *conf, const char *env[MAX_VARIABLES])
{
    size_t count = 0;

    if (conf)
        env[count++] = conf;
    env[count++] = "LC_ALL=C";
    env[count++] = "SLURM_TIME_FORMAT=%s";
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        char **variable = environ;

        while (*variable && !text_after(*variable, inherited[i].name))
            variable++;
        if (*variable && (inherited[i].for_root || geteuid() != 0) &&
            !(conf && text_after(conf, inherited[i].name)))
            env[count++] = *variable;
    }
    env[count] = NULL;
}

int slurm_ask(const struct slurm_site *site, const char *const *argv, int64_t deadline_us,
              struct buf *out, struct err *err)
{
    AUTO_EXEC_RESULT struct exec_result result = {0};
    char path[PATH_MAX], conf[PATH_MAX + 16];
    const char *env[MAX_VARIABLES];

    choose_environment(site->conf && *site->conf
                           ? text_format(conf, sizeof(conf), "SLURM_CONF=%s", site->conf)
                           : NULL,
                       env);
    if (exec_find(argv[0], site->bin_dir, path, err) != 0 ||
        exec_capture(&(struct exec_request){path, argv, env}, deadline_us, MAX_ANSWER, &result,
                     err) != 0)
        return -1;
    if (result.status != 0) {
        const char *why = buf_text(result.errors.size > 0 ? &result.errors : &result.out);

        return err_set(err, 0, "%s failed: %.*s", argv[0], (int)strcspn(why, "\n"), why);
    }
    buf_append(out, buf_text(&result.out), result.out.size);
    return 0;
}

unsigned slurm_parse_release(const char *text)
{
    const char *at = text + strcspn(text, "0123456789");
    struct reading year = text_take_number(&at);

    if (!year.known || year.value > 99 || *at++ != '.' || strspn(at, "0123456789") != 2)
        return 0;
    return (unsigned)(100 * year.value + text_take_number(&at).value);
}

struct reading slurm_parse_seconds(const char *text)
{
    uint64_t days = 0, seconds = 0;

    for (;; text++) {
        struct reading field = text_take_number(&text);

        if (!field.known || field.value > UINT32_MAX || seconds > UINT32_MAX)
            return (struct reading){0};
        *(*text == '-' ? &days : &seconds) = 60 * seconds + field.value;
        if (*text != '-' && *text != ':')
            return reading_of(days * 24 * 3600 + seconds);
    }
}

int slurm_release(const struct slurm_site *site, int64_t deadline_us, unsigned *release,
                  struct err *err)
{
    /* Even for this, Slurm reads a configuration: it fails on a broken one, and without any it
     * asks the DNS.  So it gets one of ours. */
    static const char least[] = "ClusterName=none\nSlurmctldHost=localhost\n";
    AUTO_CLOSE int conf = memfd_create("slurm.conf", MFD_CLOEXEC);
    AUTO_BUF struct buf answer = {0};
    char path[64];

    if (conf < 0 || fs_write_all(conf, least, strlen(least)) != 0)
        return err_set(err, errno, "cannot make a file in memory");
    text_format(path, sizeof(path), "/proc/%d/fd/%d", getpid(), conf);
    if (slurm_ask(&(struct slurm_site){site->bin_dir, path},
                  (const char *[]){"sinfo", "--version", NULL}, deadline_us, &answer, err) != 0)
        return -1;
    *release = slurm_parse_release(buf_text(&answer));
    return *release ? 0 : err_set(err, 0, "'sinfo --version' names no release");
}
