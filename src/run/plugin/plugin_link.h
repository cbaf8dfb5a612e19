/* plugin_link.h - gpuward's end of the talk with the SPANK plugin. */
#ifndef RUN_PLUGIN_PLUGIN_LINK_H
#define RUN_PLUGIN_PLUGIN_LINK_H

#include "base/fs.h"
#include "job/plugin_protocol.h"
#include "measure/sampler.h"

struct plugin_link {
    int fd;
    struct buf inbox;
    size_t taken;
};

struct plugin_request {
    char job[JOB_ID_SIZE], step[JOB_ID_SIZE]; /* as Slurm knows them */
    uid_t uid;
    gid_t gid, *groups;
    size_t group_count;
    struct plan_task *tasks;
    size_t task_count;
    struct fs_names argv, environment; /* each with a NULL after its last */
};

/* Read all up to "start". */
int plugin_link_read_request(struct plugin_link *link, struct plugin_request *request,
                             struct err *err);

/* Read once; false at the end.  Then take records until NULL. */
bool plugin_link_receive(struct plugin_link *link);
const char *plugin_link_next(struct plugin_link *link);

void plugin_link_send(const struct plugin_link *link, const char *key, const char *fmt, ...)
    PRINTF(3, 4);

/* Show the user each line of `text`. */
void plugin_link_say(const struct plugin_link *link, const char *text);

#endif
