/* environment.h - the variables that a command's program will see.  No I/O happens here. */
#ifndef RUN_LOCAL_ENVIRONMENT_H
#define RUN_LOCAL_ENVIRONMENT_H

/* `inherited`, as a leading `env` in `argv` would change it.  The caller frees the array, and the
 * strings are the arguments' own.  NULL when memory runs out. */
char **environment_of_command(char *const *argv, char *const *inherited);

#endif
