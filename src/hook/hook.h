/* hook.h - what slurmd runs before and after a job, and now and then.
 *
 * docs/hooks.md has the rules.
 */
#ifndef HOOK_HOOK_H
#define HOOK_HOOK_H

#include "settings/settings.h"

enum hook_kind { HOOK_PROLOG, HOOK_EPILOG, HOOK_PERIODIC, HOOK_KIND_COUNT };

extern const char *const hook_names[HOOK_KIND_COUNT];

/* Set $SLURM_CONF and $PATH as the slurmd above us would have them, unless they are set.  Call it
 * before the settings are read.  It does nothing if no slurmd of our user is above us. */
void hook_learn_from_slurmd(void);

/* This does what must be done for a job that has left the node, beyond the hooks' own work. */
typedef void hook_job_left(const struct settings *settings, const char *job);

/* Do the hook's work in a child, and return by its deadline whether the node must drain.  A crash
 * or a hang of the child is no reason to drain.  What goes to syslog above the level of routine is
 * also given to say().  job_left() is called at an epilog, and for a job whose epilog was lost. */
bool hook_run(enum hook_kind kind, const struct settings *settings, hook_job_left *job_left,
              void (*say)(const char *text));

#endif
