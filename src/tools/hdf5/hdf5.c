/* gpuward-hdf5: what `gpuward import` and `gpuward export` need libhdf5 for.
 *
 *   gpuward-hdf5 import FOLDER
 *   gpuward-hdf5 export FILE NAME FROM TO
 *
 * The paths to read come on stdin, each followed by a NUL.  This is no interface for users.
 */
#include <errno.h>
#include <hdf5.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/escape.h"
#include "record/reader.h"
#include "report/load/replay.h"
#include "tools/hdf5/parts.h"

void hdf5_say(const char *text)
{
    AUTO_BUF struct buf line = {0};

    escape_terminal(&line, text, SIZE_MAX);
    fprintf(stderr, "%s\n", buf_text(&line));
}

static int read_paths(struct fs_names *paths, struct err *err)
{
    AUTO_BUF struct buf input = {0};

    if (fs_read_all(STDIN_FILENO, GIB, &input, err) != 0)
        return -1;
    for (size_t at = 0; at < input.size; at += strlen(input.data + at) + 1)
        if (fs_names_add(paths, input.data + at, err) != 0)
            return -1;
    return paths->count > 0 ? 0 : err_set(err, 0, "no file was named");
}

static int export_recording(const struct recording *recording, char **words, struct err *err)
{
    struct report_options options = {.will_replay = true};
    AUTO_REPORT struct report report = {0};
    AUTO_REPLAY struct replay replay = {0};

    if ((*words[2] && bound_parse(words[2], &options.bounds.from, err) != 0) ||
        (*words[3] && bound_parse(words[3], &options.bounds.to, err) != 0) ||
        report_load(&report, recording, &options, err) != 0 ||
        replay_init(&replay, &report, err) != 0)
        return -1;
    replay_warn(&replay, hdf5_say);
    return hdf5_export(&replay.timeline, words[0], words[1], err);
}

/* The files are those of one recording, in the order to read them. */
static int export_files(const struct fs_names *paths, char **words, struct err *err)
{
    AUTO_FREE struct recording_file *files = array_new(paths->count, sizeof(*files));
    struct recording recording = {.files = files};

    if (!files)
        return err_set(err, ENOMEM, "cannot read the recording");
    for (size_t i = 0; i < paths->count; i++) {
        json_t *run = reader_peek(paths->names[i], err);

        if (run)
            files[recording.file_count++] =
                (struct recording_file){.path = paths->names[i], .run = run};
        else if (recording.unreadable_files++ == 0)
            recording.unreadable_why = *err;
    }

    int result = recording.file_count > 0 ? export_recording(&recording, words, err) : -1;
    for (size_t i = 0; i < recording.file_count; i++)
        json_decref(files[i].run);
    return result;
}

int main(int argc, char **argv)
{
    AUTO_NAMES struct fs_names paths = {0};
    struct err err = {0, "this is a part of gpuward; use 'gpuward import' or 'gpuward export'"};
    int result = -1;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGXFSZ, SIG_IGN);

    /* Locks fail on many cluster file systems, and nobody else has the file that we write.  After a
     * failed write, the library's own tidying up at exit can crash. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLset_loading_state(0);
    if (argc == 3 && strcmp(argv[1], "import") == 0 && read_paths(&paths, &err) == 0)
        result = hdf5_import(&paths, argv[2], &err);
    else if (argc == 6 && strcmp(argv[1], "export") == 0 && read_paths(&paths, &err) == 0)
        result = export_files(&paths, argv + 2, &err);
    if (result != 0) {
        hdf5_say(err.text);
        _exit(EXIT_FAILURE);
    }
    return EXIT_SUCCESS;
}
