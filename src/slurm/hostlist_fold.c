/* This file turns names back into a host list's short form.  Only a number at a name's end is
 * folded, which every release of Slurm reads. */
#include "slurm/hostlist.h"

#include <ctype.h>
#include <string.h>

#include "base/compare.h"
#include "base/memory.h"

enum { MAX_DIGITS = 18, MAX_RANGE = 64 * 1024 };

/* A name, cut before the number at its end. */
struct split_name {

    const char *name;
    size_t stem, digits; /* lengths */
    uint64_t number;
};

static struct split_name split_of(const char *name)
{
    struct split_name split = {.name = name, .stem = strlen(name)};

    while (split.stem > 0 && split.digits < MAX_DIGITS &&
           isdigit((unsigned char)name[split.stem - 1])) {
        split.stem--;
        split.digits++;
    }
    split.number = strtoull(name + split.stem, NULL, 10);
    return split;
}

/* Order names for qsort(): by stem, then by the count of digits, and then by number. */
static int compare_splits(const void *left, const void *right)
{
    const struct split_name *x = left;
    const struct split_name *y = right;
    int order = memcmp(x->name, y->name, MIN(x->stem, y->stem));

    if (order == 0)
        order = compare_unsigned(x->stem, y->stem);
    if (order == 0)
        order = compare_unsigned(x->digits, y->digits);
    if (order == 0)
        order = compare_unsigned(x->number, y->number);
    return order;
}

/* Sort the array so that names which can be folded stand together.  Return false if memory runs
 * out. */
static bool sort_names(const char **names, size_t count)
{
    AUTO_FREE struct split_name *splits = array_new(count + 1, sizeof(*splits));

    if (!splits)
        return false;
    for (size_t i = 0; i < count; i++)
        splits[i] = split_of(names[i]);
    qsort(splits, count, sizeof(*splits), compare_splits);
    for (size_t i = 0; i < count; i++)
        names[i] = splits[i].name;
    return true;
}

/* Return true if both names end in a number, and have the same text before it. */
static bool same_stem(const char *a, const char *b)
{
    struct split_name x = split_of(a);
    struct split_name y = split_of(b);

    return x.digits > 0 && y.digits > 0 && x.stem == y.stem && memcmp(a, b, x.stem) == 0;
}

/* Return true if a range that starts at `first` and has reached `last` can go on to `next`. */
static bool continues(const char *first, const char *last, const char *next)
{
    struct split_name from = split_of(first);
    struct split_name to = split_of(next);

    if (to.number - split_of(last).number > 1 || to.number - from.number >= MAX_RANGE)
        return false;
    return to.digits == from.digits || next[to.stem] != '0';
}

/* Append sorted names of one stem as "n[1-3,7]". */
static void put_ranges(const char **names, size_t count, struct buf *out)
{
    size_t stem = split_of(names[0]).stem;
    size_t first = 0;

    buf_append(out, names[0], stem);
    buf_puts(out, "[");
    while (first < count) {
        size_t last = first;

        while (last + 1 < count && continues(names[first], names[last], names[last + 1]))
            last++;
        if (first > 0)
            buf_puts(out, ",");
        buf_puts(out, names[first] + stem);
        if (strcmp(names[first], names[last]) != 0)
            buf_printf(out, "-%s", names[last] + stem);
        first = last + 1;
    }
    buf_puts(out, "]");
}

static bool folds_with(const char *name, const char *other)
{
    return same_stem(name, other) || strcmp(name, other) == 0;
}

void hostlist_fold(const char **names, size_t count, struct buf *out)
{
    size_t first = 0;

    if (!sort_names(names, count))
        out->failed = true;
    while (first < count) {
        size_t last = first;

        while (last + 1 < count && folds_with(names[first], names[last + 1]))
            last++;
        if (first > 0)
            buf_puts(out, ",");
        if (strcmp(names[first], names[last]) == 0)
            buf_puts(out, names[first]);
        else
            put_ranges(names + first, last - first + 1, out);
        first = last + 1;
    }
}
