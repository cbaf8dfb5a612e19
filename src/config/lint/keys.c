/* This file checks for keys that the release does not have, that stand in the wrong place, or that
 * are set twice. */
#include "config/lint/parts.h"

/* Keys that the parser knows, but that stop Slurm from some release on. */
static const struct retired_key {
    const char *key;
    unsigned fatal_since;
    const char *says;
    const char *replacement; /* the setting that does its job now, or "" */
} retired_keys[] = {
    {"AccountingStorageLoc", 2011, "The AccountingStorageLoc option has been removed.", ""},
    {"AccountingStoreJobComment", 2108, "The AccountingStoreJobComment option has been removed",
     "AccountingStoreFlags=job_comment"},
    {"MemLimitEnforce", 2011,
     "Invalid parameter MemLimitEnforce. The option is no longer supported",
     "JobAcctGatherParams=OverMemoryKill"},
    {"SallocDefaultCommand", 2011, "SallocDefaultCommand has been removed.",
     "LaunchParameters=use_interactive_step"},
    {"CgroupReleaseAgentDir", 2205, "Support for CgroupReleaseAgentDir option has been removed.",
     ""},
    {"TaskAffinity", 2108, "Support for TaskAffinity=yes in cgroup.conf has been removed.", ""},
};

/* Where the keys of each section belong. */
static const char *const section_homes[CONF_SECTION_COUNT] = {
    [CONF_GLOBAL] = "on a line of its own in slurm.conf",
    [CONF_NODE] = "on a NodeName line of slurm.conf",
    [CONF_PARTITION] = "on a PartitionName line",
    [CONF_NODE_SET] = "on a NodeSet line",
    [CONF_DOWN_NODES] = "on a DownNodes line",
    [CONF_FRONT_END] = "on a FrontendName line",
    [CONF_POWER_ACTION] = "on a PowerAction line",
    [CONF_GRES_GLOBAL] = "at the start of a line of gres.conf",
    [CONF_GRES] = "after Name or NodeName in gres.conf",
    [CONF_CGROUP] = "in cgroup.conf",
    [CONF_ACCT_GATHER] = "in acct_gather.conf",
};

/* Return what Slurm logs for a key that it does not know here. */
static const char *unrecognized(const struct lint *lint, const struct conf_pair *pair)
{
    return lint_text(lint, "Parsing error at unrecognized key: %.60s", pair->name);
}

/* If the pair belongs to the record on the line `before`, report that and return true.  A record
 * whose backslash is missing, or hidden behind a comment, leaves its tail on a line by itself. */
static bool check_stray(struct lint *lint, const struct conf_pair *pair,
                        const struct conf_line *before)
{
    const struct conf_line *line = pair->line;

    if (line->is_record || !before || !before->is_record || before->file != line->file)
        return false;
    if (!conf_keys_find(&lint->conf->keys, before->section, pair->name))
        return false;

    struct lint_finding finding = {
        .rule = RULE_BAD_SYNTAX,
        .base.severity = SEVERITY_FAIL,
        .pair = pair,
        .says = unrecognized(lint, pair),
        .base.text = lint_text(lint, "%s belongs to the line before, which does not continue here.",
                               pair->name),
        .base.advice = "End that line with a backslash, before any comment and with no comment "
                       "line between; or join the two.",
    };
    lint_edit(lint, &finding, before,
              lint_text(lint, "%s %s", before->text, line->text + pair->start));
    lint_edit(lint, &finding, line, "");
    lint_add(lint, finding);
    return true;
}

/* Return where the pair's key belongs, or NULL if no section has it.  Of several places this is the
 * first, except on a line of gres.conf: there it is the start of such a line, or else the last. */
static const char *home_of(const struct lint *lint, const struct conf_pair *pair)
{
    const char *home = NULL;

    for (enum conf_section section = 0; section < CONF_SECTION_COUNT; section++) {
        if (!conf_keys_find(&lint->conf->keys, section, pair->name))
            continue;
        home = section_homes[section];
        if (pair->line->section != CONF_GRES || section == CONF_GRES_GLOBAL)
            break;
    }
    return home;
}

/* Return true if the user's Slurm may have a key that we do not know.  Plugins bring their own keys
 * to acct_gather.conf, and later releases to any file. */
static bool may_exist(const struct lint *lint, const struct conf_pair *pair)
{
    return pair->line->section == CONF_ACCT_GATHER || lint->release > CONF_NEWEST;
}

/* Report a key that its section does not have: one that belongs elsewhere, or that no release has.
 */
static void report_unknown(struct lint *lint, const struct conf_pair *pair)
{
    const char *home = home_of(lint, pair);

    if (home) {
        lint_report(lint, error_if(lint->release <= CONF_NEWEST), RULE_BAD_SYNTAX, .pair = pair,
                    .says = unrecognized(lint, pair),
                    .base.text = lint_text(lint, "%s cannot stand here, so Slurm refuses the file.",
                                           pair->name),
                    .base.advice = lint_text(lint, "It belongs %s.", home),
                    .fix = lint_without(lint, pair));
        return;
    }

    struct lint_finding finding = {
        .rule = RULE_BAD_SYNTAX,
        .base.severity = SEVERITY_FAIL,
        .pair = pair,
        .says = unrecognized(lint, pair),
        .base.advice = "Check it against your release's manual.",
    };
    const char *doubt = "";

    if (may_exist(lint, pair)) {
        finding.base.severity = SEVERITY_WARN;
        doubt = " unless yours is newer or adds it";
    }
    finding.base.text =
        lint_text(lint, "No release up to %s has the key %.60s, so Slurm refuses the file%s.",
                  conf_release_name(CONF_NEWEST).text, pair->name, doubt);
    if (pair->key) { /* it is a guess */
        const char *meant = conf_edit_set(lint->arena, "", pair->key->name, pair->value);

        finding.base.advice = lint_text(lint, "Did you mean %s?", pair->key->name);
        finding.fix = conf_edit_replace(lint->arena, pair, meant);
    }
    lint_add(lint, finding);
}

static void report_fast_schedule(struct lint *lint, const struct conf_pair *pair)
{
    struct lint_finding finding = {
        .rule = RULE_NOT_IN_RELEASE,
        .base.severity = SEVERITY_FAIL,
        .pair = pair,
        .base.text = "FastSchedule is gone, and with this value slurmctld does not start.",
        .says = "The FastSchedule option has been removed.",
        .base.advice = "Delete it.",
        .fix = "",
    };

    if (pair->number == 2)
        lint_supersede(lint, &finding, "SlurmdParameters=config_overrides");
    lint_add(lint, finding);
}

/* Return the row of retired_keys for this key, or NULL. */
static const struct retired_key *find_retired(const struct conf_key *key)
{
    for (size_t i = 0; i < COUNT_OF(retired_keys); i++)
        if (strcmp(retired_keys[i].key, key->name) == 0)
            return &retired_keys[i];
    return NULL;
}

static bool says_no(const struct conf_pair *pair)
{
    return conf_list_has("no,false,0", pair->value);
}

/* Return true if the release stops at this pair, whose key is retired. */
static bool is_fatal(const struct lint *lint, const struct conf_pair *pair,
                     const struct retired_key *retired)
{
    if (strcmp(retired->key, "TaskAffinity") == 0 && says_no(pair))
        return false;
    return lint->release >= retired->fatal_since;
}

/* Report a key that the release no longer takes, for which Slurm logs `says`.  `retired` may be
 * NULL. */
static void report_removed(struct lint *lint, const struct conf_pair *pair,
                           const struct retired_key *retired, const char *says)
{
    unsigned since = conf_release_after(pair->key->until);

    if (retired)
        since = retired->fatal_since;

    struct lint_finding finding = {
        .rule = RULE_NOT_IN_RELEASE,
        .base.severity = SEVERITY_FAIL,
        .pair = pair,
        .base.text = lint_text(lint, "%s is removed, and from %s on Slurm does not start with it.",
                               pair->key->name, conf_release_name(since).text),
        .says = says,
        .base.advice = "Delete it.",
        .fix = "",
    };
    if (retired && *retired->replacement && !says_no(pair)) {
        lint_supersede(lint, &finding, retired->replacement);
    } else if (pair->start > 0) {
        finding.fix = lint_without(lint, pair);
    }
    lint_add(lint, finding);
}

/* Report a key that is too new or too old for the release, unless that only ignores it. */
static void check_age(struct lint *lint, const struct conf_pair *pair)
{
    const struct conf_key *key = pair->key;
    const struct retired_key *retired = find_retired(key);

    if (lint->release < key->since)
        lint_error(lint, RULE_NOT_IN_RELEASE, .pair = pair, .says = unrecognized(lint, pair),
                   .fix = lint_without(lint, pair),
                   .base.text = lint_text(
                       lint, "%s only comes with Slurm %s, so %s refuses the file.", key->name,
                       conf_release_name(key->since).text, conf_release_name(lint->release).text),
                   .base.advice = "Leave it out until you upgrade.");
    else if (key->until && lint->release > key->until)
        report_removed(lint, pair, retired, unrecognized(lint, pair));
    else if (retired && is_fatal(lint, pair, retired))
        report_removed(lint, pair, retired, retired->says);
    else if (strcmp(key->name, "FastSchedule") == 0 && pair->number != 1)
        report_fast_schedule(lint, pair);
}

/* Return true if Slurm keeps every value of this key, and not just the last. */
static bool may_repeat(const struct lint *lint, const char *name)
{
    if (strcmp(name, "SlurmctldHost") == 0)
        return true;
    return lint->release >= 2405 &&
           conf_list_has("Prolog,Epilog,PrologSlurmctld,EpilogSlurmctld", name);
}

/* Report a pair that a later one with the same key overrides. */
static void check_repeat(struct lint *lint, const struct conf_pair *pair)
{
    const struct conf_line *line = pair->line;
    const char *name = pair->key->name;
    const struct conf_pair *last;

    if (line->is_record)
        last = conf_own(line, name);
    else
        last = conf_setting(lint->conf, name);
    if (!last || last == pair || last->sign || may_repeat(lint, name))
        return;
    if (strcasecmp(last->value, pair->value) == 0)
        return;

    const char *where = "later in the line";
    if (!line->is_record)
        where = lint_text(lint, "at %s", lint_place(lint, last->line));
    lint_warning(lint, RULE_BAD_SYNTAX, .pair = pair,
                 .base.text =
                     lint_text(lint, "%s is set again %s, and only that counts.", name, where),
                 .says = lint_text(lint, "%s 1 specified more than once, latest value used", name),
                 .base.advice = "Keep one.", .fix = lint_without(lint, pair));
}

/* Report the DEFAULT lines of a section that no line follows that could inherit from them. */
static void check_late_defaults(struct lint *lint, enum conf_section section, const char *what)
{
    const struct conf_lines *lines = &lint->conf->lines;

    for (size_t i = lines->count; i > 0; i--) {
        const struct conf_line *line = lines->items[i - 1];

        if (!line->is_record || line->section != section)
            continue;
        if (strcasecmp(conf_line_name(line), "DEFAULT") != 0)
            return;
        lint_warning(lint, RULE_BAD_SYNTAX, .pair = line->pairs.items[0],
                     .base.text = lint_text(lint,
                                            "%s=DEFAULT holds only for the lines after it, and no "
                                            "%s follows, so it does nothing.",
                                            line->pairs.items[0]->key->name, what),
                     .base.advice = "Move it above the lines that it is meant for.");
    }
}

void lint_keys(struct lint *lint)
{
    const struct conf_line *before = NULL;

    list_each (line, lint->conf->lines) {
        /* What follows the first pair of a line that is no record is wrong anyway. */
        size_t most = line->is_record ? CONF_MAX_ENTRIES : 1;

        for (size_t i = 0; i < MIN(line->pairs.count, most); i++) {
            const struct conf_pair *pair = line->pairs.items[i];

            if (line->junk && line->junk < line->text + pair->start)
                break;
            if (pair->key && !pair->misspelled) {
                check_age(lint, pair);
                check_repeat(lint, pair);
            } else if (!check_stray(lint, pair, before)) {
                report_unknown(lint, pair);
            }
        }
        before = line;
    }
    if (lint->conf->incomplete)
        return;
    /* Dynamic nodes inherit from the last NodeName=DEFAULT. */
    if (!conf_setting(lint->conf, "MaxNodeCount"))
        check_late_defaults(lint, CONF_NODE, "node");
    check_late_defaults(lint, CONF_PARTITION, "partition");
}
