/* The table uses open addressing with linear probing.  Its size is a power of two, and at most half
 * of it is in use. */
#include "preload/table.h"

enum { FIRST_SIZE = 64 };

/* Return the cell where a search for `key` begins. */
static size_t home_of(const struct address_table *table, uint64_t key)
{
    return (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> (__builtin_clzll(table->size) + 1));
}

/* Return the key's cell, or the empty one where it would go. */
static struct charge *cell_of(const struct address_table *table, uint64_t key)
{
    size_t at = home_of(table, key);

    while (table->cells[at].key != 0 && table->cells[at].key != key)
        at = (at + 1) & (table->size - 1);
    return &table->cells[at];
}

/* Double the table.  Return false, and leave it as it was, if memory runs out. */
static bool grow(struct address_table *table)
{
    struct charge *old = table->cells;
    size_t old_size = table->size;
    size_t size = MAX(2 * old_size, FIRST_SIZE);
    struct charge *cells = calloc(size, sizeof(*cells));

    if (!cells)
        return false;
    table->cells = cells;
    table->size = size;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].key != 0)
            *cell_of(table, old[i].key) = old[i];
    free(old);
    return true;
}

/* Remove the record at `gap`.  Later cells of the run move up, so that no search stops short
 * there. */
static void empty_cell(struct address_table *table, size_t gap)
{
    const size_t mask = table->size - 1;

    for (size_t at = (gap + 1) & mask; table->cells[at].key != 0; at = (at + 1) & mask) {
        size_t from_home = (at - home_of(table, table->cells[at].key)) & mask;
        size_t from_gap = (at - gap) & mask;

        if (from_home >= from_gap) {
            table->cells[gap] = table->cells[at];
            gap = at;
        }
    }
    table->cells[gap].key = 0;
    table->count--;
}

bool table_put(struct address_table *table, struct charge *charge)
{
    bool replaced = false;

    pthread_mutex_lock(&table->lock);
    if (charge->key != 0 && (2 * table->count < table->size || grow(table))) {
        struct charge *cell = cell_of(table, charge->key);
        struct charge before = *cell;

        *cell = *charge;
        replaced = before.key != 0;
        if (replaced)
            *charge = before;
        else
            table->count++;
    }
    pthread_mutex_unlock(&table->lock);
    return replaced;
}

/* Do the work of table_get(), or with `take` of table_take(). */
static bool find(struct address_table *table, uint64_t key, struct charge *charge, bool take)
{
    pthread_mutex_lock(&table->lock);

    struct charge *cell = NULL;
    if (table->count > 0)
        cell = cell_of(table, key);
    bool found = cell && cell->key != 0;
    if (found)
        *charge = *cell;
    if (found && take)
        empty_cell(table, (size_t)(cell - table->cells));
    pthread_mutex_unlock(&table->lock);
    return found;
}

bool table_get(struct address_table *table, uint64_t key, struct charge *charge)
{
    return find(table, key, charge, false);
}

bool table_take(struct address_table *table, uint64_t key, struct charge *charge)
{
    return find(table, key, charge, true);
}

void table_sweep(struct address_table *table, bool (*visit)(struct charge *charge, void *arg),
                 void *arg)
{
    pthread_mutex_lock(&table->lock);
    for (size_t at = 0; at < table->size; at++)
        while (table->cells[at].key != 0 && visit(&table->cells[at], arg))
            empty_cell(table, at);
    pthread_mutex_unlock(&table->lock);
}
