#include "support.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int scratch = -1;
static char scratch_path[64];

void check_near(double got, double want, double within, const char *what, const char *file,
                int line)
{
    if (isnan(want) ? isnan(got) : fabs(got - want) <= within)
        return;
    print_error("%s is %.9g, not %.9g within %g\n", what, got, want, within);
    _fail(file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_error("'%s' does not contain '%s'\n", text, part);
    _fail(file, line);
}

int scratch_make(void **state)
{
    (void)state;
    if (!mkdtemp(text_copy(scratch_path, sizeof(scratch_path), "/tmp/gpuward-unit-XXXXXX")))
        return -1;
    scratch = fs_open_root(scratch_path, NULL);
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int scratch_remove(void **state)
{
    (void)state;
    fs_close(&scratch);
    return nftw(scratch_path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static void make_parents(char path[PATH_MAX], const char *dir, const char *name)
{
    text_format(path, PATH_MAX, "%s/%s", dir, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdirat(scratch, path, 0755);
    }
}

void put_bytes(const char *dir, const char *name, const void *data, size_t size)
{
    char path[PATH_MAX];

    make_parents(path, dir, name);
    AUTO_CLOSE int fd = openat(scratch, path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    assert_int_equal(fs_write_all(fd, data, size), 0);
}

void put(const char *dir, const char *name, const char *fmt, ...)
{
    char text[4096];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    put_bytes(dir, name, text, strlen(text));
}

void put_link(const char *dir, const char *name, const char *target)
{
    char path[PATH_MAX];

    make_parents(path, dir, name);
    assert_int_equal(symlinkat(target, scratch, path), 0);
}
