/* text.h - bounded strings, and picking numbers and lines out of the kernel's text files. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/util.h"

/* All three cut what does not fit, always terminate, and return `to`. */
char *text_copy(char *to, size_t size, const char *from);
char *text_format(char *to, size_t size, const char *fmt, ...) PRINTF(3, 4);
char *text_append(char *to, size_t size, const char *fmt, ...) PRINTF(3, 4);

/* Return `text`, or `fallback` if it is NULL. */
static inline const char *text_or(const char *text, const char *fallback)
{
    if (text)
        return text;
    return fallback;
}

/* Like text_copy(), but only up to the first `stop`. */
char *text_copy_until(char *to, size_t size, const char *from, char stop);

/* What follows `prefix` if `text` starts with it, else NULL. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Copy the next entry of a comma-separated list, trimmed, and move *list on.  False after the last.
 * An empty list has one empty entry. */
bool text_take_entry(const char **list, char *entry, size_t size);
bool text_list_has(const char *list, const char *entry);

/* The value of `name` in a list of "NAME=value" that ends with NULL; NULL if it is not there. */
const char *text_variable(char *const *environment, const char *name);

/* A list of variables: `count` new ones, the last first, and then `environment`.  text_variable()
 * finds the first of two.  One free() releases it; NULL when memory runs out. */
char **text_overlay(char *const *added, size_t count, char *const *environment);

/* Strip white space from both ends, in place. */
char *text_trim(char *text);

/* The start of the next line, or NULL after the last. */
const char *text_next_line(const char *line);

/* Read a decimal number after any blanks, and move *cursor past it.  Unknown, with the cursor
 * unmoved, if there is no digit or it overflows.  Unlike strtoull() this refuses "-1". */
struct reading text_take_number(const char **cursor);

/* The number that is all of `text`, white space aside. */
struct reading text_number(const char *text);

/* In lines such as "Key: 12 kB" or "key 12": the rest of the line that starts with `key`, from its
 * first non-blank, or NULL.  `key` includes its colon, if any. */
const char *text_field(const char *text, const char *key);
struct reading text_field_number(const char *text, const char *key);

#endif
