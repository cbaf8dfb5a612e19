/* R35 and R45: keys that this release does not have, or not there, or not twice. */
#include "config/lint/parts.h"

/* Keys that the parser knows but that stop Slurm from some release on, or that have an heir. */
static const struct retired {
    const char *key;
    unsigned fatal_since; /* 0 if it only ever becomes unknown */
    const char *says, *heir;
} retired[] = {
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

static const char *unrecognized(const struct lint *lint, const struct conf_pair *pair)
{
    return lint_text(lint, "Parsing error at unrecognized key: %.60s", pair->name);
}

/* The first release that we know after `release`. */
static const char *name_after(const struct lint *lint, unsigned release)
{
    return lint_text(lint, "%s", conf_release_name(conf_release_after(release)).text);
}

/* A record whose backslash is missing, or hidden behind a comment, leaves its tail alone. */
static bool check_stray(struct lint *lint, const struct conf_pair *pair,
                        const struct conf_line *before)
{
    const struct conf_line *line = pair->line;

    if (line->is_record || !before || !before->is_record || before->file != line->file ||
        !conf_keys_find(&lint->conf->keys, before->section, pair->name))
        return false;
    lint_error(lint, RULE_BAD_SYNTAX, .pair = pair, .says = unrecognized(lint, pair),
               .text =
                   lint_text(lint, "%s belongs to the line before, which does not continue here.",
                             pair->name),
               .advice = "End that line with a backslash, before any comment and with no comment "
                         "line between; or join the two.",
               .fix = lint_text(lint, "%s %s", before->text, line->text + pair->start));
    return true;
}

static void check_unknown(struct lint *lint, const struct conf_pair *pair)
{
    const char *home = NULL;
    /* Plugins bring their own keys to acct_gather.conf, and later releases to any file. */
    bool may_exist = pair->line->section == CONF_ACCT_GATHER || lint->release > CONF_NEWEST ||
                     (lint->release == CONF_NEWEST && !pair->key);

    for (enum conf_section section = CONF_SECTION_COUNT; section-- > 0;)
        if (conf_keys_find(&lint->conf->keys, section, pair->name) &&
            (!home || section == CONF_GRES_GLOBAL || pair->line->section != CONF_GRES))
            home = section_homes[section];
    if (home)
        lint_report(
            lint, error_if(lint->release <= CONF_NEWEST), RULE_BAD_SYNTAX, .pair = pair,
            .says = unrecognized(lint, pair),
            .text = lint_text(lint, "%s cannot stand here, so Slurm refuses the file.", pair->name),
            .advice = lint_text(lint, "It belongs %s.", home), .fix = lint_without(lint, pair));
    else
        lint_report(
            lint, error_if(!may_exist), RULE_BAD_SYNTAX, .pair = pair,
            .says = unrecognized(lint, pair),
            .text = lint_text(lint,
                              "No release up to %s has the key %.60s, so Slurm refuses the file%s.",
                              conf_release_name(CONF_NEWEST).text, pair->name,
                              may_exist ? " unless yours is newer or adds it" : ""),
            .advice = pair->key ? lint_text(lint, "Did you mean %s?", pair->key->name)
                                : "Check it against your release's manual.",
            .fix = pair->key ? conf_edit_replace(
                                   lint->arena, pair,
                                   conf_edit_set(lint->arena, "", pair->key->name, pair->value))
                             : NULL);
}

static void check_fast_schedule(struct lint *lint, const struct conf_pair *pair)
{
    bool ignored = pair->number == 1;

    lint_report(lint, error_if(!ignored), RULE_NOT_IN_RELEASE, .pair = pair,
                .text = ignored
                            ? "FastSchedule is gone; Slurm logs an error and goes on."
                            : "FastSchedule is gone, and with this value slurmctld does not start.",
                .says = ignored ? "Ignoring obsolete FastSchedule=1 option."
                                : "The FastSchedule option has been removed.",
                .advice = pair->number == 2 ? "Replace it." : "Delete it.",
                .fix = pair->number == 2 ? "SlurmdParameters=config_overrides" : "");
}

static void check_age(struct lint *lint, const struct conf_pair *pair)
{
    const struct conf_key *key = pair->key;
    const struct retired *old = NULL;
    bool switched_off = conf_list_has("no,false,0", pair->value),
         gone = key->until && lint->release > key->until;

    for (size_t i = 0; i < COUNT_OF(retired); i++)
        if (strcmp(retired[i].key, key->name) == 0)
            old = &retired[i];

    bool has_heir = old && *old->heir && !switched_off;
    bool fatal = old && lint->release >= old->fatal_since &&
                 !(switched_off && strcmp(key->name, "TaskAffinity") == 0);
    if (lint->release < key->since)
        lint_error(lint, RULE_NOT_IN_RELEASE, .pair = pair, .says = unrecognized(lint, pair),
                   .fix = lint_without(lint, pair),
                   .text = lint_text(lint, "%s only comes with Slurm %s, so %s refuses the file.",
                                     key->name, conf_release_name(key->since).text,
                                     conf_release_name(lint->release).text),
                   .advice = "Leave it out until you upgrade.");
    else if (gone || fatal)
        lint_error(
            lint, RULE_NOT_IN_RELEASE, .pair = pair,
            .says = gone ? unrecognized(lint, pair) : old->says,
            .text = lint_text(
                lint, "%s is removed, and from %s on Slurm does not start with it.", key->name,
                old ? conf_release_name(old->fatal_since).text : name_after(lint, key->until)),
            .advice = has_heir ? "Replace it." : "Delete it.",
            .fix = has_heir           ? old->heir
                   : pair->start == 0 ? ""
                                      : lint_without(lint, pair));
    else if (key->defunct && lint->release >= key->defunct)
        lint_warning(lint, RULE_NOT_IN_RELEASE, .pair = pair, .advice = "Delete it.",
                     .fix = lint_without(lint, pair),
                     .text = lint_text(lint, "%s does nothing from %s on.", key->name,
                                       conf_release_name(key->defunct).text),
                     .says = lint_text(lint, "The option \"%s\" is defunct", key->name));
    else if (strcmp(key->name, "FastSchedule") == 0)
        check_fast_schedule(lint, pair);
}

static void check_repeat(struct lint *lint, const struct conf_pair *pair)
{
    const struct conf_line *line = pair->line;
    const char *name = pair->key->name;
    const struct conf_pair *last =
        line->is_record ? conf_own(line, name) : conf_setting(lint->conf, name);

    if (!last || last == pair || last->sign || strcmp(name, "SlurmctldHost") == 0 ||
        (lint->release >= 2405 &&
         conf_list_has("Prolog,Epilog,PrologSlurmctld,EpilogSlurmctld", name)))
        return;
    lint_report(lint, strcasecmp(last->value, pair->value) == 0 ? LINT_NOTE : LINT_WARNING,
                RULE_BAD_SYNTAX, .pair = pair,
                .text = lint_text(lint, "%s is set again %s, and only that counts.", name,
                                  line->is_record
                                      ? "later in the line"
                                      : lint_text(lint, "at %s", lint_place(lint, last->line))),
                .says = lint_text(lint, "%s 1 specified more than once, latest value used", name),
                .advice = "Keep one.", .fix = lint_without(lint, pair));
}

void lint_keys(struct lint *lint)
{
    const struct conf_line *before = NULL;

    list_each (line, lint->conf->lines) {
        /* What follows the first pair of any other line is wrong anyway. */
        size_t count = MIN(line->pairs.count, line->is_record ? LINT_MAX_PAIRS : 1);

        for (size_t i = 0; i < count; i++) {
            const struct conf_pair *pair = line->pairs.items[i];

            if (line->junk && line->junk < line->text + pair->start)
                break;
            if (pair->key && !pair->misspelled) {
                check_age(lint, pair);
                check_repeat(lint, pair);
            } else if (!check_stray(lint, pair, before)) {
                check_unknown(lint, pair);
            }
        }
        before = line;
    }
}
