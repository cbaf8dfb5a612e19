#include "job/place.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "node/proc.h"
#include "slurm/hostlist.h"

/* Ids from here on are Slurm's codes for the batch, extern and interactive steps. */
#define FIRST_SPECIAL_STEP UINT64_C(0xfffffff0)

static const char *text_in(char *const *environment, const char *name)
{
    return text_or(text_variable(environment, name), "");
}

static uint64_t number_in(char *const *environment, const char *name)
{
    return text_number(text_in(environment, name)).value;
}

/* Return the variable if it is a short run of digits, or else "".  An id goes into names of files.
 */
static const char *id_in(char *const *environment, const char *name)
{
    const char *id = text_in(environment, name);

    if (strlen(id) >= JOB_ID_SIZE || strspn(id, "0123456789") != strlen(id))
        return "";
    return id;
}

/* Return one node's count in a list such as "4(x3),2", or 0 if the list is too short. */
static uint64_t count_on_node(const char *list, uint64_t node)
{
    char entry[64];

    while (text_take_entry(&list, entry, sizeof(entry))) {
        const char *at = entry;
        uint64_t count = text_take_number(&at).value;
        const char *repeats = text_after(at, "(x");
        uint64_t nodes = 1;

        if (repeats)
            nodes = text_take_number(&repeats).value;
        if (node < nodes)
            return count;
        node -= nodes;
    }
    return 0;
}

/* Make the place that of the only task of a step without a number. */
static void set_lone_task(struct job_place *place, const char *step)
{
    text_copy(place->step, sizeof(place->step), step);
    place->step_nodes = "";
    place->task = 0;
    place->task_count = 1;
    place->node = 0;
    place->node_count = 1;
    place->local_task = 0;
    place->local_task_count = 1;
}

/* Fill in the step and the task, for a process that slurmd started. */
static void parse_step(char *const *environment, struct job_place *place)
{
    const char *step = id_in(environment, "SLURM_STEP_ID");

    if (!*step) {
        set_lone_task(place, "batch");
        return;
    }
    if (text_number(step).value >= FIRST_SPECIAL_STEP) {
        set_lone_task(place, "interactive");
        return;
    }
    text_copy(place->step, sizeof(place->step), step);
    place->step_nodes = text_in(environment, "SLURM_STEP_NODELIST");
    place->task = number_in(environment, "SLURM_PROCID");
    place->task_count = MAX(number_in(environment, "SLURM_STEP_NUM_TASKS"), 1);
    place->node = number_in(environment, "SLURM_NODEID");
    place->node_count = MAX(number_in(environment, "SLURM_STEP_NUM_NODES"), 1);
    place->local_task = number_in(environment, "SLURM_LOCALID");

    const char *tasks_per_node = text_in(environment, "SLURM_STEP_TASKS_PER_NODE");
    place->local_task_count = MAX(count_on_node(tasks_per_node, place->node), 1);
}

void job_place_parse(char *const *environment, struct job_place *place)
{
    static char *const nothing[] = {NULL};

    if (!*id_in(environment, "SLURM_JOB_ID"))
        environment = nothing;
    *place = (struct job_place){
        .job = id_in(environment, "SLURM_JOB_ID"),
        .array_job = id_in(environment, "SLURM_ARRAY_JOB_ID"),
        .array_task = id_in(environment, "SLURM_ARRAY_TASK_ID"),
        .array_count = number_in(environment, "SLURM_ARRAY_TASK_COUNT"),
        .array_first = number_in(environment, "SLURM_ARRAY_TASK_MIN"),
        .array_last = number_in(environment, "SLURM_ARRAY_TASK_MAX"),
        .array_step = number_in(environment, "SLURM_ARRAY_TASK_STEP"),
        .cluster = text_in(environment, "SLURM_CLUSTER_NAME"),
        .nodes = text_in(environment, "SLURM_JOB_NODELIST"),
        .restarts = number_in(environment, "SLURM_RESTART_COUNT"),
        .task_pid = (pid_t)MIN(number_in(environment, "SLURM_TASK_PID"), INT_MAX),
    };
    if (*text_in(environment, "SLURMD_NODENAME"))
        parse_step(environment, place);
    else
        set_lone_task(place, "");
}

bool job_stepd_title(pid_t pid, char job[JOB_ID_SIZE], char step[JOB_ID_SIZE])
{
    AUTO_CLOSE int fd = proc_open(pid, "cmdline");
    char title[128];

    if (fd < 0 || fs_reread(fd, title, sizeof(title)) <= 0)
        return false;

    const char *ids = text_after(title, "slurmstepd: [");
    if (!ids)
        return false;

    size_t length = strcspn(ids, ".:]");
    const char *rest = text_or(text_after(ids + length, "."), "");
    text_copy(job, MIN(JOB_ID_SIZE, length + 1), ids);
    text_copy(step, MIN(JOB_ID_SIZE, strcspn(rest, "]+ ") + 1), rest);
    return true;
}

/* Put this host's name, without its domain, in `host`, and return `host`. */
static char *short_host_name(char host[HOST_NAME_MAX + 1])
{
    memset(host, 0, HOST_NAME_MAX + 1);
    gethostname(host, HOST_NAME_MAX);
    host[strcspn(host, ".")] = '\0';
    return host;
}

/* Return true if the process was started by the slurmstepd of a batch step. */
static bool is_batch_script(pid_t pid)
{
    char job[JOB_ID_SIZE], step[JOB_ID_SIZE];
    struct proc_stat stat;

    if (!proc_read_stat(pid, &stat) || !job_stepd_title(stat.parent, job, step))
        return false;
    return strcmp(step, "batch") == 0;
}

void job_place_read(struct job_place *place)
{
    char host[HOST_NAME_MAX + 1];

    job_place_parse(environ, place);
    if (*place->nodes && !*place->step)
        place->off_allocation = !hostlist_text_has(place->nodes, short_host_name(host));

    /* A batch script that a task submitted inherits the variables of that task's step. */
    if (job_step_is_numbered(place->step) && is_batch_script(place->task_pid))
        set_lone_task(place, "batch");
}

char *job_place_label(const struct job_place *place, char *label, size_t size)
{
    if (*place->array_job)
        text_format(label, size, "%s_%s", place->array_job, place->array_task);
    else
        text_copy(label, size, place->job);
    if (place->restarts > 0)
        text_append(label, size, "r%" PRIu64, place->restarts);
    return label;
}

/* Return true if our variables say that the step we are in was given a GPU. */
static bool step_has_gpus(const struct job_place *place)
{
    if (getenv("SLURM_STEP_GPUS"))
        return true;
    return !job_step_is_numbered(place->step) && getenv("SLURM_JOB_GPUS");
}

bool job_place_explain(const struct job_place *place, char *text, size_t size)
{
    char host[HOST_NAME_MAX + 1];
    const char *node = getenv("SLURMD_NODENAME");

    if (!node)
        node = short_host_name(host);
    if (!*place->job) {
        text_format(text, size, "This is %s, outside any Slurm job", node);
        return false;
    }
    if (place->off_allocation) {
        text_format(text, size,
                    "This shell is on the login host; your allocation is on %s; use 'srun --pty "
                    "bash', or ask the site for LaunchParameters=use_interactive_step",
                    place->nodes);
        return true;
    }
    if (!*place->step) {
        text_format(text, size, "This is %s, a node of job %s, but outside its steps", node,
                    place->job);
        return false;
    }
    if (job_step_is_numbered(place->step))
        text_format(text, size, "This is task %" PRIu64 " of step %s.%s on %s", place->task,
                    place->job, place->step, node);
    else
        text_format(text, size, "This is the %s step of job %s on %s", place->step, place->job,
                    node);
    if (step_has_gpus(place))
        return false;
    text_append(text, size, ", which was given no GPU; ask for one with --gpus=1");
    return true;
}
