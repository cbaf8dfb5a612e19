/* libdl.h - the loader's functions, such that the library loads in any container.
 *
 * musl lacks those below, and would refuse to start a program that needs them.  It never calls us:
 * CUDA does not run on it, and it skips our dlsym(), which has only versions of glibc's.
 */
#ifndef PRELOAD_LIBDL_H
#define PRELOAD_LIBDL_H

#include <dlfcn.h>

#pragma weak dladdr1
#pragma weak dlmopen
#pragma weak dlvsym

/* The version of every symbol that glibc has had from its start on this architecture. */
#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#endif

#endif
