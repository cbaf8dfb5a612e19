/* rules.h - what each rule of `gpuward lint` is about, and what Slurm logs when it is broken. */
#ifndef CONFIG_LINT_RULES_H
#define CONFIG_LINT_RULES_H

enum { RULE_COUNT = 47, RULE_MAX_MESSAGES = 20 };

struct rule {
    const char *id;    /* "R01" */
    const char *cause; /* both are whole sentences */
    const char *cure;
    const char *messages[RULE_MAX_MESSAGES]; /* '*' stands for any text */
};

/* Rule R01 is number 1. */
const struct rule *rule_numbered(unsigned number);

/* The number for an id in either case, or 0. */
unsigned rule_number(const char *id);

/* The rule whose message is somewhere in this line of a log, or NULL.  Case does not matter. */
const struct rule *rule_for_message(const char *line);

#endif
