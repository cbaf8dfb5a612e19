#include "slurm/query/node.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "slurm/query/parts.h"

enum { NODE_ARGUMENT_SIZE = 256 };

/* Return the first line that starts with `key`, however far it is indented, or NULL.  Free text
 * comes after both State and Reason, so a line that it forges is never the first. */
static const char *find_line(const char *text, const char *key)
{
    for (const char *line = text; line; line = text_next_line(line))
        if (show_line_is(line, strspn(line, " "), key))
            return line;
    return NULL;
}

/* Cut off the " [USER@TIME]" that Slurm adds to a reason. */
static void remove_stamp(char *reason)
{
    char *stamp = strrchr(reason, '[');

    if (stamp && stamp > reason && strchr(stamp, '@'))
        stamp[-1] = '\0';
}

bool slurm_node_parse_state(const char *text, struct slurm_node_state *state)
{
    const char *state_line = find_line(text, "State");
    const char *reason_line = find_line(text, "Reason");
    char flags[256];

    *state = (struct slurm_node_state){0};
    if (!state_line)
        return false;
    field_copy(show_line_get(state_line, "State"), flags, sizeof(flags));

    bool down_or_failing = text_after(flags, "DOWN") || strstr(flags, "FAIL");
    state->drained = strstr(flags, "DRAIN") != NULL;
    state->rebooting = strstr(flags, "REBOOT") != NULL;
    state->taken_out = state->drained || state->rebooting || down_or_failing;
    if (reason_line) {
        field_copy(show_line_get(reason_line, "Reason"), state->reason, sizeof(state->reason));
        remove_stamp(state->reason);
    }
    return true;
}

int slurm_node_get_state(const struct slurm_site *site, const char *node, int64_t deadline_us,
                         struct slurm_node_state *state, struct err *err)
{
    const char *const argv[] = {"scontrol", "show", "node", node, NULL};
    AUTO_BUF struct buf answer = {0};

    if (slurm_ask_named(site, argv, deadline_us, &answer, err) != 0)
        return -1;
    if (!slurm_node_parse_state(buf_text(&answer), state))
        return err_set(err, 0, "the controller did not say what state the node is in");
    return 0;
}

int slurm_node_drain(const struct slurm_site *site, const char *node, const char *reason,
                     int64_t deadline_us, struct err *err)
{
    char name[NODE_ARGUMENT_SIZE], why[SLURM_REASON_SIZE + 8];
    const char *const argv[] = {"scontrol", "update", name, "State=DRAIN", why, NULL};

    text_format(name, sizeof(name), "NodeName=%s", node);
    text_format(why, sizeof(why), "Reason=%s", reason);
    return slurm_ask_named(site, argv, deadline_us, NULL, err);
}

int slurm_node_undrain(const struct slurm_site *site, const char *node, int64_t deadline_us,
                       struct err *err)
{
    char name[NODE_ARGUMENT_SIZE];
    /* State=RESUME would also lift a DOWN. */
    const char *const argv[] = {"scontrol", "update", name, "State=UNDRAIN", NULL};

    text_format(name, sizeof(name), "NodeName=%s", node);
    return slurm_ask_named(site, argv, deadline_us, NULL, err);
}

uint64_t slurm_node_parse_reasons(const char *text, const char *prefix)
{
    struct field rows = field_of(text);
    struct field counted = field_of("");
    uint64_t count = 0;

    while (rows.length > 0) {
        struct field row, node;

        field_take(&rows, "\n", &row);
        field_take(&row, " ", &node);

        /* A node is listed once for each of its partitions. */
        bool repeats =
            node.length == counted.length && memcmp(node.text, counted.text, node.length) == 0;
        if (!repeats && field_starts_with(row, prefix)) {
            counted = node;
            count++;
        }
    }
    return count;
}

int slurm_node_count_reasons(const struct slurm_site *site, const char *prefix, int64_t deadline_us,
                             uint64_t *count, struct err *err)
{
    const char *const argv[] = {"sinfo", "-h", "-a", "-N", "-o", "%N %E", NULL};
    AUTO_BUF struct buf answer = {0};

    if (slurm_ask_named(site, argv, deadline_us, &answer, err) != 0)
        return -1;
    *count = slurm_node_parse_reasons(buf_text(&answer), prefix);
    return 0;
}

int slurm_node_list_jobs(const struct slurm_site *site, const char *node, int64_t deadline_us,
                         struct slurm_job_ids *jobs, struct err *err)
{
    const char *const argv[] = {"squeue", "-h", "-a", "-w", node, "-o", "%A", NULL};
    AUTO_BUF struct buf answer = {0};

    if (slurm_ask_named(site, argv, deadline_us, &answer, err) != 0)
        return -1;

    struct field rows = field_of(buf_text(&answer));
    while (rows.length > 0) {
        uint64_t *id = array_push(&jobs->ids, &jobs->count, sizeof(*id));
        struct field row;

        if (!id)
            return err_set(err, ENOMEM, "cannot list the node's jobs");
        field_take(&rows, "\n", &row);
        *id = field_number(row).value;
    }
    return 0;
}

bool slurm_job_ids_has(const struct slurm_job_ids *jobs, uint32_t job)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (jobs->ids[i] == job)
            return true;
    return false;
}

void slurm_job_ids_free(struct slurm_job_ids *jobs)
{
    free(jobs->ids);
    *jobs = (struct slurm_job_ids){0};
}
