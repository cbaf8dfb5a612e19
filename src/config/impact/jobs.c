/* Which of the cluster's jobs each change ends, and whether they are then requeued. */
#include "config/impact/parts.h"

#include "slurm/hostlist.h"

enum hit { MISSED, PERHAPS, REQUEUED, KILLED };

struct search {
    const struct impact_change *change;
    struct namemap nodes; /* the change's */
    const struct conf_node *found;
};

static int visit_node(const char *name, void *arg)
{
    struct search *search = arg;

    return (search->found = namemap_get(&search->nodes, name)) != NULL;
}

/* A list that cannot be read might hold any node. */
static bool touches(struct search *search, const char *nodes)
{
    AUTO_HOSTLIST struct hostlist list = {0};

    search->found = search->change->nodes.items[0];
    return hostlist_parse(nodes, &list, NULL) != 0 || list.count > CONF_MAX_NODES ||
           hostlist_each(&list, visit_node, search);
}

/* Requests are spelled gpu:2, gres:gpu:a100:2 or gres/gpu=2, by release. */
static struct conf_gres_list requests_of(const struct impact *impact, const struct queue_job *job)
{
    struct texts entries = arena_split(impact->arena, job->requests);
    struct buf plain = {0};

    list_each (entry, entries)
        buf_printf(&plain, "%s,", text_after(entry, "gres:") ?: text_after(entry, "gres/") ?: entry);
    for (char *at = plain.data; at && (at = strchr(at, '='));)
        *at = ':';
    return conf_parse_gres(impact->arena, arena_take(impact->arena, &plain));
}

/* An exclusive job holds all that its nodes have, and a share is part of a GPU. */
static enum hit holds(const struct impact *impact, const struct search *search,
                      const struct queue_job *job)
{
    const struct impact_change *change = search->change;
    struct conf_gres_list requests = requests_of(impact, job), has = search->found->group->gres;
    bool only_type = !change->type || conf_gres_count(has, change->gres, change->type) ==
                                          conf_gres_count(has, change->gres, NULL);
    enum hit hit = job->is_exclusive ? REQUEUED : MISSED;

    list_each (request, requests) {
        bool is_share = conf_gres_is_share(request->name) && strcmp(change->gres, "gpu") == 0;

        if (request->count == 0 || (strcmp(request->name, change->gres) != 0 && !is_share))
            continue;
        if (!change->type ||
            (!is_share &&
             (request->type ? strcasecmp(request->type, change->type) == 0 : only_type)))
            hit = REQUEUED;
        else if (!request->type || is_share)
            hit = MAX(hit, PERHAPS);
    }
    return hit;
}

/* Up to 25.05, one missing name in a job's list is enough. */
static bool loses_partition(const struct impact *impact, const char *partition,
                            const struct queue_job *job)
{
    struct texts names = arena_split(impact->arena, job->partitions);
    bool named = false, another_stays = false;

    list_each (name, names) {
        named |= strcmp(name, partition) == 0;
        another_stays |= conf_find_partition(impact->new, name) != NULL;
    }
    return named && (impact->new->release < 2511 || !another_stays);
}

static enum hit hit_of(const struct impact *impact, struct search *search,
                       const struct queue_job *job)
{
    enum impact_reach reach = search->change->reach;

    if (reach == REACH_PER_JOB_GRES)
        return job->asks_per_job ? KILLED : MISSED;
    if (reach == REACH_PARTITION)
        return loses_partition(impact, search->change->partition, job) ? KILLED : MISSED;
    if (reach == REACH_GONE_NODES && touches(search, job->required_nodes))
        return KILLED;
    if (job->is_pending || !touches(search, job->nodes))
        return MISSED;
    if (reach == REACH_DOWN_NODES && strpbrk(job->nodes, "[,"))
        return PERHAPS; /* squeue does not show --no-kill */
    return reach == REACH_GRES ? holds(impact, search, job) : REQUEUED;
}

static void find_victims(struct impact *impact, struct impact_change *change,
                         struct impact_loss *losses)
{
    struct search search = {change, {0}, NULL};

    list_each (node, change->nodes)
        namemap_claim(impact->arena, &search.nodes, node->name, node);
    for (size_t i = 0; i < impact->cluster->jobs.count; i++) {
        const struct queue_job *job = impact->cluster->jobs.items[i];
        enum hit hit = hit_of(impact, &search, job);
        bool returns =
            hit != KILLED && job->is_batch && job->may_requeue && impact->new->release >= 2205;

        if (hit == MISSED)
            continue;
        if (!losses[i].job)
            list_add(impact->arena, impact->losses, &losses[i]);
        losses[i] = (struct impact_loss){
            job, MAX(losses[i].fate, returns ? IMPACT_REQUEUES : IMPACT_KILLS)};

        struct impact_victim *victim = ARENA_NEW(impact->arena, struct impact_victim);
        *victim = (struct impact_victim){&losses[i], hit != PERHAPS};
        list_add(impact->arena, change->victims, victim);
    }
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
    }
}
