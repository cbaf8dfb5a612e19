/* memory.h - the one allocator, which remembers if it has ever failed.
 *
 * Code that builds a result may drop what it has no memory for, and go on.  Whoever then prints or
 * stores the result asks memory_ran_out() first, and fails instead.  So a result is whole or
 * absent, and nothing exits from deep inside a process that a user's job depends on.
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include "base/util.h"

/* These work as malloc(), reallocarray() and strndup() do, and return NULL if memory runs out.
 * Release the result with free(). */
void *memory_alloc(size_t size);
void *memory_resize(void *elements, size_t count, size_t element_size);
char *memory_copy_text(const char *text);
char *memory_copy_prefix(const char *text, size_t length);

/* Return zeroed room for `count` elements, even for none, or NULL if memory runs out. */
void *array_new(size_t count, size_t element_size);

/* Append a zeroed element to a heap array of `*count` elements, and return it, or NULL if memory
 * runs out.  `array` is the address of the array's pointer, which may move.  The capacity is
 * implied by the count, so the array must only ever have grown through this function. */
void *array_push(void *array, size_t *count, size_t element_size);

/* Return true if an allocation has failed since the program began or last started afresh. */
bool memory_ran_out(void);

/* Count a failure of a library that allocates for itself, such as libc or zlib, as one of ours. */
void memory_note_failure(void);

/* Forget earlier failures.  A program that makes one result after another calls it before each. */
void memory_start_afresh(void);

#endif
