/* make-recording FOLDER NODES GPUS SECONDS INTERVAL_S: a made-up training job, as the plugin would
 * record it, for runs that are too long or too wide to have for real.
 *
 * It loads data for the first tenth, and then trains in five epochs, each ending in a checkpoint.
 * The last GPU of the middle node runs at half speed, if there are over four GPUs.  The first GPU
 * has one spike to SPIKE_W, at 37% of the run.  The first node has no rows from 60% to 63%.
 */
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "convert/archive.h"

#define START_US (1000 * SECOND_US)
#define START_UNIX_US (INT64_C(1784016000) * SECOND_US)
#define SPIKE_W 690.0

enum { TASK_SERIES = 1, NETWORK_SERIES, FIRST_GPU_SERIES, MAX_GPUS = 16 };

struct job {
    size_t nodes, gpus;
    int64_t length_us, interval_us;
};

struct stage {
    const char *name;
    double busy, cores, read_per_s, written_per_s, network_per_s;
};

struct node {
    const struct job *job;
    size_t number;
    struct sink *sink;
    uint64_t random;
    double cpu_us, read, written, network, energy_mj[MAX_GPUS];
};

static const struct stage *stage_at(double share)
{
    static const struct stage stages[] = {
        {"load data", 0.03, 22, 1.5e9, 1e6, 1.4e9},
        {"train", 0.93, 9, 2e8, 1e6, 9e9},
        {"checkpoint", 0.10, 3, 1e6, 2.2e9, 2.2e9},
    };

    return &stages[share < 0.1 ? 0 : fmod(fmin(share, 0.999) - 0.1, 0.18) < 0.155 ? 1 : 2];
}

static double wobble(struct node *node, double value, double by)
{
    node->random = node->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return value * (1 + by * ((double)(node->random >> 40) / 0x1p23 - 1));
}

static void set(struct row *row, size_t channel, double value)
{
    row_set(row, channel, reading_of((uint64_t)llround(value)));
}

static void declare(struct node *node, const char *name)
{
    const struct job *job = node->job;
    char uuid[32];

    sink_give(node->sink, FRAME_RUN,
              json_pack("{ss ss ss ss ss s[sss] sI sI sI si sI}", "node", name, "role", "step",
                        "step", "0", "job_id", "4711", "launch", "4711.0", "command", "python",
                        "train.py", "--epochs=5", "time_us", (json_int_t)START_US, "unix_us",
                        (json_int_t)START_UNIX_US, "interval_us", (json_int_t)job->interval_us,
                        "cpus", 32, "memory_requested_bytes", (json_int_t)(256 * GIB)));
    sink_series(node->sink, TASK_SERIES, SERIES_TASK,
                json_pack("{sIss}", "task", (json_int_t)node->number, "step", "0"));
    sink_series(
        node->sink, NETWORK_SERIES, SERIES_TRAFFIC,
        json_pack("{ssssss}", "name", "mlx5_0:1", "covers", "infiniband", "source", "sysfs"));
    for (size_t i = 0; i < job->gpus; i++)
        sink_series(
            node->sink, (uint32_t)(FIRST_GPU_SERIES + i), SERIES_GPU,
            json_pack("{ss ss ss si si si si sI}", "model", "Simulated H100", "driver", "580.00",
                      "uuid", text_format(uuid, sizeof(uuid), "GPU-%zu-%zu", node->number, i),
                      "index", (int)i, "period_us", 100000, "window_us", 25000, "power_limit_mw",
                      700000, "memory_total_bytes", (json_int_t)(80 * GIB)));
}

static struct row gpu_row(struct node *node, size_t gpu, int64_t time_us, double seconds)
{
    const struct job *job = node->job;
    double share = (double)time_us / (double)job->length_us;
    bool slow =
        job->nodes * job->gpus > 4 && node->number == job->nodes / 2 && gpu == job->gpus - 1;
    bool spikes = node->number + gpu == 0 &&
                  time_us / job->interval_us == job->length_us * 3705 / 10000 / job->interval_us;
    double busy = wobble(node, stage_at(share)->busy, 0.05) * (slow ? 0.5 : 1);
    double watts = (80 + 480 * busy) * (1 - 0.025 * (double)((node->number + gpu) % 4));
    struct row row = {.series = (uint32_t)(FIRST_GPU_SERIES + gpu)};

    set(&row, GPU_ENERGY_MJ, node->energy_mj[gpu] += 1e3 * watts * seconds);
    set(&row, GPU_COUNTER_MS, (double)time_us / 1e3);
    set(&row, GPU_POWER_MIN_MW, 1e3 * watts * 0.97);
    set(&row, GPU_POWER_MAX_MW, 1e3 * (spikes ? SPIKE_W : watts * 1.03));
    set(&row, GPU_BUSY_PERCENT, 100 * busy);
    set(&row, GPU_MEMORY_KIB, (share < 0.1 ? 1 + 140 * share : 58 + 2 * (double)(gpu % 4)) * MIB);
    set(&row, GPU_TEMPERATURE_C, 34 + watts / 14);
    return row;
}

static void put_rows(struct node *node, int64_t time_us)
{
    const struct job *job = node->job;
    double share = (double)time_us / (double)job->length_us,
           seconds = time_us > 0 ? clock_seconds(job->interval_us) : 0;
    const struct stage *stage = stage_at(share);
    struct row rows[2 + MAX_GPUS];

    rows[0] = (struct row){.series = TASK_SERIES};
    set(&rows[0], TASK_CPU_US, node->cpu_us += 1e6 * wobble(node, stage->cores, 0.1) * seconds);
    set(&rows[0], TASK_READ_BYTES, node->read += wobble(node, stage->read_per_s, 0.3) * seconds);
    set(&rows[0], TASK_WRITE_BYTES,
        node->written += wobble(node, stage->written_per_s, 0.2) * seconds);
    set(&rows[0], TASK_RSS_KIB, (fmin(1400 * share, 140) + 30 * share) * MIB);
    set(&rows[0], TASK_LARGEST_RSS_KIB, (double)rows[0].values[TASK_RSS_KIB]);
    rows[1] = (struct row){.series = NETWORK_SERIES};
    set(&rows[1], TRAFFIC_IN_BYTES,
        node->network += wobble(node, stage->network_per_s, 0.1) * seconds);
    set(&rows[1], TRAFFIC_OUT_BYTES, node->network * 0.8);
    for (size_t i = 0; i < job->gpus; i++)
        rows[2 + i] = gpu_row(node, i, time_us, seconds);
    for (size_t i = 0; i < 2 + job->gpus && !(node->number == 0 && share > 0.6 && share < 0.63);
         i++) {
        rows[i].time_us = START_US + time_us;
        node->sink->row(node->sink, &rows[i]);
    }
}

static int write_node(const struct job *job, size_t number, const char *folder, struct err *err)
{
    struct archive archive;
    struct node node = {
        .job = job, .number = number, .sink = &archive.encoder.sink, .random = number};
    const struct stage *marked = NULL;
    char name[32];

    if (archive_open(&archive, folder, text_format(name, sizeof(name), "gpu%04zu", number + 1),
                     err) != 0)
        return -1;
    declare(&node, name);
    for (int64_t time_us = 0; time_us <= job->length_us; time_us += job->interval_us) {
        const struct stage *next =
            stage_at((double)(time_us + job->interval_us) / (double)job->length_us);

        put_rows(&node, time_us);
        if (number == 0 && next != marked && time_us + job->interval_us < job->length_us)
            sink_give(node.sink, FRAME_MARK,
                      json_pack("{sIss}", "time_us", (json_int_t)(START_US + time_us), "name",
                                (marked = next)->name));
        archive_drain(&archive, 64 * KIB);
    }
    sink_give(node.sink, FRAME_EXIT,
              json_pack("{sIsi}", "time_us", (json_int_t)(START_US + job->length_us), "code", 0));

    int result = archive_finish(&archive, START_US + job->length_us, err);
    archive_free(&archive);
    return result;
}

int main(int argc, char **argv)
{
    struct err err = {0, "usage: make-recording FOLDER NODES GPUS SECONDS INTERVAL_S"};
    struct job job = {0};

    if (argc == 6)
        job = (struct job){strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10),
                           llround(strtod(argv[4], NULL) * 1e6),
                           llround(strtod(argv[5], NULL) * 1e6)};

    bool done = job.length_us > 0 && job.interval_us > 0 && job.gpus <= MAX_GPUS &&
                mkdir(argv[1], 0777) == 0;
    for (size_t i = 0; done && i < job.nodes; i++)
        done = write_node(&job, i, argv[1], &err) == 0;
    if (!done)
        fprintf(stderr, "%s\n", err.text);
    return !done;
}
