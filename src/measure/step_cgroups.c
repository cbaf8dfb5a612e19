#include "measure/step_cgroups.h"

#include "base/fs.h"
#include "base/text.h"
#include "job/cgroups.h"

void step_cgroups_open(struct step_cgroups *step, const char *name, const struct cgroup *memory,
                       struct outlet *outlet)
{
    *step = (struct step_cgroups){.charge_fd = -1, .peak_fd = -1, .job_peak_fd = -1};
    text_copy(step->name, sizeof(step->name), name);
    if (!memory)
        return;
    step->cgroup = *memory;
    if (!job_cgroup_climb(&step->cgroup, JOB_LEVEL_STEP))
        return;

    struct cgroup job = step->cgroup;
    step->limit_bytes = cgroup_limit_bytes(memory);
    step->charge_fd = cgroup_open_charge(&step->cgroup);
    step->peak_fd = cgroup_open_peak(&step->cgroup, NULL);
    if (job_cgroup_climb(&job, JOB_LEVEL_JOB))
        step->job_peak_fd = cgroup_open_peak(&job, NULL);
    step->series = outlet_declare(outlet, SERIES_STEP, json_pack("{ss}", "step", name));
}

static struct reading read_kib(int fd)
{
    return reading_scale(fs_reread_number(fd), 1, KIB);
}

void step_cgroups_store(struct step_cgroups *step, struct outlet *outlet, int64_t now_us)
{
    struct row row = {.series = step->series, .time_us = now_us};

    if (step->series == 0 || step->row_us == now_us)
        return;
    step->row_us = now_us;
    row_set(&row, STEP_MEMORY_KIB, read_kib(step->charge_fd));
    row_set(&row, STEP_PEAK_KIB, read_kib(step->peak_fd));
    row_set(&row, STEP_JOB_PEAK_KIB, read_kib(step->job_peak_fd));
    if (row.present)
        outlet->sink->row(outlet->sink, &row);
}

void step_cgroups_close(struct step_cgroups *step, struct outlet *outlet)
{
    if (step->series != 0)
        outlet->sink->row(outlet->sink,
                          &(struct row){.series = step->series, .time_us = step->row_us});
    fs_close(&step->charge_fd);
    fs_close(&step->peak_fd);
    fs_close(&step->job_peak_fd);
}

struct reading step_cgroups_take_kills(struct step_cgroups *step)
{
    if (step->series == 0)
        return (struct reading){0};

    struct reading kills = cgroup_oom_kills(&step->cgroup);
    kills.value = rise(step->kills_given, kills.value);
    step->kills_given += kills.value;
    return kills;
}
