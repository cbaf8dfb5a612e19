/* This file completes the recording's files once all of a log has been read. */
#include "convert/logs/smi_nodes.h"

#include <unistd.h>

#include "base/text.h"
#include "record/role.h"

enum { MOST_LOOKS = 10 };

static void drop(struct smi_node *node)
{
    if (node->archive.path)
        unlink(node->archive.path);
    node->is_dropped = true;
}

void smi_files_drop(struct smi_nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        drop(nodes->all[i]);
}

/* Return the mean time between the rows of the node's most logged GPU, or NEVER_US if no time
 * passes in them. */
static int64_t mean_step_us(const struct smi_node *node)
{
    int64_t least_us = NEVER_US;

    for (size_t i = 0; i < node->gpu_count; i++) {
        const struct log_series *series = &node->gpus[i]->series;

        if (series->count > 1)
            least_us =
                MIN(least_us, (series->last_us - series->first_us) / (int64_t)(series->count - 1));
    }
    return least_us;
}

/* Return true if the node has several runs, and this one is only a few looks at its GPUs.
 * `logger_us` is the pace of the log's fastest run. */
static bool is_lone(const struct smi_node *node, int64_t logger_us)
{
    int64_t step_us = mean_step_us(node);

    if (!node->earlier && !node->has_ended)
        return false;
    if (step_us == NEVER_US)
        return true;
    return node->rows <= MOST_LOOKS * node->gpu_count && pace_is_of_looks(step_us, logger_us);
}

int smi_files_drop_lone(struct smi_nodes *nodes, struct err *err)
{
    int64_t logger_us = NEVER_US;

    for (size_t i = 0; i < nodes->count; i++)
        logger_us = MIN(logger_us, mean_step_us(nodes->all[i]));
    for (size_t i = 0; i < nodes->count; i++) {
        if (is_lone(nodes->all[i], logger_us)) {
            line_count_add(&nodes->lone_rows, nodes->all[i]->first_line);
            drop(nodes->all[i]);
        }
    }
    if (!smi_files_first_sink(nodes))
        return err_set(err, 0, "its readings are all more than %s apart, which is too far to join",
                       units_duration(clock_seconds(PACE_SLOWEST_US)).text);
    return 0;
}

struct sink *smi_files_first_sink(struct smi_nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (!nodes->all[i]->is_dropped)
            return &nodes->all[i]->archive.encoder.sink;
    return NULL;
}

/* Return the name of an earlier node that has one of this node's GPUs, or NULL. */
static json_t *earlier_name(const struct smi_nodes *nodes, const struct smi_node *node)
{
    for (size_t i = 0; i < node->gpu_count; i++) {
        json_t *name = json_object_get(nodes->import->node_by_uuid, smi_gpu_uuid(node->gpus[i]));

        if (name)
            return name;
    }
    return NULL;
}

/* Return a new reference to the node's final name, and note that its GPUs are there.  Two tasks, or
 * two logs, that saw the same GPU were on the same node. */
static json_t *settle_name(struct smi_nodes *nodes, const struct smi_node *node)
{
    json_t *name = json_incref(earlier_name(nodes, node));

    if (!name) {
        char text[SMI_NODE_NAME_SIZE];

        smi_node_name(nodes, node, text);
        name = json_from_text(text);
    }
    for (size_t i = 0; i < node->gpu_count; i++) {
        const char *uuid = smi_gpu_uuid(node->gpus[i]);

        if (uuid[0] != '\0')
            json_object_set(nodes->import->node_by_uuid, uuid, name);
    }
    return name;
}

/* Return a new array of the changes of the clock during the node's run, or null. */
static json_t *clock_changes_of(const struct smi_nodes *nodes, const struct smi_node *node)
{
    const struct log_span span = smi_node_span(node);
    AUTO_JSON json_t *changes = json_array();
    json_t *change;
    size_t i;

    json_array_foreach (nodes->clock_changes, i, change) {
        int64_t time_us = fact_time_us(change, "time_us");

        if (time_us >= span.start_us && time_us <= span.end_us)
            json_array_append(changes, change);
    }
    if (json_array_size(changes) == 0)
        return json_null();
    return json_incref(changes);
}

/* Return the Unix time at which the local clock showed the node's first time.  In the hour that
 * comes twice, that is the earliest which does not lie well before the rows above it. */
static int64_t unix_start_us(const struct smi_nodes *nodes, const struct smi_node *node,
                             int64_t clock_us)
{
    int64_t above_us = nodes->all[0]->unix_span.start_us - MINUTE_US;

    if (node->earlier)
        above_us = node->earlier->unix_span.end_us;
    return datetime_unix_us_after(clock_us, above_us);
}

/* Return the node's FRAME_RUN as a new object. */
static json_t *describe_run(struct smi_nodes *nodes, const struct smi_node *node, int64_t start_us)
{
    const struct stamps *stamps = &nodes->stamps;
    bool dated = nodes->timed && !nodes->first_stamp.wraps_us;
    int64_t clock_us = start_us;
    json_t *unix_start = json_null();
    json_t *clock_start = json_null();
    char name[2 * KEPT_TEXT_SIZE];

    if (!stamps->undecided)
        clock_us += stamps->date_error_us;
    if (dated && nodes->first_stamp.has_zone) {
        unix_start = json_integer(clock_us - nodes->zone_us);
    } else if (dated) {
        unix_start = json_integer(unix_start_us(nodes, node, clock_us));
        clock_start = json_integer(clock_us);
    } else if (nodes->timed) {
        clock_start = json_integer(clock_us);
    }
    text_copy(name, sizeof(name), nodes->name);
    return json_object_of((struct json_member[]){
        {"writer", json_string("gpuward " GPUWARD_VERSION)},
        {"imported", json_string(nodes->format->tool)},
        {"node", settle_name(nodes, node)},
        {"node_unnamed", json_boolean(node->host.size + node->label.size == 0)},
        {"file", json_from_text(name)},
        {"time_us", json_integer(start_us)},
        {"unix_us", unix_start},
        {"clock_us", clock_start},
        {"clock_changes", clock_changes_of(nodes, node)},
        {"job_id", json_from_text(nodes->import->job_id)},
        {"interval_us", json_integer(log_series_spacing_us(&node->gpus[0]->series))},
        {0},
    });
}

/* Fail unless `run` says as much of the time as its node's first file does.  A node has one clock.
 */
static int check_clock(const struct smi_nodes *nodes, json_t *run, struct err *err)
{
    const char *node = json_text_at(run, "node");
    const json_t *first = json_object_get(nodes->import->runs, node);

    if (!first) {
        json_object_set(nodes->import->runs, node, run);
        return 0;
    }
    if (run_dating(run) == run_dating(first))
        return 0;

    const json_t *better = first;
    const char *what = "timestamps";
    if (run_dating(run) < run_dating(first))
        better = run;
    if (run_dating(better) == RUN_DATED)
        what = "dates";
    return err_set(err, 0, "it and %s are of one node, but only %s has %s; report each by itself",
                   json_text_at(first, "file"), json_text_at(better, "file"), what);
}

/* Write the node's last rows, and the facts that were not known until now. */
static int finish_node(struct smi_nodes *nodes, struct smi_node *node, struct err *err)
{
    const struct log_span span = smi_node_span(node);

    for (size_t i = 0; i < node->gpu_count; i++) {
        struct smi_gpu *gpu = node->gpus[i];

        log_series_finish(&gpu->series);
        archive_fill(&node->archive, &gpu->slot, smi_gpu_describe(gpu));
    }

    AUTO_JSON json_t *run = describe_run(nodes, node, span.start_us);
    if (check_clock(nodes, run, err) != 0)
        return -1;
    archive_fill(&node->archive, &node->run, json_incref(run));
    if (archive_finish(&node->archive, span.end_us, err) != 0)
        return -1;

    struct log_file file = {
        .span = span,
        .is_dated = run_dating(run) == RUN_DATED,
        .follows_pause = node->earlier != NULL,
    };
    if (file.is_dated) {
        file.span.start_us = fact_time_us(run, "unix_us");
        file.span.end_us = file.span.start_us + span.end_us - span.start_us;
        node->unix_span = file.span;
    }
    return log_files_add(nodes->import->files, node->archive.path, file, err);
}

int smi_files_finish(struct smi_nodes *nodes, struct err *err)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (!nodes->all[i]->is_dropped && finish_node(nodes, nodes->all[i], err) != 0)
            return -1;
    return 0;
}
