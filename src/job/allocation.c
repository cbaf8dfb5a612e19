#include "job/allocation.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "slurm/hostlist.h"

/* What follows " Key=" in one line, or "". */
static const char *value_of(const char *line, const char *key)
{
    const char *at = memmem(line, strcspn(line, "\n"), key, strlen(key));

    return at ? at + strlen(key) : "";
}

static bool value_is(const char *line, const char *key, const char *word)
{
    const char *rest = text_after(value_of(line, key), word);

    return rest && strchr(" \n", *rest);
}

static uint64_t number_of(const char *line, const char *key)
{
    const char *at = value_of(line, key);

    return text_take_number(&at).value;
}

/* "0-3,8" */
static uint64_t count_ids(const char *at)
{
    uint64_t count = 0;

    for (struct reading first; *at != ' ' && (first = text_take_number(&at)).known;
         at += *at == ',') {
        uint64_t last = *at == '-' ? (at++, text_take_number(&at).value) : first.value;

        count += 1 + rise(first.value, last);
    }
    return count;
}

/* "gpu:a100:2(IDX:0-1),gpu:v100:1(IDX:4),nic:1" */
static void parse_gres(const char *at, struct allocation_share *share)
{
    for (char entry[256]; !strchr(" \n", *at); at += *at == ',') {
        size_t length = strcspn(at, "(, \n");

        text_copy(entry, MIN(sizeof(entry), length + 1), at);
        at += length;
        while (*at == '(') {
            at += strcspn(at, ")\n");
            at += *at == ')';
        }

        uint64_t count = text_number((strrchr(entry, ':') ?: entry) + (*entry != '\0')).value;
        entry[strcspn(entry, ":")] = '\0';
        if (text_list_has("gpu,shard,mps", entry) &&
            (!*share->gres || strcmp(share->gres, entry) == 0)) {
            text_copy(share->gres, sizeof(share->gres), entry);
            share->gres_count += count;
        }
    }
}

static int add_share(struct allocation *allocation, const char *line, struct err *err)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    const char *nodes = value_of(line, " Nodes=");
    struct allocation_share *share =
        array_push(&allocation->shares, &allocation->share_count, sizeof(*share));

    if (!share || !(share->nodes = memory_copy_prefix(nodes, strcspn(nodes, " \n"))))
        return err_set(err, ENOMEM, "cannot list the job's nodes");
    if (hostlist_parse(share->nodes, &list, err) != 0)
        return err_wrap(err, "scontrol");
    share->node_count = list.count;
    share->component = allocation->component_count - 1;
    share->cpus = count_ids(value_of(line, " CPU_IDs="));
    share->memory_bytes = number_of(line, " Mem=") * MIB;
    parse_gres(value_of(line, " GRES="), share);
    return 0;
}

/* While a job is COMPLETING, only its reason or its other lines tell why. */
static const char *cause_in(const char *line)
{
    static const char *const causes[][3] = {
        {"time_limit", " JobState=", "TIMEOUT"},     {"time_limit", " Reason=", "TimeLimit"},
        {"node_failure", " JobState=", "NODE_FAIL"}, {"node_failure", " Reason=", "NodeDown"},
        {"preempted", " JobState=", "PREEMPTED"},    {"cancelled", " JobState=", "CANCELLED"},
        {"cancelled", " JobState=", "COMPLETING"},
    };

    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (value_is(line, causes[i][1], causes[i][2]))
            return causes[i][0];
    return NULL;
}

static void take_leaders_line(const char *line, const struct job_place *place,
                              struct allocation *job)
{
    bool vague = !job->ended_by || strcmp(job->ended_by, "cancelled") == 0;

    if (text_after(line, "JobId=")) {
        text_copy_until(job->name, sizeof(job->name), value_of(line, " JobName="), '\n');
    } else if (text_after(line, "   JobState=")) {
        job->ended_by = cause_in(line);
    } else if (text_after(line, "   Requeue=")) {
        job->restarts = number_of(line, " Restarts=");
        job->ended_by = vague && job->restarts > place->restarts ? "requeued" : job->ended_by;
    } else if (text_after(line, "   StartTime=")) {
        job->start_unix_s = number_of(line, " StartTime=");
        job->end_unix_s = number_of(line, " EndTime=");
    } else if (text_after(line, "   Preempt") && job->ended_by &&
               number_of(line, " PreemptTime=") > 0) {
        job->ended_by = "preempted";
    } else if (text_after(line, "   RunTime=")) {
        job->run_time_s = slurm_parse_seconds(value_of(line, " RunTime="));
        job->time_limit_s = slurm_parse_seconds(value_of(line, " TimeLimit="));
    } else if (text_after(line, "   Partition=")) {
        text_copy_until(job->partition, sizeof(job->partition), value_of(line, " Partition="), ' ');
    }
}

int allocation_parse(const char *text, const struct job_place *place, struct allocation *allocation,
                     struct err *err)
{
    bool ours = false;

    /* The last task of an array has the array's id, so the others are listed with it. */
    for (const char *line = text; line; line = text_next_line(line)) {
        if (text_after(line, "JobId=")) {
            ours = value_is(line, "JobId=", place->job) || value_is(line, " HetJobId=", place->job);
            allocation->component_count += ours;
        }
        if (ours && text_after(line, "     Nodes=") && add_share(allocation, line, err) != 0)
            return -1;
        if (ours && allocation->component_count == 1)
            take_leaders_line(line, place, allocation);
    }
    return allocation->component_count > 0
               ? 0
               : err_set(err, 0, "scontrol did not show job %s", place->job);
}

int allocation_ask(const struct slurm_site *site, const struct job_place *place,
                   int64_t deadline_us, struct allocation *allocation, struct err *err)
{
    AUTO_BUF struct buf text = {0};

    if (slurm_ask(site, (const char *[]){"scontrol", "-d", "show", "job", place->job, NULL},
                  deadline_us, &text, err) != 0)
        return -1;
    return allocation_parse(buf_text(&text), place, allocation, err);
}

static json_t *unless_zero(uint64_t value)
{
    return json_from_reading((struct reading){value > 0, value});
}

json_t *allocation_facts(const struct allocation *allocation)
{
    enum { MAX_SHARES_STORED = 2000 }; /* a frame is bounded */
    json_t *shares = json_array();
    uint64_t cpus = 0, memory_bytes = 0, gpus = 0;
    bool shares_gpus = false;

    for (size_t i = 0; i < allocation->share_count; i++) {
        const struct allocation_share *share = &allocation->shares[i];

        cpus += share->node_count * share->cpus;
        memory_bytes += share->node_count * share->memory_bytes;
        gpus += share->node_count * share->gres_count;
        shares_gpus |= *share->gres && strcmp(share->gres, "gpu") != 0;
        if (i < MAX_SHARES_STORED)
            json_array_append_new(shares,
                                  json_pack("{sososo}", "nodes", json_from_text(share->nodes),
                                            "cpus", unless_zero(share->cpus), "memory_bytes",
                                            unless_zero(share->memory_bytes)));
    }
    return json_object_of((struct json_member[]){
        {"name", json_from_text(allocation->name)},
        {"partition", json_from_text(allocation->partition)},
        {"cpus", unless_zero(cpus)},
        {"memory_bytes", unless_zero(memory_bytes)},
        {"gpus", json_from_reading((struct reading){cpus > 0 && !shares_gpus, gpus})},
        {"time_limit_s", json_from_reading(allocation->time_limit_s)},
        {"run_time_s",
         allocation->ended_by ? json_null() : json_from_reading(allocation->run_time_s)},
        {"allocation", cpus > 0 ? shares : (json_decref(shares), json_null())},
        {"ended_by", json_from_text(allocation->ended_by)},
        {0},
    });
}

void allocation_free(struct allocation *allocation)
{
    for (size_t i = 0; i < allocation->share_count; i++)
        free(allocation->shares[i].nodes);
    free(allocation->shares);
    *allocation = (struct allocation){0};
}
