#include "base/self.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/exec.h"
#include "base/text.h"

int self_program(char path[PATH_MAX], struct err *err)
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);

    if (length < 0)
        return err_set(err, errno, "cannot read /proc/self/exe");
    path[length] = '\0';

    /* After an upgrade under a running job, the path names the new release. */
    if (text_ends_with(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';
    return 0;
}

int self_prefix(char path[PATH_MAX], struct err *err)
{
    if (self_program(path, err) != 0)
        return -1;
    text_cut_last_name(path);
    text_cut_last_name(path);
    text_append(path, PATH_MAX, "/");
    return 0;
}

int self_find_tool(const char *name, char path[PATH_MAX], struct err *err)
{
    char folder[PATH_MAX];

    if (self_program(folder, err) != 0)
        return -1;
    text_cut_last_name(folder);
    text_format(path, PATH_MAX, "%s/%s", folder, name);
    if (access(path, F_OK) != 0) {
        text_cut_last_name(folder);
        text_append(folder, sizeof(folder), "/libexec/gpuward");
    }
    return exec_find(name, folder, path, err);
}
