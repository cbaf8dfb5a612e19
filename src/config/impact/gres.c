/* Changes of a node's generic resources, in its Gres= and in gres.conf. */
#include "config/impact/parts.h"

/* What is not in GresTypes does not exist. */
static uint64_t count_of(const struct conf *conf, const struct conf_node *node, const char *name,
                         const char *type)
{
    return conf_list_has(conf_text(conf_setting(conf, "GresTypes"), NULL), name)
               ? conf_gres_count(node->group->gres, name, type)
               : 0;
}

static bool has_files(const struct conf *conf, const struct conf_node *node, const char *name)
{
    struct conf_devices devices = conf_devices_of(conf, node);

    list_each (device, devices)
        if (strcasecmp(device->name, name) == 0 && device->file)
            return !conf_gres_is_share(name);
    return strcmp(name, "gpu") == 0;
}

static void compare_count(struct impact *impact, struct conf_node *old, const struct conf_node *new,
                          const char *name)
{
    uint64_t from = count_of(impact->old, old, name, NULL),
             to = count_of(impact->new, new, name, NULL);
    struct impact_change change = {.means = impact_restart_if_old(impact), .gres = name};

    if (from == to)
        return;
    change.text =
        impact_text(impact, "The count of %s goes from %" PRIu64 " to %" PRIu64, name, from, to);
    if (from > 0 && has_files(impact->old, old, name)) {
        change.detail =
            "Every job that holds one there is ended, whether the count grows or shrinks.";
        change.says = impact_text(impact, "Killing job: gres/%s count mismatch on node", name);
        change.effect = IMPACT_KILLS;
        change.reach = REACH_GRES;
    } else if (from > 0) {
        change.detail = "If jobs hold some, Slurm may drain the node or count them wrongly.";
        change.says = "count changed and jobs are using them";
        change.effect = IMPACT_UNKNOWN;
    }
    impact_add(impact, old, change);
}

static void compare_type(struct impact *impact, struct conf_node *old, const struct conf_node *new,
                         const struct conf_gres *gres)
{
    const char *name = gres->name, *type = gres->type ?: "";
    uint64_t from = count_of(impact->old, old, name, type),
             to = count_of(impact->new, new, name, type);
    struct impact_change change = {
        .means = impact_restart_if_old(impact), .gres = name, .type = type};

    if (to >= from ||
        count_of(impact->old, old, name, NULL) != count_of(impact->new, new, name, NULL))
        return;
    change.text = !*type ? impact_text(impact, "%s gets a type", name)
                  : to > 0
                      ? impact_text(impact, "Some of %s:%s get another type", name, type)
                      : impact_text(impact, "The type %s:%s is renamed or dropped", name, type);
    if (to > 0 || !*type) {
        change.detail = "Slurm keeps the jobs, but may drain the node or count them wrongly.";
        change.effect = IMPACT_UNKNOWN;
    } else if (impact->new->release >= 2311) {
        change.detail = "Every job that holds one of that type is ended, and one that asks for it "
                        "never starts.";
        change.says =
            impact_text(impact, "Killing job: gres/%s type %s not found on node", name, type);
        change.effect = IMPACT_KILLS;
        change.reach = REACH_GRES;
    } else {
        change.detail = "Jobs go on, but one that waits for that type never starts. A reconfigure "
                        "would drain the node.";
    }
    impact_add(impact, old, change);
}

/* The values of some keys for each of a node's devices, so that the way they are spread over lines
 * does not count.  Resources that only one side has show by their count. */
static const char *describe(const struct impact *impact, const struct conf *conf,
                            const struct conf_node *node, const char *name, const char *keys)
{
    struct conf_devices devices = conf_devices_of(conf, node);
    struct texts wanted = arena_split(impact->arena, keys);
    struct buf text = {0};

    list_each (device, devices) {
        for (size_t i = 0; strcasecmp(device->name, name) == 0 && i < device->files.count; i++) {
            buf_puts(&text, device->files.items[i]);
            list_each (key, wanted)
                buf_printf(&text, " %s", conf_text(conf_own(device->line, key), ""));
        }
    }
    return arena_take(impact->arena, &text);
}

static bool differ(const struct impact *impact, const struct conf_node *old,
                   const struct conf_node *new, const char *name, const char *keys)
{
    return strcmp(describe(impact, impact->old, old, name, keys),
                  describe(impact, impact->new, new, name, keys)) != 0;
}

static void compare_devices(struct impact *impact, struct conf_node *old,
                            const struct conf_node *new, const char *name)
{
    enum impact_means means = impact_restart_if_old(impact);

    if (count_of(impact->old, old, name, NULL) != count_of(impact->new, new, name, NULL))
        return;
    if (differ(impact, old, new, name, ""))
        impact_add(impact, old,
                   (struct impact_change){
                       impact_text(impact, "The files of %s change in gres.conf", name),
                       "Running jobs keep their devices, which Slurm may then hand to others.",
                       .effect = IMPACT_UNKNOWN, .means = means});
    else if (differ(impact, old, new, name, "Flags"))
        impact_add(
            impact, old,
            (struct impact_change){impact_text(impact, "The Flags of %s change in gres.conf", name),
                                   .effect = IMPACT_UNKNOWN, .means = means});
    else if (differ(impact, old, new, name, "Cores,CPUs,Link,Links"))
        impact_add(impact, old,
                   (struct impact_change){
                       impact_text(impact, "The Cores or Links of %s change in gres.conf", name),
                       .means = means});
}

void impact_gres(struct impact *impact, struct conf_node *old, const struct conf_node *new)
{
    const char *detection = impact_difference(
        impact, "AutoDetect", conf_text(conf_autodetect_of(impact->old, old), NULL),
        conf_text(conf_autodetect_of(impact->new, new), NULL));
    struct namemap seen = {0};

    if (detection && new->group->gpus > 0)
        impact_add(
            impact, old,
            (struct impact_change){
                detection,
                "What the node then finds cannot be known from here; 'slurmd -G' there shows it.",
                .effect = IMPACT_UNKNOWN, .means = impact_restart_if_old(impact)});
    list_each (gres, old->group->gres) {
        compare_type(impact, old, new, gres);
        if (!namemap_claim(impact->arena, &seen, gres->name, gres)) {
            compare_count(impact, old, new, gres->name);
            compare_devices(impact, old, new, gres->name);
        }
    }
    list_each (gres, new->group->gres)
        if (!namemap_claim(impact->arena, &seen, gres->name, gres))
            compare_count(impact, old, new, gres->name);
}
