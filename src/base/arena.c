#include "base/arena.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#define MAX_SIZE (2 * GIB)
#ifdef __SANITIZE_ADDRESS__
#define BLOCK_SIZE 0 /* one for each object, so that ASan sees their ends */
#else
#define BLOCK_SIZE (64 * KIB)
#endif

struct arena_block {
    struct arena_block *older;
    uint64_t data[];
};

struct arena {
    struct arena_block *newest;
    char *next;
    size_t left;
    uint64_t size;
    jmp_buf escape;
};

/* Call work(), or fail when an allocation jumps back here.  This is a function of its own because
 * after longjmp() the locals of the one that called setjmp() cannot be trusted. */
static int guard(struct arena *arena, int (*work)(struct arena *, void *, struct err *), void *arg,
                 struct err *err)
{
    if (setjmp(arena->escape) != 0)
        return err_set(err, ENOMEM, "the input is too large");
    return work(arena, arg, err);
}

int arena_run(int (*work)(struct arena *arena, void *arg, struct err *err), void *arg,
              struct err *err)
{
    struct arena arena = {0};
    int result = guard(&arena, work, arg, err);

    while (arena.newest) {
        struct arena_block *block = arena.newest;

        arena.newest = block->older;
        free(block);
    }
    return result;
}

/* Return `size` zeroed bytes in a block of their own, or abandon the work. */
static void *add_block(struct arena *arena, size_t size)
{
    if (size > MAX_SIZE - arena->size)
        longjmp(arena->escape, 1);

    struct arena_block *block = array_new(1, sizeof(*block) + size);
    if (!block)
        longjmp(arena->escape, 1);
    block->older = arena->newest;
    arena->newest = block;
    arena->size += size;
    return block->data;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size == 0 || size > BLOCK_SIZE / 8)
        return add_block(arena, size);
    size = roundup(size, sizeof(uint64_t));
    if (size > arena->left) {
        arena->next = add_block(arena, BLOCK_SIZE);
        arena->left = BLOCK_SIZE;
    }
    arena->left -= size;
    arena->next += size;
    return arena->next - size;
}

char *arena_copy(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_format(struct arena *arena, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    int length = vsnprintf(NULL, 0, fmt, args);
    va_end(args);

    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = arena_alloc(arena, size);
    va_start(args, fmt);
    vsnprintf(text, size, fmt, args);
    va_end(args);
    return text;
}

char *arena_take(struct arena *arena, struct buf *buf)
{
    if (buf->failed)
        longjmp(arena->escape, 1);

    char *text = arena_copy(arena, buf_text(buf), buf->size);
    buf_free(buf);
    return text;
}

void *arena_make_room(struct arena *arena, void *pointers, size_t count)
{
    if (count == 0)
        return arena_alloc(arena, sizeof(void *));
    if ((count & (count - 1)) != 0) /* it is full at each power of two */
        return pointers;

    void *larger = arena_alloc(arena, 2 * count * sizeof(void *));
    return memcpy(larger, pointers, count * sizeof(void *));
}

struct texts arena_split(struct arena *arena, const char *text)
{
    struct texts pieces = {0};

    if (!text)
        return pieces;
    text += strspn(text, ",");
    while (*text) {
        size_t length = strcspn(text, ",");

        list_add(arena, pieces, arena_copy(arena, text, length));
        text += length;
        text += strspn(text, ",");
    }
    return pieces;
}
