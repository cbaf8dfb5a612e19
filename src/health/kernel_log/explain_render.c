/* This file shows an explanation, as text and as JSON. */
#include "health/kernel_log/explain.h"

#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "base/units.h"

enum { QUOTED_COLUMNS = 200 };

static const struct {
    const char *key;         /* in JSON */
    const char *noun, *text; /* for people, after the count */
    const char *advice;
} gap_words[GAP_COUNT] = {
    [GAP_HOLE] = {"holes", "hole", "of zero bytes",
                  "A crash, or the log's rotation, leaves these. What was logged there is lost."},
    [GAP_LONG_LINE] = {"long_lines", "line", "too long to be read",
                       "No message of the kernel's is so long, but one may be inside."},
    [GAP_CUT_LINE] = {"cut_lines", "line", "with no end",
                      "The log stops there, so it may have been cut short."},
    [GAP_BLOB_LINE] = {"blob_lines", "line", "that journalctl left out as not printable",
                       "Run journalctl with --all."},
    [GAP_BROKEN_JSON] = {"broken_json", "JSON document", "cut, damaged or too large to be read",
                         "Save the log again, as plain text."},
    [GAP_FOREIGN_LINE] = {"foreign_lines", "line",
                          "with a GPU driver's error in a form that is not a kernel's log",
                          "Any program can write such a line. See what dmesg or 'journalctl -k' "
                          "says."},
    [GAP_FAILED_READ] = {"failed_reads", "report", "that a log could not be fetched, or was empty",
                         "Fetch it again. Most systems let only root read it."},
};

/* Append where the entry happened and what it means. */
static void describe(const struct explained *entry, struct buf *text)
{
    const struct gpu_event *event = &entry->event;

    escape_terminal(text, entry->host, QUOTED_COLUMNS);
    if (*entry->origin->source) {
        buf_puts(text, " (");
        escape_terminal(text, entry->origin->source, QUOTED_COLUMNS);
        buf_puts(text, ")");
    }
    if (text->size > 0)
        buf_puts(text, ": ");
    if (entry->cause) {
        buf_puts(text, "Slurm's configuration");
        return;
    }
    if (event->kind == GPU_EVENT_SXID)
        buf_printf(text, "NVSwitch %s", event->pci);
    else if (*entry->gpu)
        buf_printf(text, "GPU %s", entry->gpu);
    else if (*event->pci)
        buf_printf(text, "PCIe device %s", event->pci);
    if (*entry->gpu && strcmp(entry->gpu, event->pci) != 0)
        buf_printf(text, ", at %s", event->pci);
    if (event->instance.known)
        buf_printf(text, ", MIG instance %" PRIu64, event->instance.value);
    if (*event->pci)
        buf_puts(text, ": ");
    buf_puts(text, entry->entry.text);
}

static void put_entry(const struct explained *entry, struct page *page)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf advice = {0};
    AUTO_BUF struct buf source = {0};
    const char *cause = text_or(entry->cause, blame_sentence(entry->entry.blame));

    describe(entry, &text);
    buf_printf(&advice, "%s %s", cause, entry->entry.advice);
    if (entry->count > 1)
        buf_printf(&source, "%" PRIu64 " times up to line %" PRIu64 ". ", entry->count,
                   entry->last_line);
    buf_printf(&source, "Line %" PRIu64 ": ", entry->first_line);
    escape_terminal(&source, entry->line, QUOTED_COLUMNS);

    const struct finding finding = {
        .id = entry->entry.id,
        .severity = entry->entry.verdict,
        .text = buf_text(&text),
        .advice = buf_text(&advice),
    };
    size_t indent = finding_print(&finding, &health_words, page);
    page_wrap(page, PAGE_DIM, indent, buf_text(&source));
}

/* Append a remark on the log as a whole, after an empty line. */
static void put_remark(enum severity severity, const char *text, const char *advice,
                       struct page *page)
{
    const struct finding finding = {.severity = severity, .text = text, .advice = advice};

    if (page->text.size > 0)
        page_newline(page);
    finding_print(&finding, &health_words, page);
}

static void put_gaps(const struct log_gaps *gaps, struct page *page)
{
    for (size_t gap = 0; gap < GAP_COUNT; gap++) {
        uint64_t count = gaps->count[gap];
        char text[256];

        if (count == 0)
            continue;
        text_format(text, sizeof(text), "%" PRIu64 " %s%s %s", count, gap_words[gap].noun,
                    units_plural(count), gap_words[gap].text);
        if (gaps->first_line[gap] != 0 && count == 1)
            text_append(text, sizeof(text), " (line %" PRIu64 ")", gaps->first_line[gap]);
        else if (gaps->first_line[gap] != 0)
            text_append(text, sizeof(text), " (from line %" PRIu64 ")", gaps->first_line[gap]);
        put_remark(SEVERITY_UNKNOWN, text, gap_words[gap].advice, page);
    }
}

/* Return true if there was a log, and all of it was read. */
static bool is_complete(const struct explanation *explanation)
{
    for (size_t gap = 0; gap < GAP_COUNT; gap++)
        if (explanation->gaps.count[gap] > 0)
            return false;
    return explanation->line_count > 0 && !explanation->is_cut_short && !explanation->is_full;
}

void explanation_render_text(const struct explanation *explanation, struct page *page)
{
    uint64_t unshown = explanation->unshown_lines;
    char text[128];

    list_each (entry, explanation->entries) {
        if (page->text.size > 0)
            page_newline(page);
        put_entry(entry, page);
    }
    if (unshown > 0) {
        text_format(text, sizeof(text),
                    "%" PRIu64 " more line%s with errors that gpuward does not know", unshown,
                    units_plural(unshown));
        put_remark(SEVERITY_WARN, text, "They are too varied to be shown. Read the log itself.",
                   page);
    }
    if (page->text.size == 0 && is_complete(explanation))
        buf_printf(&page->text, "No GPU errors in %" PRIu64 " line%s.\n", explanation->line_count,
                   units_plural(explanation->line_count));
    else if (page->text.size == 0)
        buf_puts(&page->text,
                 "The log may hide GPU errors, though none is in what could be read.\n");
    put_gaps(&explanation->gaps, page);
}

static json_t *entry_json(const struct explained *entry)
{
    const struct gpu_event *event = &entry->event;
    const struct finding finding = {
        .id = entry->entry.id,
        .severity = entry->entry.verdict,
        .about = entry->gpu,
        .text = text_or(entry->cause, entry->entry.text),
        .advice = entry->entry.advice,
    };
    json_t *object = finding_to_json(&finding, &health_words);
    const char *kind = "slurm";
    struct reading code = {0};

    if (!entry->cause) {
        kind = gpu_event_kind_name(event->kind);
        if (event->kind == GPU_EVENT_XID || event->kind == GPU_EVENT_SXID)
            code = reading_of(event->code);
    }
    return json_extend(object, (struct json_member[]){
                                   {"kind", json_from_text(kind)},
                                   {"code", json_from_reading(code)},
                                   {"host", json_text_or_null(entry->host)},
                                   {"source", json_text_or_null(entry->origin->source)},
                                   {"reported_pci", json_text_or_null(event->pci)},
                                   {"mig_instance", json_from_reading(event->instance)},
                                   {"blame", json_from_text(blame_name(entry->entry.blame))},
                                   {"count", json_from_reading(reading_of(entry->count))},
                                   {"first_line", json_from_reading(reading_of(entry->first_line))},
                                   {"last_line", json_from_reading(reading_of(entry->last_line))},
                                   {"message", json_from_text(entry->line)},
                                   {0},
                               });
}

json_t *explanation_render_json(const struct explanation *explanation)
{
    json_t *events = json_array();
    json_t *gaps = json_object();

    list_each (entry, explanation->entries)
        json_array_append_new(events, entry_json(entry));
    for (size_t gap = 0; gap < GAP_COUNT; gap++)
        json_object_set_new(gaps, gap_words[gap].key,
                            json_from_reading(reading_of(explanation->gaps.count[gap])));
    return json_object_of((struct json_member[]){
        {"version", json_integer(1)},
        {"lines", json_from_reading(reading_of(explanation->line_count))},
        {"complete", json_boolean(is_complete(explanation))},
        {"unread", gaps},
        {"unknown_lines", json_from_reading(reading_of(explanation->unknown_lines))},
        {"events", events},
        {0},
    });
}
