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

const struct grid_field grid_gpu_fields[GRID_GPU_COLUMNS] = {
    [GRID_GPU_POWER] = {"Power", Q_POWER, 1, GRID_MEAN},
    [GRID_GPU_BUSY] = {"Utilization", Q_BUSY, 100, GRID_MEAN},
    [GRID_GPU_MEMORY] = {"MemMB", Q_GPU_MEMORY, 1.0 / MIB, GRID_GREATEST},
    [GRID_GPU_JOB_MEMORY] = {"JobMemMB", Q_JOB_GPU_MEMORY, 1.0 / MIB, GRID_GREATEST},
    {"Energy", Q_ENERGY, 1, GRID_SUM},
    {"MinPower", Q_POWER_MIN, 1, GRID_LEAST},
    {"MaxPower", Q_POWER_MAX, 1, GRID_GREATEST},
    {"Temperature", Q_TEMPERATURE, 1, GRID_GREATEST},
    {"Frequency", Q_CLOCK, 1e-6, GRID_MEAN},
};

size_t grid_row_at(const struct grid *grid, int64_t time_us)
{
    return (size_t)MAX((time_us + grid->lead_us + grid->period_us - 1) / grid->period_us, 1);
}

double grid_epoch_s(const struct grid *grid, size_t row)
{
    return (double)grid->origin_s + (double)row * clock_seconds(grid->period_us);
}

static struct grid_cell *cell_at(struct grid *grid, size_t row, size_t column)
{
    if (grid->mapped_size && ++grid->uses % USES_PER_RELEASE == 0)
        madvise(grid->cells, grid->mapped_size, MADV_DONTNEED);
    return &grid->cells[row * grid->column_count + column];
}

double grid_value(struct grid *grid, size_t row, size_t column)
{
    const struct grid_cell *cell = cell_at(grid, row, column);

    if (cell->seconds == 0)
        return NAN;
    return column == GRID_POWER ? cell->value / cell->seconds : cell->value;
}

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

        if (field->how == GRID_SUM || field->how == GRID_FURTHER_SUM)
            cell->value += (float)(value * seconds / whole_s);
        else if (field->how == GRID_MEAN)
            cell->value += (float)((value - cell->value) * seconds / (cell->seconds + seconds));
        else if (cell->seconds == 0 || (field->how == GRID_LEAST) == (value < cell->value))
            cell->value = (float)value;
        if (field->how != GRID_FURTHER_SUM)
            cell->seconds += (float)seconds;
    }
}

size_t grid_traffic_column(const struct timeline_series *series)
{
    return fact_says(series->about, "covers", "lustre") ? GRID_READ : GRID_NETWORK_IN;
}

static bool covers(const struct timeline_series *series, const char *what)
{
    return series->kind == SERIES_METER && fact_says(series->about, "covers", what);
}

static void on_sample(struct timeline_sink *sink, const struct timeline_series *series,
                      const struct sample *sample)
{
    struct grid *grid = (struct grid *)sink;

    if (series->kind == SERIES_GPU) {
        for (size_t i = 0; i < GRID_GPU_COLUMNS; i++)
            add(grid, grid_gpu_column((size_t)(series - series->node->series), i),
                &grid_gpu_fields[i], sample);
    } else if (series->kind == SERIES_TRAFFIC) {
        add(grid, grid_traffic_column(series), &(struct grid_field){"", Q_IN, 1.0 / MIB, GRID_SUM},
            sample);
        add(grid, grid_traffic_column(series) + 1,
            &(struct grid_field){"", Q_OUT, 1.0 / MIB, GRID_SUM}, sample);
    } else if (series == grid->meter) {
        add(grid, GRID_POWER, &(struct grid_field){"", Q_ENERGY, 1, GRID_SUM}, sample);
    } else if (grid->meter && covers(grid->meter, "cpu") &&
               (covers(series, "cpu") || covers(series, "dram")) &&
               facts_agree(series->about, grid->meter->about, "source")) {
        add(grid, GRID_POWER, &(struct grid_field){"", Q_ENERGY, 1, GRID_FURTHER_SUM}, sample);
    }
}

static int map_scratch(struct grid *grid, size_t size, struct err *err)
{
    AUTO_STAGING struct staging scratch = {0};
    char path[PATH_MAX];

    if (size > MOST_IN_ALL)
        return err_set(err, 0,
                       "the run is too long for HDF5; export parts of it with --from and --to");
    if (staging_folder(&scratch, NULL, err) != 0)
        return -1;

    AUTO_CLOSE int fd = open(text_format(path, sizeof(path), "%s/grid", scratch.path),
                             O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int code = fd < 0 ? errno : posix_fallocate(fd, 0, (off_t)size);
    void *cells = code ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (cells == MAP_FAILED)
        return err_set(err, code ?: errno, "cannot make a scratch file of %zu MiB in $TMPDIR",
                       size / MIB);
    grid->cells = cells;
    grid->mapped_size = size;
    return 0;
}

int grid_fill(struct grid *grid, const struct timeline *timeline, size_t number, struct err *err)
{
    const struct timeline_node *node = &timeline->nodes[number];
    int64_t start_us = MAX(timeline->start_unix_us, 0);

    *grid = (struct grid){
        .sink = {on_sample, 1U << SERIES_GPU | 1U << SERIES_METER | 1U << SERIES_TRAFFIC},
        .origin_s = start_us / SECOND_US,
        .lead_us = start_us % SECOND_US,
        .period_us = MAX((node->interval_us + SECOND_US / 2) / SECOND_US, 1) * SECOND_US,
    };

    /* As in Slurm, the power is the whole node's where there is such a meter, else the CPUs' and
     * DRAM's. */
    for (const struct timeline_series *series = node->series;
         series < node->series + node->series_count; series++) {
        grid->gpu_count += series->kind == SERIES_GPU;
        if (grid->meter ? covers(series, "node") && !covers(grid->meter, "node")
                        : covers(series, "node") || covers(series, "cpu"))
            grid->meter = series;
    }
    grid->row_count = grid_row_at(grid, timeline->length_us) + 1;
    grid->column_count = grid_gpu_column(grid->gpu_count, 0);

    size_t size = grid->row_count * grid->column_count * sizeof(*grid->cells);
    if (size > MOST_IN_MEMORY && map_scratch(grid, size, err) != 0)
        return -1;
    if (!grid->cells && !(grid->cells = array_new(1, size)))
        return err_set(err, ENOMEM, "cannot export the run");
    return timeline->play(timeline, number, &grid->sink, err);
}

void grid_free(struct grid *grid)
{
    if (grid->mapped_size)
        munmap(grid->cells, grid->mapped_size);
    else
        free(grid->cells);
}
