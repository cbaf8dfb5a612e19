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

/* Return `size` zeroed bytes. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* Return a terminated copy of the first `length` bytes of `text`. */
char *arena_copy(struct arena *arena, const char *text, size_t length)
    __attribute__((returns_nonnull));

/* Return the text that printf() would print. */
char *arena_format(struct arena *arena, const char *fmt, ...) PRINTF(2, 3)
    __attribute__((returns_nonnull));

/* Return a terminated copy of the buffer's text, and free the buffer. */
char *arena_take(struct arena *arena, struct buf *buf) __attribute__((returns_nonnull));

// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` are parts of declarations

/* A list of pointers.  Zero-initialised is empty.  A copy shares the items, so must not grow. */
#define LIST_OF(type)                                                                              \
    {                                                                                              \
        type **items;                                                                              \
        size_t count;                                                                              \
    }

/* Append `item` to the list. */
#define list_add(arena, list, item)                                                                \
    ((list).items = arena_make_room(arena, (list).items, (list).count),                            \
     (void)((list).items[(list).count++] = (item)))

/* Loop over the list, with a new variable `item`.  A NULL item ends the loop.  `list` is evaluated
 * many times, so it must not be a call. */
#define list_each(item, list)                                                                      \
    for (__typeof__(*(list).items) *item##_at = (list).items, item;                                \
         item##_at && item##_at < (list).items + (list).count && (item = *item##_at); item##_at++)

// NOLINTEND(bugprone-macro-parentheses)

/* Return a list of `count` pointers, moved if need be so that one more fits.  list_add() calls
 * it. */
void *arena_make_room(struct arena *arena, void *pointers, size_t count)
    __attribute__((returns_nonnull));

struct texts LIST_OF(const char);

/* Return the pieces of `text` between commas, with empty ones left out.  NULL has no pieces. */
struct texts arena_split(struct arena *arena, const char *text);

#endif
