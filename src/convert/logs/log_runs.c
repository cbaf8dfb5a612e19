#include "convert/logs/log_runs.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/compare.h"
#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"
#include "convert/logs/pace.h"

int log_files_add(struct log_files *files, const char *path, struct log_file file, struct err *err)
{
    struct log_file *place = array_push(&files->all, &files->count, sizeof(*place));

    if (place) {
        *place = file;
        place->path = memory_copy_text(path);
    }
    if (!place || !place->path)
        return err_set(err, ENOMEM, "cannot write the recording");
    return 0;
}

static int by_start(const void *left, const void *right)
{
    const struct log_file *a = left;
    const struct log_file *b = right;

    return compare_signed(a->span.start_us, b->span.start_us);
}

/* Return true if the files' times can be compared.  Without dates, only one log's can. */
static bool share_a_clock(const struct log_files *files, size_t log_count)
{
    for (size_t i = 0; i < files->count; i++)
        if (!files->all[i].is_dated)
            return log_count == 1;
    return true;
}

static bool reaches_into(const struct log_file *file, struct log_span window)
{
    if (!file->is_dated)
        return true;
    if (window.end_us > 0 && file->span.start_us >= window.end_us)
        return false;
    return file->span.end_us > window.start_us;
}

/* Number the runs of the sorted files from 1, and return how many there are.  A run that does not
 * reach into the window gets 0. */
static size_t number_runs(struct log_files *files, struct log_span window)
{
    size_t count = 0;

    for (size_t first = 0; first < files->count;) {
        int64_t end_us = files->all[first].span.end_us;
        bool is_wanted = reaches_into(&files->all[first], window);
        size_t next = first + 1;

        for (; next < files->count; next++) {
            const struct log_file *file = &files->all[next];
            int64_t gap_us = file->span.start_us - end_us;

            if (gap_us > PACE_PAUSE_US || (file->follows_pause && gap_us > 0))
                break;
            end_us = MAX(end_us, file->span.end_us);
            is_wanted = is_wanted || reaches_into(file, window);
        }
        if (is_wanted)
            count++;
        for (; first < next; first++)
            files->all[first].run = is_wanted ? count : 0;
    }
    return count;
}

static int move_to_run(const struct log_file *file, const char *folder, struct err *err)
{
    char path[PATH_MAX];

    text_format(path, sizeof(path), "%s/" LOG_RUN_FOLDER "%zu", folder, file->run);
    if (fs_make_folders(path, 0777, err) < 0)
        return -1;
    text_append(path, sizeof(path), "/%s", basename(file->path));
    if (rename(file->path, path) != 0)
        return err_set(err, errno, "cannot write the recording");
    return 0;
}

int log_files_sort_into_runs(struct log_files *files, size_t log_count, struct log_span window,
                             const char *folder, struct err *err)
{
    if (files->count < 2 || !share_a_clock(files, log_count))
        return 0;
    qsort(files->all, files->count, sizeof(*files->all), by_start);

    /* If the window misses every run, the report of each says so. */
    size_t count = number_runs(files, window);
    if (count == 0)
        count = number_runs(files, (struct log_span){0});
    for (size_t i = 0; i < files->count; i++) {
        const struct log_file *file = &files->all[i];

        if (file->run == 0 && unlink(file->path) != 0)
            return err_set(err, errno, "cannot write the recording");
        if (file->run > 0 && count > 1 && move_to_run(file, folder, err) != 0)
            return -1;
    }
    return 0;
}

void log_files_free(struct log_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->all[i].path);
    free(files->all);
    *files = (struct log_files){0};
}
