/* The order of steps that loses no job. */
#include "config/impact/parts.h"

#include "base/escape.h"

struct holds {
    bool everything, unknown;
    struct texts nodes, returning, partitions;
};

static struct impact_step *add_step(const struct impact *impact, struct impact_steps *steps,
                                    const char *text)
{
    struct impact_step *step = ARENA_NEW(impact->arena, struct impact_step);

    step->text = text;
    list_add(impact->arena, *steps, step);
    return step;
}

/* `word` comes from the files, so it is quoted for the shell. */
static void add_command(const struct impact *impact, struct impact_step *step, const char *before,
                        const char *word, const char *after)
{
    struct buf command = {0};

    buf_puts(&command, before);
    if (word)
        escape_shell(&command, word);
    buf_puts(&command, after);
    list_add(impact->arena, step->commands, arena_take(impact->arena, &command));
}

/* Also where no job is hit now, since one may start before the change is made. */
static struct holds find_holds(const struct impact *impact)
{
    struct holds holds = {0};

    list_each (change, impact->changes) {
        bool unknown = change->effect == IMPACT_UNKNOWN && !change->finding;

        holds.everything |= change->needs_empty_cluster;
        holds.unknown |= unknown && change->nodes.count == 0 && !change->needs_empty_cluster;
        if (change->reach == REACH_PARTITION)
            list_add(impact->arena, holds.partitions, change->partition);
        for (size_t i = 0; (unknown || change->reach != REACH_NOBODY) && i < change->nodes.count;
             i++) {
            const char *name = change->nodes.items[i]->name;

            list_add(impact->arena, holds.nodes, name);
            if (conf_find_node(impact->new, name) && change->reach != REACH_DOWN_NODES)
                list_add(impact->arena, holds.returning, name);
        }
    }
    if (holds.everything) {
        holds = (struct holds){.everything = true};
        list_each (partition, impact->old->partitions)
            list_add(impact->arena, holds.partitions, partition->name);
    }
    return holds;
}

struct reading impact_seconds_to_wait(const struct impact *impact)
{
    struct reading longest = reading_of(0);

    list_each (loss, impact->losses) {
        if (!loss->job->is_pending && !loss->job->seconds_left.known)
            return loss->job->seconds_left;
        if (!loss->job->is_pending)
            reading_keep_max(&longest, loss->job->seconds_left);
    }
    return longest;
}

static const char *describe_wait(const struct impact *impact, time_t now)
{
    struct reading seconds = impact_seconds_to_wait(impact);
    time_t end = now + (time_t)seconds.value;
    struct tm local;
    char when[64] = "";
    bool suspended = false;

    if (!impact->cluster || impact->losses.count == 0 || (seconds.known && seconds.value == 0))
        return "Wait until this lists no job:";
    if (!seconds.known)
        return "Wait for the jobs. One has no time limit, so ask its owner when it ends. This "
               "lists what is left:";
    list_each (loss, impact->losses)
        suspended |= strcmp(loss->job->state, "SUSPENDED") == 0;
    if (localtime_r(&end, &local))
        strftime(when, sizeof(when), "%Y-%m-%d %H:%M %Z", &local);
    return impact_text(
        impact,
        "Wait for the jobs. The last affected one ends by %s, in %s%s. This lists what is left:",
        when, units_duration((double)seconds.value).text,
        suspended ? ", plus the time that any stays suspended" : "");
}

static void add_rescue(const struct impact *impact, struct impact_steps *steps)
{
    struct buf ids = {0};
    bool at_risk = false;

    list_each (change, impact->changes)
        at_risk |= change->reach == REACH_PARTITION || change->reach == REACH_GONE_NODES;
    list_each (loss, impact->losses)
        if (loss->job->is_pending && ids.size < 400)
            buf_printf(&ids, "%s%s", ids.size > 0 ? ", " : " (", loss->job->label);
    buf_puts(&ids, ids.size >= 400 ? " and more)" : ids.size > 0 ? ")" : "");

    const char *named = arena_take(impact->arena, &ids);
    if (at_risk && (*named || !impact->cluster))
        add_command(impact,
                    add_step(impact, steps,
                             impact_text(impact,
                                         "Move the waiting jobs that name a partition or node that "
                                         "goes%s, or let them run first:",
                                         named)),
                    "scontrol update JobId=ID Partition=OTHER ReqNodeList=", NULL, "");
}

static void add_emptying(const struct impact *impact, const struct holds *holds, time_t now,
                         struct impact_steps *steps)
{
    const char *nodes = conf_fold(impact->arena, holds->nodes), *partitions = NULL;
    struct impact_step *step = add_step(impact, steps, "Keep new jobs away:");

    if (*nodes)
        add_command(impact, step, "scontrol update NodeName=", nodes, " State=DRAIN Reason=change");
    list_each (name, holds->partitions) {
        add_command(impact, step, "scontrol update PartitionName=", name, " State=DRAIN");
        partitions = conf_list_with(impact->arena, partitions, name);
    }
    add_rescue(impact, steps);
    step = add_step(impact, steps, describe_wait(impact, now));
    if (*nodes)
        add_command(impact, step, "squeue --all --nodelist=", nodes, "");
    if (partitions)
        add_command(impact, step, "squeue --all --partition=", partitions, "");
}

static void add_application(const struct impact *impact, struct impact_steps *steps)
{
    if (impact->means == MEANS_RECONFIGURE) {
        add_command(impact, add_step(impact, steps, "Put the new files on every host, then:"),
                    "scontrol reconfigure", NULL, "");
        return;
    }
    add_command(impact,
                add_step(impact, steps,
                         impact->crashes_reconfigure
                             ? "Stop the controller. Do not reconfigure: that would crash it."
                             : "Stop the controller."),
                "systemctl stop slurmctld", NULL, "");
    add_command(impact,
                add_step(impact, steps, "Put the new files on every host, and on each node:"),
                "systemctl restart slurmd", NULL, "");
    add_command(impact,
                add_step(impact, steps,
                         "Start the controller, and never with -c, which deletes every job."),
                "systemctl start slurmctld", NULL, "");
}

struct impact_steps impact_procedure(const struct impact *impact, time_t now)
{
    struct impact_steps steps = {0};
    struct holds holds = find_holds(impact);

    if (impact->has_errors || impact->is_refused) {
        struct impact_step *step = add_step(
            impact, &steps,
            impact->has_errors
                ? "Do not apply this. Mend the errors first; this shows how:"
                : "Do not apply this while the cluster has jobs: keep the old ClusterName.");

        if (impact->has_errors)
            add_command(impact, step, "gpuward lint ", impact->new->files[SLURM_CONF]->path, "");
        return steps;
    }
    if (holds.unknown)
        add_step(impact, &steps,
                 "Look up the unknown changes in Slurm's manual, or leave them until no job runs.");
    if (holds.nodes.count + holds.partitions.count > 0)
        add_emptying(impact, &holds, now, &steps);
    if (impact->means != MEANS_NONE)
        add_application(impact, &steps);
    if (holds.returning.count > 0)
        add_command(impact, add_step(impact, &steps, "Open the nodes again:"),
                    "scontrol update NodeName=", conf_fold(impact->arena, holds.returning),
                    " State=RESUME");
    return steps;
}
