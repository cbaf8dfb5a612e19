/* syslog.h - the system's log.  Unlike syslog(3), a daemon that has stopped cannot hold us up. */
#ifndef NODE_SYSLOG_H
#define NODE_SYSLOG_H

#include <syslog.h>

#include "base/util.h"

/* Log one escaped line, as "gpuward" of the daemon facility.  It is dropped if nobody takes it. */
void syslog_send(int level, const char *fmt, ...) PRINTF(2, 3);

#endif
