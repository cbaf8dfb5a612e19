/* This file folds a log's lines into entries.  explain_end.c judges them, and explain_render.c
 * shows them. */
#include "health/kernel_log/explain.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "health/kernel_log/event_table.h"

enum { KEY_SIZE = 128 };

/* Return a copy of `text` in the explanation's arena. */
static const char *keep(struct explanation *explanation, const char *text)
{
    return arena_copy(explanation->arena, text, strlen(text));
}

/* Count one more host or device against the limit. */
static void count_place(struct explanation *explanation)
{
    explanation->place_count++;
    if (explanation->place_count > EXPLAIN_MAX_PLACES)
        explanation->is_full = true;
}

/* Return the line's host.  One that is new is added if `add` is set, and is otherwise NULL, so that
 * only hosts that say something of interest take memory. */
static struct log_host *find_host(struct explanation *explanation, const struct log_line *line,
                                  bool add)
{
    struct log_host *host = explanation->last_host;
    char joined[4 * KMSG_HOST_SIZE];
    const char *key = line->host;

    if (host && strcmp(host->name, line->host) == 0 && strcmp(host->source, line->source) == 0)
        return host;
    if (*line->source)
        key = text_format(joined, sizeof(joined), "%s\n%s", line->host, line->source);
    host = namemap_get(&explanation->hosts, key);
    if (!host && add) {
        host = ARENA_NEW(explanation->arena, struct log_host);
        host->name = keep(explanation, line->host);
        host->source = keep(explanation, line->source);
        host->is_list = line->host_is_list;
        namemap_claim(explanation->arena, &explanation->hosts, keep(explanation, key), host);
        count_place(explanation);
    }
    if (host)
        explanation->last_host = host;
    return host;
}

/* Count the line in the host's entry for `key`, and return that.  The entry quotes `quoted` if it
 * is new.  A line that only `follows` another is not counted again. */
static struct explained *fold(struct explanation *explanation, const struct log_line *line,
                              const char *key, const char *quoted, bool follows)
{
    struct log_host *host = find_host(explanation, line, true);
    struct explained *entry = namemap_get(&host->entries, key);

    if (!entry) {
        entry = ARENA_NEW(explanation->arena, struct explained);
        entry->origin = host;
        entry->line =
            arena_copy(explanation->arena, quoted, strnlen(quoted, EXPLAIN_KEPT_LINE_SIZE));
        entry->first_line = line->number;
        namemap_claim(explanation->arena, &host->entries, keep(explanation, key), entry);
        list_add(explanation->arena, explanation->entries, entry);
        if (explanation->entries.count > EXPLAIN_MAX_ENTRIES)
            explanation->is_full = true;
    }
    if (entry->count == 0 || !follows)
        entry->count += line->repeats;
    entry->last_line = line->number;
    return entry;
}

/* Put in `key` all that makes two events of one host the same, and return it. */
static const char *key_of(const struct gpu_event *event, char key[KEY_SIZE])
{
    text_format(key, KEY_SIZE, "%s %u %u", event->pci, event->kind, event->code);
    if (event->instance.known || event->recovery.known || event->fatal)
        text_append(key, KEY_SIZE, " %d %" PRIu64 " %d %" PRIu64 " %d", event->instance.known,
                    event->instance.value, event->recovery.known, event->recovery.value,
                    event->fatal);
    return key;
}

/* Return the host's entry for the event, or NULL if there is none.  `host` may be NULL. */
static struct explained *find_entry(const struct log_host *host, const struct gpu_event *event)
{
    char key[KEY_SIZE];

    if (!host)
        return NULL;
    return namemap_get(&host->entries, key_of(event, key));
}

/* Return a hash of the words of a message that have no digit, so that lines which differ only in
 * their numbers are folded. */
static unsigned wording_of(const char *message)
{
    unsigned hash = 0;

    while (*message) {
        unsigned with_word = hash;
        bool has_digit = false;

        for (; isalnum((unsigned char)*message); message++) {
            with_word = with_word * 31 + (unsigned char)*message;
            if (isdigit((unsigned char)*message))
                has_digit = true;
        }
        if (!has_digit)
            hash = with_word;
        if (*message)
            message++;
    }
    return hash;
}

/* Return true if an unknown error has an entry, or there is room for one.  Otherwise only count it.
 */
static bool admit_unknown(struct explanation *explanation, const struct log_line *line,
                          const struct gpu_event *event)
{
    struct log_host *host = find_host(explanation, line, false);

    if (find_entry(host, event))
        return true;
    if (explanation->unknown_count == EXPLAIN_MAX_UNKNOWN ||
        (host && host->unknown_count == EXPLAIN_MAX_UNKNOWN_OF_HOST)) {
        explanation->unshown_lines += line->repeats;
        return false;
    }
    explanation->unknown_count++;
    find_host(explanation, line, true)->unknown_count++;
    return true;
}

/* Mark an entry, which may be NULL, as over at `time`.  Rotated logs are often joined newest first,
 * so a line that comes later may be older. */
static void end_entry(struct explained *entry, struct reading time)
{
    if (entry && (!time.known || time.value >= entry->latest_us))
        entry->has_ended = true;
}

/* Mark the host's entries that `event` shows to be over. */
static void end_entries(const struct log_host *host, const struct gpu_event *event,
                        struct reading time)
{
    uint64_t ended = event_kinds_ended_by(event->kind);

    for (unsigned kind = 0; ended >> kind != 0; kind++) {
        if (!(ended & EVENT_BIT(kind)))
            continue;

        struct gpu_event earlier = {.kind = kind};
        end_entry(find_entry(host, &earlier), time);
        text_copy(earlier.pci, sizeof(earlier.pci), event->pci);
        end_entry(find_entry(host, &earlier), time);
    }
}

static void add_event(struct explanation *explanation, const struct log_line *line,
                      struct gpu_event event)
{
    const struct log_host *host = find_host(explanation, line, false);
    struct reading time = {0};
    char key[KEY_SIZE];

    if (event_kind_needs_order(event.kind))
        time = kmsg_time_us(line->stamped);
    end_entries(host, &event, time);
    if (event.kind == GPU_EVENT_PCIE_LINK_UP)
        return;
    if (gpu_event_is_unknown(&event)) {
        event.code = wording_of(line->message);
        if (!admit_unknown(explanation, line, &event))
            return;
    }

    /* The lines that add detail to an SXid do not all repeat that it was fatal. */
    if (event.kind == GPU_EVENT_SXID && event.follows && !event.fatal) {
        struct gpu_event fatal = event;

        fatal.fatal = true;
        event.fatal = find_entry(host, &fatal) != NULL;
    }

    struct explained *entry =
        fold(explanation, line, key_of(&event, key), line->message, event.follows);
    entry->event = event;
    entry->has_ended = false;
    entry->latest_us = MAX(entry->latest_us, time.value);
}

/* Add to the host's map what the line shows of the PCIe bus.  `event` is NULL if it is none. */
static void add_clue(struct explanation *explanation, const struct log_line *line,
                     const struct gpu_event *event)
{
    struct pci_clue clue;
    bool is_pcie = event && gpu_event_is_pcie(event);

    if (event && !is_pcie && *event->pci && event->kind != GPU_EVENT_SXID) {
        clue = (struct pci_clue){.role = PCI_IS_GPU};
        text_copy(clue.pci, sizeof(clue.pci), event->pci);
    } else if (!gpu_event_find_clue(line->message, &clue)) {
        return;
    }
    if (clue.role == PCI_IS_OTHER && !is_pcie) /* most devices never have an error */
        return;
    if (pcie_map_add(explanation->arena, &find_host(explanation, line, true)->map, &clue))
        count_place(explanation);
}

/* Take a message of the kernel's.  Return false if it is no event. */
static bool take_message(struct explanation *explanation, const struct log_line *line)
{
    struct log_host *host = find_host(explanation, line, false);
    struct gpu_event event;
    bool found;

    if (host) {
        found = gpu_event_parse(&host->parser, line->message, line->is_error, &event);
    } else {
        struct gpu_event_parser fresh = {0};

        found = gpu_event_parse(&fresh, line->message, line->is_error, &event);
        if (gpu_event_parser_is_busy(&fresh))
            find_host(explanation, line, true)->parser = fresh;
    }
    if (!found) {
        add_clue(explanation, line, NULL);
        return false;
    }
    add_clue(explanation, line, &event);
    add_event(explanation, line, event);
    return true;
}

/* Return true if a message of the controller's is about one node, and put its name in `node`. */
static bool find_node(const char *text, char node[KMSG_HOST_SIZE])
{
    static const char *const leads[] = {"Setting node ", " on node ", " for node "};

    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        const char *name = strstr(text, leads[i]);

        if (!name)
            continue;
        name += strlen(leads[i]);
        text_copy(node, MIN(strcspn(name, " :,") + 1, KMSG_HOST_SIZE), name);
        return *node != '\0';
    }
    return false;
}

/* Take a line that is no GPU's event, if it is a complaint of Slurm's. */
static void take_complaint(struct explanation *explanation, const struct log_line *line)
{
    struct slurm_complaint complaint;

    if (!explanation->find_complaint || !explanation->find_complaint(line->text, &complaint))
        return;

    char node[KMSG_HOST_SIZE];
    struct log_line about = *line;
    if (find_node(line->text, node) && strcmp(node, line->host) != 0) {
        about.host = node;
        about.host_is_list = false;
        about.source = line->host;
    }

    struct explained *entry = fold(explanation, &about, complaint.rule, line->text, false);
    entry->cause = complaint.cause;
    entry->entry = (struct xid_entry){
        .advice = complaint.cure, .blame = BLAME_SETUP, .verdict = SEVERITY_WARN};
    text_copy(entry->entry.id, sizeof(entry->entry.id), complaint.rule);
}

/* Take a line from the unwrapper. */
static void take_line(const struct log_line *line, void *arg)
{
    struct explanation *explanation = arg;

    if (explanation->is_full)
        return;

    size_t indent = strspn(line->text, " \t");
    if (explanation->in_users_text && indent > explanation->last_indent)
        return;
    explanation->last_indent = indent;
    explanation->in_users_text = gpu_event_quotes_user(text_or(line->message, line->text));
    if (line->message && take_message(explanation, line))
        return;
    if (explanation->in_users_text)
        return;
    if (gpu_event_is_quoted_in(line->text, line->message))
        log_gaps_add(&explanation->gaps, GAP_FOREIGN_LINE, line->number);
    if (!line->is_kernels)
        take_complaint(explanation, line);
}

void explanation_begin(struct explanation *explanation)
{
    explanation->unwrapper.visit = take_line;
    explanation->unwrapper.arg = explanation;
    explanation->unwrapper.gaps = &explanation->gaps;
}

void explanation_add_line(struct explanation *explanation, const char *text, uint64_t number)
{
    explanation->line_count = number;
    unwrap_line(&explanation->unwrapper, text, number);
}

void explanation_add_message(const char *message, bool is_error, void *arg)
{
    struct explanation *explanation = arg;
    const struct log_line line = {
        .text = message,
        .message = message,
        .stamped = "",
        .host = "",
        .source = "",
        .is_error = is_error,
        .repeats = 1,
        .number = explanation->line_count + 1,
    };

    explanation->line_count = line.number;
    if (!explanation->is_full)
        take_message(explanation, &line);
}

struct pcie_map *explanation_own_map(struct explanation *explanation)
{
    const struct log_line line = {.host = "", .source = ""};

    return &find_host(explanation, &line, true)->map;
}
