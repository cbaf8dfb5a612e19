#include "run/final_summary.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/poll.h"
#include "report/load/load.h"
#include "report/render/render.h"
#include "run/elect_printer.h"

#define ELECTED_WITHIN_US (3 * SECOND_US)
#define READ_WITHIN_US (20 * SECOND_US)

static int render(const struct final_summary_request *summary_request, struct page *page,
                  struct err *err)
{
    AUTO_CATALOG struct catalog catalog = {0};
    AUTO_REPORT struct report report = {0};

    if (catalog_add_job_in(&catalog, summary_request->job, summary_request->folder, err) != 0 ||
        catalog_group(&catalog, err) != 0 ||
        report_load(&report, catalog.recordings,
                    &(struct report_options){.tolerance = summary_request->tolerance}, err) != 0)
        return -1;
    page_newline(page);
    render_text(report.summary, summary_request->folder, page);
    return 0;
}

/* It sends a byte when it sets to work, then a struct err, then the text. */
static void final_summary_main(int fd, void *arg)
{
    const struct final_summary_request *summary_request = arg;
    struct page page = {.colour = summary_request->colour};
    int elected = summary_request->if_last
                      ? elect_printer(summary_request->if_last, summary_request->folder,
                                      summary_request->began_us)
                      : 1;
    struct err err = {0};

    if (elected < 0)
        err_format(&err, errno, "cannot write in %s", summary_request->folder);
    fs_write_all(fd, "", 1);
    if (elected > 0 && render(summary_request, &page, &err) == 0)
        err = (struct err){0};
    fs_write_all(fd, &err, sizeof(err));
    fs_write_all(fd, page.text.data, page.text.size);
}

int final_summary_make(const struct final_summary_request *summary_request, struct buf *text,
                       struct err *err)
{
    const size_t head = 1 + sizeof(struct err);
    AUTO_BUF struct buf answer = {0};
    int64_t began_us = clock_now_us();
    struct child child;
    char block[4096];

    if (child_start(&child, "gw-recap", CHILD_DIES_WITH_US, final_summary_main,
                    (void *)summary_request, err) != 0)
        return -1;
    for (ssize_t length = 1; length > 0; buf_append(&answer, block, (size_t)MAX(length, 0))) {
        int64_t deadline_us = began_us + (answer.size > 0 ? READ_WITHIN_US : ELECTED_WITHIN_US);

        length =
            poll_one(child.fd, POLLIN, deadline_us) > 0 ? read(child.fd, block, sizeof(block)) : 0;
    }
    child_kill(&child);
    child_wait(&child, clock_now_us() + 100 * MS_US);
    if (answer.size < head)
        return err_set(err, 0, "%s was not read in time", summary_request->folder);
    memcpy(err, answer.data + 1, sizeof(*err));
    buf_append(text, answer.data + head, answer.size - head);
    return err->text[0] ? -1 : 0;
}
