#include "convert/import.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"
#include "convert/hdf5_tool.h"
#include "convert/logs/log_names.h"
#include "convert/logs/smi_log.h"
#include "record/reader.h"

/* A recording is known by so many bytes of its magic number.  A line end follows them, which a
 * transfer as text may have changed. */
enum { TELLING_BYTES = 6 };

bool import_applies(const char *path)
{
    uint8_t start[RECORD_HEADER_SIZE] = {0};
    uint8_t ours[RECORD_HEADER_SIZE];
    struct stat status;

    if (strcmp(path, "-") == 0)
        return true;
    if (text_ends_with(path, RECORD_SUFFIX) || stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return false;
    if (!S_ISREG(status.st_mode))
        return true;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, start, sizeof(start)) < 0)
        return false;
    record_header_make(ours);
    return memcmp(start, ours, TELLING_BYTES) != 0;
}

/* Fail if a path cannot be read, is not a file for import, or is given twice. */
static int check_inputs(char *const *paths, size_t count, struct err *err)
{
    AUTO_JSON json_t *seen = json_object();
    struct stat status;

    for (size_t i = 0; i < count; i++) {
        if (strcmp(paths[i], "-") == 0)
            continue;
        if (stat(paths[i], &status) != 0 || access(paths[i], R_OK) != 0)
            return err_set(err, errno, "cannot read %s", paths[i]);
        if (S_ISDIR(status.st_mode))
            return err_set(err, 0, "%s is a folder; name the files in it", paths[i]);
        if (!import_applies(paths[i]))
            return err_set(err, 0, "%s is a recording already", paths[i]);

        const struct label key = reader_file_key(paths[i]);
        if (json_object_get(seen, key.text))
            return err_set(err, 0, "%s is given twice", paths[i]);
        json_object_set_new(seen, key.text, json_true());
    }
    return 0;
}

/* Return a new object that maps each node in the folder to the FRAME_RUN of one of its files. */
static json_t *find_runs(const char *folder)
{
    AUTO_NAMES struct fs_names files = {0};
    json_t *runs = json_object();

    reader_list(folder, &files, NULL);
    for (size_t i = 0; i < files.count; i++) {
        AUTO_JSON json_t *run = reader_peek(files.names[i], NULL);
        const char *node = json_text_at(run, "node");

        if (!json_object_get(runs, node))
            json_object_set(runs, node, run);
    }
    return runs;
}

/* Import the logs into `folder`.  They join the job of any profiles that are there already. */
static int import_logs(const struct fs_names *logs, const struct import_options *options,
                       const char *folder, struct err *err)
{
    AUTO_JSON json_t *node_by_uuid = json_object();
    AUTO_JSON json_t *runs = find_runs(folder);
    const json_t *profile = json_object_iter_value(json_object_iter(runs));
    AUTO_LOG_FILES struct log_files files = {0};
    const struct smi_import import = {
        .options = options,
        .folder = folder,
        .job_id = json_string_value(json_object_get(profile, "job_id")),
        .node_by_uuid = node_by_uuid,
        .runs = runs,
        .files = &files,
    };
    AUTO_NAMES struct fs_names nodes = {0};

    if (log_names_make(logs->names, logs->count, &nodes, err) != 0)
        return -1;
    for (size_t i = 0; i < logs->count; i++)
        if (smi_log_import(logs->names[i], nodes.names[i], &import, err) != 0)
            return err_wrap(err, "cannot import %s", logs->names[i]);

    /* Profiles are of one job, and so are the logs that come with them. */
    if (import.job_id)
        return 0;
    return log_files_sort_into_runs(&files, logs->count, options->window, folder, err);
}

/* Import the profiles among the files, and then the logs. */
static int import_all(char *const *paths, size_t count, const struct import_options *options,
                      const char *folder, struct err *err)
{
    const char *tool_words[] = {"import", folder, NULL};
    AUTO_BUF struct buf profiles = {0};
    AUTO_NAMES struct fs_names logs = {0};

    if (check_inputs(paths, count, err) != 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (hdf5_is_file(paths[i]))
            buf_append(&profiles, paths[i], strlen(paths[i]) + 1);
        else if (fs_names_add(&logs, paths[i], err) != 0)
            return -1;
    }
    if (profiles.size > 0 && hdf5_tool_run(tool_words, &profiles, options, err) != 0)
        return -1;
    if (logs.count > 0 && import_logs(&logs, options, folder, err) != 0)
        return -1;
    return 0;
}

int import_files(char *const *paths, size_t count, const struct import_options *options,
                 const char *folder, struct err *err)
{
    int result = import_all(paths, count, options, folder, err);

    /* Want of memory may have left a hole in the recording, or have caused some other failure. */
    if (memory_ran_out())
        return err_set(err, ENOMEM, "cannot make the recording");
    return result;
}

/* Fail if the folder holds a recording. */
static int refuse_recording(const char *folder, struct err *err)
{
    AUTO_NAMES struct fs_names list = {0};

    if (fs_list(AT_FDCWD, folder, "", &list, err) != 0)
        return -1;
    for (size_t i = 0; i < list.count; i++)
        if (text_ends_with(list.names[i], RECORD_SUFFIX) ||
            strcmp(list.names[i], LOG_RUN_FOLDER "1") == 0)
            return err_set(err, 0, "%s holds a recording already; name another folder with -o",
                           folder);
    return 0;
}

static int move_files(const char *from, const char *to, struct err *err)
{
    AUTO_NAMES struct fs_names list = {0};
    char old[PATH_MAX], new[PATH_MAX];

    if (fs_list(AT_FDCWD, from, "", &list, err) != 0)
        return -1;
    for (size_t i = 0; i < list.count; i++) {
        text_format(old, sizeof(old), "%s/%s", from, list.names[i]);
        text_format(new, sizeof(new), "%s/%s", to, list.names[i]);
        if (rename(old, new) != 0)
            return err_set(err, errno, "cannot write %s", new);
    }
    return 0;
}

/* Return the nearest folder above `path` that exists.  The result may lie in `room`. */
static const char *existing_parent(const char *path, char room[PATH_MAX])
{
    char *parent = text_copy(room, PATH_MAX, path);

    do {
        parent = dirname(parent);
        if (access(parent, F_OK) == 0)
            return parent;
    } while (strchr(parent, '/'));
    return ".";
}

/* Rename the private folder `from` to `to`, with the mode that mkdir would have given it. */
static int move_folder(const char *from, const char *to, struct err *err)
{
    char parent[PATH_MAX];
    struct stat status;
    mode_t mask = umask(0);

    umask(mask);
    text_copy(parent, sizeof(parent), to);
    if (fs_make_folders(dirname(parent), 0777, err) < 0)
        return -1;
    if (stat(from, &status) != 0 || chmod(from, (status.st_mode & S_ISGID) | (0777 & ~mask)) != 0 ||
        rename(from, to) != 0)
        return err_set(err, errno, "cannot make the folder %s", to);
    return 0;
}

int import_publish(char *const *paths, size_t count, const struct import_options *options,
                   const char *folder, struct err *err)
{
    AUTO_STAGING struct staging staging = {0};
    bool exists = access(folder, F_OK) == 0;
    const char *place = folder;
    char room[PATH_MAX];

    if (exists && refuse_recording(folder, err) != 0)
        return -1;

    /* The work is done in a folder that exists, so that a failure leaves nothing behind. */
    if (!exists)
        place = existing_parent(folder, room);
    if (staging_folder(&staging, place, err) != 0 ||
        import_files(paths, count, options, staging.path, err) != 0)
        return -1;
    if (exists)
        return move_files(staging.path, folder, err);
    return move_folder(staging.path, folder, err);
}
