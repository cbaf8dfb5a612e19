/* A library to preload, which makes one call of malloc() fail.
 *
 * FAIL_MALLOC_IN names the program, and FAIL_MALLOC_AT is the number of the call, from 1.  Only the
 * calls that the program itself or jansson makes are counted, since other libraries have their own
 * ways to fail.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void *glibc_malloc(size_t size) __asm__("__libc_malloc");

static bool is_counted(const void *caller)
{
    const char *program = getenv("FAIL_MALLOC_IN");
    Dl_info object;

    if (!program || strcmp(program, program_invocation_short_name) != 0)
        return false;
    if (!dladdr(caller, &object))
        return false;
    return strcmp(basename(object.dli_fname), program) == 0 ||
           strstr(object.dli_fname, "libjansson");
}

__attribute__((visibility("default"))) void *malloc(size_t size)
{
    static long calls;
    const char *at = getenv("FAIL_MALLOC_AT");

    if (at && is_counted(__builtin_return_address(0))) {
        calls++;
        if (calls == strtol(at, NULL, 10)) {
            errno = ENOMEM;
            return NULL;
        }
    }
    return glibc_malloc(size);
}
