#include "run/elect_printer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

/* By then the step's other tasks have made their files, if they ever will. */
#define OTHERS_BY_US SECOND_US

static int win_knockout(const char *stem, uint64_t place, uint64_t count)
{
    for (; count > 1; place /= 2, count = (count + 1) / 2) {
        char path[PATH_MAX];

        if ((place ^ 1) >= count)
            continue;
        text_format(path, sizeof(path), "%s.%" PRIu64 "-%" PRIu64, stem, count, place / 2);

        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd >= 0 ? 0 : -1;
        unlink(path);
    }
    return 1;
}

/* Is there a file whose name does not start with `ours`? */
static bool has_others(const char *folder, const char *ours, int64_t until_us)
{
    for (;; clock_sleep_for(50 * MS_US)) {
        AUTO_NAMES struct fs_names files = {0};

        fs_list(AT_FDCWD, folder, "", &files, NULL);
        for (size_t i = 0; i < files.count; i++)
            if (text_ends_with(files.names[i], RECORD_SUFFIX) && !text_after(files.names[i], ours))
                return true;
        if (clock_now_us() >= until_us)
            return false;
    }
}

int elect_printer(const struct identity *identity, const char *folder, int64_t began_us)
{
    const struct job_place *place = &identity->place;
    char ours[NAME_MAX + 1], label[IDENTITY_ID_SIZE], stem[PATH_MAX];

    identity_file_name(identity, identity->node, ours, sizeof(ours));
    if (identity->may_be_alone &&
        !has_others(folder, text_append(ours, sizeof(ours), "."), began_us + OTHERS_BY_US))
        return 1;

    job_place_label(place, label, sizeof(label));
    text_format(stem, sizeof(stem), "%s/.done.%s.%s.%s", folder, label, place->step,
                identity->node);
    int won = win_knockout(stem, place->local_task, place->local_task_count);
    if (won != 1 || place->node_count == 1)
        return won;

    /* Where the nodes do not share the folder, the knockout would never end. */
    text_format(stem, sizeof(stem), "%s/.done.%s.%s", folder, label, place->step);
    if (!has_others(folder, text_format(ours, sizeof(ours), "%s.", identity->node),
                    began_us + OTHERS_BY_US))
        return place->node == 0 || identity->may_be_alone;
    return win_knockout(stem, place->node, place->node_count);
}
