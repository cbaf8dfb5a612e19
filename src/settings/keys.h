/* keys.h - the table of settings, for settings.c. */
#ifndef SETTINGS_KEYS_H
#define SETTINGS_KEYS_H

#include "settings/settings.h"

/* Apply the text of a settings file, with no I/O.  Fail at the first bad value.  An unknown key
 * only adds a warning. */
int keys_apply(struct settings *settings, const char *text, struct err *err);

/* Fail if a folder that must exist does not, or if settings contradict each other. */
int keys_check(struct settings *settings, struct err *err);

/* Cut `path` after its last slash, or to nothing if it has none. */
void keep_folder(char *path);

#endif
