/* facts.h - what the supervisor itself puts in a recording.  See docs/recording-format.md. */
#ifndef RUN_FACTS_H
#define RUN_FACTS_H

#include "base/json.h"
#include "run/command.h"

/* The host's name up to its first dot, safe for a file name. */
void facts_node_name(char *name, size_t size);

json_t *facts_run(char *const *argv, const char *node, int64_t interval_us, int64_t start_us);
json_t *facts_exit(const struct command *command);

#endif
