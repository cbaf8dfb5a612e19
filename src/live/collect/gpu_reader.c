#include "live/collect/gpu_reader.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "cap/devices.h"
#include "gpu/sampler.h"

/* The driver samples each process about once a second. */
#define SHORTEST_WINDOW_US (2 * SECOND_US)

/* Between the first two readings of a counter whose slope stands in for power. */
#define FIRST_SLOPE_US (200 * MS_US)

/* One line of the view: a board, or a MIG slice, which follows its board. */
struct line {
    struct sampled_gpu *sampled;
    struct view_gpu identity; /* all that needs no reading */
    uint64_t base_uj;
    int64_t covered_us; /* by its energy, before this reading */
};

struct gpu_reader {
    const struct reader_plan *plan;
    struct cap_devices devices;
    struct gpu_sampler sampler;
    struct line lines[NODE_GRES_MAX + GPU_MAX];
    size_t count;
};

static void name_line(struct view_gpu *line, const struct gpu *gpu, uint32_t parts)
{
    if (parts == 0) {
        text_format(line->name, sizeof(line->name), "%u", gpu->index);
        text_copy(line->model, sizeof(line->model), gpu->model);
        return;
    }

    unsigned number = (unsigned)__builtin_ctz(parts);
    if (gpu->parts[number].instance.known)
        number = (unsigned)gpu->parts[number].instance.value;
    text_format(line->name, sizeof(line->name), "%u.%u", gpu->index, number);
    text_copy(line->model, sizeof(line->model), "MIG slice");
}

/* Go on from the energy that an earlier child had counted for this board. */
static void inherit_energy(const struct reader_plan *plan, struct line *line)
{
    for (size_t i = 0; i < plan->energy_count; i++) {
        if (strcmp(plan->energies[i].pci, line->identity.device.pci) == 0) {
            line->sampled->energy = plan->energies[i].energy;
            line->base_uj = plan->energies[i].base_uj;
        }
    }
}

static void add_line(struct gpu_reader *reader, struct gpu_ref ref, struct cap_device device,
                     bool has_slices)
{
    const struct gpu *gpu = &reader->devices.node.inventory.gpus[ref.gpu];
    struct line *line = &reader->lines[reader->count];
    struct gpu_device closed;

    cap_devices_init_gpu(&reader->devices, ref, &closed);
    line->sampled = gpu_sampler_add(&reader->sampler, &closed);
    if (!line->sampled)
        return;
    line->identity =
        (struct view_gpu){.device = device, .has_slices = has_slices, .state = gpu->state};
    name_line(&line->identity, gpu, ref.parts);
    if (!device.is_slice)
        inherit_energy(reader->plan, line);
    reader->count++;
}

static void open_reader(struct gpu_reader *reader)
{
    const struct settings *settings = reader->plan->settings;
    const struct cap_devices *devices = &reader->devices;

    reader->sampler.options = gpu_options_open(settings->sys_root, settings->driver_dir);
    cap_devices_read(&reader->devices, settings, &reader->sampler.options, true);
    for (size_t i = 0; i < devices->count; i++) {
        struct gpu_ref ref = devices->refs[i];
        bool is_first_of_board = i == 0 || devices->refs[i - 1].gpu != ref.gpu;

        if (ref.parts != 0 && is_first_of_board)
            add_line(reader, (struct gpu_ref){.gpu = ref.gpu},
                     cap_device_of(&devices->node.inventory.gpus[ref.gpu], 0), true);
        add_line(reader, ref, devices->of[i], false);
    }
}

static struct gpu_request request_for(const struct gpu_reader *reader, const struct line *line)
{
    struct gpu_request request = {
        .counter = COUNTER_REGARDLESS,
        .list_rate = list_rate_always,
        .use_window_us = MAX(reader->plan->interval_us, SHORTEST_WINDOW_US),
    };

    if (line->identity.device.is_slice)
        request.readings = READ_MEMORY | READ_PROCESSES;
    else if (line->identity.has_slices)
        request.readings = READ_POWER | READ_STATUS;
    else
        request.readings = READ_POWER | READ_STATUS | READ_PROCESSES;
    return request;
}

/* Read every line once, `spacing_us` after the reading before.  What came back late from an earlier
 * reading is stale, and is dropped. */
static void read_lines(struct gpu_reader *reader, int64_t spacing_us, int64_t patience_us)
{
    gpu_sampler_await(&reader->sampler, 0);
    for (size_t i = 0; i < reader->count; i++) {
        struct line *line = &reader->lines[i];
        struct energy *energy = &line->sampled->energy;

        line->sampled->fresh = 0;
        line->covered_us = energy_covered_us(energy);
        energy->sensor.period_us = spacing_us;
        energy->least_uw = (struct reading){0};
        energy->greatest_uw = (struct reading){0};
        gpu_sampler_ask(line->sampled, request_for(reader, line));
    }
    gpu_sampler_read(&reader->sampler);
    gpu_sampler_start_slow(&reader->sampler);
    gpu_sampler_await(&reader->sampler, patience_us);

    for (size_t i = 0; i < reader->count; i++) {
        struct line *line = &reader->lines[i];

        if (line->base_uj == 0 && line->sampled->fresh & READ_POWER &&
            line->sampled->power.energy_uj.known)
            line->base_uj = MAX(line->sampled->power.energy_uj.value, 1);
    }
}

/* Return true if some board has only a counter, and no slope of it yet. */
static bool awaits_slope(const struct gpu_reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        const struct sampled_gpu *gpu = reader->lines[i].sampled;

        if (gpu->fresh & READ_POWER && !gpu->power.power_uw.known && gpu->power.energy_uj.known &&
            energy_covered_us(&gpu->energy) == 0)
            return true;
    }
    return false;
}

/* Show what can be true of a board's power and energy, whatever its driver said. */
static void show_power(const struct line *line, struct view_gpu *shown)
{
    const struct sampled_gpu *gpu = line->sampled;
    const struct energy *energy = &gpu->energy;

    /* Of two that share a power sensor, the first shows it. */
    if (gpu->device.twin_reports)
        return;
    shown->power_limit_uw = gpu->device.power_limit_uw;
    if (!energy_total_is_plausible(energy))
        return;
    if (gpu->power.power_uw.known)
        shown->power_uw = energy->last_power_uw;
    else if (gpu->power.energy_uj.known)
        shown->power_uw = energy->greatest_uw; /* the counter's slope */

    /* A total that stood still would say that the board draws nothing. */
    bool is_stalled = gpu->power.power_uw.known && !shown->power_uw.known &&
                      energy_covered_us(energy) == line->covered_us;
    if (gpu->power.energy_uj.known && !is_stalled)
        shown->energy_uj = reading_of(line->base_uj + (uint64_t)llround(energy->joules * 1e6));
}

/* A GPU that was slow to start says only now what it is. */
static void complete_identity(struct view_gpu *identity, const struct gpu *gpu)
{
    identity->state = gpu->state;
    text_copy(identity->model, sizeof(identity->model), gpu->model);
    text_copy(identity->device.uuid, sizeof(identity->device.uuid), gpu->uuid);
    text_copy(identity->device.pci, sizeof(identity->device.pci), gpu->pci);
}

/* Return true if the last reading gave no figure at all.  Metrics that are read more rarely may be
 * left over from before. */
static bool gives_nothing(const struct sampled_gpu *gpu)
{
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++)
        if (gpu->status_pace.status.of[metric].known && gpu_metrics[metric].rate->rounds == 1)
            return false;
    return !gpu->list_pace.listed && !gpu->power.power_uw.known && !gpu->power.energy_uj.known;
}

static struct view_gpu show_line(struct line *line)
{
    const struct sampled_gpu *gpu = line->sampled;
    struct view_gpu shown = line->identity;

    if (gpu->is_away) {
        shown.state = GPU_HUNG;
        return shown;
    }
    if (gpu->is_open && line->identity.state == GPU_HUNG)
        complete_identity(&line->identity, &gpu->device.gpu);
    if (gpu->is_open && !line->identity.has_slices)
        line->identity.device.usable_bytes = gpu_device_usable_bytes(&gpu->device);

    shown = line->identity;
    if (!gpu->is_open || gives_nothing(gpu)) {
        if (shown.state != GPU_NO_DRIVER)
            shown.state = GPU_LOST;
        return shown;
    }
    shown.status = gpu->status_pace.status;
    shown.listed = gpu->list_pace.listed;
    if (shown.has_slices)
        shown.status.of[GPU_METRIC_MEMORY] = (struct reading){0};
    if (gpu->fresh & READ_POWER)
        show_power(line, &shown);
    return shown;
}

static void explain_failure(const struct gpu_reader *reader, struct reader_answer *answer)
{
    const struct gpu_inventory *inventory = &reader->devices.node.inventory;

    if (answer->any_hung)
        err_format(&answer->failure, 0, READER_NO_ANSWER);
    else if (inventory->problem_count > 0)
        answer->failure = inventory->problems[0];
    else if (reader->count > 0)
        err_format(&answer->failure, 0, "the driver lists no GPU's processes");
}

static void add_processes(const struct line *line, size_t place, struct buf *processes)
{
    const struct gpu_processes *list = &line->sampled->list_pace.processes;

    for (size_t i = 0; i < list->count; i++) {
        const struct listed_process listed = {.gpu = place, .process = list->items[i]};

        buf_append(processes, &listed, sizeof(listed));
    }
}

static void add_energy(const struct line *line, struct buf *energies)
{
    struct board_energy board = {.energy = line->sampled->energy, .base_uj = line->base_uj};

    text_copy(board.pci, sizeof(board.pci), line->identity.device.pci);
    buf_append(energies, &board, sizeof(board));
}

/* Return false if the answer cannot be sent. */
static bool send_answer(struct gpu_reader *reader, int fd)
{
    AUTO_BUF struct buf gpus = {0};
    AUTO_BUF struct buf processes = {0};
    AUTO_BUF struct buf energies = {0};
    struct reader_answer answer = {.gpu_count = reader->count};
    bool any_listed = false;

    for (size_t i = 0; i < reader->count; i++) {
        struct line *line = &reader->lines[i];
        struct view_gpu shown = show_line(line);

        buf_append(&gpus, &shown, sizeof(shown));
        if (shown.listed) {
            add_processes(line, i, &processes);
            any_listed = true;
        } else if (!shown.has_slices) {
            answer.any_unread = true;
        }
        if (shown.state == GPU_HUNG)
            answer.any_hung = true;
        if (!shown.device.is_slice && shown.device.pci[0])
            add_energy(line, &energies);
    }
    answer.process_count = processes.size / sizeof(struct listed_process);
    answer.energy_count = energies.size / sizeof(struct board_energy);
    if (!any_listed)
        explain_failure(reader, &answer);
    if (reader->devices.node.inventory.problem_count > 0)
        answer.trouble = reader->devices.node.inventory.problems[0];

    /* A list that lacks a process for want of memory could have another job blamed. */
    if (memory_ran_out())
        return false;
    return fs_write_all(fd, &answer, sizeof(answer)) == 0 &&
           fs_write_all(fd, gpus.data, gpus.size) == 0 &&
           fs_write_all(fd, processes.data, processes.size) == 0 &&
           fs_write_all(fd, energies.data, energies.size) == 0;
}

void gpu_reader_main(int fd, void *plan)
{
    static struct gpu_reader reader;
    struct reader_order order;
    bool is_first = true;

    reader.plan = plan;
    open_reader(&reader);
    while (read(fd, &order, sizeof(order)) == sizeof(order)) {
        read_lines(&reader, reader.plan->interval_us, order.patience_us);
        if (is_first && awaits_slope(&reader)) {
            clock_sleep_for(FIRST_SLOPE_US);
            read_lines(&reader, FIRST_SLOPE_US, order.patience_us);
        }
        is_first = false;
        if (!send_answer(&reader, fd))
            return;
    }
}
