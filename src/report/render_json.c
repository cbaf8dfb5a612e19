/* Every key here is an interface: add freely, but never rename or remove one. */
#include "report/render.h"

#include <math.h>

enum { REPORT_JSON_VERSION = 1 };

/* Empty is unknown. */
static json_t *text_of(const json_t *fact, const char *key)
{
    const char *text = json_text_at(fact, key);

    return json_from_text(*text ? text : NULL);
}

static json_t *list_of(const json_t *fact, const char *key)
{
    json_t *list = json_object_get(fact, key);

    return json_is_array(list) ? json_incref(list) : json_array();
}

static json_t *estimate_json(const struct estimate *estimate)
{
    return json_object_of((struct json_member[]){
        {"joules", json_from_real(estimate->joules)},
        {"low_joules", json_from_real(estimate->low_joules)},
        {"high_joules", json_from_real(estimate->high_joules)},
        {"basis", json_from_text(basis_name(estimate->basis))},
        {0},
    });
}

static json_t *total_json(const struct estimate *estimate)
{
    return json_extend(estimate_json(estimate),
                       (struct json_member[]){{"partial", json_boolean(estimate->partial)}, {0}});
}

static json_t *gpu_energy_json(const struct gpu_summary *gpu)
{
    bool compared = gpu->check.counter_j > 0;

    return json_extend(
        estimate_json(&gpu->energy),
        (struct json_member[]){
            {"gap_seconds",
             json_from_real(gpu->energy.basis == BASIS_NONE ? NAN : gpu->energy.gap_s)},
            {"checked_counter_joules", json_from_real(compared ? gpu->check.counter_j : NAN)},
            {"checked_integrated_joules", json_from_real(compared ? gpu->check.power_j : NAN)},
            {"sensor_period_seconds", json_from_real(gpu->period_s)},
            {"sensor_window_seconds", json_from_real(gpu->window_s)},
            {"counted_with", text_of(gpu->about, "counted_with")},
            {0},
        });
}

static json_t *gpu_json(const struct gpu_summary *gpu)
{
    return json_object_of((struct json_member[]){
        {"gpu_uuid", text_of(gpu->about, "uuid")},
        {"gpu_pci", text_of(gpu->about, "pci")},
        {"index", json_integer(gpu->index)},
        {"vendor", text_of(gpu->about, "vendor")},
        {"model", text_of(gpu->about, "model")},
        {"driver", text_of(gpu->about, "driver")},
        {"mig_uuids", list_of(gpu->about, "slices")},
        {"shared", json_boolean(gpu->shared)},
        {"energy", gpu_energy_json(gpu)},
        {"mean_power_watts", json_from_real(gpu->mean_w)},
        {"min_power_watts", json_from_real(gpu->least_w)},
        {"peak_power_watts", json_from_real(gpu->peak_w)},
        {"power_limit_watts", json_from_real(gpu->limit_w)},
        {"utilization_ratio", json_from_real(gpu->busy)},
        {"memory_total_bytes", json_from_count(gpu->memory_total_bytes)},
        {"peak_memory_bytes", json_from_count(gpu->peak_memory_bytes)},
        {"job_peak_memory_bytes", json_from_count(gpu->job_peak_memory_bytes)},
        {"peak_temperature_celsius", json_from_count(gpu->peak_temperature_c)},
        {"mean_clock_hertz", json_from_count(gpu->clock_hz)},
        {"mean_memory_clock_hertz", json_from_count(gpu->memory_clock_hz)},
        {"throttled_by_power_ratio", json_from_real(gpu->throttled[THROTTLE_POWER])},
        {"throttled_by_heat_ratio", json_from_real(gpu->throttled[THROTTLE_THERMAL])},
        {"throttled_by_hardware_ratio", json_from_real(gpu->throttled[THROTTLE_HARDWARE])},
        {0},
    });
}

static json_t *process_json(const struct process_tally *process)
{
    return json_object_of((struct json_member[]){
        {"pid", json_from_reading(json_reading_at(process->about, "pid"))},
        {"name", text_of(process->about, "name")},
        {"cpu_seconds", json_from_real(process->cpu_s)},
        {"peak_rss_bytes", json_from_count(process->peak_rss_bytes)},
        {0},
    });
}

static json_t *task_json(const struct summary *summary)
{
    const struct tally *tally = summary->tally;
    const struct series_tally *task = tally->task;
    bool nominal = task && json_is_true(json_object_get(task->about, "cpu_clock_nominal"));
    json_t *busiest = json_array();

    for (size_t i = 0; i < tally->busiest_count; i++)
        json_array_append_new(busiest, process_json(&tally->busiest[i]));
    return json_object_of((struct json_member[]){
        {"task", json_integer(0)},
        {"cpu_seconds", json_from_real(summary->cpu_s)},
        {"user_seconds", json_from_real(summary->cpu_s - summary->system_s)},
        {"system_seconds", json_from_real(summary->system_s)},
        {"mean_cpu_cores", json_from_real(summary->cpu_s / summary->wall_s)},
        {"peak_cpu_cores", json_from_real(tally->peak_cpu_cores)},
        {"mean_cpu_clock_hertz", json_from_count(summary->cpu_hz)},
        {"cpu_clock_basis", json_from_text(isnan(summary->cpu_hz) ? NULL
                                           : nominal              ? "nominal"
                                                                  : "cpufreq")},
        {"peak_memory_bytes", json_from_count(summary->peak_memory_bytes)},
        {"peak_summed_rss_bytes", json_from_count(tally_greatest(task, TASK_RSS_KIB, KIB))},
        {"peak_virtual_bytes", json_from_count(tally_greatest(task, TASK_VIRTUAL_KIB, KIB))},
        {"peak_processes", json_from_count(tally_greatest(task, TASK_PROCESSES, 1))},
        {"minor_faults", json_from_count(summary->minor_faults)},
        {"major_faults", json_from_count(summary->major_faults)},
        {"read_bytes", json_from_count(summary->read_bytes)},
        {"written_bytes", json_from_count(summary->written_bytes)},
        {"storage_read_bytes", json_from_count(summary->storage_read_bytes)},
        {"storage_written_bytes", json_from_count(summary->storage_written_bytes)},
        {"busiest_processes", busiest},
        {0},
    });
}

static json_t *meters_json(const struct summary *summary, bool traffic)
{
    json_t *list = json_array();

    for (const struct meter_summary *meter = summary->meters;
         meter < summary->meters + summary->meter_count; meter++) {
        if (meter->is_traffic != traffic)
            continue;

        json_t *object = json_pack("{ssssss}", "name", meter->name, "covers", meter->covers,
                                   "source", meter->source);
        if (traffic) {
            json_object_set_new(object, "in_bytes", json_from_count(meter->in_bytes));
            json_object_set_new(object, "out_bytes", json_from_count(meter->out_bytes));
        } else {
            json_object_set_new(object, "joules", json_from_real(meter->joules));
        }
        json_object_set_new(object, "unknown_seconds", json_from_real(meter->unknown_s));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *memory_basis_json(const struct summary *summary)
{
    if (isnan(summary->peak_memory_bytes))
        return json_null();
    return json_string(summary->memory_from_cgroup ? "cgroup" : "lower_bound");
}

static json_t *node_json(const struct summary *summary)
{
    json_t *gpus = json_array();
    json_t *whole_node = json_object_of((struct json_member[]){
        {"cpu_dram_joules", json_from_real(summary->cpu_dram_joules)},
        {"node_joules", json_from_real(summary->node_joules)},
        {"meters", meters_json(summary, false)},
        {"traffic", meters_json(summary, true)},
        {0},
    });

    for (size_t i = 0; i < summary->gpu_count; i++)
        json_array_append_new(gpus, gpu_json(&summary->gpus[i]));
    return json_object_of((struct json_member[]){
        {"name", text_of(summary->tally->run, "node")},
        {"cpus", json_from_count(summary->cpus)},
        {"peak_memory_bytes", json_from_count(summary->peak_memory_bytes)},
        {"peak_memory_basis", memory_basis_json(summary)},
        {"memory_requested_bytes", json_from_count(summary->requested_memory_bytes)},
        {"memory_limit_bytes", json_from_count(summary->memory_limit_bytes)},
        {"tasks", json_pack("[o]", task_json(summary))},
        {"gpus", gpus},
        {"whole_node", whole_node},
        {0},
    });
}

static json_t *phase_json(const struct phase_summary *phase)
{
    return json_object_of((struct json_member[]){
        {"name", json_from_text(phase->phase->name)},
        {"count", json_integer((json_int_t)phase->phase->count)},
        {"start_seconds", json_from_real(phase->start_s)},
        {"wall_seconds", json_from_real(phase->seconds)},
        {"cpu_seconds", json_from_real(phase->phase->task.cpu_s)},
        {"read_bytes", json_from_count(phase->phase->task.read_bytes)},
        {"written_bytes", json_from_count(phase->phase->task.written_bytes)},
        {"gpu_energy", total_json(&phase->energy)},
        {"gpu_utilization_ratio", json_from_real(phase->busy)},
        {0},
    });
}

json_t *render_json(const struct summary *summary)
{
    static const char *const states[] = {
        [RUN_FINISHED] = "finished", [RUN_RUNNING] = "running", [RUN_CUT_SHORT] = "partial"};
    const json_t *run = summary->tally->run;
    json_t *phases = json_array();

    for (size_t i = 0; i < summary->phase_count; i++)
        json_array_append_new(phases, phase_json(&summary->phases[i]));
    return json_object_of((struct json_member[]){
        {"version", json_integer(REPORT_JSON_VERSION)},
        {"complete", json_boolean(summary->state == RUN_FINISHED)},
        {"state", json_string(states[summary->state])},
        {"command", list_of(run, "command")},
        {"job_id", text_of(run, "job_id")},
        {"exit_code", json_from_count(summary->exit_code)},
        {"exit_signal", json_from_count(summary->exit_signal)},
        {"start_unix_seconds", json_from_real(json_real_at(run, "unix_us") / 1e6)},
        {"wall_seconds", json_from_real(summary->wall_s)},
        {"cpu_seconds", json_from_real(summary->cpu_s)},
        {"peak_memory_bytes", json_from_count(summary->peak_memory_bytes)},
        {"peak_memory_basis", memory_basis_json(summary)},
        {"gpu_energy", total_json(&summary->gpu_energy)},
        {"overhead_cpu_seconds", json_from_real(summary->own_cpu_s)},
        {"nodes", json_pack("[o]", node_json(summary))},
        {"phases", phases},
        {"warnings", json_incref(summary->warnings)},
        {"advice", json_incref(summary->advice)},
        {0},
    });
}
