#include "job/index.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "base/user.h"

enum { JOBS_PER_FOLDER = 1000 };

/* Copy the number at *at without its leading zeros, and move past it.  Return false if there is
 * none. */
static bool take_digits(const char **at, char *digits, size_t size)
{
    struct reading number = {0};

    if (isdigit((unsigned char)**at))
        number = text_take_number(at);
    text_format(digits, size, "%" PRIu64, number.value);
    return number.known;
}

bool job_name_parse(const char *text, struct job_name *name)
{
    char component[24];

    *name = (struct job_name){0};
    if (!take_digits(&text, name->id, sizeof(name->id)))
        return false;
    if (*text == '_') {
        text++;
        if (!take_digits(&text, name->array_task, sizeof(name->array_task)))
            return false;
    } else if (*text == '+') {
        text++;
        if (!take_digits(&text, component, sizeof(component)))
            return false;
    }
    if (*text == '\0')
        return true;

    const char *step = text_after(text, ".");
    if (!step || (!text_number(step).known && strcmp(step, "batch") != 0))
        return false;
    text_copy(name->step, sizeof(name->step), step);
    return true;
}

/* Find the folder for the job's links in `top` followed by `below`.  Return false if `top` is NULL
 * or not an absolute path. */
static bool links_below(const char *top, const char *below, const char *id, char path[PATH_MAX])
{
    if (!top || *top != '/')
        return false;
    text_format(path, PATH_MAX, "%s%s/gpuward/jobs/%" PRIu64, top, below,
                text_number(id).value / JOBS_PER_FOLDER);
    return true;
}

/* Find that folder below $XDG_STATE_HOME.  Return false if the variable names no place. */
static bool links_in_state_home(const char *id, char path[PATH_MAX])
{
    return links_below(getenv("XDG_STATE_HOME"), "", id, path);
}

/* Find that folder below ~/.local/state.  Return false if the user has no home. */
static bool links_in_home(const char *id, char path[PATH_MAX])
{
    const char *home = getenv("HOME");
    char listed[PATH_MAX];

    if (!home && user_home(geteuid(), listed))
        home = listed;
    return links_below(home, "/.local/state", id, path);
}

void job_index_add(const char *id, const char *folder)
{
    char link[PATH_MAX], target[PATH_MAX];

    if (!realpath(folder, target))
        return;
    if (!links_in_state_home(id, link) && !links_in_home(id, link))
        return;
    if (fs_make_folders(link, 0700, NULL) < 0)
        return;

    unsigned long checksum = crc32(0, (const Bytef *)target, (uInt)strlen(target));
    text_append(link, sizeof(link), "/%s.%08lx", id, checksum);
    if (symlink(target, link) != 0)
        return; /* most often because another task was first */
}

/* Append the targets of the job's links in `dir`. */
static void add_targets(const char *dir, const char *id, struct fs_names *folders)
{
    AUTO_NAMES struct fs_names links = {0};
    char prefix[32];

    text_format(prefix, sizeof(prefix), "%s.", id);
    fs_list(AT_FDCWD, dir, prefix, &links, NULL);
    for (size_t i = 0; i < links.count; i++) {
        char link[PATH_MAX], target[PATH_MAX];

        text_format(link, sizeof(link), "%s/%s", dir, links.names[i]);

        ssize_t length = readlink(link, target, sizeof(target) - 1);
        if (length <= 0)
            continue;
        target[length] = '\0';
        fs_names_add(folders, target, NULL);
    }
}

void job_index_find(const char *id, struct fs_names *folders)
{
    char dir[PATH_MAX];

    /* A job may have had other variables than the shell that asks, so both places are tried. */
    if (links_in_home(id, dir))
        add_targets(dir, id, folders);
    if (links_in_state_home(id, dir))
        add_targets(dir, id, folders);
}

void job_index_nearby(struct fs_names *folders)
{
    AUTO_NAMES struct fs_names found = {0};

    fs_list(AT_FDCWD, ".", "gpuward-", &found, NULL);
    for (size_t i = 0; i < found.count; i++)
        if (fs_exists(AT_FDCWD, found.names[i], "."))
            fs_names_add(folders, found.names[i], NULL);
}
