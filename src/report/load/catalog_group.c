/* From a catalog's files to its recordings. */
#include "report/load/catalog.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "record/reader.h"
#include "record/role.h"

static int compare_texts(const json_t *a, const json_t *b, const char *key)
{
    return strverscmp(json_text_at(a, key), json_text_at(b, key));
}

static int compare_numbers(const json_t *a, const json_t *b, const char *key)
{
    uint64_t left = json_reading_at(a, key).value, right = json_reading_at(b, key).value;

    return (left > right) - (left < right);
}

static int compare_folders(const char *a, const char *b)
{
    size_t left = (size_t)(basename(a) - a), right = (size_t)(basename(b) - b);

    return strncmp(a, b, MIN(left, right)) ?: (left > right) - (left < right);
}

/* Outside Slurm, a folder is a recording. */
static int compare_jobs(const struct recording_file *a, const struct recording_file *b)
{
    return (a->source > b->source) - (a->source < b->source)
               ?: compare_texts(a->run, b->run, "cluster")
               ?: compare_texts(a->run, b->run, "array_job_id")
               ?: compare_texts(a->run, b->run, "array_task_id")
               ?: compare_texts(a->run, b->run, "job_id")
               ?: *json_text_at(a->run, "job_id") ? 0 : compare_folders(a->path, b->path);
}

static int precedence(const json_t *run)
{
    if (role_of(run) == ROLE_STEP)
        return run_is_batch_step(run) ? 0 : 2;
    return role_leads(run) ? 1 : 2;
}

/* The rest are placed in time by the first, so that should know its date.  Those that name phases
 * come before the rows that fall in them.  Two that are equal are copies. */
static int in_reading_order(const void *left, const void *right)
{
    const struct recording_file *a = left, *b = right;

    return compare_jobs(a, b)
               ?: compare_numbers(a->run, b->run, "restarts")
               ?: (int)run_dating(a->run) - (int)run_dating(b->run)
?: precedence(a->run) - precedence(b->run)
               ?: compare_numbers(a->run, b->run, "unix_us")
               ?: compare_texts(a->run, b->run, "node")
               ?: compare_numbers(a->run, b->run, "pid")
               ?: json_object_get(a->run, "pid") ? 0 : strverscmp(a->path, b->path);
}

static void drop_copies(struct catalog *catalog)
{
    size_t kept = 0;

    for (size_t i = 0; i < catalog->file_count; i++) {
        if (kept == 0 || in_reading_order(&catalog->files[kept - 1], &catalog->files[i]) != 0) {
            catalog->files[kept++] = catalog->files[i];
        } else {
            free(catalog->files[i].path);
            json_decref(catalog->files[i].run);
        }
    }
    catalog->file_count = kept;
}

/* A node is placed on the timeline by a step that it shares with one that is placed already.  So
 * the first node's files go ahead of those of nodes whose wall clocks merely claim to be earlier.
 */
static void bring_first_node_forward(struct recording_file *files, size_t count)
{
    const char *node = json_text_at(files->run, "node");
    size_t next = 1;

    while (next < count && precedence(files[next].run) < 2)
        next++;
    for (size_t i = next; i < count; i++) {
        const struct recording_file file = files[i];

        if (fact_says(file.run, "node", node)) {
            memmove(files + next + 1, files + next, (i - next) * sizeof(*files));
            files[next++] = file;
        }
    }
}

static int gather_recordings(struct catalog *catalog, struct err *err)
{
    struct recording *recording = NULL;

    for (const struct recording_file *file = catalog->files;
         file < catalog->files + catalog->file_count; file++) {
        bool same_job = recording && compare_jobs(recording->files, file) == 0;

        if (same_job && compare_numbers(recording->files->run, file->run, "restarts") == 0) {
            recording->file_count++;
            continue;
        }

        size_t earlier = same_job && file->by_job_id ? recording->earlier_attempts + 1 : 0;
        if (earlier == 0 &&
            !(recording = array_push(&catalog->recordings, &catalog->count, sizeof(*recording))))
            return err_set(err, ENOMEM, "cannot list the recordings");
        *recording =
            (struct recording){.files = file, .file_count = 1, .earlier_attempts = earlier};
    }
    return 0;
}

/* A file that cannot be read has only its name and its folder to say whose it is. */
static bool belongs_to(const char *path, const struct recording *recording)
{
    const json_t *run = recording->files->run;
    const char *array = json_text_at(run, "array_job_id");
    char task[128];

    if (catalog_names_job(path, array))
        return catalog_names_job(path, text_format(task, sizeof(task), "%s_%s", array,
                                                   json_text_at(run, "array_task_id")));
    for (size_t i = 0; i < recording->file_count; i++)
        if (compare_folders(path, recording->files[i].path) == 0)
            return true;
    return catalog_names_job(path, json_text_at(run, "job_id"));
}

/* Whether it is lost: others were added with it, and none of their recordings is its own. */
static bool charge_to_recordings(struct catalog *catalog, const struct unreadable_file *file)
{
    bool has_company = false, charged = false;

    for (struct recording *recording = catalog->recordings;
         recording < catalog->recordings + catalog->count; recording++) {
        if (recording->files->source != file->source)
            continue;
        has_company = true;
        if (!belongs_to(file->path, recording))
            continue;
        charged = true;
        if (recording->unreadable_files++ == 0)
            recording->unreadable_why = file->why;
    }
    return has_company && !charged;
}

static int place_unreadable(struct catalog *catalog, struct err *err)
{
    const char *last_lost = NULL;

    for (size_t i = 0; i < catalog->unreadable_count; i++) {
        const struct unreadable_file *file = &catalog->unreadable[i];

        if (!charge_to_recordings(catalog, file) ||
            (last_lost && compare_folders(last_lost, file->path) == 0))
            continue;
        last_lost = file->path;
        if (fs_names_add(&catalog->lost, file->why.text, err) != 0)
            return -1;
    }
    return 0;
}

static size_t size_of(const struct recording *recording)
{
    return recording->file_count + recording->unreadable_files;
}

/* A run may be named by its folder, a folder above, its job, its array or one of its files.  Each
 * of these holds all of another or none of it, so the largest that has a file stands for the rest.
 */
static int drop_repeats(struct catalog *catalog, struct err *err)
{
    AUTO_JSON json_t *holders = json_object();
    struct recording *all = catalog->recordings;
    char place[PATH_MAX];
    size_t kept = 0;

    for (size_t i = 0; i < catalog->count; i++) {
        for (size_t j = 0; j < all[i].file_count; j++) {
            const struct label key = reader_file_key(all[i].files[j].path);
            struct reading holder = json_reading_at(holders, key.text);

            if (*key.text && (!holder.known || size_of(&all[holder.value]) < size_of(&all[i])))
                json_object_set_new(holders, key.text, json_integer((json_int_t)i));
        }
    }
    for (size_t i = 0; i < catalog->count; i++) {
        struct reading holder = json_reading_at(holders, reader_file_key(all[i].files->path).text);

        if (!holder.known || holder.value == i)
            all[kept++] = all[i];
        else if (fs_names_add(&catalog->repeated, recording_place(&all[i], place, sizeof(place)),
                              err) != 0)
            return -1;
    }
    catalog->count = kept;
    return 0;
}

int catalog_group(struct catalog *catalog, struct err *err)
{
    if (catalog->file_count > 0)
        qsort(catalog->files, catalog->file_count, sizeof(*catalog->files), in_reading_order);
    drop_copies(catalog);
    if (gather_recordings(catalog, err) != 0 || place_unreadable(catalog, err) != 0 ||
        (catalog->count > 1 && drop_repeats(catalog, err) != 0))
        return -1;
    for (size_t i = 0; i < catalog->count; i++)
        bring_first_node_forward(catalog->files + (catalog->recordings[i].files - catalog->files),
                                 catalog->recordings[i].file_count);
    return 0;
}
