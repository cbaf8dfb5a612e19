/* This file finds the changes of a node's generic resources, in its Gres= and in gres.conf. */
#include "config/impact/parts.h"

#include "config/impact/keys.h"

/* Return how many of a resource the node has: of this type, or with NULL of any.  A resource that
 * is not in GresTypes does not exist. */
static uint64_t count_of(const struct conf *conf, const struct conf_node *node, const char *name,
                         const char *type)
{
    const char *known = conf_text(conf_setting(conf, "GresTypes"), NULL);

    if (!conf_list_has(known, name))
        return 0;
    return conf_gres_count(node->group->gres, name, type);
}

static bool count_changes(const struct impact *impact, const struct conf_node *old,
                          const struct conf_node *new, const char *name)
{
    return count_of(impact->old, old, name, NULL) != count_of(impact->new, new, name, NULL);
}

/* Return true if each unit of the resource is a device with a file of its own. */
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
    uint64_t from = count_of(impact->old, old, name, NULL);
    uint64_t to = count_of(impact->new, new, name, NULL);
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

/* Record a change if the node has as many of the resource as before, but fewer of this type. */
static void compare_type(struct impact *impact, struct conf_node *old, const struct conf_node *new,
                         const struct conf_gres *gres)
{
    const char *name = gres->name;
    const char *type = text_or(gres->type, "");
    bool had_type = type[0] != '\0';
    uint64_t from = count_of(impact->old, old, name, type);
    uint64_t to = count_of(impact->new, new, name, type);
    struct impact_change change = {
        .means = impact_restart_if_old(impact),
        .gres = name,
        .type = type,
    };

    if (to >= from || count_changes(impact, old, new, name))
        return;
    if (!had_type)
        change.text = impact_text(impact, "%s gets a type", name);
    else if (to > 0)
        change.text = impact_text(impact, "Some of %s:%s get another type", name, type);
    else
        change.text = impact_text(impact, "The type %s:%s is renamed or dropped", name, type);

    if (to > 0 || !had_type) {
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

/* Return a text with the file of each of the node's devices of one resource, and its values for
 * `keys`.  The way that the devices are spread over lines does not show in it. */
static const char *describe(const struct impact *impact, const struct conf *conf,
                            const struct conf_node *node, const char *name, const char *keys)
{
    struct conf_devices devices = conf_devices_of(conf, node);
    struct texts wanted = arena_split(impact->arena, keys);
    struct buf text = {0};

    list_each (device, devices) {
        if (strcasecmp(device->name, name) != 0)
            continue;
        list_each (file, device->files) {
            buf_puts(&text, file);
            list_each (key, wanted)
                buf_printf(&text, " %s", conf_text(conf_own(device->line, key), ""));
        }
    }
    return arena_take(impact->arena, &text);
}

/* Return true if the resource's devices change in their files, or in one of `keys`. */
static bool differ(const struct impact *impact, const struct conf_node *old,
                   const struct conf_node *new, const char *name, const char *keys)
{
    const char *before = describe(impact, impact->old, old, name, keys);
    const char *after = describe(impact, impact->new, new, name, keys);

    return strcmp(before, after) != 0;
}

/* Return the Flags of all of the node's devices of one resource, as one list. */
static const char *flags_of(const struct impact *impact, const struct conf *conf,
                            const struct conf_node *node, const char *name)
{
    struct conf_devices devices = conf_devices_of(conf, node);
    struct buf text = {0};

    list_each (device, devices)
        if (strcasecmp(device->name, name) == 0)
            buf_printf(&text, "%s,", conf_text(conf_own(device->line, "Flags"), ""));
    return arena_take(impact->arena, &text);
}

/* Record the gravest change of the resource's lines in gres.conf.  If its count changes too,
 * compare_count() has said all that matters. */
static void compare_devices(struct impact *impact, struct conf_node *old,
                            const struct conf_node *new, const char *name)
{
    struct impact_change change = {.means = impact_restart_if_old(impact)};

    if (count_changes(impact, old, new, name))
        return;
    if (differ(impact, old, new, name, "")) {
        change.text = impact_text(impact, "The files of %s change in gres.conf", name);
        change.detail = "Running jobs keep their devices, which Slurm may then hand to others.";
        change.effect = IMPACT_UNKNOWN;
    } else if (conf_gres_is_share(name) && differ(impact, old, new, name, "Count")) {
        change.text = impact_text(impact, "Each GPU's count of %s changes in gres.conf", name);
        change.detail = "If jobs hold some, Slurm may drain the node or count them wrongly.";
        change.effect = IMPACT_UNKNOWN;
    } else if (differ(impact, old, new, name, "Flags")) {
        change = impact_judge((struct impact_edit){
            .impact = impact,
            .section = CONF_GRES,
            .key = "Flags",
            .from = flags_of(impact, impact->old, old, name),
            .to = flags_of(impact, impact->new, new, name),
        });
        change.text = impact_text(impact, "The Flags of %s change in gres.conf", name);
    } else if (differ(impact, old, new, name, "Cores,CPUs,Link,Links")) {
        change.text = impact_text(impact, "The Cores or Links of %s change in gres.conf", name);
    }
    if (change.text)
        impact_add(impact, old, change);
}

static void compare_autodetect(struct impact *impact, struct conf_node *old,
                               const struct conf_node *new)
{
    const char *from = conf_text(conf_autodetect_of(impact->old, old), NULL);
    const char *to = conf_text(conf_autodetect_of(impact->new, new), NULL);
    struct impact_change change = {
        .text = impact_difference(impact, "AutoDetect", from, to),
        .detail = "What the node then finds cannot be known from here; 'slurmd -G' there shows it.",
        .effect = IMPACT_UNKNOWN,
        .means = impact_restart_if_old(impact),
    };

    if (change.text && new->group->gpus > 0)
        impact_add(impact, old, change);
}

void impact_gres(struct impact *impact, struct conf_node *old, const struct conf_node *new)
{
    struct namemap seen = {0};

    compare_autodetect(impact, old, new);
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
