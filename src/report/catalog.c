#include "report/catalog.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "job/index.h"
#include "record/reader.h"
#include "record/role.h"

static bool is_of_job(const json_t *run, const struct job_name *job)
{
    if (*job->step && !fact_says(run, "step", job->step))
        return false;
    if (*job->array_task)
        return fact_says(run, "array_job_id", job->id) &&
               fact_says(run, "array_task_id", job->array_task);
    return fact_says(run, "job_id", job->id) || fact_says(run, "array_job_id", job->id);
}

/* Takes over the paths that it keeps.  With `job`, only that job's are. */
static int add_files(struct catalog *catalog, struct fs_names *paths, const struct job_name *job,
                     struct err *err)
{
    struct catalog_source *source =
        array_push(&catalog->sources, &catalog->source_count, sizeof(*source));

    if (!source)
        return err_set(err, ENOMEM, "cannot list the recordings");
    source->is_job = job != NULL;
    for (size_t i = 0; i < paths->count; i++) {
        struct stat status;
        struct err why;
        bool is_pipe =
            paths->count == 1 && stat(paths->names[i], &status) == 0 && !S_ISREG(status.st_mode);
        AUTO_JSON json_t *run = is_pipe ? NULL : reader_peek(paths->names[i], &why);
        struct recording_file *file;

        if (!run && !is_pipe) {
            if ((!job || strstr(basename(paths->names[i]), job->id)) && !source->unreadable_files++)
                source->unreadable_why = why;
        } else if (!job || is_of_job(run, job)) {
            if (!(file = array_push(&catalog->files, &catalog->file_count, sizeof(*file))))
                return err_set(err, ENOMEM, "cannot list the recordings");
            *file = (struct recording_file){paths->names[i], json_incref(run),
                                            catalog->source_count - 1};
            paths->names[i] = NULL;
        }
    }
    return 0;
}

static const struct catalog_source *last_source(const struct catalog *catalog)
{
    return &catalog->sources[catalog->source_count - 1];
}

int catalog_add_path(struct catalog *catalog, const char *path, struct err *err)
{
    AUTO_NAMES struct fs_names paths = {0};
    size_t before = catalog->file_count;

    if (reader_list(path, &paths, err) != 0 || add_files(catalog, &paths, NULL, err) != 0)
        return -1;
    return catalog->file_count > before
               ? 0
               : err_set(err, 0, "%s", last_source(catalog)->unreadable_why.text);
}

int catalog_add_job(struct catalog *catalog, const char *job, struct err *err)
{
    AUTO_NAMES struct fs_names folders = {0};
    AUTO_NAMES struct fs_names paths = {0};
    size_t before = catalog->file_count;
    struct job_name name;
    struct err gone = {0};

    if (!job_name_parse(job, &name))
        return err_set(err, 0, "'%s' is not a job id, such as 1234 or 1234_7", job);
    for (int nearby = 0; nearby < 2 && catalog->file_count == before; nearby++) {
        fs_names_free(&folders);
        fs_names_free(&paths);
        if (nearby)
            job_index_nearby(&folders);
        else
            job_index_find(name.id, &folders);
        for (size_t i = 0; i < folders.count; i++)
            if (access(folders.names[i], F_OK) == 0)
                reader_list(folders.names[i], &paths, NULL);
            else
                err_format(&gone, errno,
                           "job %s was recorded in %s, which cannot be read from here", job,
                           folders.names[i]);
        if (add_files(catalog, &paths, &name, err) != 0)
            return -1;
    }
    if (catalog->file_count > before)
        return 0;
    if (gone.text[0])
        return err_set(err, 0, "%s; if it has moved, name the folder", gone.text);
    return err_set(
        err, 0, "you have no recording of job %s; if it is another user's, name its folder", job);
}

int catalog_add_job_in(struct catalog *catalog, const char *job, const char *folder,
                       struct err *err)
{
    AUTO_NAMES struct fs_names paths = {0};
    size_t before = catalog->file_count;
    struct job_name name;

    job_name_parse(job, &name);
    if (reader_list(folder, &paths, err) != 0 || add_files(catalog, &paths, &name, err) != 0)
        return -1;
    return catalog->file_count > before
               ? 0
               : err_set(err, 0, "%s holds no recording of job %s", folder, job);
}

int catalog_add(struct catalog *catalog, const char *what, struct err *err)
{
    struct job_name name;

    return access(what, F_OK) != 0 && job_name_parse(what, &name)
               ? catalog_add_job(catalog, what, err)
               : catalog_add_path(catalog, what, err);
}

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

/* Those that name phases come before the rows that fall in them.  Two that are equal are copies. */
static int in_reading_order(const void *left, const void *right)
{
    const struct recording_file *a = left, *b = right;

    return compare_jobs(a, b)
               ?: compare_numbers(a->run, b->run, "restarts")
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

int catalog_group(struct catalog *catalog, struct err *err)
{
    struct recording *recording = NULL;

    if (catalog->file_count > 0)
        qsort(catalog->files, catalog->file_count, sizeof(*catalog->files), in_reading_order);
    drop_copies(catalog);
    for (const struct recording_file *file = catalog->files;
         file < catalog->files + catalog->file_count; file++) {
        const struct catalog_source *source = &catalog->sources[file->source];
        bool same_job = recording && compare_jobs(recording->files, file) == 0;

        if (same_job && compare_numbers(recording->files->run, file->run, "restarts") == 0) {
            recording->file_count++;
            continue;
        }

        size_t earlier = same_job && source->is_job ? recording->earlier_attempts + 1 : 0;
        if (earlier == 0 &&
            !(recording = array_push(&catalog->recordings, &catalog->count, sizeof(*recording))))
            return err_set(err, ENOMEM, "cannot list the recordings");
        *recording =
            (struct recording){file, 1, earlier, source->unreadable_files, source->unreadable_why};
    }
    for (size_t i = 0; i < catalog->count; i++)
        bring_first_node_forward(catalog->files + (catalog->recordings[i].files - catalog->files),
                                 catalog->recordings[i].file_count);
    return 0;
}

char *recording_place(const struct recording *recording, char *place, size_t size)
{
    const char *path = recording->files->path;
    size_t length = (size_t)(basename(path) - path);

    if (!recording->files->run || length == 0)
        return text_copy(place, size, path);
    return text_copy(place, MIN(size, MAX(length, 2)), path);
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->file_count; i++) {
        free(catalog->files[i].path);
        json_decref(catalog->files[i].run);
    }
    free(catalog->files);
    free(catalog->sources);
    free(catalog->recordings);
    *catalog = (struct catalog){0};
}
