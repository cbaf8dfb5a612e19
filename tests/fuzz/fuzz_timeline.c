/* A recording's bytes, whole and in part, through to the page and the exports. */
#include <sys/mman.h>

#include "base/fs.h"
#include "base/text.h"
#include "convert/export/export.h"
#include "fuzz.h"
#include "report/html/html.h"
#include "report/load/replay.h"
#include "reseal.h"

static void render(const struct recording *recording, const char *from, const char *to)
{
    struct report_options options = {.will_replay = true};
    AUTO_OUTPUT struct output output = OUTPUT_NONE;
    AUTO_REPORT struct report report = {0};
    AUTO_REPLAY struct replay replay = {0};
    AUTO_BUF struct buf page = {0};
    struct err err;

    require(!from || (bound_parse(from, &options.bounds.from, &err) == 0 &&
                      bound_parse(to, &options.bounds.to, &err) == 0));
    if (report_load(&report, recording, &options, &err) != 0)
        return;
    require(html_render(&report, &page, &err) == 0 && !page.failed);
    require(strstr(strstr(page.data, "<script") + 1, "<script") == NULL);
    require(replay_init(&replay, &report, &err) == 0 &&
            output_open(&output, "/dev/null", &err) == 0);
    require(export_csv(&replay.timeline, ~0U, &output, &err) == 0 &&
            export_trace(&replay.timeline, ~0U, &output, &err) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("recording", 0);
    AUTO_CATALOG struct catalog catalog = {0};
    AUTO_BUF struct buf file = {0};
    uint8_t header[RECORD_HEADER_SIZE];
    char path[32];
    struct err err;

    record_header_make(header);
    buf_append(&file, header, sizeof(header));
    reseal(data, size, &file);
    require(fs_write_all(fd, file.data, file.size) == 0);
    if (catalog_add_path(&catalog, text_format(path, sizeof(path), "/proc/self/fd/%d", fd), &err) ==
            0 &&
        catalog_group(&catalog, &err) == 0)
        render(catalog.recordings,
               size % 3 == 0   ? NULL
               : size % 3 == 1 ? "0.25s"
                               : "00:00:01",
               "-0.15s");
    return 0;
}
