#include "base/memory.h"

#include <string.h>

static bool ran_out;

/* Return the allocation, and remember if it failed. */
static void *note_failure(void *allocation)
{
    if (!allocation)
        ran_out = true;
    return allocation;
}

void *memory_alloc(size_t size)
{
    return note_failure(malloc(MAX(size, 1)));
}

void *memory_resize(void *elements, size_t count, size_t element_size)
{
    return note_failure(reallocarray(elements, MAX(count, 1), element_size));
}

char *memory_copy_text(const char *text)
{
    return note_failure(strdup(text));
}

char *memory_copy_prefix(const char *text, size_t length)
{
    return note_failure(strndup(text, length));
}

void *array_new(size_t count, size_t element_size)
{
    return note_failure(calloc(MAX(count, 1), element_size));
}

void *array_push(void *array, size_t *count, size_t element_size)
{
    bool full = (*count & (*count - 1)) == 0; /* zero, or a power of two */
    char *elements;

    memcpy(&elements, array, sizeof(elements));
    if (full) {
        elements = memory_resize(elements, 2 * *count, element_size);
        if (!elements)
            return NULL;
        memcpy(array, &elements, sizeof(elements));
    }

    char *added = elements + *count * element_size;
    memset(added, 0, element_size);
    (*count)++;
    return added;
}

bool memory_ran_out(void)
{
    return ran_out;
}

void memory_note_failure(void)
{
    ran_out = true;
}

void memory_start_afresh(void)
{
    ran_out = false;
}
