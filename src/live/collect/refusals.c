#include "live/collect/refusals.h"

#include <fcntl.h>
#include <grp.h>
#include <strings.h>
#include <unistd.h>

#include "base/fs.h"
#include "ledger/ledger.h"
#include "ledger/terms.h"

#define ANSWER_WITHIN_US (2 * SECOND_US)
#define MOST_REFUSALS (UINT64_C(1) << 40) /* so that no sum of them overflows */

enum { NOBODY = 65534 };

struct reader {
    const struct cap_store *store;
    const struct view *view;
    struct fs_names ledgers;
};

static void add_ledger(const struct view *view, uint32_t job, int fd, struct buf *found)
{
    struct ledger_figures figures[LEDGER_COLUMNS];

    if (fd < 0 || !ledger_read(fd, figures))
        return;
    buf_append(found, &(struct refusal){.job = job}, sizeof(struct refusal));
    for (size_t column = 0; column < LEDGER_COLUMNS; column++)
        for (size_t gpu = 0; gpu < view->gpu_count && figures[column].refusals > 0; gpu++)
            if (strcasecmp(terms_bare_uuid(view->gpus[gpu].device.uuid), figures[column].uuid) == 0)
                buf_append(
                    found,
                    &(struct refusal){job, true, gpu, MIN(figures[column].refusals, MOST_REFUSALS)},
                    sizeof(struct refusal));
}

/* The list ends with job 0. */
static void reader_main(int socket, void *arg)
{
    const struct reader *reader = arg;
    AUTO_FREE int *fds = array_new(reader->ledgers.count, sizeof(*fds));
    AUTO_BUF struct buf found = {0};
    bool ended;

    fs_allow_all_descriptors();
    for (size_t i = 0; fds && i < reader->ledgers.count; i++)
        fds[i] = openat(reader->store->state.folder, reader->ledgers.names[i],
                        O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!fds ||
        (geteuid() == 0 && (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0)))
        return;
    for (size_t i = 0; i < reader->ledgers.count; i++)
        add_ledger(reader->view, cap_store_ledger_job(reader->ledgers.names[i], &ended), fds[i],
                   &found);
    buf_append(&found, &(struct refusal){0}, sizeof(struct refusal));
    fs_write_all(socket, found.data, found.size);
}

static bool ask_reader(struct reader *reader, struct refusals *fresh)
{
    int64_t deadline_us = clock_now_us() + ANSWER_WITHIN_US;
    struct refusal next, *kept;
    struct child child;
    bool well;

    if (child_start_with(&child, "gw-ledgers", CHILD_DIES_WITH_US, reader->store->state.folder,
                         reader_main, reader, NULL) != 0)
        return false;
    while ((well = child_read(&child, &next, sizeof(next), deadline_us)) && next.job != 0 &&
           (kept = array_push(&fresh->all, &fresh->count, sizeof(*kept))))
        *kept = next;
    child_kill(&child);
    child_wait(&child, clock_now_us() + SECOND_US);
    return well;
}

static bool was_refused(const struct refusal *all, size_t count, uint32_t job)
{
    for (size_t i = 0; i < count; i++)
        if (all[i].job == job && all[i].count > 0)
            return true;
    return false;
}

void refusals_read(struct refusals *refusals, const struct cap_store *store,
                   const struct view *view, bool tidy)
{
    AUTO_NAMES struct fs_names files = {0};
    struct reader reader = {.store = store, .view = view};
    struct refusals fresh = {.refused_jobs = refusals->refused_jobs};
    bool ended;

    if (store->state.folder >= 0)
        fs_list(store->state.folder, ".", "", &files, NULL);
    for (size_t i = 0; i < files.count; i++)
        if (cap_store_ledger_job(files.names[i], &ended) != 0 && (tidy || !ended))
            fs_names_add(&reader.ledgers, files.names[i], NULL);

    bool read = reader.ledgers.count == 0 || ask_reader(&reader, &fresh);
    for (size_t i = 0; i < reader.ledgers.count; i++)
        if (cap_store_ledger_job(reader.ledgers.names[i], &ended) != 0 && ended)
            state_remove(&store->state, reader.ledgers.names[i]);
    fs_names_free(&reader.ledgers);
    for (size_t i = 0; i < fresh.count; i++)
        fresh.refused_jobs += fresh.all[i].count > 0 &&
                              !was_refused(fresh.all, i, fresh.all[i].job) &&
                              !was_refused(refusals->all, refusals->count, fresh.all[i].job);
    refusals_free(read ? refusals : &fresh);
    if (read)
        *refusals = fresh;
}

void refusals_free(struct refusals *refusals)
{
    free(refusals->all);
    *refusals = (struct refusals){0};
}

struct reading refusals_of(const struct refusals *refusals, uint32_t job, size_t gpu)
{
    struct reading sum = {0};

    for (size_t i = 0; i < refusals->count; i++)
        if (refusals->all[i].job == job &&
            (!refusals->all[i].on_gpu || refusals->all[i].gpu == gpu))
            reading_add(&sum, reading_of(refusals->all[i].count));
    return sum;
}
