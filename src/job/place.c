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
    return text_variable(environment, name) ?: "";
}

static uint64_t number_in(char *const *environment, const char *name)
{
    return text_number(text_in(environment, name)).value;
}

/* An id goes into the names of files. */
static const char *id_in(char *const *environment, const char *name)
{
    const char *id = text_in(environment, name);

    return strlen(id) < JOB_ID_SIZE && !id[strspn(id, "0123456789")] ? id : "";
}

/* The entry for one node, in a list such as "4(x3),2". */
static uint64_t count_on_node(const char *list, uint64_t node)
{
    for (char entry[64]; text_take_entry(&list, entry, sizeof(entry));) {
        const char *at = entry;
        uint64_t count = text_take_number(&at).value;
        uint64_t nodes = (at = text_after(at, "(x")) ? text_take_number(&at).value : 1;

        if (node < nodes)
            return count;
        node -= nodes;
    }
    return 0;
}

static void be_alone(struct job_place *place, const char *step)
{
    text_copy(place->step, sizeof(place->step), step);
    place->step_nodes = "";
    place->task = place->node = place->local_task = 0;
    place->task_count = place->node_count = place->local_task_count = 1;
}

static void parse_step(char *const *environment, struct job_place *place)
{
    const char *step = id_in(environment, "SLURM_STEP_ID");

    if (!*step || text_number(step).value >= FIRST_SPECIAL_STEP) {
        be_alone(place, *step ? "interactive" : "batch");
        return;
    }
    text_copy(place->step, sizeof(place->step), step);
    place->step_nodes = text_in(environment, "SLURM_STEP_NODELIST");
    place->task = number_in(environment, "SLURM_PROCID");
    place->task_count = MAX(number_in(environment, "SLURM_STEP_NUM_TASKS"), 1);
    place->node = number_in(environment, "SLURM_NODEID");
    place->node_count = MAX(number_in(environment, "SLURM_STEP_NUM_NODES"), 1);
    place->local_task = number_in(environment, "SLURM_LOCALID");
    place->local_task_count =
        MAX(count_on_node(text_in(environment, "SLURM_STEP_TASKS_PER_NODE"), place->node), 1);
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
        .cluster = text_in(environment, "SLURM_CLUSTER_NAME"),
        .nodes = text_in(environment, "SLURM_JOB_NODELIST"),
        .restarts = number_in(environment, "SLURM_RESTART_COUNT"),
        .task_pid = (pid_t)MIN(number_in(environment, "SLURM_TASK_PID"), INT_MAX),
    };
    if (*text_in(environment, "SLURMD_NODENAME"))
        parse_step(environment, place);
    else
        be_alone(place, "");
}

bool job_stepd_title(pid_t pid, char job[JOB_ID_SIZE], char step[JOB_ID_SIZE])
{
    AUTO_CLOSE int fd = proc_open(pid, "cmdline");
    char title[128];
    const char *ids = fd >= 0 && fs_reread(fd, title, sizeof(title)) > 0
                          ? text_after(title, "slurmstepd: [")
                          : NULL;

    if (!ids)
        return false;

    size_t length = strcspn(ids, ".:]");
    const char *rest = text_after(ids + length, ".") ?: "";
    text_copy(job, MIN(JOB_ID_SIZE, length + 1), ids);
    text_copy(step, MIN(JOB_ID_SIZE, strcspn(rest, "]+ ") + 1), rest);
    return true;
}

static char *short_host_name(char host[HOST_NAME_MAX + 1])
{
    memset(host, 0, HOST_NAME_MAX + 1);
    gethostname(host, HOST_NAME_MAX);
    host[strcspn(host, ".")] = '\0';
    return host;
}

void job_place_read(struct job_place *place)
{
    char host[HOST_NAME_MAX + 1], job[JOB_ID_SIZE], step[JOB_ID_SIZE];
    struct proc_stat task;

    job_place_parse(environ, place);
    place->off_allocation =
        *place->nodes && !*place->step && !hostlist_text_has(place->nodes, short_host_name(host));

    /* A batch script that a task submitted inherits the variables of that task's step. */
    if (job_step_is_numbered(place->step) && proc_read_stat(place->task_pid, &task) &&
        job_stepd_title(task.parent, job, step) && strcmp(step, "batch") == 0)
        be_alone(place, step);
}

char *job_place_label(const struct job_place *place, char *label, size_t size)
{
    if (*place->array_job)
        text_format(label, size, "%s_%s", place->array_job, place->array_task);
    else
        text_copy(label, size, place->job);
    return place->restarts > 0 ? text_append(label, size, "r%" PRIu64, place->restarts) : label;
}

bool job_place_explain(const struct job_place *place, char *text, size_t size)
{
    char host[HOST_NAME_MAX + 1];
    const char *node = getenv("SLURMD_NODENAME") ?: short_host_name(host);
    bool has_gpus = getenv("SLURM_STEP_GPUS") ||
                    (!job_step_is_numbered(place->step) && getenv("SLURM_JOB_GPUS"));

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
    if (!has_gpus)
        text_append(text, size, ", which was given no GPU; ask for one with --gpus=1");
    return !has_gpus;
}
