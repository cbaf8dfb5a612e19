#include "convert/logs/smi_nodes.h"

#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "convert/logs/prefix.h"

/* So many bytes of rows may wait to be written: for all nodes together, and for any one. */
#define BUFFER_BYTES (4 * MIB)
#define FRAME_BYTES (64 * KIB)

enum { MAX_KEPT_CHANGES = 12 };

/* Return true if the node has this label and host, and its run goes on.  Any host will do if `host`
 * is NULL. */
static inline bool is_node(const struct smi_node *node, struct slice label,
                           const struct slice *host)
{
    if (node->has_ended)
        return false;
    return kept_text_is(&node->label, label) && (!host || kept_text_is(&node->host, *host));
}

/* Return the node for which is_node() holds, or NULL. */
static inline struct smi_node *find_node(struct smi_nodes *nodes, struct slice label,
                                         const struct slice *host)
{
    size_t hash = slice_hash(0, label);

    if (host)
        hash = slice_hash(hash, *host);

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

void smi_node_name(const struct smi_nodes *nodes, const struct smi_node *node,
                   char name[SMI_NODE_NAME_SIZE])
{
    const struct kept_text *label = &node->label;
    bool has_others = false;

    for (size_t i = 0; i < nodes->count && !has_others && label->size > 0; i++)
        has_others = !kept_text_is(label, kept_slice(&nodes->all[i]->label));
    if (node->host.size > 0)
        text_copy(name, SMI_NODE_NAME_SIZE, node->host.text);
    else if (label->size > 0 && !label_is_task(kept_slice(label)))
        text_copy(name, SMI_NODE_NAME_SIZE, label->text);
    else if (has_others)
        text_format(name, SMI_NODE_NAME_SIZE, "%s-task%s", nodes->own_node, label->text);
    else
        text_copy(name, SMI_NODE_NAME_SIZE, nodes->own_node);
}

struct log_span smi_node_span(const struct smi_node *node)
{
    struct log_span span = {.start_us = NEVER_US};

    for (size_t i = 0; i < node->gpu_count; i++) {
        const struct log_series *series = &node->gpus[i]->series;

        if (series->count > 0)
            span.start_us = MIN(span.start_us, series->first_us);
        span.end_us = MAX(span.end_us, series->last_us);
    }
    return span;
}

/* Add the node whose first row this is, and begin its file.  `earlier` is the same node in the run
 * before, or NULL.  Return NULL on failure. */
static struct smi_node *add_node(struct smi_nodes *nodes, const struct smi_entry *entry,
                                 struct slice host, struct smi_node *earlier, struct err *err)
{
    struct smi_node *node = array_new(1, sizeof(*node));
    struct smi_node **place = NULL;
    char name[SMI_NODE_NAME_SIZE];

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
        err_format(err, 0, "it has more nodes and runs than the limit of %d", SMI_MAX_NODES);
        return NULL;
    }
    node->earlier = earlier;
    node->first_line = entry->line;
    kept_text_set(&node->label, entry->label);
    kept_text_set(&node->host, host);
    smi_node_name(nodes, node, name);
    if (earlier)
        text_append(name, sizeof(name), ".line%" PRIu64, entry->line);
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
    gpu->turns.is_on = !nodes->import->options->gpus && !*smi_gpu_uuid(gpu);
    gpu->pace.wrapped_us = node->wrapped_us;
    node->gpus[node->gpu_count++] = gpu;
    nodes->gpu_count++;
    gpu->series.sink = &node->archive.encoder.sink;
    gpu->series.series = (uint32_t)node->gpu_count;
    gpu->slot = archive_reserve(
        &node->archive, FRAME_SERIES,
        json_pack("{siss}", "id", (int)gpu->series.series, "kind", schemas[SERIES_GPU].name));
    return gpu;
}

static bool is_dealt(const struct smi_nodes *nodes, const struct smi_row *row)
{
    return nodes->import->options->gpus > 1 && !(row->layout->fields & SMI_BIT(SMI_UUID));
}

/* Return the place of the row's GPU in its node, which is past the last if it is not there yet. */
static inline size_t find_gpu(const struct smi_nodes *nodes, struct smi_node *node,
                              const struct smi_row *row)
{
    size_t at = node->turn;

    if (is_dealt(nodes, row)) {
        at %= nodes->import->options->gpus;
        node->turn = at + 1;
        return at;
    }
    for (size_t tried = 0; tried < node->gpu_count; tried++) {
        if (at >= node->gpu_count)
            at = 0;
        if (smi_gpu_matches(node->gpus[at], row)) {
            node->turn = at + 1;
            return at;
        }
        at++;
    }
    return node->gpu_count;
}

/* Record a change of the clock.  Every GPU sees it, so only a node's first GPU lists it. */
static void note_clock_change(struct smi_nodes *nodes, const struct smi_node *node,
                              const struct smi_gpu *gpu, int64_t jump_us)
{
    const struct smi_node *first = nodes->all[0];

    if (gpu != node->gpus[0] || json_array_size(nodes->clock_changes) == MAX_KEPT_CHANGES)
        return;
    if (!kept_text_is(&node->label, kept_slice(&first->label)) ||
        !kept_text_is(&node->host, kept_slice(&first->host)))
        return;
    if (!nodes->clock_changes)
        nodes->clock_changes = json_array();
    json_array_append_new(nodes->clock_changes,
                          json_pack("{sIsI}", "time_us", (json_int_t)gpu->pace.last_us, "jump_us",
                                    (json_int_t)jump_us));
}

/* Follow a GPU's clock to a row that is not a plain step forward, and count what is odd. */
static enum pace_event follow_clock(struct smi_nodes *nodes, const struct smi_node *node,
                                    struct smi_gpu *gpu, const struct smi_entry *entry)
{
    const struct pace_signs signs = {
        .header = node->has_new_header,
        .tear = nodes->tear_line >= gpu->line,
    };
    int64_t jump_us;
    enum pace_event event =
        pace_follow(&gpu->pace, &nodes->stamps.latest, entry->time_us, signs, &jump_us);

    if (event == PACE_CLOCK_SET || event == PACE_ZONE_CHANGED)
        note_clock_change(nodes, node, gpu, jump_us);
    if (event == PACE_CLOCK_SET && nodes->clock_sets.count == 0)
        nodes->first_set_us = -jump_us;
    if (event == PACE_CLOCK_SET && gpu == node->gpus[0])
        line_count_add(&nodes->clock_sets, entry->line);
    if (event == PACE_CLOCK_SET && gpu == node->gpus[0] && pace_may_overlap(&gpu->pace, jump_us)) {
        line_count_add(&nodes->doubtful_steps, entry->line);
        nodes->doubtful_us -= jump_us;
    }
    if (event == PACE_CLOCK_SET || event == PACE_LATE_ROW)
        line_count_add(&nodes->backward_rows, entry->line);
    if (event == PACE_REPEATED)
        line_count_add(&nodes->repeated_rows, entry->line);
    if (event == PACE_STEADY && gpu->series.count == 2 && gpu->pace.last_us > gpu->series.last_us &&
        pace_shows_earlier_pause(&gpu->pace)) {
        line_count_add(&nodes->lone_rows, node->first_line);
        log_series_drop_first(&gpu->series);
        gpu->pace.first_us = gpu->series.first_us;
    }
    return event;
}

/* Return the pace of the GPU that had the node's latest row, or NULL if it has had none. */
static const struct pace *latest_pace(const struct smi_node *node)
{
    const struct smi_gpu *latest = NULL;

    for (size_t i = 0; i < node->gpu_count; i++)
        if (node->gpus[i]->line > 0 && (!latest || node->gpus[i]->line > latest->line))
            latest = node->gpus[i];
    if (!latest)
        return NULL;
    return &latest->pace;
}

/* Return true if the first row of a GPU is far from the rows of the node's others.  It may well be
 * at their start, as in a log that is sorted by GPU, or with a UUID be of a node whose clock is
 * behind. */
static bool is_of_another_run(const struct smi_nodes *nodes, const struct smi_node *node,
                              const struct smi_entry *entry)
{
    int64_t time_us = entry->time_us;
    bool has_uuid = smi_cell(entry->row, SMI_UUID).size > 0;
    const struct pace *latest = latest_pace(node);
    int64_t jump_us;

    if (!latest || time_us < 0)
        return false;
    if (time_us <= pace_logged_us(latest))
        return !has_uuid && !nodes->stamps.latest.wraps_us &&
               time_us < latest->first_us - PACE_PAUSE_US;

    if (time_us - pace_logged_us(latest) > PACE_PAUSE_US && latest->steps_us[0] == 0)
        return true;

    struct pace trial = *latest;
    const struct pace_signs signs = {.header = node->has_new_header};
    trial.wrapped_us = 0;
    return pace_follow(&trial, &nodes->stamps.latest, time_us, signs, &jump_us) == PACE_NEW_RUN;
}

/* End the node's run before this row.  Return the same node in the next run, or NULL on failure. */
static struct smi_node *begin_next_run(struct smi_nodes *nodes, struct smi_node *node,
                                       const struct smi_entry *entry, struct err *err)
{
    int64_t wrapped_us = 0;

    for (size_t i = 0; i < node->gpu_count; i++)
        wrapped_us = MAX(wrapped_us, node->gpus[i]->pace.wrapped_us);
    node->has_ended = true;
    archive_drain(&node->archive, 0);
    line_count_add(&nodes->pauses, entry->line);

    struct smi_node *next = add_node(nodes, entry, kept_slice(&node->host), node, err);
    if (next) {
        next->wrapped_us = wrapped_us;
        next->turn = 1;
    }
    return next;
}

/* Add the GPU whose first row this is, and with --gpus any whose turns came before.  Start its
 * clock, and return it, or NULL on failure. */
static struct smi_gpu *start_gpu(struct smi_nodes *nodes, struct smi_node *node,
                                 const struct smi_entry *entry, struct err *err)
{
    const struct pace *latest = latest_pace(node);
    struct smi_gpu *gpu;

    do {
        gpu = add_gpu(nodes, node, entry->row, err);
    } while (gpu && is_dealt(nodes, entry->row) && node->gpu_count < node->turn);
    if (!gpu || !latest)
        return gpu;

    /* A GPU that turns up late has lived through the same changes of the clock. */
    if (llabs(entry->time_us + latest->wrapped_us - pace_logged_us(latest)) <= PACE_PAUSE_US) {
        gpu->pace.wrapped_us = latest->wrapped_us;
        gpu->pace.offset_us = latest->offset_us;
    }
    return gpu;
}

/* Add the row's readings to the GPU, at the time that its pace has reached. */
static inline int take_readings(struct smi_nodes *nodes, struct smi_node *node, struct smi_gpu *gpu,
                                const struct smi_entry *entry, struct err *err)
{
    int64_t time_us = gpu->pace.last_us;

    if (time_us > RECORD_MAX_TIME_US)
        return err_set(err, 0, "by line %" PRIu64 " its times add up to centuries", entry->line);
    smi_gpu_add(gpu, entry->row, time_us);
    gpu->line = entry->line;
    gpu->stamp_line = entry->stamp_line;
    node->rows++;
    nodes->rows++;
    if (node->archive.encoder.rows.size >= nodes->frame_size)
        archive_drain(&node->archive, 0);
    if (node->archive.code)
        return err_set(err, node->archive.code, "cannot write the recording");
    if (!gpu->turns.is_on)
        return 0;

    bool sped_up = turns_sped_up(&gpu->turns, time_us);
    if (!sped_up && !gpu->turns.gathered && gpu->turns.rows > 1)
        return 0;
    if (entry->time_us >= 0)
        time_us = entry->time_us + gpu->pace.wrapped_us + gpu->pace.offset_us;
    return smi_nodes_gather_turn(nodes, node, gpu, entry->row, time_us, err);
}

/* Return true if the GPU has had a row already under the timestamp that this row shares. */
static bool is_stale(const struct smi_nodes *nodes, const struct smi_gpu *gpu,
                     const struct smi_entry *entry)
{
    if (gpu->stamp_line != entry->stamp_line)
        return false;
    return smi_gpu_is_identified(gpu) || nodes->import->options->gpus > 0;
}

/* Add a row that is not the plain next one of `gpu`, which is NULL if the node does not have it.
 * This is never inlined, to keep the usual path short. */
__attribute__((noinline)) static int add_unusual(struct smi_nodes *nodes, struct smi_node *node,
                                                 struct smi_gpu *gpu, const struct smi_entry *entry,
                                                 struct err *err)
{
    enum pace_event event = PACE_STEADY;

    if (gpu && is_stale(nodes, gpu, entry)) {
        line_count_add(&nodes->stale_rows, entry->line);
        return 0;
    }
    if (gpu && entry->time_us < 0 && gpu->line > 0)
        pace_advance(&gpu->pace, nodes->import->options->interval_us);
    else if (gpu && entry->time_us >= 0)
        event = follow_clock(nodes, node, gpu, entry);
    else if (is_of_another_run(nodes, node, entry))
        event = PACE_NEW_RUN;

    /* A second logger may have begun, so the rows from here on are judged too. */
    for (size_t i = 0; i < node->gpu_count && node->has_new_header; i++)
        if (!node->gpus[i]->turns.gathered && nodes->headers <= GPU_MAX)
            node->gpus[i]->turns.rows = 0;
    node->has_new_header = false;
    if (event == PACE_REPEATED)
        return 0;
    if (event == PACE_NEW_RUN) {
        node = begin_next_run(nodes, node, entry, err);
        if (!node)
            return -1;
        gpu = NULL;
    }
    if (!gpu) {
        gpu = start_gpu(nodes, node, entry, err);
        if (!gpu)
            return -1;
        if (entry->time_us >= 0)
            follow_clock(nodes, node, gpu, entry);
    }
    if (nodes->rows >= TURNS_ROWS && smi_nodes_check_order(nodes, err) != 0)
        return -1;
    return take_readings(nodes, node, gpu, entry, err);
}

int smi_nodes_add(struct smi_nodes *nodes, const struct smi_entry *entry, struct err *err)
{
    struct slice host = smi_cell(entry->row, SMI_HOST);

    if (host.size > 0 && cell_is_missing(host))
        host.size = 0;

    struct smi_node *node = find_node(nodes, entry->label, &host);
    if (!node)
        node = add_node(nodes, entry, host, NULL, err);
    if (!node)
        return -1;

    size_t place = find_gpu(nodes, node, entry->row);
    if (place >= node->gpu_count)
        return add_unusual(nodes, node, NULL, entry, err);

    struct smi_gpu *gpu = node->gpus[place];
    bool is_usual = gpu->stamp_line != entry->stamp_line && !node->has_new_header;
    if (!is_usual || !pace_follow_quickly(&gpu->pace, entry->time_us))
        return add_unusual(nodes, node, gpu, entry, err);
    return take_readings(nodes, node, gpu, entry, err);
}

void smi_nodes_take_header(struct smi_nodes *nodes, struct slice label)
{
    struct smi_node *node = find_node(nodes, label, NULL);

    if (label.size == 0) {
        nodes->headers++;
        nodes->rows_at_header = nodes->rows;
    }
    if (!node)
        return;
    if (node->rows - node->rows_at_header > node->gpu_count)
        node->has_new_header = true;
    node->rows_at_header = node->rows;
    node->turn = 0;
}

void smi_nodes_skip_turn(struct smi_nodes *nodes, struct slice label)
{
    struct smi_node *node = find_node(nodes, label, NULL);

    if (node && nodes->import->options->gpus > 1)
        node->turn = node->turn % nodes->import->options->gpus + 1;
}

void smi_nodes_free(struct smi_nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++) {
        for (size_t j = 0; j < nodes->all[i]->gpu_count; j++) {
            free(nodes->all[i]->gpus[j]->turns.gathered);
            free(nodes->all[i]->gpus[j]);
        }
        archive_free(&nodes->all[i]->archive);
        free(nodes->all[i]);
    }
    free(nodes->all);
    json_decref(nodes->clock_changes);
}
