#include "measure/share.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

/* Anyone may bind any name, and must not be able to switch our sampling off that way. */
static bool is_held_by_us(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

/* Returns false if another sampler has it. */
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

bool share_update(struct share *share, struct outlet *outlet, const struct tick *tick)
{
    bool chance = share->fd < 0 ? tick->cause == TICK_ROW : tick_woken_by(tick, share->fd);

    if (!share->held &&
        (tick->cause == TICK_FIRST || (chance && share->takes_over && tick->cause != TICK_LAST)))
        share->held = tick->share_key == 0 || take(share, outlet, tick->share_key);
    return share->held;
}

void share_release(struct share *share)
{
    fs_close(&share->fd);
    share->held = false;
}
