#include "node/cgroup.h"

#include <fcntl.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "node/proc.h"

#define MAX_FILE_SIZE (16 * MIB)

enum { MAX_DEPTH = 8 };

/* Find a controller's path in /proc/PID/cgroup, whose lines are "ID:CONTROLLERS:PATH".  Return its
 * cgroup version, or 0 if there is none.  On a hybrid system v1 has the controller. */
static int parse_membership(const char *text, const char *controller, char path[PATH_MAX])
{
    int version = 0;

    for (const char *line = text; line; line = text_next_line(line)) {
        char copy[PATH_MAX + 512];
        char *rest = text_copy_until(copy, sizeof(copy), line, '\n');

        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (!rest)
            continue;
        if (!*controllers) {
            text_copy(path, PATH_MAX, rest);
            version = 2;
        } else if (text_list_has(controllers, controller)) {
            text_copy(path, PATH_MAX, rest);
            return 1;
        }
    }
    return version;
}

/* Return the part of `path` below `top`, which is "" or "/...", or NULL if it is elsewhere. */
static const char *below(const char *path, const char *top)
{
    const char *rest = path;

    if (strcmp(top, "/") != 0)
        rest = text_after(path, top);
    if (!rest || (*rest && *rest != '/'))
        return NULL;
    if (strcmp(rest, "/") == 0)
        return "";
    return rest;
}

/* Undo mountinfo's escapes in place.  It writes a space as \040, and a backslash, which systemd's
 * names hold, as \134. */
static void unescape(char *field)
{
    const char *at = field;
    char *to = field;

    while (*at) {
        if (at[0] == '\\' && strspn(at + 1, "01234567") >= 3) {
            *to = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 4;
        } else {
            *to = *at;
            at++;
        }
        to++;
    }
    *to = '\0';
}

/* Return true if a mount of this type and with these options can show a controller's cgroups. */
static bool shows_controller(const char *type, const char *options, int version,
                             const char *controller)
{
    if (version == 1)
        return strcmp(type, "cgroup") == 0 && text_list_has(options, controller);
    return strcmp(type, "cgroup2") == 0;
}

/* If this line of mountinfo shows the cgroup, set its folder and return true.  A line is "ID PARENT
 * DEVICE ROOT MOUNTPOINT OPTIONS... - TYPE SOURCE OPTIONS". */
static bool try_mount(char *line, const char *controller, struct cgroup *cgroup)
{
    char *tail = strstr(line, " - ");
    char *head[5], *kind[3];

    if (!tail)
        return false;
    *tail = '\0';
    tail += 3;
    for (size_t i = 0; i < COUNT_OF(head); i++)
        head[i] = strsep(&line, " ");
    for (size_t i = 0; i < COUNT_OF(kind); i++)
        kind[i] = strsep(&tail, " ");

    char *root = head[3];
    char *mount_point = head[4];
    if (!mount_point || !kind[2] ||
        !shows_controller(kind[0], kind[2], cgroup->version, controller))
        return false;
    unescape(root);
    unescape(mount_point);

    const char *rest = below(cgroup->path, root);
    if (!rest)
        return false;
    text_copy(cgroup->dir, PATH_MAX, mount_point);
    cgroup->mount_length = strlen(cgroup->dir);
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

        text_copy_until(copy, sizeof(copy), line, '\n');
        if (try_mount(copy, controller, cgroup))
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
    if (read_file(dir, "cgroup", &membership, err) != 0)
        return -1;
    if (mounts.size == 0 && read_file("/proc/self", "mountinfo", &mounts, err) != 0) {
        buf_free(&mounts); /* or the next call would take a part for the whole */
        return -1;
    }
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
    slash = strrchr(cgroup->path, '/');
    if (slash && slash != cgroup->path)
        *slash = '\0';
    else
        cgroup->path[1] = '\0'; /* the root keeps its slash */
    return true;
}

int cgroup_open_charge(const struct cgroup *cgroup)
{
    if (cgroup->version == 1)
        return fs_open(AT_FDCWD, cgroup->dir, "memory.usage_in_bytes", NULL);
    return fs_open(AT_FDCWD, cgroup->dir, "memory.current", NULL);
}

/* Return the number after `key` in one of the cgroup's files. */
static struct reading read_field(const struct cgroup *cgroup, const char *name, const char *key)
{
    char text[1024];

    fs_read(AT_FDCWD, cgroup->dir, name, text, sizeof(text), NULL);
    return text_field_number(text, key);
}

struct reading cgroup_oom_kills(const struct cgroup *cgroup)
{
    if (cgroup->version == 1)
        return read_field(cgroup, "memory.oom_control", "oom_kill");
    return read_field(cgroup, "memory.events", "oom_kill");
}

struct reading cgroup_cpu_us(const struct cgroup *cgroup)
{
    if (cgroup->version != 1)
        return read_field(cgroup, "cpu.stat", "usage_usec");

    struct reading cpu_ns = fs_read_number(AT_FDCWD, cgroup->dir, "cpuacct.usage");
    return reading_scale(cpu_ns, 1, 1000);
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

bool cgroup_freezer_is_set(int fd)
{
    char state[16];

    return fs_reread(fd, state, sizeof(state)) > 0 && (text_after(state, "FR") || *state == '1');
}

/* Return true if any of these pids, one to a line, is alive and does not descend from `ancestor`.
 * Cgroup v2 lists a process outside our pid namespace as 0. */
static bool lists_a_stranger(const char *pids, pid_t ancestor)
{
    for (const char *line = pids; line && *line; line = text_next_line(line)) {
        const char *at = line;
        pid_t pid = (pid_t)text_take_number(&at).value;

        if (pid == 0 || proc_kinship(pid, ancestor) == KIN_STRANGER)
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static bool dir_holds_only(const char *dir, pid_t ancestor, int depth)
{
    AUTO_BUF struct buf pids = {0};
    AUTO_NAMES struct fs_names entries = {0};

    if (depth > MAX_DEPTH || read_file(dir, "cgroup.procs", &pids, NULL) != 0)
        return false;
    if (lists_a_stranger(buf_text(&pids), ancestor))
        return false;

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

/* Cgroup v1 leaves hidden processes out of its lists.  There can be some if the cgroup is older
 * than our pid namespace, as it is if it holds that namespace's first process.  But the cgroup at
 * the top of what is mounted was made for the container. */
static bool may_hide_processes(const struct cgroup *cgroup)
{
    struct cgroup first;

    if (cgroup->version != 1 || !cgroup->dir[cgroup->mount_length] || !proc_in_nested_namespace())
        return false;
    return cgroup_find(1, "memory", &first, NULL) == 0 && below(first.path, cgroup->path);
}

bool cgroup_holds_only(const struct cgroup *cgroup, pid_t ancestor)
{
    return !may_hide_processes(cgroup) && dir_holds_only(cgroup->dir, ancestor, 0);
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
