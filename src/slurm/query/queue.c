#include "slurm/query/queue.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/text.h"
#include "slurm/query/parts.h"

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

enum { EXCLUSIVE_COLUMN_SINCE = 2605 };

/* These are squeue's names for the columns above. */
static const char *const columns[FIELD_COUNT] = {
    "JobID",         "JobArrayID",      "UserName",      "State",    "BatchFlag", "Requeue",
    "OverSubscribe", "TimeLeft",        "Partition",     "NodeList", "ReqNodes",  "tres-per-node",
    "tres-per-job",  "tres-per-socket", "tres-per-task", "Name",
};

/* Return squeue's name for a column.  From 26.05, whole nodes have a column of their own, and
 * OverSubscribe is NO for ordinary jobs too. */
static const char *column_name(size_t column, unsigned release)
{
    if (column == SHARING && release >= EXCLUSIVE_COLUMN_SINCE)
        return "Exclusive";
    return columns[column];
}

/* Return true if that column says that the job holds whole nodes. */
static bool is_exclusive(const char *sharing, unsigned release)
{
    if (strcmp(sharing, "TOPO") == 0)
        return true;
    if (release >= EXCLUSIVE_COLUMN_SINCE)
        return strcmp(sharing, "NODE") == 0;
    return strcmp(sharing, "NO") == 0;
}

/* Return the seconds in a job's TimeLeft, which is INVALID once the job is over its limit. */
static struct reading parse_time_left(const char *text)
{
    if (strcmp(text, "INVALID") == 0)
        return reading_of(0);
    return field_seconds(field_of(text));
}

/* Return true if the job of this row asks by --gpus or its kin, and not by --gres. */
static bool asks_per_job(const char *const *values)
{
    if (*values[PER_JOB] || *values[PER_SOCKET])
        return true;
    return strstr(values[PER_TASK], "gres") || strstr(values[PER_TASK], "gpu");
}

static struct queue_job *job_from(struct arena *arena, const char *const *values, unsigned release)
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
        .is_exclusive = is_exclusive(values[SHARING], release),
        .asks_per_job = asks_per_job(values),
        .seconds_left = parse_time_left(values[LEFT]),
    };
    return job;
}

/* Copy the next row's values, and move `rows` past them.  Return 0, or -1 if it is cut short. */
static int take_row(struct arena *arena, struct field *rows, const char *mark,
                    const char *values[FIELD_COUNT], struct err *err)
{
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        struct field value;

        if (!field_take(rows, mark, &value))
            return err_set(err, 0, "squeue's answer breaks off before a job's %s", columns[i]);
        if (i != NAME && field_is_unset(value))
            values[i] = "";
        else
            values[i] = arena_copy(arena, value.text, value.length);
    }
    return 0;
}

int queue_parse(struct arena *arena, const char *text, const char *mark, unsigned release,
                struct queue_jobs *jobs, struct err *err)
{
    struct field rows = field_of(text);

    for (;;) {
        const char *values[FIELD_COUNT];
        size_t line_ends = strspn(rows.text, "\n");

        rows.text += line_ends;
        rows.length -= line_ends;
        if (rows.length == 0)
            return 0;
        if (take_row(arena, &rows, mark, values, err) != 0)
            return -1;
        if (!text_number(values[ID]).known)
            return err_set(err, 0, "squeue gives '%.40s' as a job's id", values[ID]);
        list_add(arena, *jobs, job_from(arena, values, release));
    }
}

int queue_read(struct arena *arena, const struct slurm_site *site, unsigned release,
               int64_t deadline_us, struct queue_jobs *jobs, struct err *err)
{
    static const char states[] = "--states=PENDING,RUNNING,SUSPENDED,CONFIGURING,STOPPED";
    AUTO_BUF struct buf format = {0};
    AUTO_BUF struct buf answer = {0};
    uint64_t secret;

    if (getrandom(&secret, sizeof(secret), 0) != sizeof(secret))
        return err_set(err, errno, "cannot get a random number");

    const char *mark = arena_format(arena, "|%016" PRIx64 "|", secret);
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (i > 0)
            buf_puts(&format, ",");
        buf_printf(&format, "%s:0%s", column_name(i, release), mark);
    }

    const char *const argv[] = {
        "squeue", "--noheader", "--all",           "--local", "--sort=i",
        states,   "-O",         buf_text(&format), NULL,
    };
    if (slurm_ask(site, argv, deadline_us, &answer, err) != 0)
        return -1;
    return queue_parse(arena, arena_take(arena, &answer), mark, release, jobs, err);
}
