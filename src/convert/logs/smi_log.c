#include "convert/logs/smi_log.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "convert/logs/smi_lines.h"

enum { LINES_PER_PROGRESS_CHECK = 1 << 14 };

/* Return the size of the file, or NaN if it has none, as a pipe has not. */
static double size_of_file(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || status.st_size <= 0)
        return NAN;
    return (double)status.st_size;
}

static int read_lines(struct smi_lines *log, struct lines *lines, const char *path, struct err *err)
{
    const struct import_options *options = log->sources.import->options;
    int64_t due_us = clock_now_us() + SECOND_US;
    double size = size_of_file(path);
    struct line line;
    int more;

    while ((more = lines_next(lines, &line, err)) > 0) {
        if (smi_lines_take(log, &line, err) != 0)
            return -1;
        if (line.number % LINES_PER_PROGRESS_CHECK == 0 && options->progress &&
            clock_now_us() >= due_us) {
            options->progress(path, (double)lines_offset(lines) / size);
            due_us = clock_now_us() + SECOND_US / 4;
        }
    }
    if (more < 0)
        return -1;
    if (lines->number == 0 && lines->holes == 0)
        return err_set(err, 0, "the file is empty");
    return smi_lines_end(log, err);
}

/* Fail with the best explanation of why the log has no rows. */
static int refuse_rowless(const struct smi_lines *log, struct err *err)
{
    const char *columns = log->sources.import->options->columns;

    if (log->saw_amd_display)
        return err_set(err, 0,
                       "it is the display of AMD's tool for people; log with --csv instead");
    if (columns && log->garbled_lines > 0)
        return err_set(err, 0, "--columns fits none of its lines; on %s", log->first_garbled.text);
    if (columns)
        return err_set(err, 0, "--columns fits none of its lines");
    if (log->garbled_lines > 0)
        return smi_lines_refuse_garbled(log, err);
    if (log->table_count > 0)
        return err_set(err, 0, "it has a header, but no rows of readings");
    if (log->saw_processes)
        return err_set(err, 0,
                       "it lists processes, as 'nvidia-smi pmon' does; a log of GPUs comes from "
                       "'nvidia-smi --query-gpu' or 'nvidia-smi dmon'");
    if (log->early_rows > 0)
        return smi_lines_refuse_headless(log, err);
    return err_set(err, 0, "it is not a gpuward recording, a log of GPUs or a profile of Slurm");
}

/* Fail unless most of what looks like readings went into `best`, which may be NULL. */
static int check_share(const struct smi_lines *log, const struct smi_source *best, struct err *err)
{
    if (!best)
        return refuse_rowless(log, err);

    /* A look at the GPUs must not pass for a log that could not be read. */
    if (!smi_source_is_a_log(best) && log->early_rows > best->rows)
        return smi_lines_refuse_headless(log, err);
    if (log->garbled_lines > MAX(best->rows / 10, 2))
        return smi_lines_refuse_garbled(log, err);
    return 0;
}

/* Give the sink a note for each kind of line that was left out. */
static void note_lines(const struct smi_lines *log, const struct lines *lines, struct sink *sink)
{
    const char *name = log->sources.name;
    uint64_t other_lines = log->other_lines + log->early_rows;

    if (log->garbled_lines > 0)
        sink_note(sink, SEVERITY_WARN, "import.garbled",
                  "%s: %" PRIu64 " row%s could not be read, and the rows around stand in; on %s.",
                  name, log->garbled_lines, units_plural(log->garbled_lines),
                  log->first_garbled.text);
    if (other_lines > 0)
        sink_note(sink, SEVERITY_OK, "import.skipped",
                  "%s: skipped %" PRIu64 " line%s of other text.", name, other_lines,
                  units_plural(other_lines));
    if (lines->holes > 0)
        sink_note(sink, SEVERITY_WARN, "import.holes",
                  "%s: skipped %" PRIu64 " hole%s of zero bytes, where readings may be lost.", name,
                  lines->holes, units_plural(lines->holes));
    if (lines->long_lines > 0)
        sink_note(sink, SEVERITY_WARN, "import.long",
                  "%s: skipped %" PRIu64 " line%s of over %d bytes.", name, lines->long_lines,
                  units_plural(lines->long_lines), LINES_MAX_SIZE);
    if (log->cut_line > 0)
        sink_note(sink, SEVERITY_OK, "import.cut",
                  "%s: line %" PRIu64 " is cut short and was left out.", name, log->cut_line);
}

/* A sink that puts notes into a file, and passes warnings to the user too. */
struct note_sink {
    struct sink sink;
    struct sink *file;
    const struct import_options *options;
};

static void pass_note(struct sink *sink, enum frame_type type, json_t *note)
{
    const struct note_sink *notes = (struct note_sink *)sink;

    notes->file->fact(notes->file, type, note);
    if (notes->options->warn && note_is_warning(note))
        notes->options->warn(json_text_at(note, "text"));
}

/* After the last line, complete the log's files.  Fail if too little of the log could be read. */
static int finish(struct smi_lines *log, const struct lines *lines, struct err *err)
{
    struct smi_source *best = smi_sources_best(&log->sources);

    if (check_share(log, best, err) != 0 || smi_sources_keep(&log->sources, best, err) != 0)
        return -1;

    struct note_sink notes = {
        .sink = {.fact = pass_note},
        .file = smi_files_first_sink(&best->nodes),
        .options = log->sources.import->options,
    };
    note_lines(log, lines, &notes.sink);
    smi_sources_give_notes(&log->sources, best, &notes.sink);
    smi_notes_give(&best->nodes, &notes.sink);
    return smi_files_finish(&best->nodes, err);
}

int smi_log_import(const char *path, const char *node, const struct smi_import *import,
                   struct err *err)
{
    AUTO_LINES struct lines lines = {0};
    struct smi_lines log = {
        .sources = {.import = import, .name = basename(path), .own_node = node}};

    if (strcmp(path, "-") == 0)
        log.sources.name = "stdin";

    int result = smi_lines_begin(&log, err);
    if (result == 0)
        result = lines_open(&lines, path, err);
    if (result == 0)
        result = read_lines(&log, &lines, path, err);
    if (result == 0)
        result = finish(&log, &lines, err);
    smi_lines_free(&log);
    return result;
}
