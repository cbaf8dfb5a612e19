#include "convert/logs/smi_log.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/text.h"
#include "convert/logs/smi_nodes.h"

/* So many bytes of rows may come before the first header, as in the tail of a longer log. */
#define MAX_EARLY_BYTES MIB

#define NO_TIMESTAMPS "it has no timestamps"

enum { LINES_PER_PROGRESS_CHECK = 1 << 14, GARBLED_TO_GIVE_UP = 1000, MAX_LABEL_SIZE = 63 };

struct smi_log {
    const struct import_options *options;
    struct smi_nodes nodes;
    struct smi_layout layout; /* with no columns until there is a header */
    bool has_names; /* its header or its first row has a label that may be a node's name */
    bool saw_processes, saw_display;
    struct smi_layout untimed; /* of a table that was passed over for want of timestamps */
    uint64_t untimed_power_line;
    struct smi_row row;
    struct buf early; /* the rows before the first header: each a struct line, then its text */
    size_t last_cell_size;

    uint64_t other_lines, garbled_lines, cut_line;
    struct err first_garbled;
};

/* Return true once a header or --columns has said what the columns are. */
static bool has_layout(const struct smi_log *log)
{
    return log->layout.column_count > 0;
}

static inline bool is_label_byte(char byte, bool may_be_name)
{
    if (is_digit(byte))
        return true;
    if (!may_be_name)
        return false;
    return isalpha((unsigned char)byte) || byte == '-' || byte == '.' || byte == '_';
}

/* Remove from the start of *text the "3: " of `srun --label`, or with `may_be_name` the "node07: "
 * of pdsh.  Return that label without its colon, or an empty slice if there is none. */
static inline struct slice take_label(struct slice *text, bool may_be_name)
{
    const char *at = text->at;
    const char *end = at + text->size;

    while (at < end && *at == ' ')
        at++;

    const char *start = at;
    while (at < end && is_label_byte(*at, may_be_name))
        at++;
    if (at == start || at - start > MAX_LABEL_SIZE)
        return SLICE_EMPTY;
    if (end - at < 2 || at[0] != ':' || at[1] != ' ')
        return SLICE_EMPTY;
    *text = slice_between(at + 2, end);
    return slice_between(start, at);
}

/* Read the current row's time, and return false if it is no time.  *time_us is negative if the
 * layout has no column for it. */
static bool read_time(struct smi_log *log, int64_t *time_us)
{
    struct slice time = smi_cell(&log->row, SMI_TIME);
    struct slice date = smi_cell(&log->row, SMI_DATE);
    char joined[96];

    *time_us = -1;
    if (!(log->layout.fields & SMI_ANY_TIME))
        return true;
    if (date.size > 0) {
        text_format(joined, sizeof(joined), "%.*s %.*s", (int)MIN(date.size, 40), date.at,
                    (int)MIN(time.size, 40), time.at);
        time = slice_trim(slice_of(joined));
    }
    return stamps_read(&log->nodes.stamps, time, time_us) && *time_us >= 0;
}

/* Return true if the current row, in which the file ends, seems to have lost part of its last cell.
 * The file may just lack its last line end. */
static bool seems_cut(const struct smi_log *log)
{
    struct slice cell = log->row.cells.of[log->row.cells.count - 1];

    if (cell.size >= log->last_cell_size)
        return false;
    if (cell.size <= 2)
        return true;

    /* nvidia-smi's own forms show when a cell is whole: two decimals, a unit or a bracket. */
    const char *end = cell.at + cell.size;
    bool has_decimals = end[-3] == '.' || end[-3] == ',';
    return !has_decimals && !strchr("W%Bz]", end[-1]);
}

static int refuse_untimed(const struct smi_layout *layout, const char *why, struct err *err)
{
    const char *advice = "";

    if (layout->is_dmon)
        advice = " (which is dmon's default), or log with 'dmon -o DT'";
    return err_set(err, 0,
                   "%s, so the time between rows is unknown. Give it, such as --interval 1s%s", why,
                   advice);
}

/* Add the current row, which has parsed, to its node.  `time_us` is negative if it has no time. */
static int take_row(struct smi_log *log, const struct line *line, struct slice label,
                    int64_t time_us, struct err *err)
{
    struct smi_nodes *nodes = &log->nodes;

    if (line->unfinished && seems_cut(log)) {
        log->cut_line = line->number;
        return 0;
    }
    log->last_cell_size = log->row.cells.of[log->row.cells.count - 1].size;
    if (time_us < 0) {
        if (!log->options->interval_us)
            return refuse_untimed(&log->layout, NO_TIMESTAMPS, err);
    } else if (nodes->stamps.lacks_seconds) {
        if (!log->options->interval_us)
            return refuse_untimed(&log->layout, "its timestamps have no seconds", err);
        time_us = -1;
    }
    if (nodes->rows == 0 && label.size > 0 && !is_digit(label.at[0]))
        log->has_names = true;
    return smi_nodes_add(nodes, label, &log->row, time_us, line->number, err);
}

/* Return true if the current line, which is no row, was meant to be one. */
static bool looks_like_a_row(const struct smi_log *log, bool has_time)
{
    const struct cells *cells = &log->row.cells;
    size_t numbers = 0;

    for (size_t i = 0; i < cells->count; i++)
        if (cells->of[i].size > 0 && is_digit(cells->of[i].at[0]))
            numbers++;
    if (has_time && cells->count > 1 && numbers > 1)
        return true;
    return cells->count >= log->layout.column_count && numbers > log->layout.column_count / 2;
}

static int refuse_garbled(const struct smi_log *log, struct err *err)
{
    return err_set(err, 0, "%" PRIu64 " of its rows cannot be read; on %s", log->garbled_lines,
                   log->first_garbled.text);
}

/* Count a line that is left out.  `was_row` says that it was meant to be a row, and `why` what is
 * wrong with it.  Fail if there are so many garbled rows that reading on is no use. */
static int skip_line(struct smi_log *log, const struct line *line, struct slice label, bool was_row,
                     const struct err *why, struct err *err)
{
    if (line->unfinished && log->nodes.rows > 0) {
        log->cut_line = line->number;
    } else if (!was_row) {
        log->other_lines++;
    } else {
        if (log->garbled_lines == 0)
            err_format(&log->first_garbled, 0, "line %" PRIu64 ", %s", line->number, why->text);
        log->garbled_lines++;
        smi_nodes_skip_turn(&log->nodes, label);
        if (log->garbled_lines >= GARBLED_TO_GIVE_UP && log->garbled_lines > log->nodes.rows)
            return refuse_garbled(log, err);
    }
    return 0;
}

/* If the line is the header of a table that we read, adopt its layout and return 1.  Return 0 for
 * any other line, and -1 for a header that cannot be used. */
static int take_header(struct smi_log *log, const struct line *line, struct err *err)
{
    struct slice text = line->text;
    struct slice label = take_label(&text, true);
    struct smi_layout layout;

    if (line->unfinished && has_layout(log))
        return 0;

    int found = smi_parse_header(text, &log->row.cells, &layout, err);
    if (found < 0)
        return err_wrap(err, "line %" PRIu64, line->number);
    if (found == 0)
        return 0;
    if (layout.fields & SMI_BIT(SMI_PID)) {
        log->saw_processes = true;
        return 0;
    }
    /* A job's output may hold a table of the GPUs that it was given, as well as their log. */
    if (!(layout.fields & SMI_ANY_TIME) && !log->options->interval_us) {
        log->untimed = layout;
        if ((layout.fields & SMI_ANY_POWER) && log->untimed_power_line == 0)
            log->untimed_power_line = line->number;
        return 0;
    }
    log->layout = layout;
    if (label.size > 0)
        log->has_names = true;
    smi_nodes_restart_turns(&log->nodes, label);
    return 1;
}

/* Take a line of a log whose layout is known: a row, another header, or something to skip. */
static int take_line(struct smi_log *log, const struct line *line, struct err *err)
{
    struct slice text = line->text;
    bool starts_with_date = text.size > 4 && text.at[4] == '/';
    /* With one column, "loss: 0.25" would pass for a node's row. */
    bool may_be_name = log->has_names || (log->nodes.rows == 0 && log->layout.column_count > 1);
    struct slice label = SLICE_EMPTY;
    struct err why;
    int64_t time_us;

    if (!starts_with_date)
        label = take_label(&text, may_be_name);

    bool parsed = smi_parse_row(text, &log->row, &why) == 0;
    bool timed = read_time(log, &time_us);
    if (parsed && timed && (time_us >= 0 || log->row.known))
        return take_row(log, line, label, time_us, err);
    if (parsed) {
        struct slice cell = smi_cell(&log->row, SMI_TIME);

        err_format(&why, 0, "'%.*s' is not a date and time", (int)MIN(cell.size, 40), cell.at);
    }

    bool was_row = looks_like_a_row(log, timed && time_us >= 0);
    if (!was_row) {
        int header = take_header(log, line, err);

        if (header < 0)
            return -1;
        if (header > 0)
            return 0;
    }
    return skip_line(log, line, label, was_row, &why, err);
}

/* Fail with the best explanation of why the log has no layout. */
static int refuse_headless(struct smi_log *log, struct err *err)
{
    struct line first;

    if (log->options->columns && log->early.size > 0)
        return err_set(err, 0, "--columns fits none of its lines; of the last, %s",
                       log->first_garbled.text);
    if (log->untimed.column_count > 0)
        return refuse_untimed(&log->untimed, NO_TIMESTAMPS, err);
    if (log->saw_display)
        return err_set(err, 0,
                       "it is nvidia-smi's display for people, which is not read; a log comes from "
                       "'nvidia-smi --query-gpu=timestamp,uuid,power.draw --format=csv -l 1'. If "
                       "it holds one with no header, give --columns");
    if (log->saw_processes)
        return err_set(err, 0,
                       "it lists processes, as 'nvidia-smi pmon' does; a log of GPUs comes from "
                       "'nvidia-smi --query-gpu' or 'nvidia-smi dmon'");
    if (log->early.size == 0)
        return err_set(err, 0,
                       "it is not a gpuward recording, a log of nvidia-smi or a profile of Slurm");
    memcpy(&first, log->early.data, sizeof(first));
    return err_set(err, 0,
                   "it has no header, so its columns are unknown (line %" PRIu64
                   " is '%.*s'). Name them as they were given to --query-gpu, such as --columns "
                   "timestamp,index,power.draw",
                   first.number, (int)MIN(first.text.size, 100), log->early.data + sizeof(first));
}

/* Let --columns stand for a header, if it fits the row `text` with this separator.  Fail only if
 * --columns itself is wrong. */
static int adopt_columns(struct smi_log *log, struct slice text, char separator, struct err *err)
{
    struct smi_layout layout;
    int found = smi_parse_header(slice_of(log->options->columns), &log->row.cells, &layout, err);

    if (found < 0)
        return err_wrap(err, "--columns");
    if (found == 0)
        return err_set(err, 0, "--columns names no reading, such as power.draw or utilization.gpu");
    layout.separator = separator;
    if (layout.column_count == 1)
        layout.separator = ';'; /* a comma is then decimal */
    layout.wrapped = true;
    log->layout = layout;
    if (smi_parse_row(text, &log->row, &log->first_garbled) != 0)
        log->layout.column_count = 0;
    return 0;
}

/* Take the lines that were kept while the layout was unknown. */
static int take_early_lines(struct smi_log *log, struct err *err)
{
    size_t at = 0;

    while (at < log->early.size) {
        struct line line;

        memcpy(&line, log->early.data + at, sizeof(line));
        line.text.at = log->early.data + at + sizeof(line);
        at += sizeof(line) + line.text.size;
        if (take_line(log, &line, err) != 0)
            return -1;
    }
    return 0;
}

/* Return true for the head of what plain `nvidia-smi` or `nvidia-smi -q` prints. */
static bool is_display(struct slice text)
{
    return memmem(text.at, text.size, "| NVIDIA-SMI ", strlen("| NVIDIA-SMI ")) ||
           memmem(text.at, text.size, "=NVSMI LOG=", strlen("=NVSMI LOG="));
}

/* Keep a line that comes before any header, if it might be a row, and try --columns on it. */
static int keep_early_line(struct smi_log *log, const struct line *line, struct err *err)
{
    struct slice text = line->text;

    take_label(&text, log->options->columns != NULL);

    char separator = smi_guess_separator(text, &log->row.cells);
    if (!separator) {
        log->other_lines++;
        return 0;
    }
    if (log->options->columns && adopt_columns(log, text, separator, err) != 0)
        return -1;
    if (log->row.cells.too_many)
        return err_set(err, 0, "line %" PRIu64 " has more columns than the limit of %d",
                       line->number, CELLS_MAX);
    buf_append(&log->early, line, sizeof(*line));
    buf_append(&log->early, line->text.at, line->text.size);
    if (log->early.failed)
        return err_set(err, ENOMEM, "cannot read it");
    return 0;
}

/* Take a line of a log whose layout is not known yet. */
static int await_header(struct smi_log *log, const struct line *line, struct err *err)
{
    int header = take_header(log, line, err);

    if (header < 0)
        return -1;
    if (is_display(line->text))
        log->saw_display = true;
    if (header == 0 && keep_early_line(log, line, err) != 0)
        return -1;
    if (has_layout(log))
        return take_early_lines(log, err);
    return 0;
}

/* Return the size of the file, or NaN if it has none, as a pipe has not. */
static double size_of_file(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || status.st_size <= 0)
        return NAN;
    return (double)status.st_size;
}

/* Take each line of the file.  Stop early, without failing, if no header comes in time. */
static int read_lines(struct smi_log *log, const char *path, struct err *err)
{
    AUTO_LINES struct lines lines = {0};
    int64_t due_us = clock_now_us() + SECOND_US;
    double size = size_of_file(path);
    struct line line;
    int more;

    if (lines_open(&lines, path, err) != 0)
        return -1;
    while ((more = lines_next(&lines, &line, err)) > 0) {
        if (has_layout(log)) {
            if (take_line(log, &line, err) != 0)
                return -1;
        } else {
            if (await_header(log, &line, err) != 0)
                return -1;
            if (!has_layout(log) && log->early.size > MAX_EARLY_BYTES)
                break;
        }
        if (line.number % LINES_PER_PROGRESS_CHECK == 0 && log->options->progress &&
            clock_now_us() >= due_us) {
            log->options->progress(path, (double)lines_offset(&lines) / size);
            due_us = clock_now_us() + SECOND_US / 4;
        }
    }
    if (more < 0)
        return -1;
    if (lines.number == 0)
        return err_set(err, 0, "the file is empty");
    return 0;
}

/* Give the sink a note for each kind of line that was left out. */
static void note_lines(const struct smi_log *log, struct sink *sink)
{
    const char *name = log->nodes.name;

    if (log->garbled_lines > 0)
        sink_note(sink, SEVERITY_WARN, "import.garbled",
                  "%s: %" PRIu64 " row%s could not be read, and the rows around stand in; on %s.",
                  name, log->garbled_lines, units_plural(log->garbled_lines),
                  log->first_garbled.text);
    if (log->other_lines > 0)
        sink_note(sink, SEVERITY_OK, "import.skipped",
                  "%s: skipped %" PRIu64 " line%s of other text.", name, log->other_lines,
                  units_plural(log->other_lines));
    if (log->untimed_power_line > 0)
        sink_note(sink, SEVERITY_WARN, "import.untimed",
                  "%s: the readings under the header on line %" PRIu64
                  " have no timestamps, and were left out.",
                  name, log->untimed_power_line);
    if (log->cut_line > 0)
        sink_note(sink, SEVERITY_OK, "import.cut",
                  "%s: its last line, %" PRIu64 ", is cut short and was left out.", name,
                  log->cut_line);
}

/* A sink that puts notes into the first node's file, and passes warnings to the user too. */
struct note_sink {
    struct sink sink;
    struct smi_nodes *nodes;
};

static void pass_note(struct sink *sink, enum frame_type type, json_t *note)
{
    struct smi_nodes *nodes = ((struct note_sink *)sink)->nodes;
    struct sink *file = &nodes->all[0]->archive.encoder.sink;

    file->fact(file, type, note);
    if (nodes->import->options->warn && note_is_warning(note))
        nodes->import->options->warn(json_text_at(note, "text"));
}

/* After the last line, complete the log's files.  Fail if too little of the log could be read. */
static int finish(struct smi_log *log, struct err *err)
{
    struct smi_nodes *nodes = &log->nodes;
    struct note_sink notes = {.sink = {.fact = pass_note}, .nodes = nodes};
    uint64_t tolerated_garbled = 0;

    if (!has_layout(log))
        return refuse_headless(log, err);
    if (nodes->rows > 0)
        tolerated_garbled = MAX(nodes->rows / 10, 2);
    if (log->garbled_lines > tolerated_garbled)
        return refuse_garbled(log, err);
    if (nodes->rows == 0)
        return err_set(err, 0, "it has a header, but no rows of readings");
    note_lines(log, &notes.sink);
    smi_notes_give(nodes, &notes.sink);
    return smi_nodes_finish(nodes, err);
}

int smi_log_import(const char *path, const char *node, const struct smi_import *import,
                   struct err *err)
{
    struct smi_log log = {
        .options = import->options,
        .nodes = {.import = import, .name = basename(path), .own_node = node},
    };

    if (strcmp(path, "-") == 0)
        log.nodes.name = "stdin";
    log.row.layout = &log.layout;

    int result = read_lines(&log, path, err);
    if (result == 0)
        result = finish(&log, err);
    smi_nodes_free(&log.nodes);
    buf_free(&log.early);
    return result;
}
