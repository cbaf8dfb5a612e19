/* This finds the files of a catalog.  catalog_group.c sorts them into recordings. */
#include "report/load/catalog.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "job/index.h"
#include "record/reader.h"

static bool is_of_job(const json_t *run, const struct job_name *job)
{
    if (*job->step && !fact_says(run, "step", job->step))
        return false;
    if (*job->array_task)
        return fact_says(run, "array_job_id", job->id) &&
               fact_says(run, "array_task_id", job->array_task);
    return fact_says(run, "job_id", job->id) || fact_says(run, "array_job_id", job->id);
}

bool catalog_names_job(const char *path, const char *job)
{
    if (!*job)
        return false;
    for (const char *dot = strchr(basename(path), '.'); dot; dot = strchr(dot + 1, '.')) {
        const char *rest = text_after(dot + 1, job);

        if (rest && *rest && strchr("._r", *rest)) /* "r2" follows a second requeue */
            return true;
    }
    return false;
}

/* Return true if the name of a file that cannot be read says that it is of this job. */
static bool may_be_of_job(const char *path, const struct job_name *job)
{
    char label[sizeof(job->id) + sizeof(job->array_task)];

    if (!*job->array_task)
        return catalog_names_job(path, job->id);
    text_format(label, sizeof(label), "%s_%s", job->id, job->array_task);
    return catalog_names_job(path, label);
}

/* Append a file to the catalog, which takes over *path and a reference to `run`. */
static int keep_readable(struct catalog *catalog, char **path, json_t *run, size_t source,
                         bool by_job_id, struct err *err)
{
    struct recording_file *file = array_push(&catalog->files, &catalog->file_count, sizeof(*file));

    if (!file)
        return err_set(err, ENOMEM, "cannot list the recordings");
    *file = (struct recording_file){
        .path = *path,
        .run = json_incref(run),
        .source = source,
        .by_job_id = by_job_id,
    };
    *path = NULL;
    return 0;
}

/* Append a file that cannot be read to the catalog, which takes over *path. */
static int keep_unreadable(struct catalog *catalog, char **path, const struct err *why,
                           size_t source, struct err *err)
{
    struct unreadable_file *file =
        array_push(&catalog->unreadable, &catalog->unreadable_count, sizeof(*file));

    if (!file)
        return err_set(err, ENOMEM, "cannot list the recordings");
    *file = (struct unreadable_file){.path = *path, .source = source, .why = *why};
    *path = NULL;
    return 0;
}

/* Return true if `path` is a pipe or the like, which can be read only once. */
static bool is_pipe(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* Add these files as one source; with `job`, only those of that job.  The catalog takes over the
 * paths that it keeps.  It fails only if memory runs out. */
static int add_files(struct catalog *catalog, struct fs_names *paths, const struct job_name *job,
                     struct err *err)
{
    size_t source = catalog->source_count;

    catalog->source_count++;
    for (size_t i = 0; i < paths->count; i++) {
        char **path = &paths->names[i];
        AUTO_JSON json_t *run = NULL;
        bool readable = true;
        struct err why;
        int result = 0;

        if (paths->count > 1 || !is_pipe(*path)) {
            run = reader_peek(*path, &why);
            readable = run != NULL;
        }
        if (readable && (!job || is_of_job(run, job)))
            result = keep_readable(catalog, path, run, source, job != NULL, err);
        else if (!readable && (!job || may_be_of_job(*path, job)))
            result = keep_unreadable(catalog, path, &why, source, err);
        if (result != 0)
            return -1;
    }
    return 0;
}

int catalog_add_path(struct catalog *catalog, const char *path, struct err *err)
{
    AUTO_NAMES struct fs_names paths = {0};
    size_t before = catalog->file_count;
    size_t first_unreadable = catalog->unreadable_count;

    if (reader_list(path, &paths, err) != 0 || add_files(catalog, &paths, NULL, err) != 0)
        return -1;
    if (catalog->file_count == before)
        return err_set(err, 0, "%s", catalog->unreadable[first_unreadable].why.text);
    return 0;
}

/* Add the files of a job from these folders, as one source.  If a folder is not there, say so in
 * `gone`.  `job` is the name as the user gave it.  It fails only if memory runs out. */
static int add_job_from(struct catalog *catalog, const struct fs_names *folders, const char *job,
                        const struct job_name *name, struct err *gone, struct err *err)
{
    AUTO_NAMES struct fs_names paths = {0};

    for (size_t i = 0; i < folders->count; i++) {
        const char *folder = folders->names[i];

        if (access(folder, F_OK) == 0)
            reader_list(folder, &paths, NULL);
        else
            err_format(gone, errno, "job %s was recorded in %s, which cannot be read from here",
                       job, folder);
    }

    size_t first = catalog->file_count;
    if (add_files(catalog, &paths, name, err) != 0)
        return -1;
    for (size_t i = first; i < catalog->file_count && !*name->step; i++) {
        struct recording_file *file = &catalog->files[i];

        file->stands_for_job = true;
        file->stands_for_array =
            !*name->array_task && fact_says(file->run, "array_job_id", name->id);
    }
    return 0;
}

int catalog_add_job(struct catalog *catalog, const char *job, struct err *err)
{
    AUTO_NAMES struct fs_names indexed = {0};
    AUTO_NAMES struct fs_names nearby = {0};
    size_t before = catalog->file_count;
    struct job_name name;
    struct err gone = {0};

    if (!job_name_parse(job, &name))
        return err_set(err, 0, "'%s' is not a job id, such as 1234 or 1234_7", job);

    job_index_find(name.id, &indexed);
    if (add_job_from(catalog, &indexed, job, &name, &gone, err) != 0)
        return -1;
    if (catalog->file_count > before)
        return 0;

    job_index_nearby(&nearby);
    if (add_job_from(catalog, &nearby, job, &name, &gone, err) != 0)
        return -1;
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
    if (catalog->file_count == before)
        return err_set(err, 0, "%s holds no recording of job %s", folder, job);
    for (size_t i = before; i < catalog->file_count; i++)
        catalog->files[i].stands_for_job = !*name.step;
    return 0;
}

int catalog_add(struct catalog *catalog, const char *what, struct err *err)
{
    struct job_name name;

    if (access(what, F_OK) != 0 && job_name_parse(what, &name))
        return catalog_add_job(catalog, what, err);
    return catalog_add_path(catalog, what, err);
}

char *recording_place(const struct recording *recording, char *place, size_t size)
{
    const char *path = recording->files->path;
    size_t length = (size_t)(basename(path) - path);

    if (!recording->files->run || length == 0)
        return text_copy(place, size, path);

    /* The copy stops before the last slash, unless that is the root. */
    return text_copy(place, MIN(size, MAX(length, 2)), path);
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->file_count; i++) {
        free(catalog->files[i].path);
        json_decref(catalog->files[i].run);
    }
    free(catalog->files);
    for (size_t i = 0; i < catalog->unreadable_count; i++)
        free(catalog->unreadable[i].path);
    free(catalog->unreadable);
    fs_names_free(&catalog->lost);
    fs_names_free(&catalog->repeated);
    free(catalog->recordings);
    *catalog = (struct catalog){0};
}
