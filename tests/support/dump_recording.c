/* dump-recording: every event of a recording as a line of JSON, for tests to look at rows. */
#include <stdio.h>

#include "base/fs.h"
#include "record/reader.h"

static struct idmap kinds; /* series -> enum series_kind */

static void print(json_t *object)
{
    json_dumpf(object, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(object);
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    (void)sink;
    if (type == FRAME_SERIES) {
        enum series_kind *kind =
            idmap_add(&kinds, (uint32_t)json_reading_at(body, "id").value, sizeof(*kind));

        if (kind)
            *kind = schema_kind_named(json_text_at(body, "kind"));
    }
    print(json_pack("{sisO}", "frame", type, "fact", body));
}

static void on_row(struct sink *sink, const struct row *row)
{
    enum series_kind kind = *(enum series_kind *)idmap_get(&kinds, row->series);
    const struct series_schema *schema = &schemas[kind];
    json_t *object = json_pack("{sssIsI}", "row", schema->name, "series", (json_int_t)row->series,
                               "time_us", (json_int_t)row->time_us);

    (void)sink;
    for (size_t i = 0; i < schema->channel_count; i++)
        if (row_get(row, i).known)
            json_object_set_new(object, schema_channel(kind, i).name,
                                json_from_reading(row_get(row, i)));
    print(object);
    if (row->present == 0)
        idmap_remove(&kinds, row->series);
}

int main(int argc, char **argv)
{
    struct err err = {0, "usage: dump-recording RECORDING"};
    AUTO_NAMES struct fs_names files = {0};
    struct decoder_damage damage;
    int failed = argc != 2 || reader_list(argv[1], &files, &err) != 0;

    for (size_t i = 0; i < files.count && !failed; i++) {
        failed = reader_read(files.names[i], &(struct sink){on_fact, on_row}, &damage, &err);
        idmap_free(&kinds);
    }
    if (!failed)
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
