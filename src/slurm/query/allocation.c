#include "slurm/query/allocation.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "slurm/hostlist.h"
#include "slurm/query/parts.h"

static uint64_t number_in(const char *line, const char *key)
{
    return field_number(show_line_get(line, key)).value;
}

/* Return how many ids a list such as "0-3,8" holds. */
static uint64_t count_ids(const char *list)
{
    uint64_t count = 0;
    uint64_t first, last;

    while (field_take_range(&list, &first, &last))
        count += 1 + rise(first, last);
    return count;
}

/* Add an entry such as "gpu:a100:2" to the share, if it is of GPUs or their parts, and of the same
 * kind as any earlier one.  The entry is overwritten. */
static void add_gres(struct allocation_share *share, char *entry)
{
    const char *last_colon = strrchr(entry, ':');
    uint64_t count = 0;

    if (last_colon)
        count = text_number(last_colon + 1).value;
    entry[strcspn(entry, ":")] = '\0';
    if (!text_list_has("gpu,shard,mps", entry))
        return;
    if (*share->gres && strcmp(share->gres, entry) != 0)
        return;
    text_copy(share->gres, sizeof(share->gres), entry);
    share->gres_count += count;
}

/* Add each entry of a list such as "gpu:a100:2(IDX:0-1),gpu:v100:1(IDX:4),nic:1" to the share. */
static void parse_gres(struct field list, struct allocation_share *share)
{
    const char *at = list.text;

    while (at < list.text + list.length) {
        struct field name = {.text = at, .length = strcspn(at, "(, \n")};
        char entry[256];

        field_copy(name, entry, sizeof(entry));
        add_gres(share, entry);
        at += name.length;
        while (*at == '(') {
            at += strcspn(at, ")\n");
            if (*at == ')')
                at++;
        }
        if (*at == ',')
            at++;
    }
}

/* Add the share that a line of details describes.  Return 0, or -1 if its nodes are no host list or
 * memory runs out. */
static int add_share(struct allocation *allocation, const char *line, struct err *err)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    struct field nodes = show_line_get(line, "Nodes");
    struct allocation_share *share =
        array_push(&allocation->shares, &allocation->share_count, sizeof(*share));

    if (share)
        share->nodes = memory_copy_prefix(nodes.text, nodes.length);
    if (!share || !share->nodes)
        return err_set(err, ENOMEM, "cannot list the job's nodes");
    if (hostlist_parse(share->nodes, &list, err) != 0)
        return err_wrap(err, "scontrol");
    share->node_count = list.count;
    share->component = allocation->component_count - 1;
    share->cpus = count_ids(show_line_get(line, "CPU_IDs").text);
    share->memory_bytes = number_in(line, "Mem") * MIB;
    parse_gres(show_line_get(line, "GRES"), share);
    return 0;
}

/* Take what the JobState line says.  While a job is COMPLETING, only its reason or its other lines
 * tell why. */
static void parse_state(const char *line, struct job_outcome *outcome)
{
    struct field reasons = show_line_get(line, "Reason");
    struct field reason;

    outcome_take_state(outcome, show_line_get(line, "JobState"));
    field_take(&reasons, " ", &reason); /* a job's Reason is one word, and other keys follow it */
    if (field_is(reason, "TimeLimit"))
        outcome->ended_by = "time_limit";
    else if (field_is(reason, "NodeDown"))
        outcome->ended_by = "node_failure";
}

/* Take what the line with the restarts and the exit code says.  `restarts` is the caller's count.
 */
static void parse_restarts(const char *line, uint64_t restarts, struct allocation *job)
{
    struct job_outcome *outcome = &job->outcome;
    bool cause_is_vague = !outcome->ended_by || strcmp(outcome->ended_by, "cancelled") == 0;

    job->restarts = number_in(line, "Restarts");
    job->is_interactive = field_starts_with(show_line_get(line, "BatchFlag"), "0");
    if (!field_is(show_line_get(line, "ExitCode"), "0:0"))
        outcome->succeeded = false;
    if (cause_is_vague && job->restarts > restarts)
        outcome->ended_by = "requeued";
    if (job->restarts > restarts) {
        outcome->is_over = true;
        outcome->succeeded = false;
    }
}

/* Return true if the OverSubscribe line gives the job whole nodes.  Later releases have a key for
 * just that. */
static bool says_exclusive(const char *line)
{
    struct field exclusive = show_line_get(line, "Exclusive");

    if (exclusive.length > 0)
        return field_starts_with(exclusive, "NODE");
    return field_starts_with(show_line_get(line, "OverSubscribe"), "NO");
}

static bool starts_with_key(const char *line, const char *key)
{
    return show_line_is(line, SHOW_FIELD_INDENT, key);
}

/* Take what one line of the job's first component says.  A line is known by its first key, so that
 * a key inside a command or a path counts for nothing. */
static void parse_leader_line(const char *line, uint64_t restarts, struct allocation *job)
{
    if (show_line_is(line, SHOW_RECORD_INDENT, "JobId")) {
        field_copy(show_line_get(line, "JobName"), job->name, sizeof(job->name));
    } else if (starts_with_key(line, "JobState")) {
        parse_state(line, &job->outcome);
    } else if (starts_with_key(line, "Requeue")) {
        parse_restarts(line, restarts, job);
    } else if (starts_with_key(line, "StartTime")) {
        job->outcome.start_unix_s = number_in(line, "StartTime");
        job->outcome.end_unix_s = number_in(line, "EndTime");
    } else if (starts_with_key(line, "PreemptEligibleTime") ||
               starts_with_key(line, "PreemptTime")) {
        if (job->outcome.ended_by && number_in(line, "PreemptTime") > 0)
            job->outcome.ended_by = "preempted";
    } else if (starts_with_key(line, "RunTime")) {
        job->outcome.run_time_s = field_seconds(show_line_get(line, "RunTime"));
        job->outcome.time_limit_s =
            outcome_time_limit(field_seconds(show_line_get(line, "TimeLimit")));
    } else if (starts_with_key(line, "TresPerNode")) {
        field_copy(show_line_get(line, "TresPerNode"), job->gres.per_node,
                   sizeof(job->gres.per_node));
    } else if (starts_with_key(line, "TresPerJob")) {
        field_copy(show_line_get(line, "TresPerJob"), job->gres.per_job, sizeof(job->gres.per_job));
    } else if (starts_with_key(line, "TresPerTask") || starts_with_key(line, "TresPerSocket")) {
        if (memmem(line, strcspn(line, "\n"), "gpu", strlen("gpu")))
            job->gres.has_other_forms = true;
    } else if (starts_with_key(line, "CpusPerTres") || starts_with_key(line, "MemPerTres")) {
        job->gres.scales_others = true;
    } else if (starts_with_key(line, "OverSubscribe")) {
        job->is_exclusive = says_exclusive(line);
    } else if (starts_with_key(line, "Partition")) {
        field_copy(show_line_get(line, "Partition"), job->partition, sizeof(job->partition));
    }
}

/* Return true if the record that starts with this line is of the job, or of a component of it. */
static bool is_record_of(const char *line, const char *job)
{
    struct field het_job = show_line_get(line, "HetJobId");

    if (field_is(show_line_get(line, "JobId"), job))
        return true;
    return het_job.length > 0 && field_is(het_job, job);
}

int allocation_parse(const char *text, const char *job, uint64_t restarts,
                     struct allocation *allocation, struct err *err)
{
    bool ours = false;

    /* The last task of an array has the array's id, so the others are listed with it. */
    for (const char *line = text; line; line = text_next_line(line)) {
        if (show_line_is(line, SHOW_RECORD_INDENT, "JobId")) {
            ours = is_record_of(line, job);
            if (ours)
                allocation->component_count++;
        }
        if (!ours)
            continue;
        if (show_line_is(line, SHOW_DETAIL_INDENT, "Nodes") &&
            add_share(allocation, line, err) != 0)
            return -1;
        if (allocation->component_count == 1)
            parse_leader_line(line, restarts, allocation);
    }
    if (allocation->component_count == 0)
        return err_set(err, 0, "scontrol did not show job %s", job);
    return 0;
}

int allocation_fetch(const struct slurm_site *site, const char *job, int64_t deadline_us,
                     struct buf *answer, struct err *err)
{
    const char *const argv[] = {"scontrol", "-d", "show", "job", job, NULL};

    return slurm_ask(site, argv, deadline_us, answer, err);
}

int allocation_ask(const struct slurm_site *site, const char *job, uint64_t restarts,
                   int64_t deadline_us, struct allocation *allocation, struct err *err)
{
    AUTO_BUF struct buf answer = {0};

    if (allocation_fetch(site, job, deadline_us, &answer, err) != 0)
        return -1;
    return allocation_parse(buf_text(&answer), job, restarts, allocation, err);
}

void allocation_free(struct allocation *allocation)
{
    for (size_t i = 0; i < allocation->share_count; i++)
        free(allocation->shares[i].nodes);
    free(allocation->shares);
    *allocation = (struct allocation){0};
}
