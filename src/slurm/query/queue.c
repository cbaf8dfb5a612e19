#include "slurm/query/queue.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/text.h"

enum {
    ID,
    LABEL,
    USER,
    STATE,
    BATCH,
    REQUEUE,
    SHARING,
    LEFT,
    PARTITION,
    NODES,
    REQUIRED,
    PER_NODE,
    PER_JOB,
    PER_SOCKET,
    PER_TASK,
    NAME,
    FIELD_COUNT
};

static const char *const fields[FIELD_COUNT] = {
    "JobID",         "JobArrayID",      "UserName",      "State",    "BatchFlag", "Requeue",
    "OverSubscribe", "TimeLeft",        "Partition",     "NodeList", "ReqNodes",  "tres-per-node",
    "tres-per-job",  "tres-per-socket", "tres-per-task", "Name",
};

/* A job that is over its limit has INVALID. */
static struct reading parse_time_left(const char *text)
{
    return strcmp(text, "INVALID") == 0 ? reading_of(0) : slurm_parse_seconds(text);
}

static struct queue_job *job_from(struct arena *arena, const char *const *values)
{
    struct queue_job *job = ARENA_NEW(arena, struct queue_job);

    *job = (struct queue_job){
        .id = text_number(values[ID]).value,
        .label = values[LABEL],
        .user = values[USER],
        .name = values[NAME],
        .state = values[STATE],
        .partitions = values[PARTITION],
        .nodes = values[NODES],
        .required_nodes = values[REQUIRED],
        .requests = arena_format(arena, "%s,%s,%s,%s", values[PER_NODE], values[PER_JOB],
                                 values[PER_SOCKET], values[PER_TASK]),
        .is_pending = !*values[NODES] || strcmp(values[STATE], "PENDING") == 0,
        .is_batch = text_number(values[BATCH]).value > 0,
        .may_requeue = text_number(values[REQUEUE]).value > 0,
        .is_exclusive = strcmp(values[SHARING], "NO") == 0,

        .asks_per_job = *values[PER_JOB] || *values[PER_SOCKET] ||
                        strstr(values[PER_TASK], "gres") || strstr(values[PER_TASK], "gpu"),
        .seconds_left = parse_time_left(values[LEFT]),
    };
    return job;
}

int queue_parse(struct arena *arena, const char *text, const char *mark, struct queue_jobs *jobs,
                struct err *err)
{
    while (*(text += strspn(text, "\n"))) {
        const char *values[FIELD_COUNT];

        for (size_t i = 0; i < FIELD_COUNT; i++) {
            const char *end = strstr(text, mark);

            if (!end)
                return err_set(err, 0, "squeue's answer breaks off before a job's %s", fields[i]);
            values[i] = arena_copy(arena, text, (size_t)(end - text));
            if (i != NAME && (strcmp(values[i], "N/A") == 0 || strcmp(values[i], "(null)") == 0))
                values[i] = "";
            text = end + strlen(mark);
        }
        if (!text_number(values[ID]).known)
            return err_set(err, 0, "squeue gives '%.40s' as a job's id", values[ID]);
        list_add(arena, *jobs, job_from(arena, values));
    }
    return 0;
}

int queue_read(struct arena *arena, const struct slurm_site *site, int64_t deadline_us,
               struct queue_jobs *jobs, struct err *err)
{
    AUTO_BUF struct buf format = {0}, answer = {0};
    uint64_t secret;

    if (getrandom(&secret, sizeof(secret), 0) != sizeof(secret))
        return err_set(err, errno, "cannot get a random number");

    const char *mark = arena_format(arena, "|%016" PRIx64 "|", secret);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        buf_printf(&format, "%s%s:0%s", i > 0 ? "," : "", fields[i], mark);
    if (slurm_ask(site,
                  (const char *[]){"squeue", "--noheader", "--all", "--local", "--sort=i",
                                   "--states=PENDING,RUNNING,SUSPENDED,CONFIGURING,STOPPED", "-O",
                                   buf_text(&format), NULL},
                  deadline_us, &answer, err) != 0)
        return -1;
    return queue_parse(arena, arena_take(arena, &answer), mark, jobs, err);
}
