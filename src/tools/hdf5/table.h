/* table.h - libhdf5, for groups, attributes and tables of numbers. */
#ifndef TOOLS_HDF5_TABLE_H
#define TOOLS_HDF5_TABLE_H

#include <hdf5.h>

#include "base/fs.h"

#define AUTO_ID __attribute__((cleanup(h5_release)))

/* Close an identifier of any kind, unless it is negative. */
void h5_release(const hid_t *id);

/* Whether any function here has failed to write; then errno as it was, or EIO. */
int h5_write_failure(void);

/* Open it, or else make it. */
hid_t h5_make_group(hid_t parent, const char *name);

void h5_put_number(hid_t object, const char *name, size_t number);
void h5_put_text(hid_t object, const char *name, const char *text); /* nothing if it is empty */

/* NaN or "" if it is missing, or of another shape. */
double h5_number(hid_t object, const char *name);
char *h5_text(hid_t object, const char *name, char *text, size_t size);

/* What a group holds itself; links that lead elsewhere are left out.  Fails if it is damaged. */
int h5_list(hid_t group, struct fs_names *names);

/* Negative unless `name` is held by the group itself, and of this kind. */
hid_t h5_open(hid_t group, const char *name, H5I_type_t kind);

enum { TABLE_MAX_FIELDS = 80 };

struct table_field {
    char name[48];
    bool is_whole; /* unsigned 64 bits in the file, and not a double */
};

/* In memory every field is a double.  Start from TABLE_NONE. */
struct hdf5_table {
    hid_t dataset, row_type;
    struct table_field fields[TABLE_MAX_FIELDS];
    size_t field_count;
    bool is_output;
    hsize_t row_count; /* in the file */
    struct buf rows;   /* waiting to be written, or as they were read */
    hsize_t first_row; /* of those that were read */
    bool surveyed;
    double greatest[TABLE_MAX_FIELDS];
};

#define TABLE_NONE ((struct hdf5_table){.dataset = -1, .row_type = -1})
#define AUTO_TABLE __attribute__((cleanup(table_close)))

void table_add_field(struct hdf5_table *table, const char *name, bool is_whole);

/* With the fields that were added; or if the group has one of that name, add to that. */
void table_create(struct hdf5_table *table, hid_t group, const char *name, size_t expected_rows);

/* NaN in a field of whole numbers becomes 0. */
void table_append(struct hdf5_table *table, const double *row);

/* To read its fields that are numbers.  False if there is no such table. */
bool table_open(struct hdf5_table *table, hid_t group, const char *name);

/* NULL if it cannot be read. */
const double *table_row(struct hdf5_table *table, hsize_t row);

/* Of a field over all the rows that can be read; NaN if there is no such field. */
double table_greatest(struct hdf5_table *table, const char *field);

/* SIZE_MAX if there is none. */
size_t table_find(const struct hdf5_table *table, const char *field);

static inline double table_value(const double *row, size_t field)
{
    return field == SIZE_MAX ? __builtin_nan("") : row[field];
}

void table_close(struct hdf5_table *table);

#endif
