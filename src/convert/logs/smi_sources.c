#include "convert/logs/smi_sources.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    ROUNDS_OF_A_LOOK = 3, /* a script may look before its work and after it */
    ROWS_OF_A_LOOK = ROUNDS_OF_A_LOOK * 8,
    ROWS_TO_GIVE_UP = 2000,
};

struct smi_source *smi_sources_get(struct smi_sources *sources, const struct smi_format *format,
                                   enum smi_timing timing)
{
    size_t id = (size_t)(format - smi_formats);
    struct smi_source **place = &sources->of[id * TIMING_COUNT + timing];

    if (*place)
        return *place;
    *place = array_new(1, sizeof(**place));
    if (!*place)
        return NULL;

    struct smi_nodes *nodes = &(*place)->nodes;
    nodes->import = sources->import;
    nodes->format = format;
    nodes->name = sources->name;
    nodes->own_node = sources->own_node;
    nodes->timed = timing == TIMING_COLUMN || timing == TIMING_STAMP;
    nodes->headers = sources->headers[id];
    (*place)->timing = timing;
    return *place;
}

static bool lacks_times(const struct smi_source *source)
{
    return source->timing == TIMING_NONE && !source->nodes.import->options->interval_us;
}

static void begin(struct smi_source *source, const struct smi_entry *entry)
{
    struct smi_nodes *nodes = &source->nodes;
    const char *lack = "it has no timestamps";

    source->first_line = entry->line;
    nodes->first_stamp = nodes->stamps.latest;
    if (nodes->first_stamp.has_zone && !nodes->first_stamp.wraps_us)
        nodes->zone_us = datetime_clock_us(entry->time_us) - entry->time_us;
    if (!lacks_times(source))
        return;
    if (source->lacks_seconds)
        lack = "its timestamps have no seconds";
    source->failed = true;
    err_format(&source->why, 0,
               "%s, so the time between rows is unknown. Give it, such as --interval 1s%s", lack,
               text_or(nodes->format->untimed_advice, ""));
    if (*source->unknown)
        text_append(source->why.text, sizeof(source->why.text),
                    ". If a column has the time, call it timestamp or elapsed_s with --columns");
}

int smi_source_add(struct smi_source *source, struct smi_entry *entry, struct err *err)
{
    struct reading partition = smi_number(entry->row, SMI_PARTITION);

    if (partition.known && partition.value > 0)
        return 0;
    if (source->rows == 0)
        begin(source, entry);
    source->rows++;
    if (entry->row->known & SMI_ANY_POWER)
        source->has_power = true;
    if (source->nodes.timed)
        entry->time_us = MAX(entry->time_us + source->nodes.zone_us, 0);
    if (!source->failed && smi_nodes_add(&source->nodes, entry, &source->why) == 0)
        return 0;
    source->failed = true;
    if (source->rows < ROWS_TO_GIVE_UP || lacks_times(source))
        return 0;
    *err = source->why;
    return -1;
}

void smi_source_take_layout(struct smi_source *source, const struct smi_layout *layout)
{
    if (*layout->unused)
        text_copy(source->unused, sizeof(source->unused), layout->unused);
    if (*layout->unknown)
        text_copy(source->unknown, sizeof(source->unknown), layout->unknown);
}

void smi_sources_take_header(struct smi_sources *sources, const struct smi_format *format,
                             struct slice label)
{
    size_t id = (size_t)(format - smi_formats);

    if (label.size == 0)
        sources->headers[id]++;
    for (size_t i = id * TIMING_COUNT; i < (id + 1) * TIMING_COUNT; i++)
        if (sources->of[i])
            smi_nodes_take_header(&sources->of[i]->nodes, label);
}

void smi_sources_take_tear(struct smi_sources *sources, uint64_t line)
{
    for (size_t i = 0; i < COUNT_OF(sources->of); i++)
        if (sources->of[i])
            sources->of[i]->nodes.tear_line = line;
}

bool smi_source_is_a_log(const struct smi_source *source)
{
    if (source->nodes.gpu_count == 0)
        return source->rows > ROWS_OF_A_LOOK;
    return source->rows > ROUNDS_OF_A_LOOK * source->nodes.gpu_count;
}

/* Return a number that is higher for a source that is more like the log. */
static uint64_t merit_of(const struct smi_source *source)
{
    bool is_a_log = smi_source_is_a_log(source);
    uint64_t class = 0;

    if (is_a_log && source->has_power && source->timing != TIMING_NONE)
        class = 4;
    else if (is_a_log && source->has_power)
        class = 3;
    else if (is_a_log && source->timing != TIMING_NONE)
        class = 2;
    else if (source->has_power)
        class = 1;
    return class << 60 | source->rows;
}

struct smi_source *smi_sources_best(const struct smi_sources *sources)
{
    struct smi_source *best = NULL;

    for (size_t i = 0; i < COUNT_OF(sources->of); i++) {
        struct smi_source *source = sources->of[i];

        if (source && source->rows > 0 && (!best || merit_of(source) > merit_of(best)))
            best = source;
    }
    return best;
}

static struct log_span span_of(const struct smi_source *source)
{
    struct log_span all = {.start_us = NEVER_US};

    for (size_t i = 0; i < source->nodes.count; i++) {
        const struct log_span span = smi_node_span(source->nodes.all[i]);

        all.start_us = MIN(all.start_us, span.start_us);
        all.end_us = MAX(all.end_us, span.end_us);
    }
    return all;
}

/* Return true if `other` is a log of power too, and has time or GPUs that `kept` has not. */
static bool holds_more(const struct smi_source *other, const struct smi_source *kept)
{
    if (!other->has_power || !other->nodes.timed || !smi_source_is_a_log(other))
        return false;
    if (!kept->nodes.timed || other->nodes.first_stamp.wraps_us != kept->nodes.first_stamp.wraps_us)
        return false;

    const struct log_span ours = span_of(kept);
    const struct log_span theirs = span_of(other);
    int64_t slack_us = MAX((ours.end_us - ours.start_us) / 100, 5 * SECOND_US);
    return theirs.start_us < ours.start_us - slack_us || theirs.end_us > ours.end_us + slack_us ||
           other->nodes.gpu_count > kept->nodes.gpu_count;
}

int smi_sources_keep(struct smi_sources *sources, struct smi_source *kept, struct err *err)
{
    if (kept->failed) {
        *err = kept->why;
        return -1;
    }
    if (smi_nodes_check(&kept->nodes, err) != 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(sources->of); i++) {
        struct smi_source *other = sources->of[i];

        if (!other || other == kept)
            continue;
        if (holds_more(other, kept))
            return err_set(err, 0,
                           "it holds two logs that cover different times or GPUs: %s from line "
                           "%" PRIu64 ", and %s from line %" PRIu64 ". Give each as a file of its "
                           "own, or choose one table's rows with --columns",
                           kept->nodes.format->title, kept->first_line, other->nodes.format->title,
                           other->first_line);
        smi_files_drop(&other->nodes);
    }
    return smi_files_drop_lone(&kept->nodes, err);
}

void smi_sources_give_notes(const struct smi_sources *sources, const struct smi_source *kept,
                            struct sink *sink)
{
    if (*kept->unknown)
        sink_note(sink, SEVERITY_WARN, "import.columns",
                  "%s: these columns are not understood, and were left out: %s. --columns says "
                  "what each column is.",
                  sources->name, kept->unknown);
    if (*kept->unused)
        sink_note(sink, SEVERITY_OK, "import.unused", "%s: a recording has no place for %s.",
                  sources->name, kept->unused);
    for (size_t i = 0; i < COUNT_OF(sources->of); i++) {
        const struct smi_source *other = sources->of[i];
        enum severity level = SEVERITY_OK;

        if (!other || other == kept || other->rows == 0)
            continue;
        if (other->has_power && smi_source_is_a_log(other))
            level = SEVERITY_WARN;
        if (other->has_power && other->timing == TIMING_NONE)
            sink_note(sink, SEVERITY_WARN, "import.untimed",
                      "%s: the readings from line %" PRIu64
                      " on have no timestamps, and were left out.",
                      sources->name, other->first_line);
        else
            sink_note(sink, level, "import.other",
                      "%s: read %s, and left out %" PRIu64 " row%s of %s, from line %" PRIu64
                      " on.",
                      sources->name, kept->nodes.format->title, other->rows,
                      units_plural(other->rows), other->nodes.format->title, other->first_line);
    }
}

void smi_sources_free(struct smi_sources *sources)
{
    for (size_t i = 0; i < COUNT_OF(sources->of); i++) {
        if (sources->of[i])
            smi_nodes_free(&sources->of[i]->nodes);
        free(sources->of[i]);
    }
}
