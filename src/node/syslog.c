#include "node/syslog.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/fs.h"

void syslog_send(int level, const char *fmt, ...)
{
    static const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "/dev/log"};
    static const struct timeval timeout = {.tv_usec = 100 * MS_US};
    static int flags = MSG_NOSIGNAL;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    AUTO_BUF struct buf line = {0};
    char text[2048];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    buf_printf(&line, "<%d>gpuward[%d]: ", LOG_DAEMON | level, getpid());
    escape_terminal(&line, text, SIZE_MAX);

    /* A burst can fill the daemon's queue, so we wait a little, but only until it fails us once. */
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));

    ssize_t sent =
        sendto(fd, line.data, line.size, flags, (const struct sockaddr *)&address, sizeof(address));
    if (sent < 0 && errno == EAGAIN)
        flags |= MSG_DONTWAIT;
}
