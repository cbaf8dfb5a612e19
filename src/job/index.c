#include "job/index.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "base/user.h"

enum { JOBS_PER_SHELF = 1000 };

static bool take_digits(const char **at, char *digits, size_t size)
{
    struct reading number = **at >= '0' ? text_take_number(at) : (struct reading){0};

    text_format(digits, size, "%" PRIu64, number.value);
    return number.known;
}

bool job_name_parse(const char *text, struct job_name *name)
{
    char component[24];

    *name = (struct job_name){"", "", ""};
    if (!take_digits(&text, name->id, sizeof(name->id)))
        return false;
    if (*text == '_' || *text == '+') {
        char *digits = *text++ == '_' ? name->array_task : component;

        if (!take_digits(&text, digits, sizeof(component)))
            return false;
    }
    if (*text == '.' && (text_number(text + 1).known || strcmp(text, ".batch") == 0))
        text_copy(name->step, sizeof(name->step), text + 1);
    return !*text || *name->step;
}

/* With `by_variable`, where $XDG_STATE_HOME says.  False if there is no such place. */
static bool shelf_of(const char *id, bool by_variable, char path[PATH_MAX])
{
    const char *top = getenv(by_variable ? "XDG_STATE_HOME" : "HOME");
    char home[PATH_MAX];

    if (!top && !by_variable && user_home(geteuid(), home))
        top = home;
    if (!top || *top != '/')
        return false;
    text_format(path, PATH_MAX, "%s%s/gpuward/jobs/%" PRIu64, top,
                by_variable ? "" : "/.local/state", text_number(id).value / JOBS_PER_SHELF);
    return true;
}

void job_index_add(const char *id, const char *folder)
{
    char link[PATH_MAX], target[PATH_MAX];

    if (!realpath(folder, target) || !(shelf_of(id, true, link) || shelf_of(id, false, link)) ||
        fs_make_folders(link, 0700, NULL) < 0)
        return;
    text_append(link, sizeof(link), "/%s.%08lx", id,
                crc32(0, (const Bytef *)target, (uInt)strlen(target)));
    if (symlink(target, link) != 0)
        return; /* most often because another task was first */
}

/* A job may have had other variables than the shell that asks, so both places are tried. */
void job_index_find(const char *id, struct fs_names *folders)
{
    char shelf[PATH_MAX], prefix[32], link[PATH_MAX], target[PATH_MAX];

    for (int by_variable = 0; by_variable < 2; by_variable++) {
        AUTO_NAMES struct fs_names links = {0};

        if (shelf_of(id, by_variable, shelf))
            fs_list(AT_FDCWD, shelf, text_format(prefix, sizeof(prefix), "%s.", id), &links, NULL);
        for (size_t i = 0; i < links.count; i++) {
            ssize_t length =
                readlink(text_format(link, sizeof(link), "%s/%s", shelf, links.names[i]), target,
                         sizeof(target) - 1);

            target[MAX(length, 0)] = '\0';
            if (length > 0)
                fs_names_add(folders, target, NULL);
        }
    }
}

void job_index_nearby(struct fs_names *folders)
{
    AUTO_NAMES struct fs_names found = {0};

    fs_list(AT_FDCWD, ".", "gpuward-", &found, NULL);
    for (size_t i = 0; i < found.count; i++)
        if (fs_exists(AT_FDCWD, found.names[i], "."))
            fs_names_add(folders, found.names[i], NULL);
}
