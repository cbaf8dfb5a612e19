#include "convert/logs/prefix.h"

#include <ctype.h>

enum { MAX_TASK_DIGITS = 6 };

/* In these shapes, 9 is any digit and ? any byte. */
#define QUERY_STAMP "9999/99/99 99:99:99.999"
#define TABLE_STAMP "??? ??? ?9 99:99:99 9999       "
#define ELAPSED_TIME " [99:99"
#define LONG_ELAPSED_TIME " [9:99:99"

static bool has_shape(const char *at, const char *end, const char *shape)
{
    for (; *shape; shape++) {
        if (at == end)
            return false;
        if (*shape == '9' && !is_digit(*at))
            return false;
        if (*shape != '9' && *shape != '?' && *shape != *at)
            return false;
        at++;
    }
    return true;
}

/* A word that may be a label, and what it is made of. */
struct word {
    struct slice text;
    size_t digits, letters, dots;
};

static struct word take_word(const char *at, const char *end)
{
    struct word word = {.text.at = at};

    for (; at < end && at - word.text.at < KEPT_TEXT_SIZE - 1; at++) {
        if (is_digit(*at))
            word.digits++;
        else if (*at == '.')
            word.dots++;
        else if (isalpha((unsigned char)*at))
            word.letters++;
        else if (*at != '-' && *at != '_')
            break;
    }
    word.text = slice_between(word.text.at, at);
    return word;
}

/* Return true if the word is a task's number, an IPv4 address or a name, and so no timestamp. */
static bool is_label(const struct word *word)
{
    bool is_number = word->digits == word->text.size && word->digits <= MAX_TASK_DIGITS;

    return word->text.size > 0 && (is_number || word->dots == 3 || word->letters > 0);
}

/* Return the size of what ends a label that starts with a bracket, or 0.  Open MPI puts its job's
 * number before the task's, and then *word becomes the latter. */
static size_t bracket_end_size(struct word *word, const char *end)
{
    const char *at = word->text.at + word->text.size;

    if (has_shape(at, end, "] "))
        return strlen("] ");
    if (!has_shape(at, end, ",9"))
        return 0;
    *word = take_word(at + 1, end);
    at = word->text.at + word->text.size;
    if (!has_shape(at, end, "]<stdout>:") && !has_shape(at, end, "]<stderr>:"))
        return 0;
    return strlen("]<stdout>:");
}

/* Return the size of what ends a label that has no bracket, or 0. */
static size_t plain_end_size(const struct word *word, const char *end)
{
    const char *at = word->text.at + word->text.size;

    if (has_shape(at, end, ": "))
        return strlen(": ");
    if (word->letters == 0 || is_digit(word->text.at[0]) || at == end)
        return 0;
    if (*at == ':' || (*at == ' ' && word->digits > 0))
        return 1;
    return 0;
}

struct slice prefix_take_label(struct slice *text)
{
    const char *at = text->at;
    const char *end = at + text->size;
    struct word word;
    size_t end_size;

    while (at < end && *at == ' ')
        at++;
    if (at < end && *at == '[') {
        word = take_word(at + 1, end);
        end_size = bracket_end_size(&word, end);
    } else {
        word = take_word(at, end);
        end_size = plain_end_size(&word, end);
    }
    if (end_size == 0 || !is_label(&word))
        return SLICE_EMPTY;
    *text = slice_between(word.text.at + word.text.size + end_size, end);
    return word.text;
}

bool label_is_task(struct slice label)
{
    return label.size > 0 && take_word(label.at, label.at + label.size).digits == label.size;
}

/* Return the end of the first progress bar, or NULL.  A bar ends with its elapsed time and its rate
 * in brackets: "4/10 [00:01<00:02, 3.2it/s]". */
static const char *progress_end(const char *start, const char *end)
{
    const char *at = start;

    while ((at = memchr(at, '[', (size_t)(end - at))) != NULL) {
        if (at > start &&
            (has_shape(at - 1, end, ELAPSED_TIME) || has_shape(at - 1, end, LONG_ELAPSED_TIME))) {
            const char *close = memchr(at, ']', (size_t)(end - at));

            if (!close)
                return NULL;
            if (memchr(at, '/', (size_t)(close - at)))
                return close + 1;
            at = close;
        }
        at++;
    }
    return NULL;
}

bool prefix_take_progress(struct slice *text)
{
    const char *end = text->at + text->size;
    const char *at = progress_end(text->at, end);
    bool found = at != NULL;

    for (; at; at = progress_end(at, end)) {
        /* A bar within another moves the cursor back up. */
        while (has_shape(at, end, "\033[A"))
            at += strlen("\033[A");
        *text = slice_between(at, end);
    }
    return found;
}

struct slice prefix_take_stamp(struct stamps *stamps, struct slice *text)
{
    const char *end = text->at + text->size;
    const char *at = text->at;

    /* People set a stamp off as in "[...]", "# ..." or "=== ... ===". */
    while (at < end && strchr("[#=-* ", *at))
        at++;

    const struct slice stamp = {.at = at, .size = stamps_measure(stamps, slice_between(at, end))};
    at += stamp.size;
    if (stamp.size == 0 || (at < end && !strchr("]:,;|\t ", *at)))
        return SLICE_EMPTY;

    const char *rest = at;
    while (rest < end && strchr("]#=-* ", *rest))
        rest++;
    if (rest == end)
        at = end;
    if (at < end && *at == ']')
        at++;
    if (has_shape(at, end, " | ") || has_shape(at, end, " - "))
        at += 2;
    else if (at < end && strchr(":,;|\t", *at))
        at++;
    if (at < end && *at == ' ')
        at++;
    *text = slice_between(at, end);
    return stamp;
}

bool starts_with_query_stamp(struct slice text)
{
    return has_shape(text.at, text.at + text.size, QUERY_STAMP);
}

bool prefix_take_other_text(struct slice *text)
{
    const char *end = text->at + text->size;
    const char *slash = end;

    if (text->size > strlen(TABLE_STAMP) &&
        has_shape(end - strlen(TABLE_STAMP), end, TABLE_STAMP)) {
        *text = slice_between(end - strlen(TABLE_STAMP), end);
        return true;
    }

    /* The last one counts, since a torn row may run into a whole one. */
    while ((slash = memrchr(text->at, '/', (size_t)(slash - text->at))) != NULL) {
        if ((size_t)(slash - text->at) <= strlen("9999"))
            return false;
        if (has_shape(slash - strlen("9999"), end, QUERY_STAMP)) {
            *text = slice_between(slash - strlen("9999"), end);
            return true;
        }
    }
    return false;
}
