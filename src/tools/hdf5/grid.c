#include "tools/hdf5/grid.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/memory.h"
#include "base/staging.h"
#include "base/text.h"

#define MOST_IN_MEMORY (8 * MIB)
#define MOST_IN_ALL (64 * GIB)

enum { USES_PER_RELEASE = 1 << 16 };

struct grid_cell {
    float value, seconds; /* that it covers; 0 if it is unknown */
};

static struct grid_field field_of(enum gpu_metric metric)
{
    const struct gpu_metric_spec *spec = &gpu_metrics[metric];

    return (struct grid_field){
        .name = spec->hdf5_field,
        .quantity = quantity_of(metric),
        .scale = spec->unit->shown_per_base,
        .how = spec->fold == FOLD_GREATEST ? GRID_GREATEST : GRID_MEAN,
    };
}

static void list_gpu_fields(struct grid *grid)
{
    const struct grid_field leading[] = {
        [GRID_GPU_POWER] = {"Power", Q_POWER, 1, GRID_MEAN},
        [GRID_GPU_BUSY] = field_of(GPU_METRIC_BUSY),
        [GRID_GPU_MEMORY] = field_of(GPU_METRIC_MEMORY),
        [GRID_GPU_JOB_MEMORY] = {"JobMemMB", Q_JOB_GPU_MEMORY, 1.0 / MIB, GRID_GREATEST},
        [GRID_GPU_ENERGY] = {"Energy", Q_ENERGY, 1, GRID_SUM},
        [GRID_GPU_MIN_POWER] = {"MinPower", Q_POWER_MIN, 1, GRID_LEAST},
        [GRID_GPU_MAX_POWER] = {"MaxPower", Q_POWER_MAX, 1, GRID_GREATEST},
    };

    for (size_t i = 0; i < COUNT_OF(leading); i++)
        grid->gpu_fields[grid->gpu_field_count++] = leading[i];
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++)
        if (gpu_metrics[metric].hdf5_field && metric != GPU_METRIC_BUSY &&
            metric != GPU_METRIC_MEMORY)
            grid->gpu_fields[grid->gpu_field_count++] = field_of(metric);
}

static const struct grid_field traffic_in = {.quantity = Q_IN, .scale = 1.0 / MIB, .how = GRID_SUM};
static const struct grid_field traffic_out = {
    .quantity = Q_OUT, .scale = 1.0 / MIB, .how = GRID_SUM};
static const struct grid_field first_meter = {.quantity = Q_ENERGY, .scale = 1, .how = GRID_SUM};
static const struct grid_field further_meter = {
    .quantity = Q_ENERGY, .scale = 1, .how = GRID_FURTHER_SUM};

size_t grid_row_at(const struct grid *grid, int64_t time_us)
{
    return (size_t)MAX((time_us + grid->lead_us + grid->period_us - 1) / grid->period_us, 1);
}

double grid_epoch_s(const struct grid *grid, size_t row)
{
    return (double)grid->origin_s + (double)row * clock_seconds(grid->period_us);
}

/* Return a cell.  Now and then this gives a scratch file's pages back, so that they do not stay
 * resident. */
static struct grid_cell *cell_at(struct grid *grid, size_t row, size_t column)
{
    if (grid->mapped_size) {
        grid->uses++;
        if (grid->uses % USES_PER_RELEASE == 0)
            madvise(grid->cells, grid->mapped_size, MADV_DONTNEED);
    }
    return &grid->cells[row * grid->column_count + column];
}

double grid_value(struct grid *grid, size_t row, size_t column)
{
    const struct grid_cell *cell = cell_at(grid, row, column);

    if (cell->seconds == 0)
        return NAN;
    if (column == GRID_POWER)
        return cell->value / cell->seconds;
    return cell->value;
}

/* Spread one quantity of a sample over the cells of a column that its time overlaps. */
static void add(struct grid *grid, size_t column, const struct grid_field *field,
                const struct sample *sample)
{
    double value = fmin(sample->of[field->quantity] * field->scale, 1e24);
    double whole_s = clock_seconds(sample->to_us - sample->from_us);

    if (isnan(sample->of[field->quantity]) || whole_s == 0)
        return;
    for (size_t row = grid_row_at(grid, sample->from_us + 1);
         row <= grid_row_at(grid, sample->to_us); row++) {
        struct grid_cell *cell = cell_at(grid, row, column);
        int64_t end_us = (int64_t)row * grid->period_us - grid->lead_us;
        double seconds = clock_seconds(MIN(sample->to_us, end_us) -
                                       MAX(sample->from_us, end_us - grid->period_us));

        switch (field->how) {
        case GRID_SUM:
        case GRID_FURTHER_SUM:
            cell->value += (float)(value * seconds / whole_s);
            break;
        case GRID_MEAN:
            cell->value += (float)((value - cell->value) * seconds / (cell->seconds + seconds));
            break;
        case GRID_LEAST:
            if (cell->seconds == 0 || value < cell->value)
                cell->value = (float)value;
            break;
        case GRID_GREATEST:
            if (cell->seconds == 0 || value >= cell->value)
                cell->value = (float)value;
            break;
        }
        if (field->how != GRID_FURTHER_SUM)
            cell->seconds += (float)seconds;
    }
}

size_t grid_traffic_column(const struct timeline_series *series)
{
    if (fact_says(series->about, "covers", "lustre"))
        return GRID_READ;
    return GRID_NETWORK_IN;
}

static bool covers(const struct timeline_series *series, const char *what)
{
    return series->kind == SERIES_METER && fact_says(series->about, "covers", what);
}

/* Return true if a series adds to the power of the grid's meter.  To one CPU's meter, those of the
 * other CPUs and the DRAM do, if they have the same source. */
static bool adds_to_meter(const struct grid *grid, const struct timeline_series *series)
{
    if (!grid->meter || !covers(grid->meter, "cpu"))
        return false;
    if (!covers(series, "cpu") && !covers(series, "dram"))
        return false;
    return facts_agree(series->about, grid->meter->about, "source");
}

static void on_sample(struct timeline_sink *sink, const struct timeline_series *series,
                      const struct sample *sample)
{
    struct grid *grid = (struct grid *)sink;

    if (series->kind == SERIES_GPU) {
        size_t gpu = (size_t)(series - series->node->series);

        for (size_t i = 0; i < grid->gpu_field_count; i++)
            add(grid, grid_gpu_column(grid, gpu, i), &grid->gpu_fields[i], sample);
    } else if (series->kind == SERIES_TRAFFIC) {
        size_t column = grid_traffic_column(series);

        add(grid, column, &traffic_in, sample);
        add(grid, column + 1, &traffic_out, sample);
    } else if (series == grid->meter) {
        add(grid, GRID_POWER, &first_meter, sample);
    } else if (adds_to_meter(grid, series)) {
        add(grid, GRID_POWER, &further_meter, sample);
    }
}

/* Map `size` bytes of a new file at `path` as the grid's cells.  Return 0, or an errno value. */
static int map_file(struct grid *grid, const char *path, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        return errno;

    int code = posix_fallocate(fd, 0, (off_t)size);
    if (code != 0)
        return code;

    void *cells = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (cells == MAP_FAILED)
        return errno;
    grid->cells = cells;
    grid->mapped_size = size;
    return 0;
}

/* Give the grid its cells, in memory or else in a scratch file that is at once unlinked.  Return 0
 * or -1. */
static int make_cells(struct grid *grid, struct err *err)
{
    size_t size = grid->row_count * grid->column_count * sizeof(*grid->cells);
    AUTO_STAGING struct staging scratch = {0};
    char path[PATH_MAX];

    if (size <= MOST_IN_MEMORY) {
        grid->cells = array_new(1, size);
        if (!grid->cells)
            return err_set(err, ENOMEM, "cannot export the run");
        return 0;
    }
    if (size > MOST_IN_ALL)
        return err_set(err, 0,
                       "the run is too long for HDF5; export parts of it with --from and --to");
    if (staging_folder(&scratch, NULL, err) != 0)
        return -1;
    text_format(path, sizeof(path), "%s/grid", scratch.path);

    int code = map_file(grid, path, size);
    if (code != 0)
        return err_set(err, code, "cannot make a scratch file of %zu MiB in $TMPDIR", size / MIB);
    return 0;
}

/* Return the node's first meter that covers `what`, or NULL. */
static const struct timeline_series *find_meter(const struct timeline_node *node, const char *what)
{
    for (size_t i = 0; i < node->series_count; i++)
        if (covers(&node->series[i], what))
            return &node->series[i];
    return NULL;
}

int grid_fill(struct grid *grid, const struct timeline *timeline, size_t number, struct err *err)
{
    const struct timeline_node *node = &timeline->nodes[number];
    int64_t start_us = MAX(timeline->start_unix_us, 0);

    *grid = (struct grid){
        .sink = {.sample = on_sample,
                 .kinds = 1U << SERIES_GPU | 1U << SERIES_METER | 1U << SERIES_TRAFFIC},
        .origin_s = start_us / SECOND_US,
        .lead_us = start_us % SECOND_US,
        .period_us = MAX((node->interval_us + SECOND_US / 2) / SECOND_US, 1) * SECOND_US,
    };

    /* As in Slurm, the power is the whole node's where there is such a meter, else the CPUs' and
     * DRAM's. */
    grid->meter = find_meter(node, "node");
    if (!grid->meter)
        grid->meter = find_meter(node, "cpu");

    for (size_t i = 0; i < node->series_count; i++)
        if (node->series[i].kind == SERIES_GPU)
            grid->gpu_count++;
    grid->row_count = grid_row_at(grid, timeline->length_us) + 1;
    list_gpu_fields(grid);
    grid->column_count = grid_gpu_column(grid, grid->gpu_count, 0);
    if (make_cells(grid, err) != 0)
        return -1;
    return timeline->play(timeline, number, &grid->sink, err);
}

void grid_free(struct grid *grid)
{
    if (grid->mapped_size)
        munmap(grid->cells, grid->mapped_size);
    else
        free(grid->cells);
}
