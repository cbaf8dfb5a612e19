#include "run/facts.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "job/request.h"
#include "measure/usage_row.h"

/* A glob can make a command line of megabytes, and a frame is bounded. */
enum { MAX_COMMAND_BYTES = 16 * 1024 };

void facts_node_name(char *name, size_t size)
{
    char host[HOST_NAME_MAX + 1] = "";

    /* Slurm's name for a node need not be its host name. */
    if (gethostname(host, sizeof(host) - 1) != 0 || !host[0] || host[0] == '.')
        text_copy(host, sizeof(host), "node");
    host[strcspn(host, ".")] = '\0';

    const char *slurm_name = getenv("SLURMD_NODENAME");
    text_copy(name, size, slurm_name && isalnum((unsigned char)*slurm_name) ? slurm_name : host);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            *at = '_';
}

static json_t *command_line(char *const *argv)
{
    json_t *words = json_array();
    size_t bytes = 0;

    for (; *argv && bytes < MAX_COMMAND_BYTES; argv++) {
        char word[MAX_COMMAND_BYTES + 1];

        json_array_append_new(words, json_from_text(text_copy(word, sizeof(word) - bytes, *argv)));
        bytes += strlen(*argv) + 1;
    }
    if (*argv || bytes > MAX_COMMAND_BYTES + 1)
        json_array_append_new(words, json_string("..."));
    return words;
}

json_t *facts_run(char *const *argv, const char *node, int64_t interval_us, int64_t start_us)
{
    struct proc_stat self = {0};
    struct job_request request;
    char boot_id[64];

    job_request_read(&request);
    proc_read_stat(getpid(), &self);
    proc_boot_id(boot_id, sizeof(boot_id));
    return json_object_of((struct json_member[]){
        {"writer", json_string("gpuward " GPUWARD_VERSION)},
        {"node", json_from_text(node)},
        {"command", command_line(argv)},
        {"time_us", json_integer(start_us)},
        {"unix_us", json_integer(clock_read_us(CLOCK_REALTIME) - (clock_now_us() - start_us))},
        {"interval_us", interval_us > 0 ? json_integer(interval_us) : json_null()},
        {"job_id", json_from_text(request.id[0] ? request.id : NULL)},
        {"cpus", json_from_reading(request.cpus)},
        {"memory_requested_bytes", json_from_reading(request.memory_bytes)},
        {"memory_option", json_from_text(request.memory_option)},
        {"memory_multiple", json_from_reading(reading_of(request.memory_multiple))},
        {"job_tasks", json_from_reading(request.tasks)},
        {"boot_id", json_from_text(boot_id)},
        {"pid_namespace", json_from_reading(reading_of(proc_namespace()))},
        {"pid", json_integer(getpid())},
        {"start_ticks", json_from_reading(reading_of(self.start_ticks))},
        {0},
    });
}

json_t *facts_exit(const struct command *command)
{
    const struct series_schema *task = &schemas[SERIES_TASK];
    int status = command->status;
    struct row totals = {0};
    json_t *fact = json_object_of((struct json_member[]){
        {"time_us", json_integer(command->end_us)},
        {"code", WIFEXITED(status) ? json_integer(WEXITSTATUS(status)) : json_null()},
        {"signal", WIFSIGNALED(status) ? json_integer(WTERMSIG(status)) : json_null()},
        {0},
    });

    row_set_usage(&totals, SERIES_TASK, command->reaped, command->io_known);
    row_set(&totals, TASK_LARGEST_RSS_KIB, reading_of(command->largest_rss_kib));
    for (size_t i = 0; i < task->channel_count; i++)
        if (row_get(&totals, i).known)
            json_object_set_new(fact, task->channels[i].name,
                                json_from_reading(row_get(&totals, i)));
    return fact;
}
