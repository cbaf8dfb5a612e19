/* A preloaded library that makes allocations fail, those of libc, jansson and zlib included.
 *
 *     FAIL_ALLOCATION=7      the seventh fails
 *     FAIL_ALLOCATION=7+     the seventh fails, and all after it
 *     LIST_ALLOCATIONS=FILE  FILE gets a line for each allocation, with a hash of its callers
 *     FAIL_ALLOCATION_IN=NAME  only that program's own allocations and jansson's are counted, since
 *                            its other libraries have their own ways to fail
 *
 * The others go to the next malloc() in the loader's order, which in a sanitized build is ASan's.
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CALLERS_HASHED = 8 };

static bool counting;
static unsigned long count;
static unsigned long first_failure;
static unsigned long last_failure;
static const char *only_program;
static int list_fd = -1;
static pid_t listed_pid;

__attribute__((constructor)) static void read_environment(void)
{
    const char *failing = getenv("FAIL_ALLOCATION");
    const char *list = getenv("LIST_ALLOCATIONS");

    if (failing) {
        char *end;

        first_failure = strtoul(failing, &end, 10);
        last_failure = first_failure;
        if (*end == '+')
            last_failure = -1UL;
    }
    if (list)
        list_fd = open(list, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    listed_pid = getpid();
    only_program = getenv("FAIL_ALLOCATION_IN");
    counting = true;
}

static void list_callers(void)
{
    void *callers[CALLERS_HASHED];
    uint64_t hash = 0;

    counting = false; /* both backtrace() and dprintf() may allocate */
    int depth = backtrace(callers, CALLERS_HASHED);
    for (int i = 0; i < depth; i++)
        hash = (hash ^ (uintptr_t)callers[i]) * 0x100000001b3;
    dprintf(list_fd, "%llx\n", (unsigned long long)hash);
    counting = true;
}

static bool is_counted(const void *caller)
{
    Dl_info object;

    if (!only_program)
        return true;
    if (strcmp(only_program, program_invocation_short_name) != 0 || !dladdr(caller, &object))
        return false;
    return strcmp(basename(object.dli_fname), only_program) == 0 ||
           strstr(object.dli_fname, "libjansson");
}

/* Count an allocation.  Return true, with errno set, if it is one that must fail. */
static bool must_fail(const void *caller)
{
    if (!counting || !is_counted(caller))
        return false;
    count++;
    if (list_fd >= 0 && getpid() == listed_pid)
        list_callers();
    if (count < first_failure || count > last_failure)
        return false;
    errno = ENOMEM;
    return true;
}

/* Set *function to the next one of this name, unless that is done.  Return false if we were called
 * by dlsym() itself, which can do without the memory that it asks for. */
static bool find_next(void **function, const char *name)
{
    static volatile bool finding;

    if (*function)
        return true;
    if (finding)
        return false;
    finding = true;
    *function = dlsym(RTLD_NEXT, name);
    finding = false;
    return true;
}

void *malloc(size_t size)
{
    static void *(*next)(size_t);

    if (!find_next((void **)&next, "malloc") || must_fail(__builtin_return_address(0)))
        return NULL;
    return next(size);
}

void *calloc(size_t nmemb, size_t size)
{
    static void *(*next)(size_t, size_t);

    if (!find_next((void **)&next, "calloc") || must_fail(__builtin_return_address(0)))
        return NULL;
    return next(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    static void *(*next)(void *, size_t);

    if (!find_next((void **)&next, "realloc") || must_fail(__builtin_return_address(0)))
        return NULL;
    return next(ptr, size);
}

/* ASan has its own versions of the rest, which would not come through the three above. */

void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(nmemb, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    return realloc(ptr, bytes);
}

char *strndup(const char *string, size_t n)
{
    size_t length = strnlen(string, n);
    char *copy = calloc(length + 1, 1);

    if (copy)
        memcpy(copy, string, length);
    return copy;
}

char *strdup(const char *s)
{
    return strndup(s, strlen(s));
}
