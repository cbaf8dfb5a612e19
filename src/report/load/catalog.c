/* Finding the files; catalog_group.c sorts them into recordings. */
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
    for (const char *dot = basename(path); *job && (dot = strchr(dot, '.')); dot++) {
        const char *rest = text_after(dot + 1, job);

        if (rest && *rest && strchr("._r", *rest)) /* "r2" follows a second requeue */
            return true;
    }
    return false;
}

static bool may_be_of_job(const char *path, const struct job_name *job)
{
    char label[sizeof(job->id) + sizeof(job->array_task)];

    return catalog_names_job(path, text_format(label, sizeof(label), "%s%s%s", job->id,
                                               *job->array_task ? "_" : "", job->array_task));
}

/* Takes over the paths that it keeps.  With `job`, only that job's are. */
static int add_files(struct catalog *catalog, struct fs_names *paths, const struct job_name *job,
                     struct err *err)
{
    size_t source = catalog->source_count++;

    for (size_t i = 0; i < paths->count; i++) {
        char **path = &paths->names[i];
        struct stat status;
        struct err why;
        bool is_pipe = paths->count == 1 && stat(*path, &status) == 0 && !S_ISREG(status.st_mode);
        AUTO_JSON json_t *run = is_pipe ? NULL : reader_peek(*path, &why);
        bool readable = run || is_pipe;

        if (job && !(readable ? is_of_job(run, job) : may_be_of_job(*path, job)))
            continue;

        void *slot =
            readable ? array_push(&catalog->files, &catalog->file_count, sizeof(*catalog->files))
                     : array_push(&catalog->unreadable, &catalog->unreadable_count,
                                  sizeof(*catalog->unreadable));
        if (!slot)
            return err_set(err, ENOMEM, "cannot list the recordings");
        if (readable)
            *(struct recording_file *)slot =
                (struct recording_file){*path, json_incref(run), source, job != NULL};
        else
            *(struct unreadable_file *)slot = (struct unreadable_file){*path, source, why};
        *path = NULL;
    }
    return 0;
}

int catalog_add_path(struct catalog *catalog, const char *path, struct err *err)
{
    AUTO_NAMES struct fs_names paths = {0};
    size_t before = catalog->file_count, first_unreadable = catalog->unreadable_count;

    if (reader_list(path, &paths, err) != 0 || add_files(catalog, &paths, NULL, err) != 0)
        return -1;
    return catalog->file_count > before
               ? 0
               : err_set(err, 0, "%s", catalog->unreadable[first_unreadable].why.text);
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
    for (size_t i = 0; i < catalog->unreadable_count; i++)
        free(catalog->unreadable[i].path);
    free(catalog->unreadable);
    fs_names_free(&catalog->lost);
    fs_names_free(&catalog->repeated);
    free(catalog->recordings);
    *catalog = (struct catalog){0};
}
