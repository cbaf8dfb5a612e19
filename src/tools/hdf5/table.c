#include "tools/hdf5/table.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

enum { BLOCK_ROWS = 512, SMALLEST_CHUNK_ROWS = 10, DEFLATE_LEVEL = 1 };

static int write_failure;

/* Return `result` as it is, and remember the first one that is a failure. */
static hid_t written(hid_t result)
{
    if (result < 0 && !write_failure) {
        write_failure = errno;
        if (write_failure == 0)
            write_failure = EIO;
    }
    return result;
}

int h5_write_failure(void)
{
    return write_failure;
}

void h5_release(const hid_t *id)
{
    if (*id >= 0)
        written(H5Idec_ref(*id));
}

hid_t h5_make_group(hid_t parent, const char *name)
{
    if (H5Lexists(parent, name, H5P_DEFAULT) > 0)
        return written(H5Gopen2(parent, name, H5P_DEFAULT));
    return written(H5Gcreate2(parent, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
}

/* Set or replace an attribute.  As Slurm's are, it is an array of one. */
static void put_attribute(hid_t object, const char *name, hid_t file_type, hid_t type,
                          const void *value)
{
    AUTO_ID hid_t space = H5Screate_simple(1, (hsize_t[]){1}, NULL);

    if (H5Aexists(object, name) > 0)
        written(H5Adelete(object, name));

    AUTO_ID hid_t attribute =
        written(H5Acreate2(object, name, file_type, space, H5P_DEFAULT, H5P_DEFAULT));
    written(H5Awrite(attribute, type, value));
}

void h5_put_number(hid_t object, const char *name, size_t number)
{
    put_attribute(object, name, H5T_STD_I32LE, H5T_NATIVE_UINT64, &(uint64_t){number});
}

void h5_put_text(hid_t object, const char *name, const char *text)
{
    AUTO_ID hid_t type = H5Tcopy(H5T_C_S1);

    if (*text && H5Tset_size(type, strnlen(text, 4 * KIB)) >= 0)
        put_attribute(object, name, type, type, text);
}

/* Read an attribute as `type`.  Return false unless it holds exactly one value that converts to
 * that. */
static bool get_attribute(hid_t object, const char *name, hid_t type, void *value)
{
    AUTO_ID hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    AUTO_ID hid_t space = H5Aget_space(attribute);

    return H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
}

double h5_number(hid_t object, const char *name)
{
    double number;

    if (!get_attribute(object, name, H5T_NATIVE_DOUBLE, &number))
        return NAN;
    return number;
}

char *h5_text(hid_t object, const char *name, char *text, size_t size)
{
    AUTO_ID hid_t type = H5Tcopy(H5T_C_S1);

    if (H5Tset_size(type, size) < 0 || !get_attribute(object, name, type, text))
        *text = '\0';
    text[size - 1] = '\0';
    return text;
}

static herr_t add_name(hid_t group, const char *name, const H5L_info_t *link, void *names)
{
    (void)group;
    if (link->type != H5L_TYPE_HARD)
        return 0;
    return fs_names_add(names, name, NULL);
}

int h5_list(hid_t group, struct fs_names *names)
{
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_name, names) < 0)
        return -1;
    return 0;
}

hid_t h5_open(hid_t group, const char *name, H5I_type_t kind)
{
    H5L_info_t link;

    if (H5Lget_info(group, name, &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD)
        return -1;

    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (object >= 0 && H5Iget_type(object) == kind)
        return object;
    h5_release(&object);
    return -1;
}

void table_add_field(struct hdf5_table *table, const char *name, bool is_whole)
{
    if (table->field_count == TABLE_MAX_FIELDS || table_find(table, name) != SIZE_MAX)
        return;

    struct table_field *field = &table->fields[table->field_count++];
    text_copy(field->name, sizeof(field->name), name);
    field->is_whole = is_whole;
}

size_t table_find(const struct hdf5_table *table, const char *field)
{
    for (size_t i = 0; i < table->field_count; i++)
        if (strcmp(table->fields[i].name, field) == 0)
            return i;
    return SIZE_MAX;
}

static size_t row_size(const struct hdf5_table *table)
{
    return table->field_count * sizeof(double);
}

static hid_t field_type(const struct table_field *field, bool in_file)
{
    if (!in_file)
        return H5T_NATIVE_DOUBLE;
    if (field->is_whole)
        return H5T_STD_U64LE;
    return H5T_IEEE_F64LE;
}

/* Return the type of a row as it is in the file, or else as it is in memory.  The caller releases
 * it. */
static hid_t make_row_type(const struct hdf5_table *table, bool in_file)
{
    hid_t type = H5Tcreate(H5T_COMPOUND, row_size(table));

    for (size_t i = 0; i < table->field_count; i++)
        H5Tinsert(type, table->fields[i].name, i * sizeof(double),
                  field_type(&table->fields[i], in_file));
    return type;
}

/* Return the length of a dataset, or 0 unless it has exactly one dimension. */
static hsize_t count_rows(hid_t dataset)
{
    AUTO_ID hid_t space = H5Dget_space(dataset);
    hsize_t rows = 0;

    if (H5Sget_simple_extent_ndims(space) != 1 ||
        H5Sget_simple_extent_dims(space, &rows, NULL) != 1)
        return 0;
    return rows;
}

void table_create(struct hdf5_table *table, hid_t group, const char *name, size_t expected_rows)
{
    AUTO_ID hid_t type = make_row_type(table, true);
    AUTO_ID hid_t space = H5Screate_simple(1, (hsize_t[]){0}, (hsize_t[]){H5S_UNLIMITED});
    AUTO_ID hid_t layout = H5Pcreate(H5P_DATASET_CREATE);

    H5Pset_chunk(layout, 1, (hsize_t[]){MIN(MAX(expected_rows, SMALLEST_CHUNK_ROWS), BLOCK_ROWS)});
    H5Pset_deflate(layout, DEFLATE_LEVEL);
    table->row_type = make_row_type(table, false);
    if (H5Lexists(group, name, H5P_DEFAULT) > 0)
        table->dataset = written(H5Dopen2(group, name, H5P_DEFAULT));
    else
        table->dataset =
            written(H5Dcreate2(group, name, type, space, H5P_DEFAULT, layout, H5P_DEFAULT));
    table->is_output = true;
}

/* Write `count` rows from the table's buffer to the file, or for a table that is being read the
 * other way.  Return a negative value on failure. */
static herr_t transfer(struct hdf5_table *table, hsize_t first, hsize_t count)
{
    AUTO_ID hid_t in_file = H5Dget_space(table->dataset);
    AUTO_ID hid_t in_memory = H5Screate_simple(1, &count, NULL);

    if (table->rows.failed ||
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, &first, NULL, &count, NULL) < 0)
        return -1;
    if (table->is_output)
        return H5Dwrite(table->dataset, table->row_type, in_memory, in_file, H5P_DEFAULT,
                        table->rows.data);
    return H5Dread(table->dataset, table->row_type, in_memory, in_file, H5P_DEFAULT,
                   table->rows.data);
}

static void flush(struct hdf5_table *table)
{
    hsize_t first = count_rows(table->dataset);
    hsize_t count = table->rows.size / row_size(table);
    hsize_t total = first + count;

    if (count > 0 && !write_failure) {
        if (written(H5Dset_extent(table->dataset, &total)) >= 0)
            written(transfer(table, first, count));
    }
    buf_consume(&table->rows, SIZE_MAX);
}

void table_append(struct hdf5_table *table, const double *row)
{
    double stored[TABLE_MAX_FIELDS];

    for (size_t i = 0; i < table->field_count; i++) {
        stored[i] = row[i];
        if (table->fields[i].is_whole)
            stored[i] = round(fmax(row[i], 0));
    }
    buf_append(&table->rows, stored, row_size(table));
    if (table->rows.size == BLOCK_ROWS * row_size(table))
        flush(table);
}

bool table_open(struct hdf5_table *table, hid_t group, const char *name)
{
    table->dataset = h5_open(group, name, H5I_DATASET);

    AUTO_ID hid_t type = H5Dget_type(table->dataset);
    if (H5Tget_class(type) != H5T_COMPOUND)
        return false;
    for (int i = 0; i < H5Tget_nmembers(type); i++) {
        H5T_class_t kind = H5Tget_member_class(type, (unsigned)i);
        char *field = H5Tget_member_name(type, (unsigned)i);
        bool is_number = kind == H5T_INTEGER || kind == H5T_FLOAT;

        if (field && is_number && strlen(field) < sizeof(table->fields->name))
            table_add_field(table, field, kind == H5T_INTEGER);
        H5free_memory(field);
    }
    if (table->field_count == 0)
        return false;
    table->row_type = make_row_type(table, false);
    table->row_count = count_rows(table->dataset);
    return true;
}

const double *table_row(struct hdf5_table *table, hsize_t row)
{
    if (row < table->first_row || (row - table->first_row) * row_size(table) >= table->rows.size) {
        hsize_t count = MIN(rise(row, table->row_count), BLOCK_ROWS);

        buf_consume(&table->rows, SIZE_MAX);
        buf_repeat(&table->rows, 0, count * row_size(table));
        table->first_row = row;
        if (count == 0 || transfer(table, row, count) < 0) {
            buf_free(&table->rows);
            return NULL;
        }
    }
    return (const double *)table->rows.data + (row - table->first_row) * table->field_count;
}

/* Find every field's greatest value, in the rows up to the first that cannot be read. */
static void find_greatest(struct hdf5_table *table)
{
    for (hsize_t i = 0; i < table->row_count; i++) {
        const double *row = table_row(table, i);

        if (!row)
            break;
        for (size_t j = 0; j < table->field_count; j++)
            table->greatest[j] = fmax(table->greatest[j], row[j]);
    }
    table->greatest_known = true;
}

double table_greatest(struct hdf5_table *table, const char *field)
{
    if (!table->greatest_known)
        find_greatest(table);
    return table_value(table->greatest, table_find(table, field));
}

void table_close(struct hdf5_table *table)
{
    if (table->is_output)
        flush(table);
    h5_release(&table->dataset);
    h5_release(&table->row_type);
    buf_free(&table->rows);
    *table = TABLE_NONE;
}
