/* This file checks the form of values: times, ports, licences, host lists, and numbers that have
 * bounds. */
#include "config/lint/parts.h"

#include <ctype.h>
#include <stdlib.h>

enum { USUAL_MAX_JOB_ID = 0x03ff0000, HIGHEST_JOB_ID = 0x03ffffff };

/* Settings whose number has narrower bounds than its type. */
static const struct bound {
    const char *key;
    const char *option; /* in the key's list, or NULL for the key's own number */
    unsigned since;
    uint64_t least, most;
    const char *says;
} bounds[] = {
    {"FirstJobId", NULL, 2108, 1, UINT64_MAX, "FirstJobId cannot be zero"},
    {"MaxDBDMsgs", NULL, 0, 10000, UINT64_MAX, "MaxDBDMsgs value needs to be greater than 10000"},
    {"MaxJobCount", NULL, 0, 1, UINT64_MAX, "MaxJobCount=0, No jobs permitted"},
    {"MaxNodeCount", NULL, 2411, 0, 65536, "is higher than the maximum allowed (65536)"},
    {"MaxStepCount", NULL, 0, 1, UINT64_MAX, "MaxStepCount=0, No steps permitted"},
    {"PropagatePrioProcess", NULL, 0, 0, 2, "Bad PropagatePrioProcess"},
    {"SchedulerParameters", "max_script_size=", 2108, 0, 512 * MIB,
     "SchedulerParameters option max_script_size cannot exceed"},
    {"SchedulerParameters", "max_submit_line_size=", 2311, 0, 2 * MIB,
     "SchedulerParameters option max_submit_line_size cannot exceed"},
};

/* Report that the pair's value is not `what` it should be. */
static void report_form(struct lint *lint, const struct conf_pair *pair, const char *what,
                        const char *advice, const char *says)
{
    if (pair->empty)
        return; /* that is RULE_BAD_SYNTAX */
    if (!says)
        says = lint_text(lint, "Bad value \"%.60s\" for %s", pair->value, pair->key->name);
    lint_error(lint, RULE_BAD_VALUE, .pair = pair, .says = says, .base.advice = advice,
               .base.text = lint_text(lint, "'%.60s' is not %s, so Slurm refuses the file.",
                                      pair->value, what));
}

static void check_bound(struct lint *lint, const struct bound *bound)
{
    const struct conf_pair *pair = conf_setting(lint->conf, bound->key);

    if (!pair || pair->fault != CONF_FINE || lint->release < bound->since)
        return;

    struct reading number = reading_of(pair->number);
    if (bound->option) {
        const char *option = strcasestr(pair->value, bound->option);

        if (!option)
            return;
        option += strlen(bound->option);
        number = text_take_number(&option);
    }
    if (number.known && number.value < bound->least)
        report_form(lint, pair, "high enough",
                    lint_text(lint, "The least is %" PRIu64 ".", bound->least), bound->says);
    else if (number.known && number.value > bound->most)
        report_form(
            lint, pair, "low enough",
            lint_text(lint, "The most is %s%" PRIu64 ".", text_or(bound->option, ""), bound->most),
            bound->says);
}

static void check_job_ids(struct lint *lint)
{
    const struct conf_pair *first = conf_setting(lint->conf, "FirstJobId");
    const struct conf_pair *last = conf_setting(lint->conf, "MaxJobId");
    uint64_t most = MIN(conf_number(last, USUAL_MAX_JOB_ID), HIGHEST_JOB_ID);
    const struct conf_pair *pair = first;

    if (!first)
        pair = last;
    if (conf_number(first, 1) > most)
        lint_error(lint, RULE_BAD_VALUE, .pair = pair, .says = "FirstJobId > MaxJobId",
                   .base.text = lint_text(lint,
                                          "FirstJobId is above the highest id, %" PRIu64
                                          ", so Slurm refuses the file.",
                                          most),
                   .base.advice = "Keep it below MaxJobId.");
}

static void check_node_count(struct lint *lint)
{
    const struct conf_pair *pair = conf_setting(lint->conf, "MaxNodeCount");
    uint64_t most = conf_number(pair, UINT64_MAX);

    if (most >= lint->conf->nodes.count || lint->release < 2205 ||
        (most == 0 && lint->release == 2205))
        return;
    report_form(lint, pair, "enough for the nodes that are declared",
                lint_text(lint, "The least is %zu.", lint->conf->nodes.count),
                "Attempting to create node record past MaxNodeCount");
}

/* Return true if Slurm's parser passes this as a time.  It only counts numbers and separators. */
static bool looks_like_time(const char *text)
{
    unsigned numbers = 0, dashes = 0, colons = 0;

    for (const char *at = text; *at; at++) {
        if (*at == ':')
            colons++;
        else if (*at == '-' && colons == 0)
            dashes++;
        else if (!isdigit((unsigned char)*at))
            return false;
        else if (!isdigit((unsigned char)at[1]))
            numbers++;
    }
    if (dashes > 1 || colons > 2)
        return false;
    if (colons == 0)
        return numbers > 0;
    return numbers > dashes + colons;
}

/* Report a value that is not a time.  `pair` may be NULL.  With `needs_sense`, Slurm also refuses a
 * time that comes out negative. */
static void check_time(struct lint *lint, const struct conf_pair *pair, bool needs_sense)
{
    static const char advice[] = "Write minutes, HOURS:MINUTES:SECONDS, DAYS-HOURS or INFINITE.";

    if (!pair || (conf_parse_minutes(pair->value).known && !strchr(pair->value, ',')))
        return;
    if (!looks_like_time(pair->value) || (needs_sense && strtol(pair->value, NULL, 10) < 0))
        report_form(lint, pair, "a time", advice, NULL);
    else
        lint_warning(lint, RULE_BAD_VALUE, .pair = pair, .base.advice = advice,
                     .base.text =
                         lint_text(lint, "Slurm reads '%.60s' as some other time.", pair->value));
}

static void check_calculation_period(struct lint *lint)
{
    const struct conf_pair *pair = conf_setting(lint->conf, "PriorityCalcPeriod");
    struct reading minutes = conf_parse_minutes(conf_text(pair, ""));

    if (minutes.known && (minutes.value == 0 || minutes.value == CONF_UNLIMITED))
        report_form(lint, pair, "a period", "Write some minutes.", NULL);
    else
        check_time(lint, pair, true);
}

/* Report a SuspendTime that does not fit 32 bits.  Slurm reads as much of it as is a number. */
static void check_suspend_time(struct lint *lint, const struct conf_pair *pair)
{
    if (pair && strcmp(pair->value, "-1") != 0 && strtoull(pair->value, NULL, 10) > UINT32_MAX)
        report_form(lint, pair, "a time", "Write seconds, or INFINITE.", NULL);
}

/* Return true if an entry of Licenses is a name, with or without a count. */
static bool is_licence(const struct lint *lint, const char *entry)
{
    const char *count = strchr(entry, ':');
    char *end;

    if (lint->release >= 2311)
        count = strpbrk(entry, ":=");
    if (strpbrk(entry, " \t"))
        return false;
    if (!count)
        return true;
    return (int32_t)strtol(count + 1, &end, 10) >= 0 && !*end;
}

static void check_licences(struct lint *lint)
{
    const struct conf_pair *pair = conf_setting(lint->conf, "Licenses");
    char *rest = lint_text(lint, "%s", conf_text(pair, ""));

    while (rest) {
        if (is_licence(lint, strsep(&rest, ",;")))
            continue;
        report_form(lint, pair, "a list of licences", "Write it like solver:4,cad:2.",
                    lint_text(lint, "Invalid configured licenses: %.60s", pair->value));
        return;
    }
}

static void check_excluded_folders(struct lint *lint)
{
    const struct conf_pair *pair = conf_setting(lint->conf, "BcastExclude");
    struct texts folders = arena_split(lint->arena, conf_text(pair, NULL));

    list_each (folder, folders) {
        if (*folder == '/' || strcasecmp(pair->value, "none") == 0)
            continue;
        report_form(lint, pair, "a list of absolute paths", "Start each with /, or write none.",
                    lint_text(lint, "Invalid path for BcastExclude: %.60s", folder));
        return;
    }
}

static void check_controller_ports(struct lint *lint)
{
    const struct conf_pair *pair = conf_setting(lint->conf, "SlurmctldPort");
    const char *text = conf_text(pair, "1");
    uint64_t first = text_take_number(&text).value;
    uint64_t last = first + 1;

    if (*text == '-') {
        text++;
        last = text_take_number(&text).value;
    } else if (*text) {
        last = 0;
    }
    if (first == 0 || last <= first)
        report_form(lint, pair, "a port or a range of ports", "Write it like 6817 or 6817-6818.",
                    lint_text(lint, "Invalid SlurmctldPort %.60s", pair->value));
}

static void check_node_port(struct lint *lint, const struct conf_node *node)
{
    const char *text = node->port;
    uint64_t port = text_take_number(&text).value;

    if (port > 0 && port <= UINT16_MAX)
        return;

    const struct conf_pair *pair = conf_get(node->group->line, "Port");
    if (pair && *pair->value)
        report_form(lint, pair, "a port or a range of ports", "Write numbers from 1 to 65535.",
                    lint_text(lint, "Invalid Port %.60s", pair->value));
}

/* Return true if a SlurmctldHost is HOST or HOST(ADDRESS). */
static bool is_controller(const char *text)
{
    const char *closing = strchr(text, ')');

    if (!strchr(text, '('))
        return !closing;
    return closing && !closing[1];
}

/* Report a host that is named as SlurmctldHost twice, or not in its form. */
static void check_controllers(struct lint *lint)
{
    struct namemap hosts = {0};

    list_each (line, lint->conf->lines) {
        if (!conf_line_is(line, "SlurmctldHost"))
            continue;

        const struct conf_pair *pair = line->pairs.items[0];
        const char *host = arena_copy(lint->arena, pair->value, strcspn(pair->value, "("));
        if (!is_controller(pair->value))
            report_form(lint, pair, "HOST or HOST(ADDRESS)", "Close the bracket at its end.", NULL);
        else if (namemap_claim(lint->arena, &hosts, host, pair))
            lint_error(lint, RULE_BAD_VALUE, .pair = pair, .fix = "", .base.advice = "Delete it.",
                       .base.text =
                           "A controller cannot be its own backup, so Slurm refuses the file.",
                       .says = lint_text(lint, "Duplicate SlurmctldHost records: %.60s", host));
    }
}

/* Report a host list that the reader could not use, or whose suffix this release refuses. */
static void check_list(struct lint *lint, const struct conf_names *list)
{
    const struct conf_pair *pair = list->pair;

    if (list->problem)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = pair,
            .base.text =
                lint_text(lint, "%s is no usable host list: %s.", pair->name, list->problem),
            .says = lint_text(lint, "Unable to create %s list from %.60s", pair->name, pair->value),
            .base.advice = "Write it like n[01-16,20],login.");
    else if (lint->release < 2311)
        lint_error(
            lint, RULE_BAD_VALUE, .pair = pair,
            .base.text = "Before 23.11, a name cannot go on after its last bracket.",
            .says = lint_text(lint, "Unable to create %s list from %.60s", pair->name, pair->value),
            .base.advice = "Write the names out, with commas.");
}

void lint_values(struct lint *lint)
{
    const struct conf *conf = lint->conf;

    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        check_bound(lint, &bounds[i]);
    check_job_ids(lint);
    check_node_count(lint);
    check_time(lint, conf_setting(conf, "PreemptExemptTime"), false);
    check_time(lint, conf_setting(conf, "PriorityDecayHalfLife"), true);
    check_time(lint, conf_setting(conf, "PriorityMaxAge"), true);
    check_calculation_period(lint);
    if (lint->release >= 2302)
        check_suspend_time(lint, conf_setting(conf, "SuspendTime"));
    list_each (partition, conf->partitions) {
        check_time(lint, conf_get(partition->line, "MaxTime"), true);
        check_time(lint, conf_get(partition->line, "DefaultTime"), true);
        check_suspend_time(lint, conf_own(partition->line, "SuspendTime"));
    }
    check_licences(lint);
    check_excluded_folders(lint);
    check_controller_ports(lint);
    check_controllers(lint);
    list_each (node, conf->nodes)
        check_node_port(lint, node);
    list_each (list, conf->odd_lists)
        check_list(lint, list);
}
