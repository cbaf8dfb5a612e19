/* A log's bytes, through import to a report.  The first byte picks the options. */
#include <sys/mman.h>

#include "base/fs.h"
#include "base/text.h"
#include "convert/import.h"
#include "fuzz.h"
#include "report/load/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("log", 0);
    AUTO_STAGING struct staging folder = {0};
    AUTO_CATALOG struct catalog catalog = {0};
    unsigned choice = size > 0 ? data[0] : 0;
    const struct import_options options = {
        .gpu_model = choice & 1 ? "RTX 3090" : NULL,
        .columns = choice & 2 ? "timestamp,index,power.draw" : NULL,
        .interval_us = choice & 4 ? 100 * MS_US : 0,
        .gpus = choice & 8 ? 3 : 0,
    };
    char path[32];
    struct err err;

    require(fs_write_all(fd, data + (size > 0), rise(1, size)) == 0 &&
            staging_folder(&folder, NULL, &err) == 0);
    if (import_files((char *[]){text_format(path, sizeof(path), "/proc/self/fd/%d", fd)}, 1,
                     &options, folder.path, &err) != 0)
        return 0;

    /* What import accepts makes a sound recording of each run. */
    require(catalog_add_path(&catalog, folder.path, &err) == 0 &&
            catalog_group(&catalog, &err) == 0 && catalog.count > 0);
    for (size_t i = 0; i < catalog.count; i++) {
        AUTO_REPORT struct report report = {0};

        require(report_load(&report, &catalog.recordings[i], &(struct report_options){0}, &err) ==
                0);
        require(report.summary->state == RUN_FINISHED && report.summary->damage.lost_frames == 0);
    }
    return 0;
}
