/* driver.h - the real libcuda.so.1, once the program has loaded it.  We never load it ourselves. */
#ifndef PRELOAD_DRIVER_H
#define PRELOAD_DRIVER_H

#include "base/util.h"
#include "gpu/nvidia/cuda_memory_api.h"
#include "preload/calls.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration
#define DRIVER_MEMBER(name) __typeof__(name) *name;

/* None is ever NULL.  One that the driver lacks answers CUDA_ERROR_NOT_SUPPORTED. */
extern struct driver {
    WRAPPED_CALLS(DRIVER_MEMBER)
    USED_CALLS(DRIVER_MEMBER)
} driver;

/* Fill `driver`, unless that is done.  Return false if it is not loaded.  `handle`, unless NULL, is
 * one through which it may be found in another namespace of the loader. */
bool driver_bind(void *handle);

typedef void *lookup_function(void *handle, const char *name);

/* Return the C library's dlsym(), which ours hides. */
lookup_function *driver_real_dlsym(void);

/* Return the place of this name in WRAPPED_CALLS, or -1. */
int driver_find_wrapped(const char *name);

/* Return true if `address` is our wrapper for a function that no loaded driver has. */
bool driver_is_hollow(int wrapped, const void *address);

/* Return our wrapper for the driver's function at `address`, or `address` if it has none. */
void *driver_wrapper_for(void *address);

#endif
