#include "gpu/sampler.h"

#include "base/memory.h"

static void open_device(struct sampled_gpu *gpu)
{
    gpu->is_open = gpu_device_open(&gpu->device, &gpu->sampler->options, &gpu->problem) == 0;
    gpu->made |= READ_OPENING;

    /* One that could not be opened gives readings in which everything is unknown. */
    if (!gpu->is_open)
        gpu->device.sensor = (struct gpu_sensor){.period_us = SECOND_US, .assumed = true};
}

static void read_power(struct sampled_gpu *gpu)
{
    struct err why = {0};

    gpu->power = (struct gpu_power){0};
    if (gpu->is_open && !gpu->device.twin_reports) {
        gpu->problem.text[0] = '\0';
        if (pace_read_power(&gpu->power_pace, &gpu->device, gpu->sampler->count,
                            gpu->under_way.counter, &gpu->power, &why) != 0)
            gpu->problem = why;
    }
    gpu->power_us = clock_now_us();
    gpu->made |= READ_POWER;
}

/* Ask how the GPU's use is split among its processes, which locks the driver as a list does.  With
 * one process or no work, the GPU's own figure says it all. */
static void read_process_use(struct sampled_gpu *gpu)
{
    struct gpu_processes *list = &gpu->list_pace.processes;
    struct lock_budget *budget = &gpu->sampler->budget;
    int64_t began_us = clock_now_us();

    for (size_t i = 0; i < list->count; i++)
        list->items[i].busy_percent = (struct reading){0};
    if (!gpu->list_pace.listed || list->count < 2 ||
        gpu->status_pace.status.of[GPU_METRIC_BUSY].value == 0 || !lock_budget_has_spare(budget))
        return;
    gpu_read_process_use(&gpu->device, list, gpu->under_way.use_window_us);
    lock_budget_charge(budget, began_us);
}

static void read_processes(struct sampled_gpu *gpu)
{
    const struct gpu_request *request = &gpu->under_way;
    struct reading used_bytes = gpu->status_pace.status.of[GPU_METRIC_MEMORY];
    struct lock_budget *budget = &gpu->sampler->budget;

    if (request->list_regardless ||
        pace_list_is_due(&gpu->list_pace, used_bytes, request->list_rate, budget)) {
        pace_read_list(&gpu->list_pace, &gpu->device, used_bytes, request->list_rate, budget);
        gpu->made |= READ_PROCESSES;
    }
    if (request->use_window_us > 0)
        read_process_use(gpu);
}

/* Make the readings that are under way.  This is all that calls a driver, and it may run in a
 * thread of its own. */
static void make_readings(void *arg)
{
    struct sampled_gpu *gpu = arg;
    unsigned readings = gpu->under_way.readings;

    gpu->made = 0;
    if (readings & READ_OPENING)
        open_device(gpu);
    if (readings & READ_POWER)
        read_power(gpu);
    if (!gpu->is_open)
        return;
    if (readings & READ_STATUS)
        pace_read_status(&gpu->status_pace, &gpu->device, gpu->sampler->count);
    if (readings & READ_MEMORY)
        gpu_read_metric(&gpu->device, GPU_METRIC_MEMORY, &gpu->status_pace.status);
    gpu->made |= readings & (READ_STATUS | READ_MEMORY);
    if (readings & READ_PROCESSES)
        read_processes(gpu);
}

struct sampled_gpu *gpu_sampler_add(struct gpu_sampler *sampler, const struct gpu_device *device)
{
    struct sampled_gpu *gpu;

    if (sampler->count == COUNT_OF(sampler->gpus))
        return NULL;
    gpu = array_new(1, sizeof(*gpu));
    if (!gpu)
        return NULL;
    gpu->device = *device;
    gpu->sampler = sampler;
    gpu->waiting.readings = READ_OPENING;
    gpu->call = (struct isolated_call){
        .work = make_readings,
        .arg = gpu,
        .in_background = device->gpu.state == GPU_HUNG,
    };
    sampler->gpus[sampler->count++] = gpu;
    return gpu;
}

void gpu_sampler_ask(struct sampled_gpu *gpu, struct gpu_request request)
{
    struct gpu_request *waiting = &gpu->waiting;

    waiting->readings |= request.readings;
    waiting->counter = MAX(waiting->counter, request.counter);
    if (request.readings & READ_PROCESSES) {
        waiting->list_rate = request.list_rate;
        waiting->list_regardless = request.list_regardless;
        waiting->use_window_us = request.use_window_us;
    }
}

/* Take in the results of a call that is over. */
static void take_in(struct sampled_gpu *gpu)
{
    gpu->is_away = false;
    gpu->fresh |= gpu->made;
    if (gpu->made & READ_OPENING) {
        gpu->energy.highest_limit_uw = gpu->device.highest_limit_uw;
        if (gpu->energy.sensor.period_us == 0)
            gpu->energy.sensor = gpu->device.sensor;
    }
    if (gpu->made & READ_POWER)
        energy_add(&gpu->energy, &gpu->power, gpu->power_us);

    /* Opening is slow without persistence mode, and says nothing of the calls to come. */
    gpu->call.in_background =
        gpu->call.took_us >= ISOLATION_PATIENCE_US && !(gpu->made & READ_OPENING);
}

void gpu_sampler_await(struct gpu_sampler *sampler, int64_t patience_us)
{
    for (size_t i = 0; i < sampler->count; i++) {
        struct sampled_gpu *gpu = sampler->gpus[i];

        if (gpu->is_away && isolated_await(&gpu->call, gpu->call.began_us + patience_us))
            take_in(gpu);
    }
}

/* Start the readings that the slow GPUs are waiting for, or else those of the others. */
static void start_readings(struct gpu_sampler *sampler, bool of_slow)
{
    struct isolated_call *calls[COUNT_OF(sampler->gpus)];
    size_t count = 0;
    size_t first = 0;

    /* Each GPU in turn is the first, so that all have the same chance of a list of processes. */
    for (size_t i = 0; i < sampler->count && !of_slow; i++) {
        if (sampler->gpus[i]->waiting.readings & READ_PROCESSES) {
            first = sampler->turn++;
            break;
        }
    }
    for (size_t i = 0; i < sampler->count; i++) {
        struct sampled_gpu *gpu = sampler->gpus[(first + i) % sampler->count];

        if (gpu->is_away || gpu->call.in_background != of_slow || gpu->waiting.readings == 0)
            continue;
        gpu->under_way = gpu->waiting;
        gpu->waiting = (struct gpu_request){0};
        gpu->is_away = true;
        calls[count++] = &gpu->call;
    }
    isolated_run(calls, count);
}

/* A lone GPU can hold up no other, so it needs no thread. */
static void read_lone_gpu(struct sampled_gpu *gpu)
{
    if (gpu->waiting.readings == 0)
        return;
    gpu->under_way = gpu->waiting;
    gpu->waiting = (struct gpu_request){0};
    make_readings(gpu);
    take_in(gpu);
}

void gpu_sampler_read(struct gpu_sampler *sampler)
{
    if (sampler->count == 1) {
        read_lone_gpu(sampler->gpus[0]);
        return;
    }
    gpu_sampler_await(sampler, 0);
    start_readings(sampler, false);
    gpu_sampler_await(sampler, 0);
}

void gpu_sampler_start_slow(struct gpu_sampler *sampler)
{
    if (sampler->count > 1)
        start_readings(sampler, true);
}
