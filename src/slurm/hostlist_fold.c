/* From names back to the short form.  Only a number at a name's end is folded, which every release
 * of Slurm reads. */
#include "slurm/hostlist.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

enum { MAX_DIGITS = 18, MAX_RANGE = 64 * 1024 };

struct split {
    const char *name;
    size_t stem, digits; /* lengths */
    uint64_t number;
};

static struct split split_of(const char *name)
{
    struct split split = {name, .stem = strlen(name)};

    while (split.stem > 0 && split.digits < MAX_DIGITS &&
           isdigit((unsigned char)name[split.stem - 1])) {
        split.stem--;
        split.digits++;
    }
    split.number = strtoull(name + split.stem, NULL, 10);
    return split;
}

static int compare_splits(const void *left, const void *right)
{
    const struct split *x = left, *y = right;
    int order = memcmp(x->name, y->name, MIN(x->stem, y->stem));

    if (order != 0)
        return order;
    if (x->stem != y->stem)
        return x->stem < y->stem ? -1 : 1;
    if (x->digits != y->digits)
        return x->digits < y->digits ? -1 : 1;
    return (x->number > y->number) - (x->number < y->number);
}

static bool sort_names(const char **names, size_t count)
{
    AUTO_FREE struct split *splits = array_new(count + 1, sizeof(*splits));

    if (!splits)
        return false;
    for (size_t i = 0; i < count; i++)
        splits[i] = split_of(names[i]);
    qsort(splits, count, sizeof(*splits), compare_splits);
    for (size_t i = 0; i < count; i++)
        names[i] = splits[i].name;
    return true;
}

static bool same_stem(const char *a, const char *b)
{
    struct split x = split_of(a), y = split_of(b);

    return x.digits > 0 && y.digits > 0 && x.stem == y.stem && memcmp(a, b, x.stem) == 0;
}

/* Whether a range that starts at `first` and has reached `last` also spells `next`. */
static bool continues(const char *first, const char *last, const char *next)
{
    struct split from = split_of(first), to = split_of(next);

    return to.number - split_of(last).number <= 1 && to.number - from.number < MAX_RANGE &&
           (to.digits == from.digits || next[to.stem] != '0');
}

static void put_ranges(const char **names, size_t count, struct buf *out)
{
    size_t stem = split_of(names[0]).stem;

    buf_append(out, names[0], stem);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && continues(names[first], names[last], names[last + 1]))
            last++;
        buf_printf(out, "%c%s", first == 0 ? '[' : ',', names[first] + stem);
        if (strcmp(names[first], names[last]) != 0)
            buf_printf(out, "-%s", names[last] + stem);
    }
    buf_puts(out, "]");
}

void hostlist_fold(const char **names, size_t count, struct buf *out)
{
    out->failed |= !sort_names(names, count);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && (same_stem(names[first], names[last + 1]) ||
                                    strcmp(names[first], names[last + 1]) == 0))
            last++;
        buf_puts(out, first > 0 ? "," : "");
        if (strcmp(names[first], names[last]) == 0)
            buf_puts(out, names[first]);
        else
            put_ranges(names + first, last - first + 1, out);
    }
}
