/* This file works out the order of steps that loses no job. */
#include "config/impact/parts.h"

#include "base/escape.h"

enum { LONGEST_JOB_LIST = 400 };

/* What must be free of jobs before the changes are applied. */
struct drain_list {
    struct texts nodes, partitions;
    struct texts resumed_nodes; /* those of `nodes` that take jobs again afterwards */
    bool has_unknown;           /* a change is not understood, and no draining is known to help */
};

static struct impact_step *add_step(const struct impact *impact, struct impact_steps *steps,
                                    const char *text)
{
    struct impact_step *step = ARENA_NEW(impact->arena, struct impact_step);

    step->text = text;
    list_add(impact->arena, *steps, step);
    return step;
}

/* Add to the step a command with `word` in it.  The word comes from the files, so it is quoted for
 * the shell. */
static void add_command(const struct impact *impact, struct impact_step *step, const char *before,
                        const char *word, const char *after)
{
    struct buf command = {0};

    buf_puts(&command, before);
    escape_shell(&command, word);
    buf_puts(&command, after);
    list_add(impact->arena, step->commands, arena_take(impact->arena, &command));
}

/* Add a step with one command that holds nothing from the files. */
static void add_fixed_step(const struct impact *impact, struct impact_steps *steps,
                           const char *text, const char *command)
{
    struct impact_step *step = add_step(impact, steps, text);

    list_add(impact->arena, step->commands, command);
}

static bool needs_empty_cluster(const struct impact *impact)
{
    list_each (change, impact->changes)
        if (change->needs_empty_cluster)
            return true;
    return false;
}

/* Return what must be drained.  That includes places where no job is hit now, since one may start
 * there before the change is made. */
static struct drain_list find_drains(const struct impact *impact)
{
    struct drain_list drains = {0};

    if (needs_empty_cluster(impact)) {
        list_each (partition, impact->old->partitions)
            list_add(impact->arena, drains.partitions, partition->name);
        return drains;
    }
    list_each (change, impact->changes) {
        bool unknown =
            change->effect == IMPACT_UNKNOWN && !change->finding && change->reach == REACH_NOBODY;

        if (unknown && change->nodes.count == 0)
            drains.has_unknown = true;
        if (change->reach == REACH_PARTITION)
            list_add(impact->arena, drains.partitions, change->partition);
        if (!unknown && change->reach == REACH_NOBODY)
            continue;
        list_each (node, change->nodes) {
            list_add(impact->arena, drains.nodes, node->name);
            if (conf_find_node(impact->new, node->name) && change->reach != REACH_DOWN_NODES)
                list_add(impact->arena, drains.resumed_nodes, node->name);
        }
    }
    return drains;
}

struct reading impact_seconds_to_wait(const struct impact *impact)
{
    struct reading longest = reading_of(0);

    list_each (loss, impact->losses) {
        if (loss->job->is_pending)
            continue;
        if (!loss->job->seconds_left.known)
            return loss->job->seconds_left;
        reading_keep_max(&longest, loss->job->seconds_left);
    }
    return longest;
}

/* Return the text of the step that waits for the affected jobs. */
static const char *describe_wait(const struct impact *impact, time_t now)
{
    struct reading seconds = impact_seconds_to_wait(impact);
    time_t end = now + (time_t)seconds.value;
    struct tm local;
    char when[64] = "";
    const char *extra = "";

    if (!impact->cluster || impact->losses.count == 0 || (seconds.known && seconds.value == 0))
        return "Wait until this lists no job:";
    if (!seconds.known)
        return "Wait for the jobs. One has no time limit, so ask its owner when it ends. This "
               "lists what is left:";
    list_each (loss, impact->losses)
        if (strcmp(loss->job->state, "SUSPENDED") == 0)
            extra = ", plus the time that any stays suspended";
    if (localtime_r(&end, &local))
        strftime(when, sizeof(when), "%Y-%m-%d %H:%M %Z", &local);
    return impact_text(
        impact,
        "Wait for the jobs. The last affected one ends by %s, in %s%s. This lists what is left:",
        when, units_duration((double)seconds.value).text, extra);
}

/* Return the waiting jobs that would be lost, as in " (12, 13)", or "" if there are none. */
static const char *list_waiting_jobs(const struct impact *impact)
{
    struct buf list = {0};
    const char *separator = " (";

    list_each (loss, impact->losses) {
        if (!loss->job->is_pending)
            continue;
        buf_printf(&list, "%s%s", separator, loss->job->label);
        separator = ", ";
        if (list.size >= LONGEST_JOB_LIST) {
            buf_puts(&list, " and more");
            break;
        }
    }
    if (list.size > 0)
        buf_puts(&list, ")");
    return arena_take(impact->arena, &list);
}

static bool has_reach(const struct impact *impact, enum impact_reach reach)
{
    list_each (change, impact->changes)
        if (change->reach == reach)
            return true;
    return false;
}

/* Add a step that moves the waiting jobs which name something that goes, if there may be any. */
static void add_moving(const struct impact *impact, struct impact_steps *steps)
{
    if (!has_reach(impact, REACH_PARTITION) && !has_reach(impact, REACH_GONE_NODES))
        return;

    const char *jobs = list_waiting_jobs(impact);
    if (impact->cluster && jobs[0] == '\0')
        return;

    const char *text = impact_text(
        impact,
        "Move the waiting jobs that name a partition or node that goes%s, or let them run first:",
        jobs);
    add_fixed_step(impact, steps, text, "scontrol update JobId=ID Partition=OTHER ReqNodeList=");
}

/* Add the steps that drain the nodes and partitions, and wait until they are empty. */
static void add_emptying(const struct impact *impact, const struct drain_list *drains, time_t now,
                         struct impact_steps *steps)
{
    const char *nodes = conf_fold(impact->arena, drains->nodes);
    const char *partitions = NULL;
    struct impact_step *step = add_step(impact, steps, "Keep new jobs away:");

    if (nodes[0] != '\0')
        add_command(impact, step, "scontrol update NodeName=", nodes, " State=DRAIN Reason=change");
    list_each (name, drains->partitions) {
        add_command(impact, step, "scontrol update PartitionName=", name, " State=DRAIN");
        partitions = conf_list_with(impact->arena, partitions, name);
    }
    add_moving(impact, steps);
    step = add_step(impact, steps, describe_wait(impact, now));
    if (nodes[0] != '\0')
        add_command(impact, step, "squeue --all --nodelist=", nodes, "");
    if (partitions)
        add_command(impact, step, "squeue --all --partition=", partitions, "");
}

/* Add a step that deletes the partitions which go.  That strikes them from the lists of the jobs
 * that run elsewhere, which would otherwise fail. */
static void add_deletion(const struct impact *impact, struct impact_steps *steps)
{
    if (!has_reach(impact, REACH_PARTITION) || !impact_needs_every_partition(impact))
        return;

    struct impact_step *step = add_step(impact, steps,
                                        "Delete each partition that goes, which saves the jobs "
                                        "that run elsewhere but name it too:");
    list_each (change, impact->changes)
        if (change->reach == REACH_PARTITION)
            add_command(impact, step, "scontrol delete PartitionName=", change->partition, "");
}

/* Add the steps that save the jobs which a shorter timer would end.  Draining does not help. */
static void add_timer_steps(const struct impact *impact, struct impact_steps *steps)
{
    if (has_reach(impact, REACH_OVERDUE))
        add_fixed_step(impact, steps,
                       "Give each job that is past its limit the time that it still needs:",
                       "scontrol update JobId=ID TimeLimit=+MINUTES");
    if (has_reach(impact, REACH_INTERACTIVE))
        add_step(impact, steps,
                 "Make sure that no firewall keeps the controller from salloc and srun on the "
                 "login hosts, or wait until no interactive job runs.");
}

/* Return the folder in which slurmctld saves its state. */
static const char *state_folder(const struct conf *conf)
{
    return conf_text(conf_setting(conf, "StateSaveLocation"), "/var/spool");
}

/* Add the step that takes the saved state along to a new StateSaveLocation. */
static void add_state_copy(const struct impact *impact, struct impact_steps *steps)
{
    struct impact_step *step = add_step(impact, steps, "On its host, copy the saved state:");
    struct buf copy = {0};

    add_command(impact, step, "mkdir -p -- ", state_folder(impact->new), "");
    buf_puts(&copy, "cp -aT -- ");
    escape_shell(&copy, state_folder(impact->old));
    buf_puts(&copy, " ");
    add_command(impact, step, arena_take(impact->arena, &copy), state_folder(impact->new), "");
}

static void add_restart(const struct impact *impact, struct impact_steps *steps)
{
    const char *stop = "Stop the controller.";

    if (impact->crashes_reconfigure)
        stop = "Stop the controller. Do not reconfigure: that would crash it.";
    add_fixed_step(impact, steps, stop, "systemctl stop slurmctld");
    if (has_reach(impact, REACH_EVERYBODY))
        add_state_copy(impact, steps);
    add_fixed_step(impact, steps, "Put the new files on every host, and on each node:",
                   "systemctl restart slurmd");
    add_fixed_step(impact, steps,
                   "Start the controller, and never with -c, which deletes every job.",
                   "systemctl start slurmctld");
}

struct impact_steps impact_procedure(const struct impact *impact, time_t now)
{
    struct impact_steps steps = {0};
    struct impact_step *step;

    if (impact->has_errors) {
        step =
            add_step(impact, &steps, "Do not apply this. Mend the errors first; this shows how:");
        add_command(impact, step, "gpuward lint ", impact->new->files[SLURM_CONF]->path, "");
        return steps;
    }
    if (impact->is_refused) {
        add_step(impact, &steps,
                 "Do not apply this while the cluster has jobs: keep the old ClusterName.");
        return steps;
    }

    struct drain_list drains = find_drains(impact);
    if (drains.has_unknown)
        add_step(impact, &steps,
                 "Look up the unknown changes in Slurm's manual, or leave them until no job runs.");
    if (drains.nodes.count > 0 || drains.partitions.count > 0)
        add_emptying(impact, &drains, now, &steps);
    add_deletion(impact, &steps);
    add_timer_steps(impact, &steps);
    if (impact->means == MEANS_RECONFIGURE)
        add_fixed_step(impact, &steps,
                       "Put the new files on every host, then:", "scontrol reconfigure");
    else if (impact->means == MEANS_RESTART)
        add_restart(impact, &steps);
    if (drains.resumed_nodes.count > 0) {
        const char *nodes = conf_fold(impact->arena, drains.resumed_nodes);

        step = add_step(impact, &steps, "Open the nodes again:");
        add_command(impact, step, "scontrol update NodeName=", nodes, " State=RESUME");
    }
    return steps;
}
