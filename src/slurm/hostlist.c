#include "slurm/hostlist.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define SEPARATORS ", \t\n"
#define MAX_NAMES (UINT64_C(1) << 62)

enum { MAX_RANGE = 64 * 1024 /* Slurm's */, MAX_GROUPS = 8, MAX_DIGITS = 20 };

struct hostlist_range {
    uint64_t low, count;
    uint64_t before; /* numbers in the group's earlier ranges */
    int width;
};

/* One pair of brackets, and the text that leads up to it. */
struct hostlist_group {
    const char *lead;
    size_t first_range, range_count;
    uint64_t count;
    uint64_t stride; /* names from one of its numbers to the next */
};

/* What stands between two separators. */
struct hostlist_term {
    size_t first_group, group_count;
    const char *tail;
    uint64_t before; /* names in earlier terms */
};

void hostlist_free(struct hostlist *list)
{
    free(list->text);
    free(list->terms);
    free(list->groups);
    free(list->ranges);
    *list = (struct hostlist){0};
}

/* Parse "7" or "07-12" into `range`.  Return 0, or -1 if Slurm would refuse it. */
static int parse_range(const char *text, struct hostlist_range *range, struct err *err)
{
    const char *at = text;
    struct reading low = text_take_number(&at);
    struct reading high = low;

    range->width = (int)MIN(at - text, HOSTLIST_NAME_SIZE);
    if (*at == '-') {
        at++;
        if (*at)
            high = text_take_number(&at);
    }
    if (!low.known || !high.known || *at || low.value > high.value)
        return err_set(err, 0, "invalid range '%.40s'", text);
    if (high.value - low.value >= MAX_RANGE)
        return err_set(err, 0, "too many hosts in range '%.40s': Slurm takes at most %d", text,
                       MAX_RANGE);
    range->low = low.value;
    range->count = high.value - low.value + 1;
    return 0;
}

/* Add a group to the list, from the `ranges` between its brackets, and add to *length the most
 * characters that it gives a name.  Return 0 or -1. */
static int parse_group(struct hostlist *list, const char *lead, char *ranges, size_t *length,
                       struct err *err)
{
    struct hostlist_group *group = array_push(&list->groups, &list->group_count, sizeof(*group));
    int width = MAX_DIGITS;
    const char *text;

    if (!group)
        return err_set(err, ENOMEM, "cannot keep the list");
    *group = (struct hostlist_group){.lead = lead, .first_range = list->range_count};
    while ((text = strsep(&ranges, ",")) != NULL) {
        struct hostlist_range *range =
            array_push(&list->ranges, &list->range_count, sizeof(*range));

        if (!range)
            return err_set(err, ENOMEM, "cannot keep the list");
        if (parse_range(text, range, err) != 0)
            return -1;
        range->before = group->count;
        group->count += range->count;
        group->range_count++;
        width = MAX(width, range->width);
    }
    *length += strlen(lead) + (size_t)width;
    return 0;
}

/* Give each of the term's groups its stride, and add the term's names to the list's count.  In
 * Slurm the last group varies fastest, then the first, the second and so on.  Return 0, or -1 if
 * there are too many names. */
static int count_term(struct hostlist *list, const struct hostlist_term *term, struct err *err)
{
    uint64_t count = 1;

    for (size_t i = 0; i < term->group_count; i++) {
        size_t place = (i + term->group_count - 1) % term->group_count;
        struct hostlist_group *group = &list->groups[term->first_group + place];

        group->stride = count;
        if (__builtin_mul_overflow(count, group->count, &count))
            return err_set(err, 0, "too many names to count");
    }
    if (count > MAX_NAMES - list->count)
        return err_set(err, 0, "too many names to count");
    list->count += count;
    return 0;
}

/* Add the term at *cursor to the list, cutting its text into pieces in place, and move past it.
 * Return 0 or -1. */
static int parse_term(struct hostlist *list, char **cursor, struct err *err)
{
    struct hostlist_term *term = array_push(&list->terms, &list->term_count, sizeof(*term));
    char *lead = *cursor;
    char *end = lead + strcspn(lead, SEPARATORS "[");
    size_t length = 0;

    if (!term)
        return err_set(err, ENOMEM, "cannot keep the list");
    *term = (struct hostlist_term){.first_group = list->group_count, .before = list->count};
    while (*end == '[') {
        char *close = strchr(end, ']');

        if (!close)
            return err_set(err, 0, "'%.40s' lacks its closing bracket", lead);
        term->group_count++;
        if (term->group_count > MAX_GROUPS)
            return err_set(err, 0, "a name has more than %d pairs of brackets", MAX_GROUPS);
        *end = '\0';
        *close = '\0';
        if (parse_group(list, lead, end + 1, &length, err) != 0)
            return -1;
        lead = close + 1;
        end = lead + strcspn(lead, SEPARATORS "[");
    }
    *cursor = end;
    if (*end) {
        *end = '\0';
        *cursor = end + 1;
    }
    term->tail = lead;
    if (term->group_count > 0 && *lead)
        list->has_suffix = true;
    if (length + strlen(lead) >= HOSTLIST_NAME_SIZE)
        return err_set(err, 0, "a name is too long");
    return count_term(list, term, err);
}

int hostlist_parse(const char *text, struct hostlist *list, struct err *err)
{
    *list = (struct hostlist){.text = memory_copy_text(text)};
    if (!list->text)
        return err_set(err, ENOMEM, "cannot keep the list");

    char *at = list->text + strspn(list->text, SEPARATORS);
    while (*at) {
        if (parse_term(list, &at, err) != 0) {
            hostlist_free(list);
            return -1;
        }
        at += strspn(at, SEPARATORS);
    }
    return 0;
}

/* Return the term that spells the list's name at `index`. */
static const struct hostlist_term *term_at(const struct hostlist *list, uint64_t index)
{
    size_t low = 0;
    size_t high = list->term_count;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        if (list->terms[middle].before <= index)
            low = middle;
        else
            high = middle;
    }
    return &list->terms[low];
}

/* Return the range that holds the group's number at `index`. */
static const struct hostlist_range *range_at(const struct hostlist *list,
                                             const struct hostlist_group *group, uint64_t index)
{
    size_t low = group->first_range;
    size_t high = low + group->range_count;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        if (list->ranges[middle].before <= index)
            low = middle;
        else
            high = middle;
    }
    return &list->ranges[low];
}

char *hostlist_name(const struct hostlist *list, uint64_t index, char name[HOSTLIST_NAME_SIZE])
{
    const struct hostlist_term *term = term_at(list, index);

    *name = '\0';
    for (size_t i = 0; i < term->group_count; i++) {
        const struct hostlist_group *group = &list->groups[term->first_group + i];
        uint64_t place = (index - term->before) / group->stride % group->count;
        const struct hostlist_range *range = range_at(list, group, place);

        text_append(name, HOSTLIST_NAME_SIZE, "%s%0*" PRIu64, group->lead, range->width,
                    range->low + place - range->before);
    }
    memcpy(name + strlen(name), term->tail, strlen(term->tail) + 1);
    return name;
}

/* Return where the group has the number that is spelled by exactly these digits, or unknown. */
static struct reading place_of(const struct hostlist *list, const struct hostlist_group *group,
                               const char *digits, size_t length)
{
    char text[HOSTLIST_NAME_SIZE];

    text_copy(text, MIN(length + 1, sizeof(text)), digits);

    struct reading number = text_number(text);
    if (!number.known)
        return (struct reading){0};
    for (size_t i = 0; i < group->range_count; i++) {
        const struct hostlist_range *range = &list->ranges[group->first_range + i];
        size_t width = (size_t)range->width;

        if (number.value < range->low || number.value - range->low >= range->count)
            continue;
        if (length == width || (length > width && *digits != '0'))
            return reading_of(range->before + number.value - range->low);
    }
    return (struct reading){0};
}

/* Return the first place of `name` among the names that the term's groups from `first` on spell, or
 * unknown.  Digits may follow a bracket, so every way to cut a run of them is tried. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_GROUPS deep
static struct reading match(const struct hostlist *list, const struct hostlist_term *term,
                            size_t first, const char *name)
{
    if (first == term->group_count)
        return (struct reading){.known = strcmp(name, term->tail) == 0, .value = 0};

    const struct hostlist_group *group = &list->groups[term->first_group + first];
    const char *digits = text_after(name, group->lead);
    struct reading best = {0};

    if (!digits)
        return best;
    for (size_t length = 1; isdigit((unsigned char)digits[length - 1]); length++) {
        struct reading place = place_of(list, group, digits, length);

        if (!place.known)
            continue;

        struct reading rest = match(list, term, first + 1, digits + length);
        if (rest.known)
            reading_keep_min(&best, reading_of(place.value * group->stride + rest.value));
    }
    return best;
}

bool hostlist_find(const struct hostlist *list, const char *name, uint64_t *index)
{
    for (size_t i = 0; i < list->term_count; i++) {
        struct reading place = match(list, &list->terms[i], 0, name);

        if (!place.known)
            continue;
        if (index)
            *index = list->terms[i].before + place.value;
        return true;
    }
    return false;
}

bool hostlist_text_has(const char *text, const char *name)
{
    AUTO_HOSTLIST struct hostlist list = {0};

    return hostlist_parse(text, &list, NULL) == 0 && hostlist_find(&list, name, NULL);
}

int hostlist_each(const struct hostlist *list, int (*visit)(const char *name, void *arg), void *arg)
{
    char name[HOSTLIST_NAME_SIZE];

    for (uint64_t i = 0; i < list->count; i++) {
        int result = visit(hostlist_name(list, i, name), arg);

        if (result != 0)
            return result;
    }
    return 0;
}
