/* table.h - libhdf5, for groups, attributes and tables of numbers. */
#ifndef TOOLS_HDF5_TABLE_H
#define TOOLS_HDF5_TABLE_H

#include <hdf5.h>
#include <math.h>

#include "base/fs.h"

#define AUTO_ID __attribute__((cleanup(h5_release)))

/* Close an identifier of any kind, unless it is negative. */
void h5_release(const hid_t *id);

/* Return 0 unless a function here has failed to write.  After that, return errno as it was at the
 * first failure, or EIO.  Writers need check nothing else. */
int h5_write_failure(void);

/* Open a group, or else make it.  The caller releases it. */
hid_t h5_make_group(hid_t parent, const char *name);

/* Set an attribute to a number of 32 bits. */
void h5_put_number(hid_t object, const char *name, size_t number);

/* Set an attribute to a text, unless the text is empty. */
void h5_put_text(hid_t object, const char *name, const char *text);

/* Return the number in an attribute, or NaN if that is missing or of another shape. */
double h5_number(hid_t object, const char *name);

/* Copy an attribute into `text`, or "" if it is missing or of another shape, and return `text`. */
char *h5_text(hid_t object, const char *name, char *text, size_t size);

/* Add the names of what a group holds itself; links that lead elsewhere are left out.  Return 0, or
 * -1 if the group is damaged. */
int h5_list(hid_t group, struct fs_names *names);

/* Open an object, which the caller releases.  Return -1 unless the group itself holds `name`, and
 * it is of this kind. */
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
    bool greatest_known;
    double greatest[TABLE_MAX_FIELDS];
};

#define TABLE_NONE ((struct hdf5_table){.dataset = -1, .row_type = -1})
#define AUTO_TABLE __attribute__((cleanup(table_close)))

/* Add a field, unless the table is full or has one of that name. */
void table_add_field(struct hdf5_table *table, const char *name, bool is_whole);

/* Make the table in the file, with the fields that were added.  If the group has a table of that
 * name, rows are appended to that. */
void table_create(struct hdf5_table *table, hid_t group, const char *name, size_t expected_rows);

/* Append a row, which has a value for each field.  NaN in a field of whole numbers becomes 0. */
void table_append(struct hdf5_table *table, const double *row);

/* Open a table, to read those of its fields that are numbers.  Return false if there is no such
 * table. */
bool table_open(struct hdf5_table *table, hid_t group, const char *name);

/* Return a row's values, which last until another row is read, or NULL if it cannot be read. */
const double *table_row(struct hdf5_table *table, hsize_t row);

/* Return a field's greatest value in the rows that can be read, but at least 0.  Return NaN if
 * there is no such field. */
double table_greatest(struct hdf5_table *table, const char *field);

/* Return the index of a field, or SIZE_MAX if there is none. */
size_t table_find(const struct hdf5_table *table, const char *field);

/* Return a row's value for an index from table_find(), or NaN if that found no field. */
static inline double table_value(const double *row, size_t field)
{
    if (field == SIZE_MAX)
        return NAN;
    return row[field];
}

/* Write the rows that are waiting, if any, and release the table. */
void table_close(struct hdf5_table *table);

#endif
