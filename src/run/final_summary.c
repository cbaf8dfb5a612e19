#include "run/final_summary.h"

#include <errno.h>
#include <string.h>

#include "base/child_call.h"
#include "base/clock.h"
#include "report/load/load.h"
#include "report/render/render.h"

#define ELECTED_WITHIN_US (3 * SECOND_US)
#define READ_WITHIN_US (20 * SECOND_US)

/* The child answers with one byte when the election is over, then a struct err, then the text. */
enum { ERR_OFFSET = 1, TEXT_OFFSET = ERR_OFFSET + sizeof(struct err) };

/* Read the job's recording in the folder, and put its summary on the page. */
static int render(const struct final_summary_request *request, struct page *page, struct err *err)
{
    AUTO_CATALOG struct catalog catalog = {0};
    AUTO_REPORT struct report report = {0};
    const struct report_options options = {.tolerance = request->tolerance};

    if (catalog_add_job_in(&catalog, request->job, request->folder, err) != 0 ||
        catalog_group(&catalog, err) != 0 ||
        report_load(&report, catalog.recordings, &options, err) != 0)
        return -1;
    page_newline(page);
    render_text(report.summary, request->folder, page);
    return 0;
}

static void final_summary_main(int fd, void *arg)
{
    const struct final_summary_request *request = arg;
    struct page page = {.colour = request->colour};
    struct err err = {0};
    int elected = 1;

    if (request->if_last)
        elected = elect_printer(request->if_last, request->folder, request->began_us);
    if (elected < 0)
        err_format(&err, errno, "cannot write in %s", request->folder);
    fs_write_all(fd, "", 1);
    if (elected > 0 && render(request, &page, &err) == 0)
        err = (struct err){0};
    fs_write_all(fd, &err, sizeof(err));
    fs_write_all(fd, page.text.data, page.text.size);
}

static bool is_stuck_in_election(const struct child_call *call)
{
    return call->answer.size == 0 && clock_now_us() - call->heard_us >= ELECTED_WITHIN_US;
}

int final_summary_make(const struct final_summary_request *request, struct buf *text,
                       struct err *err)
{
    AUTO_CHILD_CALL struct child_call call = {
        .name = "gw-recap",
        .work = final_summary_main,
        .arg = (void *)request,
        .deadline_us = clock_now_us() + READ_WITHIN_US,
        .is_stuck = is_stuck_in_election,
    };
    enum child_outcome outcome = child_call(&call);

    if (outcome == CHILD_TIMED_OUT)
        return err_set(err, 0, "%s was not read in time", request->folder);
    if (outcome != CHILD_OK || call.answer.size < TEXT_OFFSET)
        return err_set(err, 0, "%s", call.why.text);
    memcpy(err, call.answer.data + ERR_OFFSET, sizeof(*err));
    if (err->text[0])
        return -1;
    buf_append(text, call.answer.data + TEXT_OFFSET, call.answer.size - TEXT_OFFSET);
    if (text->failed)
        return err_set(err, ENOMEM, "cannot read %s", request->folder);
    return 0;
}
