/* A recording's bytes, through to both kinds of report. */
#include <string.h>

#include "fuzz.h"
#include "report/render/render.h"
#include "reseal.h"

static void report(const void *data, size_t size)
{
    struct tally *tally = tally_new();
    struct page page = {0};

    /* As several files too, on two nodes, so that merging is tried. */
    for (size_t i = 0; i <= size % 3; i++) {
        struct part *part = tally_add_part(tally, size % 3 == 0 ? NULL : i < 2 ? "n1" : "n2");
        size_t skipped = i * size / 4;
        struct decoder decoder;

        decoder_init(&decoder, &part->sink);
        decoder_feed(&decoder, (const char *)data + skipped, size - skipped);
        decoder_finish(&decoder);
        tally_end_part(part);
    }
    tally_finish(tally);

    struct summary *summary = summary_new(tally, 0);
    if (summary) {
        json_decref(render_json(summary));
        render_text(summary, NULL, &page);
        require(!strchr(buf_text(&page.text), '\033'));
    }
    buf_free(&page.text);
    summary_free(summary);
    tally_free(tally);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf sealed = {0};

    record_header_check(data, size, NULL);
    report(data, size);
    reseal(data, size, &sealed);
    report(buf_text(&sealed), sealed.size);
    return 0;
}
