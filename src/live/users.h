/* users.h - users' names.  A directory server may hang, so a child asks, once for each user. */
#ifndef LIVE_USERS_H
#define LIVE_USERS_H

#include "base/idmap.h"

/* `names` starts zeroed, and idmap_free() releases it.  Gives the number if there is no name. */
const char *users_name(struct idmap *names, uint32_t uid);

#endif
