/* text.h - bounded strings, and picking numbers and lines out of the kernel's text files. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/util.h"

/* Some editors start a file with this, which is U+FEFF in UTF-8. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BYTE_ORDER_MARK_SIZE (sizeof(BYTE_ORDER_MARK) - 1)

/* These copy, format and append into `to`, which has `size` bytes.  They cut what does not fit,
 * always terminate, and return `to`. */
char *text_copy(char *to, size_t size, const char *from);
char *text_format(char *to, size_t size, const char *fmt, ...) PRINTF(3, 4);
char *text_append(char *to, size_t size, const char *fmt, ...) PRINTF(3, 4);

/* Append `entry` to a list, after `separator` unless the list is empty.  It cuts what does not fit.
 */
void text_list_append(char *list, size_t size, const char *separator, const char *entry);

/* Return `text`, or `fallback` if it is NULL. */
static inline const char *text_or(const char *text, const char *fallback)
{
    if (text)
        return text;
    return fallback;
}

/* Copy as text_copy() does, but only up to the first `stop`. */
char *text_copy_until(char *to, size_t size, const char *from, char stop);

/* Return what follows `prefix` if `text` starts with it, and otherwise NULL. */
const char *text_after(const char *text, const char *prefix);

/* Return true if `text` ends with `suffix`. */
bool text_ends_with(const char *text, const char *suffix);

/* Copy the next entry of a comma-separated list, trimmed, and move *list on.  Return false after
 * the last.  An empty list has one empty entry. */
bool text_take_entry(const char **list, char *entry, size_t size);

/* Return true if a comma-separated list has this entry.  An empty entry is never found. */
bool text_list_has(const char *list, const char *entry);

/* Return the value of `name` in a list of "NAME=value" that ends with NULL, or NULL if it is
 * absent. */
const char *text_variable(char *const *environment, const char *name);

/* Return a list of variables: the `count` added ones, the last first, and then `environment`.
 * text_variable() finds the first of two.  One free() releases the list.  Return NULL if memory
 * runs out. */
char **text_overlay(char *const *added, size_t count, char *const *environment);

/* Strip white space from both ends, in place, and return `text`. */
char *text_trim(char *text);

/* Return the start of the next line, or NULL after the last. */
const char *text_next_line(const char *line);

/* Read a decimal number after any blanks, and move *cursor past it.  If there is no digit or it
 * overflows, the result is unknown and the cursor stays.  Unlike strtoull() this refuses "-1". */
struct reading text_take_number(const char **cursor);

/* Return the number that is all of `text`, white space aside.  It is unknown for any other text. */
struct reading text_number(const char *text);

/* Among lines such as "Key: 12 kB" or "key 12", find the one that starts with `key`, which includes
 * its colon if it has one.  Return what follows, from its first non-blank, or NULL. */
const char *text_field(const char *text, const char *key);

/* Copy the rest of that line, or "" if there is none, as text_copy() does. */
char *text_copy_field(char *to, size_t size, const char *text, const char *key);

/* Return what follows the last newline, or else all of the text. */
const char *text_last_line(const char *text);

/* Cut the last name off a path, with the slash before it. */
void text_cut_last_name(char *path);

/* Return the number that such a field starts with.  It is unknown if the field or number is
 * missing. */
struct reading text_field_number(const char *text, const char *key);

#endif
