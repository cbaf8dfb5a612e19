#include "slurm/query/grant.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "base/json.h"
#include "base/text.h"
#include "slurm/hostlist.h"

/* "0,2-3" */
static bool take_indexes(const char *at, uint64_t count, struct grant *grant)
{
    size_t found = 0;

    for (struct reading first; (first = text_take_number(&at)).known; at += *at == ',') {
        uint64_t last = *at == '-' ? (at++, text_take_number(&at).value) : first.value;

        for (uint64_t i = first.value; i <= last && i < NODE_GRES_MAX; i++, found++) {
            grant->parts[i] = grant->shared ? count : 1;
            grant->of[i] = !grant->shared;
        }
    }
    return *at == ')' && (grant->shared ? found == 1 : found > 0);
}

/* "2/8,0/8" */
static bool take_fractions(const char *at, struct grant *grant)
{
    for (size_t i = 0; i < NODE_GRES_MAX && *at != ')'; i++, at += *at == ',') {
        struct reading parts = text_take_number(&at);

        if (!parts.known || *at++ != '/')
            return false;
        grant->parts[i] += parts.value;
        grant->of[i] = text_take_number(&at).value;
    }
    return *at == ')';
}

/* Entries such as "gpu:a100:2(IDX:0-1)", "shard:2(IDX:0)", "shard:2(2/8,0/8)" or "nic(CNT:1)". */
static int parse_detail(const char *detail, struct grant *grant, struct err *err)
{
    for (const char *at = detail, *open; (open = strchr(at, '(')); at += *at == ',') {
        const char *count = memrchr(at, ':', (size_t)(open - at)),
                   *indexes = text_after(open, "(IDX:");
        size_t length = strcspn(at, ":(");
        char name[16];

        text_copy(name, MIN(sizeof(name), length + 1), at);
        at = open + strcspn(open, ")");
        at += *at == ')';
        if (!text_list_has("gpu,shard,mps", name))
            continue;
        grant->shared = strcmp(name, "gpu") != 0;
        grant->kind = strcmp(name, "mps") == 0 ? SHARING_MPS : SHARING_SHARD;
        count = count ? count + 1 : "";

        uint64_t number = text_take_number(&count).value;
        if (number > 0 &&
            !(indexes ? take_indexes(indexes, number, grant) : take_fractions(open + 1, grant)))
            return err_set(err, 0, "cannot tell which GPUs '%s' means", detail);
    }
    return 0;
}

static const json_t *find_job(const json_t *answer, uint32_t job)
{
    const json_t *entry;
    size_t i;

    /* 22.05 ignores -j, and lists every job. */
    json_array_foreach (json_object_get(answer, "jobs"), i, entry)
        if (json_real_at(entry, "job_id") == job)
            return entry;
    return NULL;
}

/* gres_detail has an entry for each node that the job began with, in this order. */
static const char *nodes_of(const json_t *entry)
{
    const json_t *resources = json_object_get(entry, "job_resources");
    const char *const lists[] = {json_text_at(resources, "nodes"),
                                 json_text_at(json_object_get(resources, "nodes"), "list")};

    return *lists[0] ? lists[0] : *lists[1] ? lists[1] : json_text_at(entry, "nodes");
}

int grant_parse(const char *json, uint32_t job, const char *node, struct grant *grant,
                struct err *err)
{
    AUTO_HOSTLIST struct hostlist nodes = {0};
    AUTO_BUF struct buf clean = {0};
    json_error_t error;
    uint64_t index;

    /* One byte of any listed job's name would otherwise make the whole of it unreadable. */
    escape_utf8(&clean, json);
    *grant = (struct grant){0};

    AUTO_JSON json_t *answer =
        json_loads(buf_text(&clean), JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    const json_t *entry = find_job(answer, job),
                 *complaint = json_array_get(json_object_get(answer, "errors"), 0);
    if (!answer)
        return err_set(err, 0, "squeue --json printed no JSON: %s", error.text);
    if (!entry) /* with the controller down, 22.05 says so only here */
        return err_set(
            err, 0, "squeue did not list job %" PRIu32 "%s%s", job, complaint ? ": " : "",
            json_text_at(complaint, *json_text_at(complaint, "error") ? "error" : "description"));
    if (hostlist_parse(nodes_of(entry), &nodes, NULL) != 0 || !hostlist_find(&nodes, node, &index))
        return err_set(err, 0, "squeue does not list %s among the nodes of job %" PRIu32, node,
                       job);

    const json_t *details = json_object_get(entry, "gres_detail");
    if (!json_is_array(details) ||
        (json_array_size(details) > 0 && json_array_size(details) != nodes.count))
        return err_set(err, 0, "squeue gave no gres_detail for each node of job %" PRIu32, job);

    /* A job that is ending has no details any more, and may still be saving its work. */
    AUTO_FREE char *state = json_dumps(json_object_get(entry, "job_state"), JSON_ENCODE_ANY);
    if (json_array_size(details) == 0 &&
        !(state && strstr(state, "RUNNING") && !strstr(state, "COMPLETING"))) {
        err_format(err, 0, "job %" PRIu32 " is not running", job);
        if (err)
            err->code = ESRCH;
        return -1;
    }
    return parse_detail(json_string_value(json_array_get(details, index)) ?: "", grant, err);
}

int grant_ask(const struct slurm_site *site, uint32_t job, const char *node, int64_t deadline_us,
              struct grant *grant, struct err *err)
{
    AUTO_BUF struct buf json = {0};
    char id[16];

    text_format(id, sizeof(id), "%" PRIu32, job);
    if (slurm_ask(site, (const char *[]){"squeue", "--json", "--all", "-j", id, NULL}, deadline_us,
                  &json, err) != 0)
        return -1;
    return grant_parse(buf_text(&json), job, node, grant, err);
}

bool grant_has_any(const struct grant *grant)
{
    for (size_t i = 0; i < NODE_GRES_MAX; i++)
        if (grant->parts[i] > 0)
            return true;
    return false;
}
