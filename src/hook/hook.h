/* hook.h - what slurmd runs before and after a job, and now and then.  docs/hooks.md has the rules.
 */
#ifndef HOOK_HOOK_H
#define HOOK_HOOK_H

#include "settings/settings.h"

enum hook_kind { HOOK_PROLOG, HOOK_EPILOG, HOOK_PERIODIC, HOOK_KIND_COUNT };

extern const char *const hook_names[HOOK_KIND_COUNT];

/* Before the settings are read: set $SLURM_CONF and $PATH as the slurmd above us would have them,
 * unless they are set. */
void hook_learn_from_slurmd(void);

/* Do the work in a child, and say by the deadline whether the node must drain.  A child that
 * crashes or hangs drains nothing.  What goes to syslog above the level of routine is also given to
 * say(). */
bool hook_run(enum hook_kind kind, const struct settings *settings, void (*say)(const char *text));

#endif
