/* plugin_link.h - gpuward's end of the talk with the SPANK plugin. */
#ifndef RUN_PLUGIN_PLUGIN_LINK_H
#define RUN_PLUGIN_PLUGIN_LINK_H

#include "base/fs.h"
#include "job/plugin_protocol.h"
#include "measure/sampler.h"

struct plugin_link {
    int fd;
    struct buf inbox;
    size_t taken; /* bytes of the inbox that have been returned as records */
};

struct plugin_request {
    char job[JOB_ID_SIZE], step[JOB_ID_SIZE]; /* as Slurm knows them */
    char restarts_pipe[64];                   /* "" unless the step is a batch script */
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
    struct plan_task *tasks;
    size_t task_count;
    struct fs_names argv, environment; /* each with a NULL after its last */
};

/* Wait for every record up to "start", and fill the request.  This fails if the plugin stops early
 * or leaves out what is needed, or if memory runs out. */
int plugin_link_read_request(struct plugin_link *link, struct plugin_request *request,
                             struct err *err);

/* Read what has come, without waiting.  Return false if the plugin has gone or memory runs out. */
bool plugin_link_receive(struct plugin_link *link);

/* Return the next whole record that has been received, or NULL.  It lasts until the next read. */
const char *plugin_link_next(struct plugin_link *link);

/* Send a record.  If the plugin has gone, it is lost. */
void plugin_link_send(const struct plugin_link *link, const char *key, const char *value);

/* Show the user each line of `text`. */
void plugin_link_say(const struct plugin_link *link, const char *text);

#endif
