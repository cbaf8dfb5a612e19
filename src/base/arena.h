/* arena.h - memory for a web of small objects that are all freed together.
 *
 * No function here returns a failure.  When memory runs out, the work is abandoned and
 * arena_run() fails, so code that builds a large model need not check each step.
 */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/buf.h"
#include "base/err.h"

struct arena;

/* Call work() with a new arena, free that, and return work()'s result. */
int arena_run(int (*work)(struct arena *arena, void *arg, struct err *err), void *arg,
              struct err *err);

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* All three give terminated text.  arena_take() frees the buffer. */
char *arena_copy(struct arena *arena, const char *text, size_t length)
    __attribute__((returns_nonnull));
char *arena_format(struct arena *arena, const char *fmt, ...) PRINTF(2, 3)
    __attribute__((returns_nonnull));
char *arena_take(struct arena *arena, struct buf *buf) __attribute__((returns_nonnull));

// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` are parts of declarations

/* A list of pointers.  Zero-initialised is empty.  A copy shares the items, so must not grow. */
#define LIST_OF(type)                                                                              \
    {                                                                                              \
        type **items;                                                                              \
        size_t count;                                                                              \
    }

#define list_add(arena, list, item)                                                                \
    ((list).items = arena_make_room(arena, (list).items, (list).count),                            \
     (void)((list).items[(list).count++] = (item)))

#define list_each(item, list)                                                                      \
    for (__typeof__(*(list).items) *item##_at = (list).items, item;                                \
         item##_at && item##_at < (list).items + (list).count && (item = *item##_at); item##_at++)

// NOLINTEND(bugprone-macro-parentheses)

/* For list_add(). */
void *arena_make_room(struct arena *arena, void *pointers, size_t count)
    __attribute__((returns_nonnull));

struct texts LIST_OF(const char);

/* The pieces of `text` between commas, empty ones left out.  NULL has none. */
struct texts arena_split(struct arena *arena, const char *text);

#endif
