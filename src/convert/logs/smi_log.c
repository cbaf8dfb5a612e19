#include "convert/logs/smi_log.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/text.h"
#include "convert/logs/smi_notes.h"

/* Of rows that come before the first header, as in the tail of a longer log. */
#define MAX_EARLY_BYTES MIB

#define NO_TIMESTAMPS "it has no timestamps"

enum { LINES_PER_LOOK = 1 << 14, GARBLED_TO_GIVE_UP = 1000, MAX_LABEL_SIZE = 63 };

struct log {
    const struct import_options *options;
    struct smi_nodes nodes;
    struct smi_layout layout; /* with no columns until there is a header */
    bool has_names; /* its header or its first row has a label that may be a node's name */
    bool saw_processes, saw_display;
    struct smi_layout untimed; /* of a table that was passed over for want of timestamps */
    uint64_t untimed_power_line;
    struct smi_row row;
    struct buf early; /* each a struct line, then its text */
    size_t last_cell_size;

    uint64_t other_lines, garbled_lines, cut_line;
    struct err first_garbled;
};

/* Split off the "3: " of `srun --label`, or the "node07: " of pdsh. */
static inline struct slice take_label(struct slice *text, bool may_be_name)
{
    const char *at = text->at, *end = at + text->size;

    while (at < end && *at == ' ')
        at++;

    const char *start = at;
    while (at < end && ((*at >= '0' && *at <= '9') ||
                        (may_be_name &&
                         (isalpha((unsigned char)*at) || *at == '-' || *at == '.' || *at == '_'))))
        at++;
    if (at == start || end - at < 2 || at[0] != ':' || at[1] != ' ' || at - start > MAX_LABEL_SIZE)
        return (struct slice){"", 0};
    *text = (struct slice){at + 2, (size_t)(end - at - 2)};
    return (struct slice){start, (size_t)(at - start)};
}

/* *time_us is negative if the layout has no time. */
static bool read_time(struct log *log, int64_t *time_us)
{
    struct slice time = smi_cell(&log->row, SMI_TIME), date = smi_cell(&log->row, SMI_DATE);
    char joined[96];

    *time_us = -1;
    if (!(log->layout.fields & SMI_ANY_TIME))
        return true;
    if (date.size > 0) {
        text_format(joined, sizeof(joined), "%.*s %.*s", (int)MIN(date.size, 40), date.at,
                    (int)MIN(time.size, 40), time.at);
        time = slice_trim((struct slice){joined, strlen(joined)});
    }
    return stamps_read(&log->nodes.stamps, time, time_us) && *time_us >= 0;
}

/* A file may just lack its last line end.  nvidia-smi's own forms show when a cell is whole. */
static bool seems_cut(const struct log *log)
{
    struct slice cell = log->row.cells.of[log->row.cells.count - 1];
    bool whole = cell.size > 2 && (cell.at[cell.size - 3] == '.' || cell.at[cell.size - 3] == ',' ||
                                   strchr("W%Bz]", cell.at[cell.size - 1]));

    return cell.size < log->last_cell_size && !whole;
}

static int refuse_untimed(const struct smi_layout *layout, const char *why, struct err *err)
{
    return err_set(err, 0,
                   "%s, so the time between rows is unknown. Give it, such as --interval 1s%s", why,
                   layout->is_dmon ? " (which is dmon's default), or log with 'dmon -o DT'" : "");
}

static int take_row(struct log *log, const struct line *line, struct slice label, int64_t time_us,
                    struct err *err)
{
    struct smi_nodes *nodes = &log->nodes;
    bool untimed = time_us < 0 || nodes->stamps.lacks_seconds;

    if (line->unfinished && seems_cut(log)) {
        log->cut_line = line->number;
        return 0;
    }
    log->last_cell_size = log->row.cells.of[log->row.cells.count - 1].size;
    if (untimed && !log->options->interval_us)
        return refuse_untimed(&log->layout,
                              time_us < 0 ? NO_TIMESTAMPS : "its timestamps have no seconds", err);
    log->has_names |= nodes->rows == 0 && label.size > 0 && !isdigit((unsigned char)*label.at);
    return smi_nodes_add(nodes, label, &log->row, untimed ? -1 : time_us, line->number, err);
}

/* Whether a line that is no row was meant to be one. */
static bool looks_like_a_row(struct log *log, bool has_time)
{
    const struct cells *cells = &log->row.cells;
    size_t numbers = 0;

    for (size_t i = 0; i < cells->count; i++)
        numbers += cells->of[i].size > 0 && isdigit((unsigned char)cells->of[i].at[0]);
    if (has_time && cells->count > 1 && numbers > 1)
        return true;
    return cells->count >= log->layout.column_count && numbers > log->layout.column_count / 2;
}

static int refuse_garbled(const struct log *log, struct err *err)
{
    return err_set(err, 0, "%" PRIu64 " of its rows cannot be read; on %s", log->garbled_lines,
                   log->first_garbled.text);
}

static int skip_line(struct log *log, const struct line *line, struct slice label, bool was_row,
                     const struct err *why, struct err *err)
{
    if (line->unfinished && log->nodes.rows > 0) {
        log->cut_line = line->number;
    } else if (!was_row) {
        log->other_lines++;
    } else {
        if (log->garbled_lines++ == 0)
            err_format(&log->first_garbled, 0, "line %" PRIu64 ", %s", line->number, why->text);
        smi_nodes_skip_turn(&log->nodes, label);
        if (log->garbled_lines >= GARBLED_TO_GIVE_UP && log->garbled_lines > log->nodes.rows)
            return refuse_garbled(log, err);
    }
    return 0;
}

/* Returns 1 if it was one. */
static int take_header(struct log *log, const struct line *line, struct err *err)
{
    struct slice text = line->text, label = take_label(&text, true);
    struct smi_layout layout;
    int found = line->unfinished && log->layout.column_count > 0
                    ? 0
                    : smi_parse_header(text, &log->row.cells, &layout, err);

    if (found <= 0)
        return found < 0 ? err_wrap(err, "line %" PRIu64, line->number) : 0;
    if (layout.fields & SMI_BIT(SMI_PID)) {
        log->saw_processes = true;
        return 0;
    }
    /* A job's output may hold a table of the GPUs that it was given, as well as their log. */
    if (!(layout.fields & SMI_ANY_TIME) && !log->options->interval_us) {
        log->untimed = layout;
        if (layout.fields & SMI_ANY_POWER && !log->untimed_power_line)
            log->untimed_power_line = line->number;
        return 0;
    }
    log->layout = layout;
    log->has_names |= label.size > 0;
    smi_nodes_restart_turns(&log->nodes, label);
    return 1;
}

static int take_line(struct log *log, const struct line *line, struct err *err)
{
    struct slice text = line->text;
    bool starts_with_date = text.size > 4 && text.at[4] == '/';
    /* With one column, "loss: 0.25" would pass for a node's row. */
    bool may_be_name = log->has_names || (log->nodes.rows == 0 && log->layout.column_count > 1);
    struct slice label = starts_with_date ? (struct slice){"", 0} : take_label(&text, may_be_name);
    struct err why;
    int64_t time_us;
    bool parsed = smi_parse_row(text, &log->row, &why) == 0;
    bool timed = read_time(log, &time_us);

    if (parsed && timed && (time_us >= 0 || log->row.known))
        return take_row(log, line, label, time_us, err);
    if (parsed) {
        struct slice cell = smi_cell(&log->row, SMI_TIME);

        err_format(&why, 0, "'%.*s' is not a date and time", (int)MIN(cell.size, 40), cell.at);
    }

    bool was_row = looks_like_a_row(log, timed && time_us >= 0);
    int header = was_row ? 0 : take_header(log, line, err);
    return header != 0 ? MIN(header, 0) : skip_line(log, line, label, was_row, &why, err);
}

static int refuse_headless(struct log *log, struct err *err)
{
    struct line first;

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

/* --columns stands for a header, with the separator of the first row that it fits. */
static int adopt_columns(struct log *log, struct slice text, char separator, struct err *err)
{
    const char *columns = log->options->columns;
    struct smi_layout layout;
    int found =
        smi_parse_header((struct slice){columns, strlen(columns)}, &log->row.cells, &layout, err);

    if (found <= 0)
        return found < 0
                   ? err_wrap(err, "--columns")
                   : err_set(err, 0,
                             "--columns names no reading, such as power.draw or utilization.gpu");
    layout.separator = separator;
    if (layout.column_count == 1)
        layout.separator = ';'; /* a comma is then decimal */
    layout.wrapped = true;
    log->layout = layout;
    if (smi_parse_row(text, &log->row, &log->first_garbled) != 0)
        log->layout.column_count = 0;
    return 0;
}

static int take_early_lines(struct log *log, struct err *err)
{
    for (size_t at = 0; at < log->early.size;) {
        struct line line;

        memcpy(&line, log->early.data + at, sizeof(line));
        line.text.at = log->early.data + at + sizeof(line);
        at += sizeof(line) + line.text.size;
        if (take_line(log, &line, err) != 0)
            return -1;
    }
    return 0;
}

/* The head of what plain `nvidia-smi` or `nvidia-smi -q` prints. */
static bool is_display(struct slice text)
{
    return memmem(text.at, text.size, "| NVIDIA-SMI ", strlen("| NVIDIA-SMI ")) ||
           memmem(text.at, text.size, "=NVSMI LOG=", strlen("=NVSMI LOG="));
}

static int await_header(struct log *log, const struct line *line, struct err *err)
{
    struct slice text = line->text;
    int header = take_header(log, line, err);

    take_label(&text, log->options->columns != NULL);
    log->saw_display |= is_display(line->text);

    char separator = (char)(header == 0 ? smi_guess_separator(text, &log->row.cells) : 0);
    if (header < 0 ||
        (separator && log->options->columns && adopt_columns(log, text, separator, err) != 0))
        return -1;
    if (separator && log->row.cells.too_many)
        return err_set(err, 0, "line %" PRIu64 " has more columns than the limit of %d",
                       line->number, CELLS_MAX);
    log->other_lines += !header && !separator;
    if (separator) {
        buf_append(&log->early, line, sizeof(*line));
        buf_append(&log->early, line->text.at, line->text.size);
    }
    if (log->early.failed)
        return err_set(err, ENOMEM, "cannot read it");
    return log->layout.column_count > 0 ? take_early_lines(log, err) : 0;
}

static int read_lines(struct log *log, const char *path, struct err *err)
{
    AUTO_LINES struct lines lines = {0};
    int64_t due_us = clock_now_us() + SECOND_US;
    struct stat status;
    struct line line;
    int more = lines_open(&lines, path, err);
    double size = stat(path, &status) == 0 && status.st_size > 0 ? (double)status.st_size : NAN;

    while (more >= 0 && (more = lines_next(&lines, &line, err)) > 0) {
        if ((log->layout.column_count > 0 ? take_line : await_header)(log, &line, err) != 0)
            return -1;
        if (log->layout.column_count == 0 && log->early.size > MAX_EARLY_BYTES)
            break;
        if (line.number % LINES_PER_LOOK == 0 && log->options->progress &&
            clock_now_us() >= due_us) {
            log->options->progress(path, (double)lines_offset(&lines) / size);
            due_us = clock_now_us() + SECOND_US / 4;
        }
    }
    return more < 0 ? -1 : lines.number == 0 ? err_set(err, 0, "the file is empty") : 0;
}

static void note_lines(const struct log *log, struct sink *sink)
{
    const char *name = log->nodes.name;

    if (log->garbled_lines > 0)
        sink_note(sink, NOTE_WARNING, "import.garbled",
                  "%s: %" PRIu64 " row%s could not be read, and the rows around stand in; on %s.",
                  name, log->garbled_lines, units_plural(log->garbled_lines),
                  log->first_garbled.text);
    if (log->other_lines > 0)
        sink_note(sink, NOTE_INFO, "import.skipped",
                  "%s: skipped %" PRIu64 " line%s of other text.", name, log->other_lines,
                  units_plural(log->other_lines));
    if (log->untimed_power_line > 0)
        sink_note(sink, NOTE_WARNING, "import.untimed",
                  "%s: the readings under the header on line %" PRIu64
                  " have no timestamps, and were left out.",
                  name, log->untimed_power_line);
    if (log->cut_line > 0)
        sink_note(sink, NOTE_INFO, "import.cut",
                  "%s: its last line, %" PRIu64 ", is cut short and was left out.", name,
                  log->cut_line);
}

/* Notes go into the first node's file, and warnings to the user too. */
struct notes {
    struct sink sink;
    struct smi_nodes *nodes;
};

static void pass_note(struct sink *sink, enum frame_type type, json_t *note)
{
    struct smi_nodes *nodes = ((struct notes *)sink)->nodes;
    struct sink *file = &nodes->all[0]->archive.encoder.sink;

    file->fact(file, type, note);
    if (nodes->import->options->warn && note_is_warning(note))
        nodes->import->options->warn(json_text_at(note, "text"));
}

static int finish(struct log *log, struct err *err)
{
    struct smi_nodes *nodes = &log->nodes;
    struct notes notes = {{pass_note, NULL}, nodes};

    if (log->layout.column_count == 0 && log->options->columns && log->early.size > 0)
        return err_set(err, 0, "--columns fits none of its lines; of the last, %s",
                       log->first_garbled.text);
    if (log->layout.column_count == 0)
        return refuse_headless(log, err);
    if (log->garbled_lines > (nodes->rows > 0 ? MAX(nodes->rows / 10, 2) : 0))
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
    const char *name = strcmp(path, "-") == 0 ? "stdin" : basename(path);
    struct log log = {.options = import->options,
                      .nodes = {.import = import, .name = name, .own_node = node}};

    log.row.layout = &log.layout;

    int result = read_lines(&log, path, err) == 0 ? finish(&log, err) : -1;
    smi_nodes_free(&log.nodes);
    buf_free(&log.early);
    return result;
}
