#include "settings/keys.h"

#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "slurm/conf/keyvalue.h"
#include "slurm/hostlist.h"

/* What a parser is given.  It stores the result at `value`. */
struct field {
    const char *file, *text;
    void *value;
};

char *keep_folder(char *path)
{
    char *slash = strrchr(path, '/');

    *(slash ? slash + 1 : path) = '\0';
    return path;
}

static int parse_path(const struct field *field, struct err *err)
{
    if (strlen(field->file) + strlen(field->text) >= PATH_MAX)
        return err_set(err, 0, "it is too long for a path");
    text_copy(field->value, PATH_MAX, *field->text && *field->text != '/' ? field->file : "");
    text_append(keep_folder(field->value), PATH_MAX, "%s", field->text);
    return 0;
}

static int parse_either(const struct field *field, const char *yes, const char *no, struct err *err)
{
    *(bool *)field->value = strcasecmp(field->text, yes) == 0;
    if (!*(bool *)field->value && strcasecmp(field->text, no) != 0)
        return err_set(err, 0, "'%.60s' is neither %s nor %s", field->text, yes, no);
    return 0;
}

static int parse_yes_no(const struct field *field, struct err *err)
{
    return parse_either(field, "yes", "no", err);
}

static int parse_on_failure(const struct field *field, struct err *err)
{
    return parse_either(field, "report", "drain", err);
}

static int parse_on_overuse(const struct field *field, struct err *err)
{
    return parse_either(field, "kill", "report", err);
}

/* Into an enum whose values are the places of these three names. */
static int parse_one_of(const struct field *field, const char *const names[3], struct err *err)
{
    for (unsigned i = 0; i < 3; i++) {
        if (strcasecmp(field->text, names[i]) == 0) {
            *(unsigned *)field->value = i;
            return 0;
        }
    }
    return err_set(err, 0, "'%.60s' is not %s, %s or %s", field->text, names[1], names[2],
                   names[0]);
}

static int parse_cap(const struct field *field, struct err *err)
{
    static const char *const names[] = {
        [CAP_STRONGEST] = "yes", [CAP_HARD_ONLY] = "hard", [CAP_OFF] = "no"};

    return parse_one_of(field, names, err);
}

static int parse_backfill(const struct field *field, struct err *err)
{
    static const char *const names[] = {[BACKFILL_NONE] = "none",
                                        [BACKFILL_HTCONDOR] = "htcondor",
                                        [BACKFILL_COMMANDS] = "commands"};

    return parse_one_of(field, names, err);
}

/* A list that may be given several times. */
static int parse_list(const struct field *field, struct err *err)
{
    char *list = field->value;

    if (strlen(list) + strlen(field->text) + 2 > SETTINGS_LIST_SIZE)
        return err_set(err, 0, "the list is too long");
    text_append(list, SETTINGS_LIST_SIZE, "%s%s", *list ? "," : "", field->text);
    return 0;
}

static int parse_verdicts(const struct field *field, struct err *err)
{
    static const char *const verdicts[] = {":ok", ":warn", ":fail", ":off"};
    char entry[80];

    for (const char *list = field->text; text_take_entry(&list, entry, sizeof(entry));) {
        bool known = !*entry;

        for (size_t i = 0; i < COUNT_OF(verdicts); i++)
            known |= strcasecmp(strchrnul(entry, ':'), verdicts[i]) == 0;
        if (!known)
            return err_set(err, 0, "'%s' is not ID:ok, ID:warn, ID:fail or ID:off", entry);
    }
    return parse_list(field, err);
}

static int parse_percent(const struct field *field, struct err *err)
{
    char *end;
    double percent = strtod(field->text, &end);

    if (strcmp(end, "%") != 0 || !(percent > 0 && percent < 100))
        return err_set(err, 0, "'%.60s' is not a percentage such as 2%% or 0.5%%", field->text);
    *(double *)field->value = percent / 100;
    return 0;
}

static int parse_count(const struct field *field, struct err *err)
{
    struct reading count = text_number(field->text);

    *(struct reading *)field->value = count;
    return count.known ? 0 : err_set(err, 0, "'%.60s' is not a whole number", field->text);
}

static int parse_time(const struct field *field, struct err *err)
{
    int64_t us = 0;

    if (strcmp(field->text, "0") != 0 && units_parse_duration(field->text, &us, err) != 0)
        return -1;
    *(struct reading *)field->value = reading_of((uint64_t)us);
    return 0;
}

/* With no time to answer, every GPU would seem to hang. */
static int parse_timeout(const struct field *field, struct err *err)
{
    const struct reading *us = field->value;

    if (parse_time(field, err) != 0)
        return -1;
    if (us->value < 500 * MS_US || us->value > 600 * SECOND_US)
        return err_set(err, 0, "%.60s is not between 500ms and 10min", field->text);
    return 0;
}

#define AT(member) offsetof(struct settings, member)

static const struct key {
    const char *name;
    size_t offset;
    int (*parse)(const struct field *field, struct err *err);
} keys[] = {
    {"DriverDir", AT(driver_dir), parse_path},
    {"SysRoot", AT(sys_root), parse_path},
    {"StateDir", AT(state_dir), parse_path},
    {"SlurmBinDir", AT(slurm_bin_dir), parse_path},
    {"SlurmConf", AT(slurm_conf), parse_path},
    {"ProfileAllJobs", AT(profile_all_jobs), parse_yes_no},
    {"ShareRootCounters", AT(share_root_counters), parse_yes_no},
    {"GpuMemoryCap", AT(gpu_memory_cap), parse_cap},
    {"OnOveruse", AT(kill_on_overuse), parse_on_overuse},
    {"MetricsDir", AT(metrics_dir), parse_path},
    {"MetricsInterval", AT(times_us[SETTING_METRICS_INTERVAL]), parse_time},
    {"DcgmJobMapDir", AT(dcgm_job_map_dir), parse_path},
    {"JobstatsDir", AT(jobstats_dir), parse_path},
    {"PowerTolerance", AT(power_tolerance), parse_percent},
    {"LintIgnore", AT(lint_ignore), parse_list},
    {"Verdict", AT(verdicts), parse_verdicts},
    {"CheckTimeout", AT(times_us[SETTING_CHECK_TIMEOUT]), parse_timeout},
    {"ReuseFor", AT(times_us[SETTING_REUSE_FOR]), parse_time},
    {"BootGrace", AT(times_us[SETTING_BOOT_GRACE]), parse_time},
    {"SlowdownLimit", AT(times_us[SETTING_SLOWDOWN_LIMIT]), parse_time},
    {"ExpectedGpus", AT(expected_gpus), parse_count},
    {"ExpectedNvLinks", AT(expected_nvlinks), parse_count},
    {"ExpectedPcieWidth", AT(expected_pcie_width), parse_count},
    {"AllowedProcesses", AT(allowed_processes), parse_list},
    {"OnFailure", AT(report_only), parse_on_failure},
    {"MaxDrained", AT(max_drained), parse_count},
    {"ResumeAfter", AT(times_us[SETTING_RESUME_AFTER]), parse_time},
    {"KillStrangers", AT(kill_strangers), parse_yes_no},
    {"Backfill", AT(backfill), parse_backfill},
    {"BackfillStop", AT(backfill_stop), parse_path},
    {"BackfillStart", AT(backfill_start), parse_path},
    {"BackfillUsers", AT(backfill_users), parse_list},
    {"BackfillTimeout", AT(times_us[SETTING_BACKFILL_TIMEOUT]), parse_timeout},
    {"BackfillGrace", AT(times_us[SETTING_BACKFILL_GRACE]), parse_time},
    {"BackfillSettle", AT(times_us[SETTING_BACKFILL_SETTLE]), parse_time},
    {"CondorBinDir", AT(condor_bin_dir), parse_path},
    {"CondorConfig", AT(condor_config), parse_path},
};

const char *settings_key_name(size_t index)
{
    return index < COUNT_OF(keys) ? keys[index].name : NULL;
}

int64_t settings_time_us(const struct settings *settings, enum setting_time which)
{
    /* The two timeouts together stay under the 20 s that srun waits for a launch by default. */
    static const int64_t default_s[SETTING_TIME_COUNT] = {
        [SETTING_CHECK_TIMEOUT] = 8,     [SETTING_REUSE_FOR] = 5,
        [SETTING_BOOT_GRACE] = 300,      [SETTING_SLOWDOWN_LIMIT] = 600,
        [SETTING_RESUME_AFTER] = 600,    [SETTING_BACKFILL_TIMEOUT] = 10,
        [SETTING_BACKFILL_GRACE] = 5,    [SETTING_BACKFILL_SETTLE] = 60,
        [SETTING_METRICS_INTERVAL] = 15,
    };
    struct reading chosen = settings->times_us[which];

    return chosen.known ? (int64_t)chosen.value : default_s[which] * SECOND_US;
}

struct reader {
    struct settings *settings;
    struct settings *elsewhere; /* takes a line for other nodes, so that its mistakes still show */
    unsigned elsewhere_line;
};

static int take_node_names(struct reader *reader, const struct keyvalue *pair, struct err *err)
{
    AUTO_HOSTLIST struct hostlist nodes = {0};

    if (hostlist_parse(pair->value, &nodes, err) != 0)
        return err_wrap(err, "NodeName");
    memset(reader->elsewhere, 0, sizeof(*reader->elsewhere));
    reader->elsewhere_line = hostlist_find(&nodes, settings_node_name(), NULL) ? 0 : pair->line;
    return 0;
}

static int apply(const struct keyvalue *pair, void *arg, struct err *err)
{
    struct reader *reader = arg;
    struct settings *settings = reader->settings;
    char *into = (char *)(pair->line == reader->elsewhere_line ? reader->elsewhere : settings);

    if (strcasecmp(pair->key, "NodeName") == 0)
        return take_node_names(reader, pair, err);
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (strcasecmp(pair->key, key->name) == 0)
            return key->parse(&(struct field){settings->file, pair->value, into + key->offset},
                              err) == 0
                       ? 0
                       : err_wrap(err, "%s", key->name);
    buf_printf(&settings->warnings,
               "%s: line %u: unknown setting %.60s is ignored (known:", settings->file, pair->line,
               pair->key);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        buf_printf(&settings->warnings, " %s", keys[i].name);
    buf_puts(&settings->warnings, ")\n");
    return 0;
}

int keys_apply(struct settings *settings, const char *text, struct err *err)
{
    struct settings elsewhere;

    return keyvalue_parse(text, apply, &(struct reader){settings, &elsewhere, 0}, err);
}

int keys_check(struct settings *settings, struct err *err)
{
    bool stop = *settings->backfill_stop, start = *settings->backfill_start;

    if (settings_set_folder(settings->driver_dir, settings->driver_dir, err) != 0)
        return err_wrap(err, "DriverDir");
    if (settings_set_folder(settings->sys_root, settings->sys_root, err) != 0)
        return err_wrap(err, "SysRoot");
    if (settings->backfill == BACKFILL_COMMANDS && !(stop && start))
        return err_set(err, 0, "Backfill=commands needs both BackfillStop and BackfillStart");
    if ((stop || start) && settings->backfill == BACKFILL_NONE)
        buf_printf(&settings->warnings,
                   "%s: BackfillStop and BackfillStart do nothing without Backfill=commands\n",
                   settings->file);
    return 0;
}
