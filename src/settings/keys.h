/* keys.h - the table of settings, for settings.c. */
#ifndef SETTINGS_KEYS_H
#define SETTINGS_KEYS_H

#include "settings/settings.h"

/* Apply the text of a file, with no I/O. */
int keys_apply(struct settings *settings, const char *text, struct err *err);

/* Fail if a folder that must exist does not, or if settings contradict each other. */
int keys_check(struct settings *settings, struct err *err);

/* Cut `path` after its last slash, or to nothing. */
char *keep_folder(char *path);

#endif
