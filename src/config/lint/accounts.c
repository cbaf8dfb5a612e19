/* This file checks what depends on the accounts: trackable resources (TRES), their weights, and the
 * QOS of partitions. */
#include "config/lint/parts.h"

#include <stdlib.h>

static bool has_database(const struct lint *lint)
{
    return conf_mentions(lint->conf, "AccountingStorageType", "slurmdbd");
}

/* Return true if `name` is of a kind that slurmdbd can count, such as "gres/gpu". */
static bool is_countable(const struct lint *lint, const char *name)
{
    const char *slash = strchr(name, '/');

    return slash && conf_list_has("bb,fs,gres,ic,license",
                                  arena_copy(lint->arena, name, (size_t)(slash - name)));
}

/* Report the first entry of AccountingStorageTRES that slurmctld cannot count. */
static void check_tracked(struct lint *lint, const struct conf_pair *pair)
{
    struct texts names = arena_split(lint->arena, conf_text(pair, NULL));

    list_each (name, names) {
        if (conf_list_has(CONF_USUAL_TRES, name))
            continue;
        if (!is_countable(lint, name)) {
            lint_error(lint, RULE_BAD_ACCOUNTING_TRES, .pair = pair,
                       .base.text = lint_text(
                           lint, "'%.60s' is no kind of TRES, so slurmctld does not start.", name),
                       .says = lint_text(lint, "Unknown tres type '%.60s'", name),
                       .base.advice = "Write it like gres/gpu or license/NAME.");
            return;
        }
        if (!has_database(lint)) {
            lint_error(
                lint, RULE_BAD_ACCOUNTING_TRES, .pair = pair, .fix = "",
                .base.advice = "Delete it, or keep accounts with slurmdbd.",
                .base.text = lint_text(
                    lint, "Only slurmdbd can count %.60s, so slurmctld does not start.", name),
                .says = lint_text(lint, "slurmdbd is required to run with TRES %.60s", name));
            return;
        }
    }
}

static void check_gpus_tracked(struct lint *lint, const char *tracked)
{
    if (!has_database(lint) || !lint->first_gpus || strcasestr(tracked, "gres/gpu"))
        return;

    struct lint_finding finding = {
        .rule = RULE_BAD_ACCOUNTING_TRES,
        .base.severity = SEVERITY_WARN,
        .pair = conf_setting(lint->conf, "AccountingStorageType"),
        .base.text =
            "GPUs are not in the accounts, so sacct shows none and no limit can count them.",
        .base.advice = "Add gres/gpu.",
    };
    lint_want(lint, "AccountingStorageTRES", conf_list_with(lint->arena, tracked, "gres/gpu"),
              finding);
}

/* Return true if Slurm takes this as a weight: a number, and after it nothing or a unit. */
static bool is_weight(const char *text)
{
    char *rest;

    (void)strtod(text, &rest);
    return *text && (!*rest || strchr("KMGTPkmgtp", *rest));
}

static bool is_tracked(const struct lint *lint, const char *name)
{
    const char *tracked = conf_text(conf_setting(lint->conf, "AccountingStorageTRES"), "");

    if (conf_list_has("gres/gpumem,gres/gpuutil", name) && lint->release >= 2302 &&
        conf_list_has(tracked, "gres/gpu"))
        return true;
    return conf_list_has(CONF_USUAL_TRES, name) || conf_list_has(tracked, name);
}

/* Report one entry of a list of weights, such as "gres/gpu=2", and return false, if it is wrong. */
static bool check_weight(struct lint *lint, const struct conf_pair *pair, const char *entry)
{
    const char *equals = strchr(entry, '=');
    const char *name = arena_copy(lint->arena, entry, strcspn(entry, "="));
    struct lint_finding finding = {
        .rule = RULE_BAD_ACCOUNTING_TRES,
        .base.severity = SEVERITY_FAIL,
        .pair = pair,
        .says = lint_text(lint, "failed to parse tres weights str '%.60s'", pair->value),
    };

    if (!equals || !is_weight(equals + 1)) {
        finding.base.text =
            lint_text(lint, "'%.60s' is no weight, so slurmctld does not start.", entry);
        finding.base.advice = "Write weights like CPU=1.0,Mem=0.25G.";
    } else if (is_tracked(lint, name)) {
        return true;
    } else if (!is_countable(lint, name)) {
        finding.base.text =
            lint_text(lint, "'%.60s' is no kind of TRES, so slurmctld does not start.", name);
        finding.base.advice = "Write it like CPU, Mem, GRES/gpu or License/NAME.";
    } else if (!has_database(lint)) {
        finding.base.text = lint_text(
            lint, "Without slurmdbd, %.60s is no TRES to weigh, so slurmctld does not start.",
            name);
        finding.base.advice = "Leave that weight out, or keep accounts with slurmdbd and list it "
                              "in AccountingStorageTRES.";
    } else {
        finding.base.severity = SEVERITY_WARN;
        finding.base.text = lint_text(lint,
                                      "AccountingStorageTRES lacks %.60s. Unless the database has "
                                      "it from earlier, slurmctld does not start.",
                                      name);
        finding.base.advice = "Add it there.";
    }
    lint_add(lint, finding);
    return finding.base.severity != SEVERITY_FAIL;
}

/* Check a list of weights.  `pair` may be NULL. */
static void check_weights(struct lint *lint, const struct conf_pair *pair)
{
    struct texts entries = arena_split(lint->arena, conf_text(pair, NULL));

    if (!lint_within_limit(lint, pair, entries.count))
        return;
    list_each (entry, entries)
        if (!check_weight(lint, pair, entry))
            return;
}

/* Report a partition that names a QOS where there can be none. */
static void check_qos(struct lint *lint, const struct conf_partition *partition)
{
    static const char *const keys[] = {"QOS", "AllowQos", "DenyQos"};

    if (has_database(lint) || lint->release < 2511)
        return;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct conf_pair *pair = conf_get(partition->line, keys[i]);

        if (!pair || (i > 0 && !*pair->value) || (i == 1 && strcasecmp(pair->value, "ALL") == 0))
            continue;
        lint_error(lint, RULE_BAD_VALUE, .pair = pair, .fix = lint_without(lint, pair),
                   .base.text = "Without slurmdbd there is no QOS, so from 25.11 on slurmctld does "
                                "not start.",
                   .says = lint_text(lint, "Partition %s has an invalid %s (%.60s)",
                                     partition->name, keys[i], pair->value),
                   .base.advice = "Leave it out, or keep accounts with slurmdbd.");
    }
}

void lint_accounts(struct lint *lint)
{
    const struct conf_pair *tracked = conf_setting(lint->conf, "AccountingStorageTRES");

    if (lint->conf->incomplete)
        return;
    check_tracked(lint, tracked);
    check_gpus_tracked(lint, conf_text(tracked, ""));
    if (conf_weighs_priorities(lint->conf))
        check_weights(lint, conf_setting(lint->conf, "PriorityWeightTRES"));
    list_each (group, lint->conf->groups)
        check_weights(lint, conf_get(group->line, "TRESWeights"));
    list_each (partition, lint->conf->partitions) {
        check_weights(lint, conf_get(partition->line, "TRESBillingWeights"));
        check_qos(lint, partition);
    }
}
