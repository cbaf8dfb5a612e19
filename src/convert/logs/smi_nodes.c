#include "convert/logs/smi_nodes.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "base/text.h"
#include "record/role.h"

/* So many bytes of rows may wait to be written: for all nodes together, and for any one. */
#define BUFFER_BYTES (4 * MIB)
#define FRAME_BYTES (64 * KIB)

enum { TOLERATED_BACKWARD_ROWS = 3, MAX_KEPT_CHANGES = 12 };
enum { NODE_NAME_SIZE = LOG_NAME_SIZE + SMI_TEXT_SIZE };

/* Return true if the node has this label and host.  Any host will do if `host` is NULL. */
static inline bool is_node(const struct smi_node *node, struct slice label,
                           const struct slice *host)
{
    return smi_text_is(&node->label, label) && (!host || smi_text_is(&node->host, *host));
}

static inline size_t add_to_hash(size_t hash, struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        hash = hash * 37 + (uint8_t)text.at[i];
    return hash;
}

/* Return the node for which is_node() holds, or NULL. */
static inline struct smi_node *find_node(struct smi_nodes *nodes, struct slice label,
                                         const struct slice *host)
{
    size_t hash = add_to_hash(0, label);

    if (host)
        hash = add_to_hash(hash, *host);

    uint16_t *hint = &nodes->hints[hash % COUNT_OF(nodes->hints)];
    if (nodes->count > 0 && is_node(nodes->all[*hint], label, host))
        return nodes->all[*hint];
    for (size_t i = 0; i < nodes->count; i++) {
        if (is_node(nodes->all[i], label, host)) {
            *hint = (uint16_t)i;
            return nodes->all[i];
        }
    }
    return NULL;
}

/* Put the node's name in `name`: its host, its label if that is no task's number, or the log's. */
static void name_node(const struct smi_nodes *nodes, const struct smi_node *node,
                      char name[NODE_NAME_SIZE])
{
    const struct smi_text *label = &node->label;

    if (node->host.size > 0)
        text_copy(name, NODE_NAME_SIZE, node->host.text);
    else if (label->size > 0 && !is_digit(label->text[0]))
        text_copy(name, NODE_NAME_SIZE, label->text);
    else if (label->size > 0 && nodes->count > 1)
        text_format(name, NODE_NAME_SIZE, "%s-task%s", nodes->own_node, label->text);
    else
        text_copy(name, NODE_NAME_SIZE, nodes->own_node);
}

/* Add a node, and begin its file.  Return NULL on failure. */
static struct smi_node *add_node(struct smi_nodes *nodes, struct slice label, struct slice host,
                                 struct err *err)
{
    struct smi_node *node = array_new(1, sizeof(*node));
    struct smi_node **place = NULL;
    char name[NODE_NAME_SIZE];

    if (node)
        place = array_push(&nodes->all, &nodes->count, sizeof(void *));
    if (!place) {
        free(node);
        err_format(err, ENOMEM, "cannot read it");
        return NULL;
    }
    *place = node;
    nodes->frame_size = MIN(BUFFER_BYTES / nodes->count, FRAME_BYTES);
    if (nodes->count > SMI_MAX_NODES) {
        err_format(err, 0, "it names more nodes than the limit of %d", SMI_MAX_NODES);
        return NULL;
    }
    smi_text_set(&node->label, label);
    smi_text_set(&node->host, host);
    name_node(nodes, node, name);
    if (archive_open(&node->archive, nodes->import->folder, name, err) != 0)
        return NULL;
    node->run = archive_reserve(&node->archive, FRAME_RUN, json_object());
    return node;
}

/* Add to the node the GPU whose first row this is.  Return NULL on failure. */
static struct smi_gpu *add_gpu(struct smi_nodes *nodes, struct smi_node *node,
                               const struct smi_row *row, struct err *err)
{
    if (node->gpu_count == GPU_MAX || nodes->gpu_count == SMI_MAX_GPUS) {
        err_format(err, 0, "it has more GPUs than the limit of %d for a node, or %d in all",
                   GPU_MAX, SMI_MAX_GPUS);
        return NULL;
    }

    struct smi_gpu *gpu = array_new(1, sizeof(*gpu));
    if (!gpu) {
        err_format(err, ENOMEM, "cannot read it");
        return NULL;
    }
    smi_gpu_init(gpu, row, nodes->import->options->gpu_model);
    if (nodes->import->options->gpus > 1)
        gpu->index.known = false;
    if (!nodes->import->options->gpus && !*smi_gpu_uuid(gpu))
        gpu->turns = array_new(1, sizeof(*gpu->turns));

    /* A GPU that turns up late has lived through the same changes of the clock. */
    if (node->gpu_count > 0 && node->gpus[0]->pace.offset_us % HOUR_US == 0)
        gpu->pace.offset_us = node->gpus[0]->pace.offset_us;
    node->gpus[node->gpu_count++] = gpu;
    nodes->gpu_count++;
    gpu->series.sink = &node->archive.encoder.sink;
    gpu->series.series = (uint32_t)node->gpu_count;
    gpu->slot = archive_reserve(
        &node->archive, FRAME_SERIES,
        json_pack("{siss}", "id", (int)gpu->series.series, "kind", schemas[SERIES_GPU].name));
    return gpu;
}

/* Return the node's GPU that the row belongs to, which may be a new one, or NULL on failure. */
static struct smi_gpu *find_gpu(struct smi_nodes *nodes, struct smi_node *node,
                                const struct smi_row *row, struct err *err)
{
    size_t at = node->turn;

    if (nodes->import->options->gpus > 1 && !(row->layout->fields & SMI_BIT(SMI_UUID))) {
        at %= nodes->import->options->gpus;
        node->turn = at + 1;
        while (node->gpu_count <= at)
            if (!add_gpu(nodes, node, row, err))
                return NULL;
        return node->gpus[at];
    }
    for (size_t tried = 0; tried < node->gpu_count; tried++) {
        if (at >= node->gpu_count)
            at = 0;
        if (smi_gpu_matches(node->gpus[at], row)) {
            node->turn = at + 1;
            return node->gpus[at];
        }
        at++;
    }
    return add_gpu(nodes, node, row, err);
}

/* Fail if the GPU's first rows, which have been gathered, seem to be those of several GPUs. */
static int judge_turns(struct smi_gpu *gpu, struct err *err)
{
    size_t count = turns_count_gpus(gpu->turns);
    const char *clock = "";

    if (gpu->series.count > 1 && gpu->series.count < gpu->turns->count * 2 / 3)
        clock = " under a coarse clock";
    free(gpu->turns);
    gpu->turns = NULL;

    /* With an index, rows that share a time are one GPU's under a coarse clock, or several nodes'.
     */
    if (count == 1 || (count == 0 && gpu->index.known))
        return 0;
    if (gpu->index.known)
        return err_set(
            err, 0,
            "GPU %" PRIu64
            " comes %zu times in each round, as if several nodes wrote to the log, and no "
            "column tells them apart. Log the uuid too, or use 'srun --label'. If it is one node's "
            "log, give --gpus 1",
            gpu->index.value, count);
    if (count == 0)
        return err_set(
            err, 0,
            "many rows have the same time, and no index or uuid column tells whether they are "
            "several GPUs'. Give the number of GPUs, such as --gpus 1");
    return err_set(
        err, 0,
        "the rows of %zu GPUs seem to take turns, and no index or uuid column tells them "
        "apart. Give --gpus %zu, or --gpus 1 if it is one GPU%s",
        count, count, clock);
}

/* Return a number in thousandths as a float, or NaN if it is unknown. */
static float to_float(struct reading thousandths)
{
    if (!thousandths.known)
        return NAN;
    return (float)thousandths.value / 1000;
}

/* Keep one of the GPU's first rows, and judge them once there are enough. */
static int gather_turn(struct smi_gpu *gpu, const struct smi_row *row, int64_t time_us,
                       struct err *err)
{
    gpu->turns->rows[gpu->turns->count++] = (struct turn){
        .time_us = time_us,
        .watts = to_float(smi_number(row, gpu->power_field)),
        .celsius = to_float(smi_number(row, SMI_TEMPERATURE)),
    };
    if (gpu->turns->count == TURNS_ROWS)
        return judge_turns(gpu, err);
    return 0;
}

/* Fail if time goes back in more rows than changes of the clock can explain. */
static int check_order(const struct smi_nodes *nodes, struct err *err)
{
    if (nodes->backward_rows <= TOLERATED_BACKWARD_ROWS * nodes->gpu_count ||
        nodes->backward_rows < nodes->rows / 20)
        return 0;
    return err_set(err, 0,
                   "its time keeps going back, first on line %" PRIu64
                   ". Sort the rows by time, oldest first; "
                   "if several nodes wrote them, log the uuid too, or use 'srun --label'",
                   nodes->first_backward_line);
}

/* Record a change of the clock.  Every GPU sees it, so only the first GPU's are listed. */
static void note_clock_change(struct smi_nodes *nodes, const struct smi_gpu *gpu, int64_t time_us,
                              int64_t jump_us, uint64_t line)
{
    if (!nodes->clock_changes) {
        nodes->clock_changes = json_array();
        nodes->first_change_line = line;
        nodes->first_change_us = jump_us;
    }
    if (gpu == nodes->all[0]->gpus[0] && json_array_size(nodes->clock_changes) < MAX_KEPT_CHANGES)
        json_array_append_new(
            nodes->clock_changes,
            json_pack("{sIsI}", "time_us", (json_int_t)time_us, "jump_us", (json_int_t)jump_us));
}

/* Correct *time_us so that the GPU's time only runs forward.  Fail if the log's times make no
 * sense. */
static int follow_clock(struct smi_nodes *nodes, struct smi_gpu *gpu, int64_t *time_us,
                        uint64_t line, struct err *err)
{
    int64_t jump_us;
    enum pace_event event = pace_follow(&gpu->pace, &nodes->stamps.latest, time_us, &jump_us);

    if (*time_us > RECORD_MAX_TIME_US)
        return err_set(err, 0, "by line %" PRIu64 " its times add up to centuries", line);
    if (event == PACE_STEADY)
        return 0;
    if (event == PACE_CLOCK_CHANGED)
        note_clock_change(nodes, gpu, *time_us, jump_us, line);
    if (jump_us <= 0) {
        if (nodes->backward_rows == 0)
            nodes->first_backward_line = line;
        nodes->backward_rows++;
    }
    if (nodes->rows < TURNS_ROWS)
        return 0;
    return check_order(nodes, err);
}

/* Take note of the log's first timestamp.  Fail if rows without one came before it. */
static int start_timing(struct smi_nodes *nodes, int64_t time_us, uint64_t line, struct err *err)
{
    const struct datetime *form = &nodes->stamps.latest;

    if (nodes->rows > 0)
        return err_set(err, 0,
                       "its rows have timestamps only from line %" PRIu64
                       " on; leave out --interval to skip those before",
                       line);
    nodes->timed = true;
    if (form->has_zone && !form->wraps_us)
        nodes->zone_us = datetime_clock_us(time_us) - time_us;
    return 0;
}

int smi_nodes_add(struct smi_nodes *nodes, struct slice label, const struct smi_row *row,
                  int64_t time_us, uint64_t line, struct err *err)
{
    struct slice host = smi_cell(row, SMI_HOST);

    if (host.size > 0 && cell_is_missing(host))
        host.size = 0;

    struct smi_node *node = find_node(nodes, label, &host);
    if (!node)
        node = add_node(nodes, label, host, err);
    if (!node)
        return -1;

    struct smi_gpu *gpu = find_gpu(nodes, node, row, err);
    if (!gpu)
        return -1;
    if (time_us >= 0 && !nodes->timed && start_timing(nodes, time_us, line, err) != 0)
        return -1;
    nodes->rows++;
    if (time_us >= 0)
        time_us = MAX(time_us + nodes->zone_us, 0);
    else if (gpu->pace.started)
        time_us = gpu->pace.last_us - gpu->pace.offset_us + nodes->import->options->interval_us;
    else
        time_us = 0;

    int64_t logged_us = time_us;
    if (follow_clock(nodes, gpu, &time_us, line, err) != 0)
        return -1;
    smi_gpu_add(gpu, row, time_us);
    if (node->archive.encoder.rows.size >= nodes->frame_size)
        archive_drain(&node->archive, 0);
    if (node->archive.code)
        return err_set(err, node->archive.code, "cannot write the recording");
    if (gpu->turns)
        return gather_turn(gpu, row, logged_us, err);
    return 0;
}

void smi_nodes_restart_turns(struct smi_nodes *nodes, struct slice label)
{
    struct smi_node *node = find_node(nodes, label, NULL);

    if (node)
        node->turn = 0;
}

void smi_nodes_skip_turn(struct smi_nodes *nodes, struct slice label)
{
    struct smi_node *node = find_node(nodes, label, NULL);

    if (node && nodes->import->options->gpus > 1)
        node->turn = node->turn % nodes->import->options->gpus + 1;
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
        char text[NODE_NAME_SIZE];

        name_node(nodes, node, text);
        name = json_from_text(text);
    }
    for (size_t i = 0; i < node->gpu_count; i++) {
        const char *uuid = smi_gpu_uuid(node->gpus[i]);

        if (uuid[0] != '\0')
            json_object_set(nodes->import->node_by_uuid, uuid, name);
    }
    return name;
}

/* Return the node's FRAME_RUN as a new object. */
static json_t *describe_run(struct smi_nodes *nodes, const struct smi_node *node, int64_t start_us)
{
    const struct stamps *stamps = &nodes->stamps;
    bool dated = nodes->timed && !stamps->latest.wraps_us;
    int64_t clock_us = start_us;
    json_t *unix_start = json_null();
    json_t *clock_start = json_null();
    json_t *clock_changes = json_null();
    char name[2 * SMI_TEXT_SIZE];

    if (!stamps->undecided)
        clock_us += stamps->date_error_us;
    if (dated && stamps->latest.has_zone) {
        unix_start = json_integer(clock_us - nodes->zone_us);
    } else if (dated) {
        unix_start = json_integer(datetime_unix_us(clock_us));
        clock_start = json_integer(clock_us);
    } else if (nodes->timed) {
        clock_start = json_integer(clock_us);
    }
    if (nodes->clock_changes)
        clock_changes = json_incref(nodes->clock_changes);
    text_copy(name, sizeof(name), nodes->name);
    return json_object_of((struct json_member[]){
        {"writer", json_string("gpuward " GPUWARD_VERSION)},
        {"imported", json_string("nvidia-smi")},
        {"node", settle_name(nodes, node)},
        {"node_unnamed", json_boolean(node->host.size + node->label.size == 0)},
        {"file", json_from_text(name)},
        {"time_us", json_integer(start_us)},
        {"unix_us", unix_start},
        {"clock_us", clock_start},
        {"clock_changes", clock_changes},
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
    int64_t start_us = NEVER_US;
    int64_t end_us = 0;

    for (size_t i = 0; i < node->gpu_count; i++) {
        struct smi_gpu *gpu = node->gpus[i];

        if (gpu->turns && judge_turns(gpu, err) != 0)
            return -1;
        log_series_finish(&gpu->series);
        archive_fill(&node->archive, &gpu->slot, smi_gpu_describe(gpu));
        if (gpu->series.count > 0)
            start_us = MIN(start_us, gpu->series.first_us);
        end_us = MAX(end_us, gpu->series.last_us);
    }

    AUTO_JSON json_t *run = describe_run(nodes, node, start_us);
    if (check_clock(nodes, run, err) != 0)
        return -1;
    archive_fill(&node->archive, &node->run, json_incref(run));
    return archive_finish(&node->archive, end_us, err);
}

int smi_nodes_finish(struct smi_nodes *nodes, struct err *err)
{
    if (check_order(nodes, err) != 0)
        return -1;
    for (size_t i = 0; i < nodes->count; i++)
        if (finish_node(nodes, nodes->all[i], err) != 0)
            return -1;
    return 0;
}

void smi_nodes_free(struct smi_nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++) {
        for (size_t j = 0; j < nodes->all[i]->gpu_count; j++) {
            free(nodes->all[i]->gpus[j]->turns);
            free(nodes->all[i]->gpus[j]);
        }
        archive_free(&nodes->all[i]->archive);
        free(nodes->all[i]);
    }
    free(nodes->all);
    json_decref(nodes->clock_changes);
}
