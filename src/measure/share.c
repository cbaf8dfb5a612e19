#include "measure/share.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

/* Return true if the socket's other end is our own user's.  Anyone may bind any name, and must not
 * be able to switch our sampling off that way. */
static bool is_held_by_us(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

/* Try to take the lock.  Return false if another sampler has it, and watch for that one's end. */
static bool take(struct share *share, struct outlet *outlet, uint64_t key)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *name = (const struct sockaddr *)&address;

    text_format(address.sun_path + 1, sizeof(address.sun_path) - 1, "gpuward/%016" PRIx64 "/%s",
                key, share->thing);

    socklen_t size =
        (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1));
    for (int attempt = 0; attempt < 100; attempt++) {
        fs_close(&share->fd);
        share->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (bind(share->fd, name, size) == 0 || errno != EADDRINUSE) {
            listen(share->fd, SOMAXCONN);
            return true;
        }
        if (connect(share->fd, name, size) == 0) {
            outlet_watch(outlet, share->fd);
            return !is_held_by_us(share->fd);
        }
        if (errno == EAGAIN) { /* its queue is full, so we try again at each row */
            fs_close(&share->fd);
            return false;
        }
        usleep(200); /* it is between bind() and listen(), or has just gone */
    }
    return true;
}

/* Return true if we should try for the lock at this tick. */
static bool may_be_free(const struct share *share, const struct tick *tick)
{
    if (tick->cause == TICK_FIRST)
        return true;
    if (!share->takes_over || tick->cause == TICK_LAST)
        return false;
    if (share->fd < 0)
        return tick->cause == TICK_ROW;
    return tick_woken_by(tick, share->fd);
}

bool share_update(struct share *share, struct outlet *outlet, const struct tick *tick)
{
    if (!share->held && may_be_free(share, tick))
        share->held = tick->share_key == 0 || take(share, outlet, tick->share_key);
    return share->held;
}

void share_release(struct share *share)
{
    fs_close(&share->fd);
    share->held = false;
}
