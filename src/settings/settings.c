#include "settings/settings.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/self.h"
#include "base/text.h"
#include "base/trust.h"
#include "slurm/keyvalue.h"

#define FILE_NAME "gpuward.conf"
#define MAX_FILE_SIZE MIB

/* Cut `path` after its last slash, or to nothing. */
static char *keep_folder(char *path)
{
    char *slash = strrchr(path, '/');

    *(slash ? slash + 1 : path) = '\0';
    return path;
}

static int parse_path(const struct settings *settings, const char *text, void *value,
                      struct err *err)
{
    if (strlen(settings->file) + strlen(text) >= PATH_MAX)
        return err_set(err, 0, "it is too long for a path");
    text_copy(value, PATH_MAX, *text && *text != '/' ? settings->file : "");
    text_append(keep_folder(value), PATH_MAX, "%s", text);
    return 0;
}

static int parse_yes_no(const struct settings *settings, const char *text, void *value,
                        struct err *err)
{
    (void)settings;
    *(bool *)value = strcasecmp(text, "yes") == 0;
    if (!*(bool *)value && strcasecmp(text, "no") != 0)
        return err_set(err, 0, "'%.60s' is neither yes nor no", text);
    return 0;
}

/* A list that may be given several times. */
static int parse_list(const struct settings *settings, const char *text, void *value,
                      struct err *err)
{
    (void)settings;
    if (strlen(value) + strlen(text) + 2 > SETTINGS_LIST_SIZE)
        return err_set(err, 0, "the list is too long");
    text_append(value, SETTINGS_LIST_SIZE, "%s%s", *(char *)value ? "," : "", text);
    return 0;
}

static int parse_percent(const struct settings *settings, const char *text, void *value,
                         struct err *err)
{
    char *end;
    double percent = strtod(text, &end);

    (void)settings;
    if (strcmp(end, "%") != 0 || !(percent > 0 && percent < 100))
        return err_set(err, 0, "'%.60s' is not a percentage such as 2%% or 0.5%%", text);
    *(double *)value = percent / 100;
    return 0;
}

#define AT(member) offsetof(struct settings, member)

static const struct key {
    const char *name;
    size_t offset;
    int (*parse)(const struct settings *settings, const char *text, void *value, struct err *err);
    bool must_exist; /* as a folder; other paths are checked by whoever uses them */
} keys[] = {
    {"DriverDir", AT(driver_dir), parse_path, true},
    {"SysRoot", AT(sys_root), parse_path, true},
    {"StateDir", AT(state_dir), parse_path, false},
    {"SlurmBinDir", AT(slurm_bin_dir), parse_path, false},
    {"SlurmConf", AT(slurm_conf), parse_path, false},
    {"ProfileAllJobs", AT(profile_all_jobs), parse_yes_no, false},
    {"ShareRootCounters", AT(share_root_counters), parse_yes_no, false},
    {"PowerTolerance", AT(power_tolerance), parse_percent, false},
    {"LintIgnore", AT(lint_ignore), parse_list, false},
};

static void *value_of(struct settings *settings, const struct key *key)
{
    return (char *)settings + key->offset;
}

static int apply(const struct keyvalue *pair, void *arg, struct err *err)
{
    struct settings *settings = arg;

    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (strcasecmp(pair->key, key->name) == 0)
            return key->parse(settings, pair->value, value_of(settings, key), err) == 0
                       ? 0
                       : err_wrap(err, "%s", key->name);
    buf_printf(&settings->warnings,
               "%s: line %u: unknown setting %.60s is ignored (known:", settings->file, pair->line,
               pair->key);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        buf_printf(&settings->warnings, " %s", keys[i].name);
    buf_puts(&settings->warnings, ")\n");
    return 0;
}

/* Undo what editors and web pages do to text: a byte-order mark, non-breaking spaces, and carriage
 * returns for line ends. */
static void normalise(const char *data, size_t size, struct buf *text)
{
    for (size_t at = 0; at < size; at++) {
        size_t left = size - at;

        if (left >= 3 && memcmp(data + at, "\xef\xbb\xbf", 3) == 0) {
            at += 2;
        } else if (left >= 2 && memcmp(data + at, "\xc2\xa0", 2) == 0) {
            buf_puts(text, " ");
            at++;
        } else {
            bool bare_return = data[at] == '\r' && (left == 1 || data[at + 1] != '\n');

            buf_append(text, bare_return ? "\n" : data + at, 1);
        }
    }
}

int settings_parse(struct settings *settings, const char *data, size_t size, struct err *err)
{
    AUTO_BUF struct buf text = {0};

    if (memchr(data, '\0', size))
        return err_set(err, 0, "it is UTF-16 or not text at all; save it as UTF-8");
    normalise(data, size, &text);
    return keyvalue_parse(buf_text(&text), apply, settings, err);
}

int settings_set_folder(char setting[PATH_MAX], const char *path, struct err *err)
{
    AUTO_CLOSE int fd = fs_open_root(path, err);

    if (fd < 0 || (*path && trust_path(path, err) != 0))
        return -1;
    text_copy(setting, PATH_MAX, path);
    return 0;
}

static int load(struct settings *settings, const char *file, struct err *err)
{
    AUTO_CLOSE int fd = fs_open(AT_FDCWD, file, NULL, err);
    AUTO_BUF struct buf data = {0};

    if (fd < 0 || trust_path(file, err) != 0)
        return -1;
    text_copy(settings->file, sizeof(settings->file), file);
    if (fs_read_all(fd, MAX_FILE_SIZE, &data, err) != 0 ||
        settings_parse(settings, buf_text(&data), data.size, err) != 0)
        return err_wrap(err, "%s", file);
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (key->must_exist &&
            settings_set_folder(value_of(settings, key), value_of(settings, key), err) != 0)
            return err_wrap(err, "%s: %s", file, key->name);
    return 0;
}

static bool found_beside(const char *other, char path[PATH_MAX])
{
    text_append(keep_folder(text_copy(path, PATH_MAX, other)), PATH_MAX, FILE_NAME);
    return access(path, F_OK) == 0;
}

static bool find_site_file(char path[PATH_MAX])
{
    static const char *const usual[] = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                                        "/run/slurm/conf/slurm.conf"};
    const char *slurm_conf = getenv("SLURM_CONF");
    char prefix[PATH_MAX] = "";

    if (slurm_conf && *slurm_conf && found_beside(slurm_conf, path))
        return true;
    for (size_t i = 0; i < COUNT_OF(usual) && !(slurm_conf && *slurm_conf); i++)
        if (found_beside(usual[i], path))
            return true;

    if (self_prefix(prefix, NULL) != 0)
        return false;
    if (strcmp(prefix, "/usr/") == 0)
        text_copy(prefix, sizeof(prefix), "/");
    return found_beside(text_append(prefix, sizeof(prefix), "etc/"), path);
}

int settings_load(struct settings *settings, const char *file, struct err *err)
{
    char path[PATH_MAX];
    struct err why;

    if (file)
        return load(settings, file, err);
    if (find_site_file(path) && load(settings, path, &why) != 0) {
        settings_free(settings);
        buf_printf(&settings->warnings, "%s; going on without settings\n", why.text);
    }
    return 0;
}

void settings_free(struct settings *settings)
{
    buf_free(&settings->warnings);
    memset(settings, 0, sizeof(*settings));
}
