/* rules.h - what each rule of `gpuward lint` is about, and what Slurm logs when it is broken.
 *
 * To add a rule, put its name at the end of the enum, give it a row in rules.c, and write the
 * function that reports it.  parts.h says which file takes that function.
 */
#ifndef CONFIG_LINT_RULES_H
#define CONFIG_LINT_RULES_H

#include "base/units.h"

/* The rules stand in the order of their ids, which is also the order of findings on one line. */
enum rule_name {
    RULE_SHARED_ADDRESS,
    RULE_SHARED_HOSTNAME,
    RULE_DUPLICATE_NODE,
    RULE_NO_REAL_MEMORY,
    RULE_TOO_MUCH_MEMORY,
    RULE_CPUS_DISAGREE,
    RULE_TOO_MANY_CPUS,
    RULE_WRONG_SHAPE,
    RULE_SOCKETS_TWICE,
    RULE_BAD_SPEC_RESOURCES,
    RULE_GRES_TYPE_MISSING,
    RULE_GPUS_UNLISTED,
    RULE_GPU_WITHOUT_FILE,
    RULE_TOO_FEW_DEVICES,
    RULE_UNUSED_DEVICES,
    RULE_TYPES_DISAGREE,
    RULE_MIXED_ENTRIES,
    RULE_BAD_DEVICE_COUNT,
    RULE_CORES_OUT_OF_RANGE,
    RULE_CORES_NOT_A_SOCKET,
    RULE_CORES_ON_SOME_GPUS,
    RULE_DEVICE_ABSENT,
    RULE_BAD_AUTODETECT,
    RULE_BAD_LINKS_OR_FILES,
    RULE_BAD_SHARED_GRES,
    RULE_DEVICES_UNCONSTRAINED,
    RULE_NO_TASK_CGROUP,
    RULE_CGROUP_CONFLICT,
    RULE_MEMORY_UNSCHEDULED,
    RULE_NO_DEFAULT_MEMORY,
    RULE_BAD_JOB_DEFAULTS,
    RULE_GPU_STARVATION,
    RULE_BAD_RESTRICTED_CORES,
    RULE_WRONG_SELECT_TYPE,
    RULE_NOT_IN_RELEASE,
    RULE_MEMORY_UNENFORCED,
    RULE_BAD_ACCOUNTING_TRES,
    RULE_PROFILING_INCOMPLETE,
    RULE_NO_INTERACTIVE_STEP,
    RULE_BAD_PARTITION_NAMES,
    RULE_BAD_PARTITION_DEFAULTS,
    RULE_NO_CLUSTER_IDENTITY,
    RULE_COPIES_DIFFER,
    RULE_CONFIG_OVERRIDES,
    RULE_BAD_SYNTAX,
    RULE_BAD_VALUE,
    RULE_BAD_GPUWARD_CONF,
    RULE_COUNT,
};

enum { RULE_MAX_MESSAGES = 60 };

struct rule {
    const char *id;    /* what users call the rule; it never changes */
    const char *cause; /* both are whole sentences */
    const char *cure;
    const char *messages[RULE_MAX_MESSAGES]; /* '*' stands for any text */
};

/* Return the row of the table for this rule. */
const struct rule *rule_get(enum rule_name name);

/* Return the rule that has this id, in either case, or NULL if there is none. */
const struct rule *rule_for_id(const char *id);

/* Return the rule whose message is somewhere in this line of a log, in either case, or NULL. */
const struct rule *rule_for_message(const char *line);

/* Return "FIRST to LAST", which tells a user what ids there are. */
struct label rule_id_range(void);

#endif
