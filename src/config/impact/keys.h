/* keys.h - what a change of each key of Slurm's files does to jobs. */
#ifndef CONFIG_IMPACT_KEYS_H
#define CONFIG_IMPACT_KEYS_H

#include "config/impact/impact.h"

/* One key's old and new value.  A value is NULL if the key is not set. */
struct impact_edit {
    const struct impact *impact;
    enum conf_section section;
    const char *key;
    const char *from, *to;
    const char *partition; /* whose key it is, or NULL */
    const char *words;     /* those of the key's rule */
};

/* When a new value takes effect. */
enum impact_uptake {
    ON_RECONFIGURE,
    ON_FRESH_START, /* which a reconfigure gives from 23.11 */
    ON_RESTART,
};

struct impact_rule {
    enum conf_section section;
    enum impact_uptake uptake;
    const char *keys; /* with commas */

    /* This returns true if the edit ends no job.  Without it, no edit is known to be safe. */
    bool (*is_safe)(const struct impact_edit *edit);
    const char *words; /* for a condition that looks at the words of a list */
    const char *note;  /* what follows from a safe edit; may be NULL */

    /* These describe any other edit.  Its effect is unknown if it reaches nobody for certain. */
    const char *risk, *says;
    enum impact_reach reach;
    bool needs_empty_cluster;
};

/* Return the rule for a key, or NULL if it has none.  A key that is judged by its outcome, such as
 * a node's Sockets, has none. */
const struct impact_rule *impact_rule_for(enum conf_section section, const char *key);

/* Return the change that the edit is, with all but its text. */
struct impact_change impact_judge(struct impact_edit edit);

/* These are the rules' conditions, in conditions.c.  Each returns true if the edit ends no job. */

/* Any value is safe. */
bool safe_always(const struct impact_edit *edit);

/* The key is removed. */
bool safe_if_removed(const struct impact_edit *edit);

/* The switch is not turned on. */
bool safe_unless_turned_on(const struct impact_edit *edit);

/* The timer or limit grows, or is still large enough for any sound cluster. */
bool safe_if_generous(const struct impact_edit *edit);

/* Memory is not constrained, or its share grows in a way that running jobs can follow. */
bool safe_if_memory_limits_hold(const struct impact_edit *edit);

/* No partition gives its jobs less time past their limits. */
bool safe_if_no_less_overtime(const struct impact_edit *edit);

/* The words that are added or dropped are all among edit->words. */
bool safe_for_words(const struct impact_edit *edit);

/* None of edit->words is added or dropped. */
bool safe_but_for_words(const struct impact_edit *edit);

/* None of edit->words is added. */
bool safe_unless_words_added(const struct impact_edit *edit);

/* Each plugin that is new to the key is among edit->words, which every build of Slurm has. */
bool safe_if_plugins_exist(const struct impact_edit *edit);

/* Each program that is new to the key is on this machine. */
bool safe_if_programs_exist(const struct impact_edit *edit);

/* A daemon could write the file on this machine. */
bool safe_if_writable(const struct impact_edit *edit);

/* Finished jobs are logged nowhere, or to a file that can be written. */
bool safe_if_job_log_opens(const struct impact_edit *edit);

/* Each QOS of the list is known to exist. */
bool safe_if_qos_exist(const struct impact_edit *edit);

/* The new files preempt no job. */
bool safe_without_preemption(const struct impact_edit *edit);

/* No job can be preempted, or the edit only shuts jobs out of its partition. */
bool safe_unless_opened_to_preempt(const struct impact_edit *edit);

/* Each TRES that is new to the weights is one that Slurm counts. */
bool safe_if_tres_counted(const struct impact_edit *edit);

/* The edit does not switch power saving on. */
bool safe_unless_powering_down(const struct impact_edit *edit);

/* The edit cannot leave a node with less room in TmpFS than it is promised. */
bool safe_if_tmp_disk_fits(const struct impact_edit *edit);

#endif
