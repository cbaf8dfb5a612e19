#include "run/final_summary.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "report/load/load.h"
#include "report/render/render.h"
#include "run/elect_printer.h"

#define ELECTED_WITHIN_US (3 * SECOND_US)
#define READ_WITHIN_US (20 * SECOND_US)

static int render(const struct recap *recap, struct page *page, struct err *err)
{
    AUTO_CATALOG struct catalog catalog = {0};
    AUTO_REPORT struct report report = {0};

    if (catalog_add_job_in(&catalog, recap->job, recap->folder, err) != 0 ||
        catalog_group(&catalog, err) != 0 ||
        report_load(&report, catalog.recordings,
                    &(struct report_options){.tolerance = recap->tolerance}, err) != 0)
        return -1;
    page_newline(page);
    render_text(report.summary, recap->folder, page);
    return 0;
}

/* It sends a byte when it sets to work, then a struct err, then the text. */
static void recap_main(int fd, void *arg)
{
    const struct recap *recap = arg;
    struct page page = {.colour = recap->colour};
    int elected =
        recap->if_last ? last_to_finish(recap->if_last, recap->folder, recap->began_us) : 1;
    struct err err = {0};

    if (elected < 0)
        err_format(&err, errno, "cannot write in %s", recap->folder);
    fs_write_all(fd, "", 1);
    if (elected > 0 && render(recap, &page, &err) == 0)
        err = (struct err){0};
    fs_write_all(fd, &err, sizeof(err));
    fs_write_all(fd, page.text.data, page.text.size);
}

int recap_make(const struct recap *recap, struct buf *text, struct err *err)
{
    const size_t head = 1 + sizeof(struct err);
    AUTO_BUF struct buf answer = {0};
    int64_t began_us = clock_now_us();
    struct child child;
    char block[4096];

    if (child_start(&child, "gw-recap", CHILD_DIES_WITH_US, recap_main, (void *)recap, err) != 0)
        return -1;
    for (ssize_t length = 1; length > 0; buf_append(&answer, block, (size_t)MAX(length, 0))) {
        int64_t deadline_us = began_us + (answer.size > 0 ? READ_WITHIN_US : ELECTED_WITHIN_US);

        length =
            clock_poll_until(&(struct pollfd){.fd = child.fd, .events = POLLIN}, 1, deadline_us) > 0
                ? read(child.fd, block, sizeof(block))
                : 0;
    }
    child_kill(&child);
    child_wait(&child, clock_now_us() + 100 * MS_US);
    if (answer.size < head)
        return err_set(err, 0, "%s was not read in time", recap->folder);
    memcpy(err, answer.data + 1, sizeof(*err));
    buf_append(text, answer.data + head, answer.size - head);
    return err->text[0] ? -1 : 0;
}
