#include "cap/apply.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/child_call.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cap/devices.h"
#include "cap/hard.h"
#include "cap/variables.h"
#include "job/cgroups.h"
#include "job/plugin_protocol.h"
#include "node/syslog.h"

/* Together, less than the plugin waits. */
#define CONTROLLER_WITHIN_US (6 * SECOND_US)
#define DRIVER_WITHIN_US (6 * SECOND_US)

/* What the child that calls the driver sends back. */
struct fitting {
    struct cap_device devices[NODE_GRES_MAX];
    size_t count;
    struct err not_hard; /* "" if every cap on the job's own GPUs is a hard limit */
};

struct cap_apply {
    const struct cap_apply_request *request;
    const struct settings *settings;
    struct cap_apply_result *result;
    struct reading job_asked, step_asked;
    struct cap_store store;
    struct job_cap cap;
    struct cgroup cgroup; /* the job's; version 0 if it has none */
    struct fitting fitting;
    char job[16];
};

static struct reading asked_in(char *const *environment, const char *name)
{
    struct reading bytes = text_number(text_variable(environment, name) ?: "");

    return (struct reading){bytes.value > 0 && bytes.value <= INT64_MAX, bytes.value};
}

/* Slurm sets these on the node for a step that it gave GPUs, whatever the user exported. */
static bool shows_gpus(char *const *environment)
{
    return text_variable(environment, "SLURM_STEP_GPUS") ||
           text_variable(environment, "SLURM_JOB_GPUS") ||
           text_variable(environment, "SLURM_SHARDS_ON_NODE") ||
           text_variable(environment, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
}

/* Most steps of most sites need no cap, and must not cost the controller a question. */
static bool may_need_cap(const struct cap_apply *self)
{
    static struct node_sharing sharing;
    bool is_extern = strcmp(self->request->step, "extern") == 0;
    bool has_gpus = shows_gpus(self->request->environment) || is_extern;

    if (is_extern && self->cgroup.version != 2) /* only a hard limit could reach a login */
        return false;
    if (self->job_asked.known || self->step_asked.known || self->result->variables.count > 0)
        return true;
    if (!has_gpus && self->cgroup.version != 2)
        return false;
    if (node_sharing_read(self->settings->slurm_conf, settings_node_name(), &sharing, NULL) != 0)
        return has_gpus;
    return (has_gpus &&
            sharing.parts[SHARING_SHARD].total + sharing.parts[SHARING_MPS].total > 0) ||
           (sharing.gpus > 0 && !sharing.fenced && self->cgroup.version == 2);
}

/* Open one device, and give the job a hard limit on it if the job needs one and can have it. */
static void fit_device(struct cap_apply *self, const struct cap_devices *devices, size_t which,
                       const struct gpu_options *options)
{
    struct fitting *fitting = &self->fitting;
    struct cap_device device = devices->of[which];
    struct err why = {.text = "Slurm made no cgroup for the job"};
    struct gpu_device gpu;

    cap_devices_init_gpu(devices, devices->refs[which], &gpu);
    if (gpu_device_open(&gpu, options, NULL) != 0)
        return;
    device.usable_bytes = gpu_device_usable_bytes(&gpu);
    device = cap_device_for_job(&self->cap, &device);
    fitting->devices[fitting->count++] = device;

    const struct allowance allowance = allowance_of(&self->cap, &device);
    if (allowance.cap_bytes.known) {
        bool is_hard = self->cgroup.version != 0 &&
                       hard_apply(&self->cgroup, &gpu, allowance.cap_bytes.value, &why) == 0;

        if (!is_hard && allowance.granted)
            fitting->not_hard = why;
    }
    gpu_device_close(&gpu);
}

/* This runs in a child, since it calls the driver. */
static void fit_devices(int fd, void *arg)
{
    static struct cap_devices devices;
    struct cap_apply *self = arg;
    const struct gpu_options options =
        gpu_options_open(self->settings->sys_root, self->settings->driver_dir);

    cap_devices_read(&devices, self->settings, &options, false);
    for (size_t i = 0; i < devices.count; i++)
        fit_device(self, &devices, i, &options);
    fs_write_all(fd, &self->fitting, sizeof(self->fitting));
}

/* Fill in self->fitting, and remember each device's size.  Fail if the driver does not answer. */
static int fit(struct cap_apply *self, struct err *err)
{
    AUTO_CHILD_CALL struct child_call call = {.name = "gw-cap",
                                              .work = fit_devices,
                                              .arg = self,
                                              .deadline_us = clock_now_us() + DRIVER_WITHIN_US};
    enum child_outcome outcome = child_call(&call);

    if (outcome == CHILD_NOT_STARTED)
        return err_set(err, 0, "%s", call.why.text);
    if (outcome != CHILD_OK || call.answer.size != sizeof(self->fitting))
        return err_set(err, 0, "the GPU driver did not answer");
    memcpy(&self->fitting, call.answer.data, sizeof(self->fitting));
    for (size_t i = 0; i < self->fitting.count; i++) {
        const struct cap_device *device = &self->fitting.devices[i];

        if (device->index.known)
            self->cap.usable_bytes[device->index.value] = device->usable_bytes.value;
    }
    return 0;
}

static void add_terms(struct cap_apply *self, struct cap_terms *terms, const char *step)
{
    struct cap_apply_result *result = self->result;
    AUTO_FREE char **environment =
        text_overlay(result->variables.names, result->variables.count, self->request->environment);
    char library[PATH_MAX], ledger[PATH_MAX];
    struct err err = {0, "out of memory"};

    text_copy(terms->job, sizeof(terms->job),
              text_variable(self->request->environment, "SLURM_JOB_ID") ?: self->job);
    if (!environment ||
        cap_store_ledger(&self->store, self->cap.job, step, self->request->uid, ledger, &err) !=
            0 ||
        (!terms->by_driver && cap_find_library(library, &err) != 0) ||
        (text_copy(terms->ledger, sizeof(terms->ledger), ledger),
         cap_variables(environment, terms, terms->by_driver ? NULL : library, &result->variables,
                       &err) != 0))
        err_format(&result->warning, 0, "GPU memory is not capped: %s", err.text);
}

/* A ceiling of the user's own, on whichever GPU. */
static void add_ceiling(struct cap_apply *self, uint64_t bytes, const char *step)
{
    static struct cap_terms terms;

    terms = (struct cap_terms){.other_bytes = bytes, .advice = "Raise --gpu-mem, or leave it out."};
    text_format(terms.name, sizeof(terms.name), "this %s's --gpu-mem", *step ? "step" : "job");
    add_terms(self, &terms, step);
}

static void run_uncapped(struct cap_apply *self, const struct err *why)
{
    syslog_send(LOG_WARNING, "job %s runs without a cap on GPU memory: %s", self->job, why->text);
    if (self->job_asked.known)
        add_ceiling(self, self->job_asked.value, "");
    if (shows_gpus(self->request->environment))
        err_format(&self->result->warning, 0,
                   "this job's share of GPU memory is unknown, so it is not enforced: %s",
                   why->text);
}

/* Returns whether any of the job's own GPUs has a cap. */
static bool list_terms(struct cap_apply *self, struct cap_terms *terms, struct err *unknown)
{
    char name[64];
    bool capped = false;

    for (size_t i = 0; i < self->fitting.count && terms->gpu_count < TERMS_MAX_GPUS; i++) {
        const struct cap_device *device = &self->fitting.devices[i];
        const struct allowance allowance = allowance_of(&self->cap, device);
        struct terms_gpu *gpu = &terms->gpus[terms->gpu_count];

        if (!allowance.granted)
            continue;
        if (self->cap.grant.shared && !allowance.share_bytes.known)
            err_format(unknown, 0, "the size of GPU %s, or its number of parts, is unknown",
                       device->pci);
        text_copy(gpu->uuid, sizeof(gpu->uuid), device->runs_cuda ? device->uuid : device->pci);
        gpu->bytes = allowance.cap_bytes.known ? allowance.cap_bytes.value : device->usable_bytes.value ?: INT64_MAX;
        terms->gpu_count++;
        if (!allowance.cap_bytes.known)
            continue;
        capped = true;
        text_format(terms->name, sizeof(terms->name), "this job's %s",
                    allowance_name(&self->cap, &allowance, name, sizeof(name)));
        allowance_advice(&self->cap, &allowance, terms->advice, sizeof(terms->advice));
        if (!device->runs_cuda && self->fitting.not_hard.text[0])
            err_format(&self->result->warning, 0,
                       "the cap on GPU memory is only watched, not enforced: %s",
                       self->fitting.not_hard.text);
    }
    if (terms->gpu_count == 0 && self->cap.grant.shared && shows_gpus(self->request->environment))
        err_format(unknown, 0, "the driver shows none of the job's GPUs");
    return capped;
}

static void enforce(struct cap_apply *self)
{
    static struct cap_terms terms;
    struct cap_apply_result *result = self->result;
    uint64_t asked_bytes = MAX(self->job_asked.value, self->step_asked.value);
    struct err unknown = {0};

    for (size_t i = 0; i < self->fitting.count; i++)
        if (allowance_check(&self->cap, &self->fitting.devices[i], asked_bytes, &result->refusal) !=
            0)
            return;
    terms.by_driver = !self->fitting.not_hard.text[0];

    bool capped = list_terms(self, &terms, &unknown);
    if (unknown.text[0])
        run_uncapped(self, &unknown);
    else if (capped && !terms.by_driver && self->settings->gpu_memory_cap == CAP_HARD_ONLY)
        err_format(&result->refusal, 0,
                   "this site requires a hard cap on GPU memory, and %s cannot give one: %s. Ask "
                   "for a whole GPU without "
                   "--gpu-mem, or for another node",
                   settings_node_name(), self->fitting.not_hard.text);
    else if (capped)
        add_terms(self, &terms, "");
}

static int learn_cap(struct cap_apply *self, int64_t deadline_us, struct err *err)
{
    const struct cap_apply_request *request = self->request;
    const struct slurm_site site = settings_slurm(self->settings);

    /* SPANK's own count is always 0.  The user's can only make us ask again. */
    uint32_t restarts = (uint32_t)asked_in(request->environment, "SLURM_RESTART_COUNT").value;

    if (!cap_store_read(&self->store, request->job, &self->cap) || self->cap.restarts != restarts) {
        self->cap = (struct job_cap){.job = request->job, .restarts = restarts};
        if (cap_store_ask(&self->store, &site, request->job, settings_node_name(), deadline_us,
                          &self->cap.grant, err) != 0)
            return -1;
    }
    reading_keep_min(&self->cap.asked_bytes, self->job_asked);
    return 0;
}

/* The job's first step here asks the controller, and any that start meanwhile wait for it. */
static void cap_job(struct cap_apply *self)
{
    int64_t deadline_us = clock_now_us() + CONTROLLER_WITHIN_US;
    struct err err;
    int opened = cap_store_open(&self->store, settings_state_dir(self->settings), &err);
    AUTO_CLOSE int lock =
        opened == 0 ? cap_store_lock(&self->store, self->cap.job, deadline_us) : -1;

    if (opened == 0 && lock < 0)
        err_format(&err, 0,
                   "another of its steps is still waiting for the controller or the driver");
    if (lock < 0 || learn_cap(self, deadline_us, &err) != 0) {
        run_uncapped(self, &err);
        return;
    }

    struct stat cgroup = {0};
    stat(self->cgroup.dir, &cgroup);

    bool wants_cap =
        self->cap.grant.shared || self->cap.asked_bytes.known || self->step_asked.known;
    if (!grant_has_any(&self->cap.grant) && wants_cap) {
        err_format(&self->result->warning, 0,
                   "--gpu-mem does nothing on %s, where the job has no GPU; it is only a ceiling, "
                   "so ask for --gres as well",
                   settings_node_name());
        self->step_asked = (struct reading){0};
    } else if (wants_cap || (self->cgroup.version == 2 && self->cap.cgroup != cgroup.st_ino)) {
        self->cap.cgroup = cgroup.st_ino;
        if (fit(self, &err) == 0)
            enforce(self);
        else if (wants_cap)
            run_uncapped(self, &err);
    }
    if (cap_store_write(&self->store, &self->cap, &err) != 0)
        syslog_send(LOG_WARNING, "the cap of job %s is not remembered: %s", self->job, err.text);
}

void cap_apply(const struct cap_apply_request *request, const struct settings *settings,
               struct cap_apply_result *result)
{
    static struct cap_apply self;
    char folder[PATH_MAX];

    self = (struct cap_apply){
        .request = request,
        .settings = settings,
        .result = result,
        .job_asked = asked_in(request->environment, PLUGIN_JOB_MEMORY_VARIABLE),
        .step_asked = asked_in(request->environment, PLUGIN_STEP_MEMORY_VARIABLE),
        .store.state = STATE_NONE,
        .cap.job = request->job,
    };
    text_format(self.job, sizeof(self.job), "%" PRIu32, request->job);

    /* What it inherits may be of another job, another component, or another node. */
    cap_variables_without(
        request->environment, text_variable(request->environment, "SLURM_JOB_ID") ?: self.job,
        text_format(folder, sizeof(folder), "%s/caps/", settings_state_dir(settings)),
        &result->variables, NULL);
    if (cgroup_find(request->task, "memory", &self.cgroup, NULL) != 0 ||
        !job_cgroup_climb(&self.cgroup, JOB_LEVEL_JOB))
        self.cgroup.version = 0;
    if (settings->gpu_memory_cap == CAP_OFF && (self.job_asked.known || self.step_asked.known))
        err_format(&result->warning, 0,
                   "this site has switched --gpu-mem off; 'gpuward run --gpu-mem' still works");
    if (settings->gpu_memory_cap == CAP_OFF || !may_need_cap(&self))
        return;
    cap_job(&self);
    if (self.step_asked.known && self.step_asked.value != self.job_asked.value &&
        !result->refusal.text[0])
        add_ceiling(&self, self.step_asked.value, request->step);
    if (result->refusal.text[0])
        syslog_send(LOG_NOTICE, "job %s is refused: %s", self.job, result->refusal.text);
    cap_store_close(&self.store);
}

void cap_forget(uint32_t job, const struct settings *settings)
{
    AUTO_CAP_STORE struct cap_store store = {STATE_NONE, NULL};

    if (fs_exists(AT_FDCWD, settings_state_dir(settings), "caps") &&
        cap_store_open(&store, settings_state_dir(settings), NULL) == 0)
        cap_store_forget(&store, job);
}
