/* The settings of Slurm's that the hooks lean on, and ours that must agree with them. */
#include "doctor/site/site.h"

#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/units.h"
#include "slurm/conf/edit.h"

enum { DEFAULT_MESSAGE_TIMEOUT_S = 10, DEFAULT_BATCH_START_TIMEOUT_S = 10, MARGIN_S = 2 };

void site_check_slurm(struct site_result *result)
{
    const struct site *site = result->site;

    if (!site->conf_path)
        return;
    if (!site->conf)
        site_say(result, STATUS_FAILED, "nothing else is checked: %s", site->conf_problem.text);
    else if (site->conf->incomplete)
        site_say(
            result, STATUS_LIMITED,
            "a part of %s cannot be read, so a gap below may be none; 'gpuward lint' says which",
            site->conf_path);
    else if (!site->release)
        site_say(result, STATUS_LIMITED,
                 "its release is unknown: %s. SlurmBinDir= in gpuward.conf says where its commands "
                 "are",
                 site->release_problem.text);
    else
        site_say(result, STATUS_OK, "%s, with %s", conf_release_name(site->release).text,
                 site->conf_path);
}

/* A node that we drained is idle, and only a check there can resume it. */
static bool reaches_drained_nodes(struct arena *arena, const char *states)
{
    struct texts listed = arena_split(arena, states);
    bool restricted = false;

    list_each (state, listed)
        restricted |= strcasecmp(state, "CYCLE") != 0;
    return !restricted || conf_list_has(states, "ANY") || conf_list_has(states, "IDLE");
}

void site_check_schedule(struct site_result *result)
{
    const struct site *site = result->site;
    uint64_t interval_s = conf_number(conf_setting(site->conf, "HealthCheckInterval"), 0);
    const char *states = conf_text(conf_setting(site->conf, "HealthCheckNodeState"), "");

    site_say(result, STATUS_OK, "every %s", units_duration((double)interval_s).text);
    if (!reaches_drained_nodes(site->arena, states)) {
        site_say(result, STATUS_LIMITED,
                 "HealthCheckNodeState=%s leaves out drained nodes, so none would be resumed",
                 states);
        fix_slurm_key(result, "HealthCheckNodeState",
                      conf_mentions(site->conf, "HealthCheckNodeState", "_ONLY")
                          ? "IDLE"
                          : conf_list_with(
                                site->arena,
                                conf_list_without(site->arena, states, "NONDRAINED_IDLE"), "IDLE"));
    }
    if (interval_s == 0) {
        site_say(result, STATUS_ABSENT, "with no interval, Slurm runs it only when slurmd starts");
        fix_slurm_key(result, "HealthCheckInterval", "300");
    }
}

void site_check_requeue(struct site_result *result)
{
    static const char key[] = "SchedulerParameters", parameter[] = "nohold_on_prolog_fail";
    const struct site *site = result->site;

    if (conf_mentions(site->conf, key, parameter)) {
        site_say(result, STATUS_OK, "start on another node by themselves");
        return;
    }
    site_say(result, STATUS_LIMITED,
             "after a failed prolog they are held, until someone releases them");
    fix_slurm_key(
        result, key,
        conf_list_with(site->arena, conf_text(conf_setting(site->conf, key), NULL), parameter));
}

static void raise_limit(struct site_result *result, const char *key, int64_t needed_us)
{
    fix_slurm_key(result, key,
                  arena_format(result->site->arena, "%" PRId64,
                               (needed_us + SECOND_US - 1) / SECOND_US + MARGIN_S));
}

static int64_t limit_us(const struct site *site, const char *key, uint64_t fallback_s)
{
    return (int64_t)MIN(conf_number(conf_setting(site->conf, key), fallback_s), UINT16_MAX) *
           SECOND_US;
}

/* Slurm kills a hook that is over its limit, and drains the node.  Returns the key that it blamed.
 */
static const char *check_kill_limit(struct site_result *result, const char *own_key,
                                    int64_t needed_us, const char *blamed)
{
    const char *key = conf_setting(result->site->conf, own_key) ? own_key : "PrologEpilogTimeout";
    int64_t allowed_us = limit_us(result->site, key, 0);

    if (allowed_us == 0 || allowed_us > needed_us || key == blamed)
        return NULL;
    site_say(result, STATUS_FAILED,
             "a hook may take %s, and after %s's %s Slurm kills it and drains the node",
             units_duration(clock_seconds(needed_us)).text, key,
             units_duration(clock_seconds(allowed_us)).text);
    raise_limit(result, key, needed_us);
    return key;
}

void site_check_timeouts(struct site_result *result)
{
    const struct site *site = result->site;
    int64_t check_us = settings_time_us(site->settings, SETTING_CHECK_TIMEOUT);
    int64_t handover_us = site->settings->backfill == BACKFILL_NONE
                              ? 0
                              : settings_time_us(site->settings, SETTING_BACKFILL_TIMEOUT);
    int64_t message_us =
        MAX(limit_us(site, "MessageTimeout", DEFAULT_MESSAGE_TIMEOUT_S), SECOND_US);
    int64_t launch_us =
        message_us + limit_us(site, "BatchStartTimeout", DEFAULT_BATCH_START_TIMEOUT_S);

    site_say(result, STATUS_OK, "a check's %s is within MessageTimeout's %s",
             units_duration(clock_seconds(check_us)).text,
             units_duration(clock_seconds(message_us)).text);
    if (check_us >= message_us) {
        site_say(result, STATUS_LIMITED,
                 "a check may take %s, and Slurm expects a prolog within MessageTimeout's %s",
                 units_duration(clock_seconds(check_us)).text,
                 units_duration(clock_seconds(message_us)).text);
        check_us = message_us * 4 / 5;
        fix_setting(result, "CheckTimeout",
                    check_us % SECOND_US == 0
                        ? arena_format(site->arena, "%" PRId64 "s", check_us / SECOND_US)
                        : arena_format(site->arena, "%" PRId64 "ms", check_us / MS_US));
    }
    if (check_us + handover_us >= launch_us) {
        site_say(result, STATUS_LIMITED,
                 "the handover and a check may take %s, and srun gives up on a launch after %s",
                 units_duration(clock_seconds(check_us + handover_us)).text,
                 units_duration(clock_seconds(launch_us)).text);
        raise_limit(result, "BatchStartTimeout", check_us + handover_us - message_us);
    }
    check_kill_limit(result, "EpilogTimeout", check_us,
                     check_kill_limit(result, "PrologTimeout", check_us + handover_us, NULL));
}
