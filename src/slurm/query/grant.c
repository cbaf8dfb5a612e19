#include "slurm/query/grant.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "base/json.h"
#include "base/text.h"
#include "slurm/hostlist.h"
#include "slurm/query/parts.h"

/* Grant the GPUs in a list such as "0,2-3)": each one whole, or `count` parts of it if the grant is
 * shared.  Return false if the list is malformed, or does not say which GPU the parts are of. */
static bool parse_indexes(const char *at, uint64_t count, struct grant *grant)
{
    size_t found = 0;
    uint64_t first, last;

    while (field_take_range(&at, &first, &last)) {
        for (uint64_t i = first; i <= last && i < NODE_GRES_MAX; i++) {
            if (grant->shared) {
                grant->parts[i] = count;
                grant->of[i] = 0;
            } else {
                grant->parts[i] = 1;
                grant->of[i] = 1;
            }
            found++;
        }
    }
    if (*at != ')')
        return false;
    if (grant->shared)
        return found == 1;
    return found > 0;
}

/* Grant the parts in a list such as "2/8,0/8)", which has an entry for each GPU of the node.
 * Return false if the list is malformed. */
static bool parse_fractions(const char *at, struct grant *grant)
{
    for (size_t i = 0; i < NODE_GRES_MAX && *at != ')'; i++) {
        struct reading parts = text_take_number(&at);

        if (!parts.known || *at != '/')
            return false;
        at++;
        grant->parts[i] += parts.value;
        grant->of[i] = text_take_number(&at).value;
        if (*at == ',')
            at++;
    }
    return *at == ')';
}

/* Add one entry of gres_detail to the grant: "gpu:a100:2(IDX:0-1)", "shard:2(IDX:0)",
 * "shard:2(2/8,0/8)", or one that is skipped, such as "nic(CNT:1)".  `bracket` is its "(".  Return
 * false if it does not say which GPUs it means. */
static bool parse_entry(const char *entry, const char *bracket, struct grant *grant)
{
    const char *last_colon = memrchr(entry, ':', (size_t)(bracket - entry));
    const char *indexes = text_after(bracket, "(IDX:");
    char name[16];

    field_copy((struct field){.text = entry, .length = strcspn(entry, ":(")}, name, sizeof(name));
    if (!text_list_has("gpu,shard,mps", name))
        return true;
    grant->shared = strcmp(name, "gpu") != 0;
    grant->kind = SHARING_SHARD;
    if (strcmp(name, "mps") == 0)
        grant->kind = SHARING_MPS;
    if (!last_colon)
        return true;

    const char *digits = last_colon + 1;
    uint64_t count = text_take_number(&digits).value;
    if (count == 0)
        return true;
    if (indexes)
        return parse_indexes(indexes, count, grant);
    return parse_fractions(bracket + 1, grant);
}

/* Fill the grant from one node's gres_detail.  Return 0, or -1 if an entry is unclear. */
static int parse_detail(const char *detail, struct grant *grant, struct err *err)
{
    const char *at = detail;
    const char *bracket;

    while ((bracket = strchr(at, '(')) != NULL) {
        if (!parse_entry(at, bracket, grant))
            return err_set(err, 0, "cannot tell which GPUs '%s' means", detail);
        at = bracket + strcspn(bracket, ")");
        if (*at == ')')
            at++;
        if (*at == ',')
            at++;
    }
    return 0;
}

/* Return the job's entry in squeue's answer, or NULL.  Slurm 22.05 ignores -j, and lists all. */
static const json_t *find_job(const json_t *answer, uint32_t job)
{
    const json_t *entry;
    size_t i;

    json_array_foreach (json_object_get(answer, "jobs"), i, entry)
        if (json_real_at(entry, "job_id") == job)
            return entry;
    return NULL;
}

/* Fail because the job is not listed, with the first error in the answer.  With the controller
 * down, Slurm 22.05 says so only there. */
static int fail_as_unlisted(const json_t *answer, uint32_t job, struct err *err)
{
    const json_t *complaint = json_array_get(json_object_get(answer, "errors"), 0);
    const char *why = json_text_at(complaint, "error");

    if (!complaint)
        return err_set(err, 0, "squeue did not list job %" PRIu32, job);
    if (!*why)
        why = json_text_at(complaint, "description");
    return err_set(err, 0, "squeue did not list job %" PRIu32 ": %s", job, why);
}

/* Return the host list of the nodes that the job began with, wherever this release puts it.
 * gres_detail has an entry for each of them, in this order. */
static const char *nodes_of(const json_t *entry)
{
    const json_t *resources = json_object_get(entry, "job_resources");
    const char *nodes = json_text_at(resources, "nodes");

    if (!*nodes)
        nodes = json_text_at(json_object_get(resources, "nodes"), "list");
    if (!*nodes)
        nodes = json_text_at(entry, "nodes");
    return nodes;
}

/* Return true if the job runs and is not ending.  Its state is a word or a list of words. */
static bool is_running(const json_t *entry)
{
    AUTO_FREE char *state = json_dumps(json_object_get(entry, "job_state"), JSON_ENCODE_ANY);

    return state && strstr(state, "RUNNING") && !strstr(state, "COMPLETING");
}

/* Fill the grant from the job's entry in squeue's answer.  Return 0 or -1, as grant_ask() does. */
static int parse_job(const json_t *entry, uint32_t job, const char *node, struct grant *grant,
                     struct err *err)
{
    AUTO_HOSTLIST struct hostlist nodes = {0};
    const json_t *details = json_object_get(entry, "gres_detail");
    size_t detail_count = json_array_size(details);
    uint64_t index;

    if (hostlist_parse(nodes_of(entry), &nodes, NULL) != 0 || !hostlist_find(&nodes, node, &index))
        return err_set(err, 0, "squeue does not list %s among the nodes of job %" PRIu32, node,
                       job);
    if (!json_is_array(details) || (detail_count > 0 && detail_count != nodes.count))
        return err_set(err, 0, "squeue gave no gres_detail for each node of job %" PRIu32, job);

    /* A job that is ending has no details any more, and may still be saving its work. */
    if (detail_count == 0 && !is_running(entry)) {
        err_format(err, 0, "job %" PRIu32 " is not running", job);
        if (err)
            err->code = ESRCH;
        return -1;
    }

    const char *detail = json_string_value(json_array_get(details, index));
    return parse_detail(text_or(detail, ""), grant, err);
}

int grant_parse(const char *json, uint32_t job, const char *node, struct grant *grant,
                struct err *err)
{
    AUTO_BUF struct buf clean = {0};
    json_error_t error;

    /* One byte of any listed job's name would otherwise make the whole of it unreadable. */
    escape_utf8(&clean, json);
    *grant = (struct grant){0};

    AUTO_JSON json_t *answer =
        json_parse(buf_text(&clean), clean.size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    if (!answer)
        return err_set(err, 0, "squeue --json printed no JSON: %s", error.text);

    const json_t *entry = find_job(answer, job);
    if (!entry)
        return fail_as_unlisted(answer, job, err);
    return parse_job(entry, job, node, grant, err);
}

int grant_ask(const struct slurm_site *site, uint32_t job, const char *node, int64_t deadline_us,
              struct grant *grant, struct err *err)
{
    char id[16];
    const char *const argv[] = {"squeue", "--json", "--all", "-j", id, NULL};
    AUTO_BUF struct buf answer = {0};

    text_format(id, sizeof(id), "%" PRIu32, job);
    if (slurm_ask(site, argv, deadline_us, &answer, err) != 0)
        return -1;
    return grant_parse(buf_text(&answer), job, node, grant, err);
}

bool grant_has_any(const struct grant *grant)
{
    for (size_t i = 0; i < NODE_GRES_MAX; i++)
        if (grant->parts[i] > 0)
            return true;
    return false;
}
