/* This file refuses a log whose rows cannot be trusted to be what they were taken for: one GPU's
 * each, and in order of time. */
#include "convert/logs/smi_nodes.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/memory.h"

enum { TOLERATED_BACKWARD_ROWS = 3 };

/* Return how many loggers wrote a header as the log began, or 0 if headers came later too. */
static size_t count_loggers(const struct smi_nodes *nodes, const struct smi_node *node)
{
    if (node->label.size > 0 || nodes->rows_at_header > nodes->headers * nodes->gpu_count)
        return 0;
    if (nodes->count > 1 || nodes->headers > nodes->rows / nodes->gpu_count / 4)
        return 0;
    return nodes->headers;
}

/* Return how many GPUs the readings alone may show to hide in this one.  A task has only one with
 * each number. */
static size_t most_alike(const struct smi_node *node, const struct smi_gpu *gpu)
{
    if (!smi_gpu_is_identified(gpu))
        return GPU_MAX / 4;
    if (node->label.size + node->host.size > 0)
        return 1;
    return TURNS_MOST_SPREAD;
}

/* Fail if a column that is not understood seems to say whose each row is. */
static int judge_unknown_columns(const struct turns *turns, struct err *err)
{
    for (size_t i = 0; i < turns->unknown_count; i++) {
        size_t count = turns_count_values(turns, i);

        if (count > 1)
            return err_set(err, 0,
                           "%zu values take turns in column %d, as if it named GPUs or nodes. Call "
                           "it index or hostname with --columns, or give --gpus 1 if it is neither",
                           count, turns->unknown_columns[i] + 1);
    }
    return 0;
}

/* Fail if the rows that have been gathered of a GPU seem to be those of several. */
static int judge_turns(const struct smi_nodes *nodes, const struct smi_node *node,
                       struct smi_gpu *gpu, struct err *err)
{
    AUTO_FREE struct turns *turns = gpu->turns.gathered;
    size_t count = turns_count_gpus(turns, count_loggers(nodes, node), most_alike(node, gpu));
    const char *clock = "";

    gpu->turns.gathered = NULL;
    if (judge_unknown_columns(turns, err) != 0)
        return -1;
    if (gpu->series.count > 1 && gpu->series.count < turns->count * 2 / 3)
        clock = " under a coarse clock";

    /* With an index, rows that share a time are one GPU's under a coarse clock, or several nodes'.
     */
    if (count == 1 || (count == 0 && smi_gpu_is_identified(gpu)))
        return 0;
    if (smi_gpu_is_identified(gpu))
        return err_set(err, 0,
                       "GPU %" PRIu64
                       " comes %zu times in each round, as if several nodes wrote to "
                       "the log, and no column tells them apart. Log the uuid too, or use 'srun "
                       "--label'. If one node wrote it, give --gpus 1, and the index alone tells "
                       "its GPUs apart",
                       gpu->index.value, count);
    if (count == 0)
        return err_set(err, 0,
                       "many rows have the same time, and no index or uuid column tells whether "
                       "they are several GPUs'. Give the number of GPUs, such as --gpus 1");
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

int smi_nodes_gather_turn(const struct smi_nodes *nodes, const struct smi_node *node,
                          struct smi_gpu *gpu, const struct smi_row *row, int64_t time_us,
                          struct err *err)
{
    if (!gpu->turns.gathered)
        gpu->turns.gathered = array_new(1, sizeof(*gpu->turns.gathered));

    struct turns *turns = gpu->turns.gathered;
    if (!turns)
        return err_set(err, ENOMEM, "cannot read it");
    if (turns->count == 0) {
        turns->unknown_count = row->layout->unknown_count;
        memcpy(turns->unknown_columns, row->layout->unknown_columns,
               sizeof(turns->unknown_columns));
    }

    struct turn *turn = &turns->rows[turns->count++];
    *turn = (struct turn){
        .time_us = time_us,
        .of[TURN_POWER] = to_float(smi_number(row, gpu->power_field)),
        .of[TURN_TEMPERATURE] = to_float(smi_number(row, SMI_TEMPERATURE)),
        .of[TURN_MEMORY] = to_float(smi_number(row, SMI_MEMORY)),
    };
    for (size_t i = 0; i < row->layout->unknown_count; i++)
        turn->unknown[i] = (uint32_t)slice_hash(0, row->cells.of[row->layout->unknown_columns[i]]);
    if (turns->count == TURNS_ROWS)
        return judge_turns(nodes, node, gpu, err);
    return 0;
}

int smi_nodes_check_order(const struct smi_nodes *nodes, struct err *err)
{
    uint64_t count = nodes->backward_rows.count;

    if (count <= TOLERATED_BACKWARD_ROWS * nodes->gpu_count || count < nodes->rows / 20)
        return 0;
    return err_set(err, 0,
                   "its time keeps going back, first on line %" PRIu64 ". Sort the rows by time, "
                   "oldest first; if several nodes wrote them, log the uuid too, or use 'srun "
                   "--label'",
                   nodes->backward_rows.first_line);
}

/* Return true if nothing tells the two GPUs apart, and both have readings of the same time.  Two
 * that show one UUID are counted once by the report. */
static bool overlap(const struct smi_gpu *a, const struct smi_gpu *b)
{
    if (*smi_gpu_uuid(a) || *smi_gpu_uuid(b) || a->index.value != b->index.value)
        return false;
    return MAX(a->pace.first_us, b->pace.first_us) <
           MIN(pace_logged_us(&a->pace), pace_logged_us(&b->pace));
}

/* Fail if the node's run has a GPU at the same time as one of its earlier runs. */
static int check_overlap(const struct smi_node *node, struct err *err)
{
    const struct log_span span = smi_node_span(node);

    for (const struct smi_node *earlier = node->earlier; earlier; earlier = earlier->earlier) {
        if (smi_node_span(earlier).end_us <= span.start_us)
            continue;
        for (size_t i = 0; i < node->gpu_count * earlier->gpu_count; i++)
            if (overlap(node->gpus[i / earlier->gpu_count], earlier->gpus[i % earlier->gpu_count]))
                return err_set(err, 0,
                               "the rows from line %" PRIu64 " on cover the same time as those "
                               "from line %" PRIu64 ", as if several nodes or loggers wrote to the "
                               "log. Give each part as a file of its own, log the uuid too, or use "
                               "'srun --label'",
                               node->first_line, earlier->first_line);
    }
    return 0;
}

/* Fail if it matters whether steps back were changes of the clock. */
static int check_steps_back(const struct smi_nodes *nodes, struct err *err)
{
    int64_t length_us = 0;

    for (size_t i = 0; i < nodes->count; i++) {
        const struct log_span span = smi_node_span(nodes->all[i]);

        length_us += MAX(span.end_us - span.start_us, 0);
    }
    if (nodes->doubtful_us <= MAX(length_us / 100, SECOND_US))
        return 0;
    return err_set(err, 0,
                   "on line %" PRIu64
                   " it goes back over %s that it has had already. If pieces overlap there, sort "
                   "the rows by time and give --gpus 1; if the clock was set, split the file there",
                   nodes->doubtful_steps.first_line,
                   units_duration(clock_seconds(nodes->doubtful_us)).text);
}

int smi_nodes_check(struct smi_nodes *nodes, struct err *err)
{
    if (nodes->stale_rows.count > nodes->rows / 10)
        return err_set(err, 0,
                       "from line %" PRIu64 " on, a GPU has several rows under one timestamp. If "
                       "they are one node's, give the time between them, such as --interval 1s; if "
                       "several nodes wrote them, use 'srun --label'",
                       nodes->stale_rows.first_line);
    if (smi_nodes_check_order(nodes, err) != 0)
        return -1;
    for (size_t i = 0; i < nodes->count; i++) {
        struct smi_node *node = nodes->all[i];

        for (size_t j = 0; j < node->gpu_count; j++) {
            struct smi_gpu *gpu = node->gpus[j];

            if (gpu->turns.gathered && judge_turns(nodes, node, gpu, err) != 0)
                return -1;
            if (smi_gpu_check_power(gpu, err) != 0)
                return -1;
        }
        if (check_overlap(node, err) != 0)
            return -1;
    }
    return check_steps_back(nodes, err);
}
