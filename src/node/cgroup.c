#include "node/cgroup.h"

#include <fcntl.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "node/proc.h"

#define MAX_FILE_SIZE (16 * MIB)

enum { MAX_DEPTH = 8 };

/* Lines are "ID:CONTROLLERS:PATH".  On a hybrid system v1 has the controller. */
static int parse_membership(const char *text, const char *controller, char path[PATH_MAX])
{
    int version = 0;

    for (const char *line = text; line && version != 1; line = text_next_line(line)) {
        char copy[PATH_MAX + 512];
        char *rest = text_copy_until(copy, sizeof(copy), line, '\n');

        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && (text_list_has(controllers, controller) || !*controllers)) {
            version = *controllers ? 1 : 2;
            text_copy(path, PATH_MAX, rest);
        }
    }
    return version;
}

/* The part of `path` below `top`: "" or "/...".  NULL if it is elsewhere. */
static const char *below(const char *path, const char *top)
{
    const char *rest = strcmp(top, "/") == 0 ? path : text_after(path, top);

    if (!rest || (*rest && *rest != '/'))
        return NULL;
    return strcmp(rest, "/") == 0 ? "" : rest;
}

/* mountinfo writes a space as \040 and a backslash, which systemd's names hold, as \134. */
static char *unescape(char *field)
{
    char *to = field;

    for (const char *at = field; *at; to++) {
        bool octal = at[0] == '\\' && strspn(at + 1, "01234567") >= 3;

        *to = (char)(octal ? (at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0') : at[0]);
        at += octal ? 4 : 1;
    }
    *to = '\0';
    return field;
}

/* A line is "ID PARENT DEVICE ROOT MOUNTPOINT OPTIONS... - TYPE SOURCE OPTIONS". */
static bool try_mount(char *line, const char *controller, struct cgroup *cgroup)
{
    char *tail = strstr(line, " - "), *head[5], *kind[3];

    if (!tail)
        return false;
    *tail = '\0';
    tail += 3;
    for (size_t i = 0; i < COUNT_OF(head); i++)
        head[i] = strsep(&line, " ");
    for (size_t i = 0; i < COUNT_OF(kind); i++)
        kind[i] = strsep(&tail, " ");
    if (!head[4] || !kind[2] || strcmp(kind[0], cgroup->version == 1 ? "cgroup" : "cgroup2") != 0 ||
        (cgroup->version == 1 && !text_list_has(kind[2], controller)))
        return false;

    const char *rest = below(cgroup->path, unescape(head[3]));
    if (!rest)
        return false;
    cgroup->mount_length = strlen(text_copy(cgroup->dir, PATH_MAX, unescape(head[4])));
    text_append(cgroup->dir, PATH_MAX, "%s", rest);
    return true;
}

int cgroup_locate(const char *membership, const char *mounts, const char *controller,
                  struct cgroup *cgroup, struct err *err)
{
    cgroup->version = parse_membership(membership, controller, cgroup->path);
    if (cgroup->version == 0)
        return err_set(err, 0, "this process is in no %s cgroup", controller);
    for (const char *line = mounts; line; line = text_next_line(line)) {
        char copy[2 * PATH_MAX];

        if (try_mount(text_copy_until(copy, sizeof(copy), line, '\n'), controller, cgroup))
            return 0;
    }
    return err_set(err, 0, "the %s cgroup %s is not mounted here", controller, cgroup->path);
}

static int read_file(const char *dir, const char *name, struct buf *text, struct err *err)
{
    return fs_load(AT_FDCWD, dir, name, MAX_FILE_SIZE, text, err);
}

int cgroup_find(pid_t pid, const char *controller, struct cgroup *cgroup, struct err *err)
{
    static struct buf mounts; /* read once: a node may have thousands */
    AUTO_BUF struct buf membership = {0};
    char dir[32] = "/proc/self";

    if (pid > 0)
        text_format(dir, sizeof(dir), "/proc/%d", pid);
    if (read_file(dir, "cgroup", &membership, err) != 0 ||
        (mounts.size == 0 && read_file("/proc/self", "mountinfo", &mounts, err) != 0))
        return -1;
    return cgroup_locate(buf_text(&membership), buf_text(&mounts), controller, cgroup, err);
}

int cgroup_find_own(struct cgroup *cgroup, struct err *err)
{
    return cgroup_find(0, "memory", cgroup, err);
}

bool cgroup_go_up(struct cgroup *cgroup)
{
    char *slash = strrchr(cgroup->dir + cgroup->mount_length, '/');

    if (!slash)
        return false;
    *slash = '\0';
    slash = strrchr(cgroup->path, '/') ?: cgroup->path;
    slash[slash == cgroup->path] = '\0';
    return true;
}

int cgroup_open_charge(const struct cgroup *cgroup)
{
    return fs_open(AT_FDCWD, cgroup->dir,
                   cgroup->version == 1 ? "memory.usage_in_bytes" : "memory.current", NULL);
}

static struct reading read_field(const struct cgroup *cgroup, const char *name, const char *key)
{
    char text[1024];

    fs_read(AT_FDCWD, cgroup->dir, name, text, sizeof(text), NULL);
    return text_field_number(text, key);
}

struct reading cgroup_oom_kills(const struct cgroup *cgroup)
{
    return read_field(cgroup, cgroup->version == 1 ? "memory.oom_control" : "memory.events",
                      "oom_kill");
}

struct reading cgroup_cpu_us(const struct cgroup *cgroup)
{
    return cgroup->version == 1
               ? reading_scale(fs_read_number(AT_FDCWD, cgroup->dir, "cpuacct.usage"), 1, 1000)
               : read_field(cgroup, "cpu.stat", "usage_usec");
}

int cgroup_open_peak(const struct cgroup *cgroup, struct err *err)
{
    const char *name = cgroup->version == 1 ? "memory.max_usage_in_bytes" : "memory.peak";
    int fd = fs_open(AT_FDCWD, cgroup->dir, name, err);

    if (fd < 0 && !fs_exists(AT_FDCWD, cgroup->dir, name))
        return err_set(err, 0,
                       "the cgroup has no %s (it needs the memory controller, and on v2 "
                       "Linux 5.19)",
                       name);
    return fd;
}

struct reading cgroup_limit_bytes(const struct cgroup *cgroup)
{
    const char *name = cgroup->version == 1 ? "memory.limit_in_bytes" : "memory.max";
    const uint64_t unlimited = UINT64_C(1) << 62; /* v1 shows a huge number, and v2 "max" */
    struct reading lowest = {0};
    struct cgroup above = *cgroup;

    do {
        struct reading limit = fs_read_number(AT_FDCWD, above.dir, name);

        if (limit.value < unlimited)
            reading_keep_min(&lowest, limit);
    } while (cgroup_go_up(&above));
    return lowest;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static bool dir_holds_only(const char *dir, pid_t ancestor, int depth)
{
    AUTO_BUF struct buf pids = {0};
    AUTO_NAMES struct fs_names entries = {0};

    if (depth > MAX_DEPTH || read_file(dir, "cgroup.procs", &pids, NULL) != 0)
        return false;
    for (const char *line = pids.size ? pids.data : NULL; line; line = text_next_line(line)) {
        const char *at = line;

        if (proc_kinship((pid_t)text_take_number(&at).value, ancestor) == KIN_STRANGER)
            return false;
    }
    fs_list(AT_FDCWD, dir, "", &entries, NULL);
    for (size_t i = 0; i < entries.count; i++) {
        char child[PATH_MAX];

        text_format(child, sizeof(child), "%s/%s", dir, entries.names[i]);
        if (fs_exists(AT_FDCWD, child, "cgroup.procs") &&
            !dir_holds_only(child, ancestor, depth + 1))
            return false;
    }
    return true;
}

bool cgroup_holds_only(const struct cgroup *cgroup, pid_t ancestor)
{
    return dir_holds_only(cgroup->dir, ancestor, 0);
}

bool cgroup_was_left_by(const struct cgroup *cgroup, pid_t pid)
{
    AUTO_CLOSE int fd = proc_open(pid, "cgroup");
    char text[4 * PATH_MAX], path[PATH_MAX];

    if (fd < 0 || fs_reread(fd, text, sizeof(text)) <= 0 ||
        parse_membership(text, "memory", path) == 0)
        return false;

    /* v1 shows the root for a process that has begun to exit. */
    return !below(path, cgroup->path) && strcmp(path, "/") != 0;
}
