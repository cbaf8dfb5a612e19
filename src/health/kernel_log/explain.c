#include "health/kernel_log/explain.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "base/units.h"
#include "node/kmsg.h"

enum { KEY_SIZE = KMSG_HOST_SIZE + 128, QUOTED_COLUMNS = 200 };

/* Return a copy of `text` in the explanation's arena. */
static const char *keep(struct explanation *explanation, const char *text)
{
    return arena_copy(explanation->arena, text, strlen(text));
}

/* Return the entry for `key`, and make the current line its last.  A new one has a count of 0. */
static struct explained *fold(struct explanation *explanation, const char *key, const char *line)
{
    struct explained *entry = namemap_get(&explanation->folded, key);

    if (!entry) {
        entry = ARENA_NEW(explanation->arena, struct explained);
        entry->line = keep(explanation, line);
        entry->first_line = explanation->line_count;
        namemap_claim(explanation->arena, &explanation->folded, keep(explanation, key), entry);
        list_add(explanation->arena, explanation->entries, entry);
    }
    entry->last_line = explanation->line_count;
    return entry;
}

/* Put in `key` all that makes two events the same, and return it. */
static const char *key_of(const char *host, const struct gpu_event *event, char key[KEY_SIZE])
{
    return text_format(key, KEY_SIZE, "%s %s %u %u %d %" PRIu64 " %d %" PRIu64 " %d", host,
                       event->pci, event->kind, event->code, event->instance.known,
                       event->instance.value, event->recovery.known, event->recovery.value,
                       event->fatal);
}

/* Clear the entry that began the reset that `event` ends.  A reset that has ended is judged by the
 * line that says how. */
static void note_end_of_reset(struct explanation *explanation, const char *host,
                              struct gpu_event event)
{
    char key[KEY_SIZE];

    event.kind = GPU_EVENT_AMD_RESET_BEGIN;

    struct explained *begun = namemap_get(&explanation->folded, key_of(host, &event, key));
    if (!begun)
        return;
    begun->entry.verdict = SEVERITY_OK;
    begun->entry.advice = "A later line says how it ended.";
    text_copy(begun->entry.text, sizeof(begun->entry.text), "the driver began to reset the GPU");
}

static void add_event(struct explanation *explanation, const char *host,
                      const struct gpu_event *event, const char *line)
{
    struct gpu_event fatal = *event;
    char key[KEY_SIZE];

    /* The lines that add detail to an SXid do not all repeat that it was fatal. */
    fatal.fatal = true;
    if (event->follows && namemap_get(&explanation->folded, key_of(host, &fatal, key)))
        event = &fatal;

    struct explained *entry = fold(explanation, key_of(host, event, key), line);
    if (entry->count == 0 || !event->follows)
        entry->count++;
    if (!entry->host)
        entry->host = keep(explanation, host);
    entry->event = *event;
    entry->entry = xid_lookup(event);
    verdict_override(explanation->overrides, entry->entry.id, &entry->entry.verdict);
    if (event->kind == GPU_EVENT_AMD_RESET_OK || event->kind == GPU_EVENT_AMD_RESET_FAILED)
        note_end_of_reset(explanation, host, *event);
}

bool explanation_add_line(struct explanation *explanation, const char *line, uint64_t number)
{
    char host[KMSG_HOST_SIZE];
    const char *message = kmsg_message(line, host);
    struct gpu_event_parser *parser = namemap_get(&explanation->parsers, host);
    struct gpu_event_parser fresh = {0};
    struct gpu_event event;

    explanation->line_count = number;
    if (explanation->in_users_text && isblank((unsigned char)*line))
        return false;
    explanation->in_users_text = gpu_event_quotes_user(message);

    /* A host gets a parser of its own only once one of its events spans lines. */
    if (!parser)
        parser = &fresh;

    bool found = gpu_event_parse(parser, message, &event);
    if (fresh.lines_left > 0) {
        parser = ARENA_NEW(explanation->arena, struct gpu_event_parser);
        *parser = fresh;
        namemap_claim(explanation->arena, &explanation->parsers, keep(explanation, host), parser);
    }
    if (found)
        add_event(explanation, host, &event, message);
    return found;
}

void explanation_add_slurm(struct explanation *explanation, const char *line, const char *rule,
                           const char *cause, const char *cure)
{
    struct explained *entry = fold(explanation, rule, line);

    entry->count++;
    entry->host = "";
    entry->cause = cause;
    entry->entry =
        (struct xid_entry){.advice = cure, .blame = BLAME_SETUP, .verdict = SEVERITY_WARN};
    text_copy(entry->entry.id, sizeof(entry->entry.id), rule);
}

/* Put in `text` where the entry happened and what it means, and return `text`. */
static const char *describe(const struct explained *entry, char *text, size_t size)
{
    const struct gpu_event *event = &entry->event;
    const char *device = event->kind == GPU_EVENT_SXID ? "NVSwitch" : "GPU";

    if (entry->cause)
        return text_copy(text, size, "Slurm's configuration");
    text[0] = '\0';
    if (*entry->host)
        text_append(text, size, "%s: ", entry->host);
    if (*event->pci)
        text_append(text, size, "%s %s", device, event->pci);
    if (event->instance.known)
        text_append(text, size, ", MIG instance %" PRIu64, event->instance.value);
    if (*event->pci)
        text_append(text, size, ": ");
    return text_append(text, size, "%s", entry->entry.text);
}

static void put_entry(const struct explained *entry, struct page *page)
{
    AUTO_BUF struct buf advice = {0};
    AUTO_BUF struct buf source = {0};
    const char *cause = text_or(entry->cause, blame_sentence(entry->entry.blame));
    char text[512];

    buf_printf(&advice, "%s %s", cause, entry->entry.advice);
    if (entry->count > 1)
        buf_printf(&source, "%" PRIu64 " times up to line %" PRIu64 ". ", entry->count,
                   entry->last_line);
    buf_printf(&source, "Line %" PRIu64 ": ", entry->first_line);
    escape_terminal(&source, entry->line, QUOTED_COLUMNS);

    const struct finding finding = {
        .id = entry->entry.id,
        .severity = entry->entry.verdict,
        .text = describe(entry, text, sizeof(text)),
        .advice = buf_text(&advice),
    };
    size_t indent = finding_print(&finding, &health_words, page);
    page_wrap(page, PAGE_DIM, indent, buf_text(&source));
}

void explanation_render_text(const struct explanation *explanation, struct page *page)
{
    size_t shown = 0;

    list_each (entry, explanation->entries) {
        if (entry->entry.verdict == SEVERITY_OFF)
            continue;
        if (shown > 0)
            page_newline(page);
        put_entry(entry, page);
        shown++;
    }
    if (shown == 0)
        buf_printf(&page->text, "No GPU errors in %" PRIu64 " line%s.\n", explanation->line_count,
                   units_plural(explanation->line_count));
}

static json_t *entry_json(const struct explained *entry)
{
    const struct gpu_event *event = &entry->event;
    const struct finding finding = {
        .id = entry->entry.id,
        .severity = entry->entry.verdict,
        .about = event->pci,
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

    list_each (entry, explanation->entries)
        if (entry->entry.verdict != SEVERITY_OFF)
            json_array_append_new(events, entry_json(entry));
    return json_object_of((struct json_member[]){
        {"version", json_integer(1)},
        {"lines", json_from_reading(reading_of(explanation->line_count))},
        {"events", events},
        {0},
    });
}
