#include "preload/driver.h"

#include <string.h>

#include "preload/libdl.h"

#include <link.h>

/* This stands in for every function that the driver lacks. */
static CUresult missing(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define AS_MISSING(name) .name = (__typeof__(name) *)(void (*)(void))missing,
#define AS_WRAPPED(name) {#name, (void **)&driver.name, (void *)(name)},
#define AS_USED(name) {#name, (void **)&driver.name, NULL},

struct driver driver = {WRAPPED_CALLS(AS_MISSING) USED_CALLS(AS_MISSING)};

/* The wrapped ones come first. */
static const struct call {
    const char *name;
    void **real;
    void *wrapper;
} calls[] = {WRAPPED_CALLS(AS_WRAPPED) USED_CALLS(AS_USED)};

static bool bound;

lookup_function *driver_real_dlsym(void)
{
    static lookup_function *real;
    lookup_function *found = __atomic_load_n(&real, __ATOMIC_RELAXED);

    if (!found) {
        found = (lookup_function *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
        __atomic_store_n(&real, found, __ATOMIC_RELAXED);
    }
    return found;
}

/* Return a handle of the driver if the program has loaded it, or NULL.  The handle is never closed,
 * so the driver stays where we found it. */
static void *open_loaded(void *handle)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map;
    Lmid_t space;
    Dl_info info;

    if (library || !handle)
        return library;

    /* It may be in the namespace of the loader that `handle` belongs to. */
    void *init = driver_real_dlsym()(handle, "cuInit");
    if (!init || !dladdr1(init, &info, (void **)&map, RTLD_DL_LINKMAP))
        return NULL;
    if (dlinfo(map, RTLD_DI_LMID, &space) != 0 || space == LM_ID_BASE)
        return NULL;
    return dlmopen(space, map->l_name, RTLD_LAZY | RTLD_NOLOAD);
}

/* Point each member of `driver` at the library's function, if it has one. */
static void bind_calls(void *library)
{
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++) {
        void *real = driver_real_dlsym()(library, call->name);

        if (real && real != call->wrapper)
            __atomic_store_n(call->real, real, __ATOMIC_RELAXED);
    }
}

/* Threads that race here write the same values.  A lock could deadlock with the loader's. */
bool driver_bind(void *handle)
{
    if (__atomic_load_n(&bound, __ATOMIC_ACQUIRE))
        return true;

    void *library = open_loaded(handle);
    if (library)
        bind_calls(library);
    dlerror(); /* our failures are not the program's */
    if (library)
        __atomic_store_n(&bound, true, __ATOMIC_RELEASE);
    return library != NULL;
}

int driver_find_wrapped(const char *name)
{
    for (int i = 0; calls[i].wrapper; i++)
        if (strcmp(calls[i].name, name) == 0)
            return i;
    return -1;
}

bool driver_is_hollow(int wrapped, const void *address)
{
    return address == calls[wrapped].wrapper && *calls[wrapped].real == (void *)missing;
}

/* The search is by address, so that the driver alone decides which version and which stream a name
 * means. */
void *driver_wrapper_for(void *address)
{
    for (const struct call *call = calls; call->wrapper; call++)
        if (*call->real == address)
            return call->wrapper;
    return address;
}
