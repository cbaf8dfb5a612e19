/* Choose which task of `srun gpuward run` prints the summary: the last to finish.
 *
 * They hold a knockout through their folder, first on each node and then between nodes.  Of two
 * rivals, the first to come makes an empty file and leaves; the second removes it and goes on.
 * That needs only O_EXCL, so it works on NFS, nobody waits, and nothing is left behind.
 */
#include "run/final_summary.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

/* By then the step's other tasks have made their files, if they ever will. */
#define OTHERS_BY_US SECOND_US

/* Play the rounds of a knockout among `count` rivals, through files whose names start with `stem`.
 * Return 1 if we came last in each, 0 if we are out, or -1 with errno. */
static int win_knockout(const char *stem, uint64_t place, uint64_t count)
{
    while (count > 1) {
        uint64_t rival = place ^ 1;
        char path[PATH_MAX];

        if (rival < count) {
            text_format(path, sizeof(path), "%s.%" PRIu64 "-%" PRIu64, stem, count, place / 2);

            AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
            if (fd >= 0)
                return 0;
            if (errno != EEXIST)
                return -1;
            unlink(path);
        }
        place /= 2;
        count = (count + 1) / 2;
    }
    return 1;
}

/* Return true if the folder has a recording whose name does not start with `ours`, or gets one by
 * `until_us`. */
static bool has_others(const char *folder, const char *ours, int64_t until_us)
{
    for (;;) {
        AUTO_NAMES struct fs_names files = {0};

        fs_list(AT_FDCWD, folder, "", &files, NULL);
        for (size_t i = 0; i < files.count; i++)
            if (text_ends_with(files.names[i], RECORD_SUFFIX) && !text_after(files.names[i], ours))
                return true;
        if (clock_now_us() >= until_us)
            return false;
        clock_sleep_for(50 * MS_US);
    }
}

int elect_printer(const struct identity *identity, const char *folder, int64_t began_us)
{
    const struct job_place *place = &identity->place;
    char ours[NAME_MAX + 1], label[IDENTITY_ID_SIZE], stem[PATH_MAX];

    identity_file_name(identity, identity->node, ours, sizeof(ours));
    text_append(ours, sizeof(ours), ".");
    if (identity->may_be_alone && !has_others(folder, ours, began_us + OTHERS_BY_US))
        return 1;

    job_place_label(place, label, sizeof(label));
    text_format(stem, sizeof(stem), "%s/.done.%s.%s.%s", folder, label, place->step,
                identity->node);
    int won = win_knockout(stem, place->local_task, place->local_task_count);
    if (won != 1 || place->node_count == 1)
        return won;

    /* Where the nodes do not share the folder, the knockout would never end. */
    text_format(stem, sizeof(stem), "%s/.done.%s.%s", folder, label, place->step);
    text_format(ours, sizeof(ours), "%s.", identity->node);
    if (!has_others(folder, ours, began_us + OTHERS_BY_US))
        return place->node == 0 || identity->may_be_alone;
    return win_knockout(stem, place->node, place->node_count);
}
