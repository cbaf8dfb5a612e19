/* This file finds which of the cluster's jobs each change ends, and whether they are requeued. */
#include "config/impact/parts.h"

#include "slurm/hostlist.h"

/* What a change does to one job.  Slurm requeues a job that is ended, if the job allows that, but
 * never one that is killed. */
enum job_hit { HIT_MISSED, HIT_PERHAPS_ENDED, HIT_ENDED, HIT_PERHAPS_KILLED, HIT_KILLED };

/* A search for one change's nodes in jobs' host lists. */
struct node_search {
    const struct impact_change *change;
    struct namemap nodes; /* the change's, by name */
    const struct conf_node *found;
};

/* Return 1, which ends hostlist_each(), if `name` is one of the change's nodes. */
static int look_up_node(const char *name, void *arg)
{
    struct node_search *search = arg;

    search->found = namemap_get(&search->nodes, name);
    return search->found != NULL;
}

/* Return true if the host list has one of the change's nodes, and set search->found to it.  A list
 * that cannot be read might hold any node. */
static bool touches(struct node_search *search, const char *nodes)
{
    AUTO_HOSTLIST struct hostlist list = {0};

    search->found = search->change->nodes.items[0];
    if (hostlist_parse(nodes, &list, NULL) != 0 || list.count > CONF_MAX_NODES)
        return true;
    return hostlist_each(&list, look_up_node, search) != 0;
}

/* Return the generic resources that the job asks for.  By release, they are spelled gpu:2,
 * gres:gpu:a100:2 or gres/gpu=2. */
static struct conf_gres_list requests_of(const struct impact *impact, const struct queue_job *job)
{
    struct texts entries = arena_split(impact->arena, job->requests);
    struct buf joined = {0};

    list_each (entry, entries) {
        const char *rest = text_after(entry, "gres:");

        if (!rest)
            rest = text_after(entry, "gres/");
        buf_printf(&joined, "%s,", text_or(rest, entry));
    }

    char *text = arena_take(impact->arena, &joined);
    for (char *at = text; *at; at++)
        if (*at == '=')
            *at = ':';
    return conf_parse_gres(impact->arena, text);
}

/* Return what a change of a resource does to a job that made this request, and runs on `node`. */
static enum job_hit hit_by_request(const struct impact_change *change, const struct conf_node *node,
                                   const struct conf_gres *request)
{
    /* A share is part of a GPU, though nothing says of which. */
    bool is_share = conf_gres_is_share(request->name) && strcmp(change->gres, "gpu") == 0;

    if (request->count == 0 || (strcmp(request->name, change->gres) != 0 && !is_share))
        return HIT_MISSED;
    if (!change->type)
        return HIT_ENDED;
    if (is_share)
        return HIT_PERHAPS_ENDED;
    if (request->type) {
        if (strcasecmp(request->type, change->type) == 0)
            return HIT_ENDED;
        return HIT_MISSED;
    }

    /* The job asked for any type, so it surely holds this one only if the node has no other. */
    uint64_t of_type = conf_gres_count(node->group->gres, change->gres, change->type);
    if (of_type == conf_gres_count(node->group->gres, change->gres, NULL))
        return HIT_ENDED;
    return HIT_PERHAPS_ENDED;
}

/* Return what a change of a resource does to a job that runs on search->found. */
static enum job_hit hit_by_gres(const struct impact *impact, const struct node_search *search,
                                const struct queue_job *job)
{
    enum job_hit worst = HIT_MISSED;

    /* An exclusive job holds all that its nodes have. */
    if (job->is_exclusive)
        return HIT_ENDED;

    struct conf_gres_list requests = requests_of(impact, job);
    list_each (request, requests) {
        enum job_hit hit = hit_by_request(search->change, search->found, request);

        worst = MAX(worst, hit);
    }
    return worst;
}

/* Return true if the job fails when the partition is removed. */
static bool loses_partition(const struct impact *impact, const char *partition,
                            const struct queue_job *job)
{
    struct texts names = arena_split(impact->arena, job->partitions);
    bool named = false;
    bool another_stays = false;

    list_each (name, names) {
        if (strcmp(name, partition) == 0)
            named = true;
        if (conf_find_partition(impact->new, name))
            another_stays = true;
    }
    return named && (impact_needs_every_partition(impact) || !another_stays);
}

/* Return what a lower OverTimeLimit does to the job.  squeue does not say how far past its limit a
 * job is. */
static enum job_hit hit_by_overtime(const struct impact *impact, const struct impact_change *change,
                                    const struct queue_job *job)
{
    /* The partition that a job runs in comes first. */
    const char *partition =
        arena_copy(impact->arena, job->partitions, strcspn(job->partitions, ","));
    double minutes = impact_overtime_minutes(impact->new, partition);

    if (job->is_pending || !job->seconds_left.known || job->seconds_left.value > 0)
        return HIT_MISSED;
    if (change->partition && strcmp(change->partition, partition) != 0)
        return HIT_MISSED;
    if (minutes >= impact_overtime_minutes(impact->old, partition))
        return HIT_MISSED;
    if (minutes > 0)
        return HIT_PERHAPS_KILLED;
    return HIT_KILLED;
}

/* Return what search->change does to the job. */
static enum job_hit hit_of(const struct impact *impact, struct node_search *search,
                           const struct queue_job *job)
{
    enum impact_reach reach = search->change->reach;

    if (reach == REACH_EVERYBODY)
        return HIT_KILLED;
    if (reach == REACH_OVERDUE)
        return hit_by_overtime(impact, search->change, job);
    if (reach == REACH_INTERACTIVE) {
        if (job->is_pending || job->is_batch)
            return HIT_MISSED;
        return HIT_PERHAPS_KILLED;
    }
    if (reach == REACH_PER_JOB_GRES) {
        if (job->asks_per_job)
            return HIT_KILLED;
        return HIT_MISSED;
    }
    if (reach == REACH_PARTITION) {
        if (loses_partition(impact, search->change->partition, job))
            return HIT_KILLED;
        return HIT_MISSED;
    }
    if (reach == REACH_GONE_NODES && touches(search, job->required_nodes))
        return HIT_KILLED;
    if (job->is_pending || !touches(search, job->nodes))
        return HIT_MISSED;
    if (reach == REACH_DOWN_NODES && strpbrk(job->nodes, "[,"))
        return HIT_PERHAPS_ENDED; /* squeue does not show --no-kill */
    if (reach == REACH_GRES)
        return hit_by_gres(impact, search, job);
    return HIT_ENDED;
}

/* Return whether a job that is hit in this way is requeued or killed. */
static enum impact_effect fate_of(const struct impact *impact, const struct queue_job *job,
                                  enum job_hit hit)
{
    if (hit == HIT_KILLED || hit == HIT_PERHAPS_KILLED)
        return IMPACT_KILLS;
    if (job->is_batch && job->may_requeue && impact->new->release >= 2205)
        return IMPACT_REQUEUES;
    return IMPACT_KILLS;
}

/* List the jobs that the change ends.  `losses` has a place for each of the cluster's jobs. */
static void find_victims(struct impact *impact, struct impact_change *change,
                         struct impact_loss *losses)
{
    struct node_search search = {.change = change};

    list_each (node, change->nodes)
        namemap_claim(impact->arena, &search.nodes, node->name, node);
    for (size_t i = 0; i < impact->cluster->jobs.count; i++) {
        const struct queue_job *job = impact->cluster->jobs.items[i];
        struct impact_loss *loss = &losses[i];
        enum job_hit hit = hit_of(impact, &search, job);

        if (hit == HIT_MISSED)
            continue;
        if (!loss->job) {
            loss->job = job;
            list_add(impact->arena, impact->losses, loss);
        }

        enum impact_effect fate = fate_of(impact, job, hit);
        loss->fate = MAX(loss->fate, fate);

        struct impact_victim *victim = ARENA_NEW(impact->arena, struct impact_victim);
        victim->loss = loss;
        victim->certain = hit == HIT_ENDED || hit == HIT_KILLED;
        if (victim->certain)
            loss->certain = true;
        list_add(impact->arena, change->victims, victim);
    }
}

/* Return true if the change may end running jobs that cannot be named: squeue shows the partition
 * that a job runs in, but not the others that it was submitted to. */
static bool may_end_unseen_jobs(const struct impact *impact, const struct impact_change *change)
{
    if (change->reach != REACH_PARTITION || !impact_needs_every_partition(impact))
        return false;
    list_each (job, impact->cluster->jobs)
        if (!job->is_pending && !loses_partition(impact, change->partition, job))
            return true;
    return false;
}

void impact_jobs(struct impact *impact)
{
    struct impact_loss *losses =
        arena_alloc(impact->arena, impact->cluster->jobs.count * sizeof(*losses));

    list_each (change, impact->changes)
        if (change->reach != REACH_NOBODY)
            find_victims(impact, change, losses);
    if (impact->cluster->hides_jobs) {
        list_add(impact->arena, impact->remarks,
                 "PrivateData hides other users' jobs from you, so these lists may lack some. Run "
                 "this as root or as Slurm's user.");
        return;
    }
    list_each (change, impact->changes) {
        if (change->reach != REACH_NOBODY)
            change->effect = IMPACT_NONE;
        list_each (victim, change->victims)
            change->effect = MAX(change->effect, victim->loss->fate);
        if (!may_end_unseen_jobs(impact, change))
            continue;
        change->detail = impact_text(impact,
                                     "%s So does a job that runs elsewhere but was submitted to it "
                                     "too, which squeue does not show; the steps below save those.",
                                     change->detail);
        if (change->effect == IMPACT_NONE)
            change->effect = IMPACT_UNKNOWN;
    }
}
