#include "live/errand.h"

#include <string.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fs.h"

struct errand {
    void (*work)(void *record);
    void *record;
    size_t size;
};

static void errand_main(int fd, void *arg)
{
    const struct errand *errand = arg;

    errand->work(errand->record);
    fs_write_all(fd, errand->record, errand->size);
}

bool errand_run(const char *name, void (*work)(void *record), void *record, size_t size,
                int64_t deadline_us)
{
    struct child child;

    if (child_start(&child, name, CHILD_DIES_WITH_US, errand_main,
                    &(struct errand){work, record, size}, NULL) != 0)
        return false;

    AUTO_FREE void *answer = array_new(1, size);
    bool answered = answer && child_read(&child, answer, size, deadline_us);
    child_kill(&child);
    child_wait(&child, clock_now_us() + SECOND_US);
    if (answered)
        memcpy(record, answer, size);
    return answered;
}
