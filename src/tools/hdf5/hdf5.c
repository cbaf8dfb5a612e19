/* gpuward-hdf5: what `gpuward import` and `gpuward export` need libhdf5 for.
 *
 *   gpuward-hdf5 import FOLDER
 *   gpuward-hdf5 export FILE NAME FROM TO
 *
 * The paths to read come on stdin, each followed by a NUL.  This is no interface for users.
 * gpuward names a temporary FOLDER or FILE, and removes it unless this program succeeds.
 */
#include <errno.h>
#include <hdf5.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/memory.h"
#include "record/reader.h"
#include "report/load/replay.h"
#include "tools/hdf5/parts.h"

/* The words after "export".  FROM and TO are empty if the user gave none. */
enum { WORD_FILE, WORD_NAME, WORD_FROM, WORD_TO, WORD_COUNT };

void hdf5_say(const char *text)
{
    AUTO_BUF struct buf line = {0};

    escape_terminal(&line, text, SIZE_MAX);
    fprintf(stderr, "%s\n", buf_text(&line));
}

/* Read the paths from stdin.  Return 0, or -1 if that fails or there are none. */
static int read_paths(struct fs_names *paths, struct err *err)
{
    AUTO_BUF struct buf input = {0};

    if (fs_read_all(STDIN_FILENO, GIB, &input, err) != 0)
        return -1;
    for (size_t at = 0; at < input.size; at += strlen(input.data + at) + 1)
        if (fs_names_add(paths, input.data + at, err) != 0)
            return -1;
    if (paths->count == 0)
        return err_set(err, 0, "no file was named");
    return 0;
}

static int export_recording(const struct recording *recording, char **words, struct err *err)
{
    struct report_options options = {.will_replay = true};
    AUTO_REPORT struct report report = {0};
    AUTO_REPLAY struct replay replay = {0};

    if (*words[WORD_FROM] && bound_parse(words[WORD_FROM], &options.bounds.from, err) != 0)
        return -1;
    if (*words[WORD_TO] && bound_parse(words[WORD_TO], &options.bounds.to, err) != 0)
        return -1;
    if (report_load(&report, recording, &options, err) != 0 ||
        replay_init(&replay, &report, err) != 0)
        return -1;
    replay_warn(&replay, hdf5_say);
    return hdf5_export(&replay.timeline, words[WORD_FILE], words[WORD_NAME], err);
}

/* Export the one recording that these files make, read in this order.  Return 0, or -1 if none can
 * be read or the export fails. */
static int export_files(const struct fs_names *paths, char **words, struct err *err)
{
    AUTO_FREE struct recording_file *files = array_new(paths->count, sizeof(*files));
    struct recording recording = {.files = files};
    int result = -1;

    if (!files)
        return err_set(err, ENOMEM, "cannot read the recording");
    for (size_t i = 0; i < paths->count; i++) {
        json_t *run = reader_peek(paths->names[i], err);

        if (!run) {
            if (recording.unreadable_files == 0)
                recording.unreadable_why = *err;
            recording.unreadable_files++;
            continue;
        }
        files[recording.file_count++] =
            (struct recording_file){.path = paths->names[i], .run = run};
    }
    if (recording.file_count > 0)
        result = export_recording(&recording, words, err);
    for (size_t i = 0; i < recording.file_count; i++)
        json_decref(files[i].run);
    return result;
}

/* Do what the command line asks.  Return 0 or -1. */
static int convert(int argc, char **argv, struct err *err)
{
    bool importing = argc == 3 && strcmp(argv[1], "import") == 0;
    bool exporting = argc == 2 + WORD_COUNT && strcmp(argv[1], "export") == 0;
    AUTO_NAMES struct fs_names paths = {0};

    if (!importing && !exporting)
        return err_set(err, 0,
                       "this is a part of gpuward; use 'gpuward import' or 'gpuward export'");
    if (read_paths(&paths, err) != 0)
        return -1;
    if (importing)
        return hdf5_import(&paths, argv[2], err);
    return export_files(&paths, argv + 2, err);
}

int main(int argc, char **argv)
{
    struct err err = {0};

    json_use_our_memory();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGXFSZ, SIG_IGN);

    /* Locks fail on many cluster file systems, and nobody else has the file that we write.  After a
     * failed write, the library's own tidying up at exit can crash. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLset_loading_state(0);

    int result = convert(argc, argv, &err);

    /* This also replaces any other reason, which might blame a file that is sound.  Printing it
     * needs no memory. */
    if (memory_ran_out()) {
        err_format(&err, ENOMEM, "cannot convert to or from HDF5");
        fprintf(stderr, "%s\n", err.text);
        _exit(EXIT_FAILURE);
    }
    if (result != 0) {
        hdf5_say(err.text);
        _exit(EXIT_FAILURE);
    }
    return EXIT_SUCCESS;
}
