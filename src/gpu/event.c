#include "gpu/event.h"

#include <string.h>

#include "base/text.h"
#include "gpu/vendor.h"

static const char *const kind_names[GPU_EVENT_KIND_COUNT] = {
    [GPU_EVENT_XID] = "xid",
    [GPU_EVENT_SXID] = "sxid",
    [GPU_EVENT_OFF_BUS] = "offbus",
    [GPU_EVENT_INIT_FAILED] = "initfail",
    [GPU_EVENT_MISMATCH] = "mismatch",
    [GPU_EVENT_RESET_REQUIRED] = "reset_required",
    [GPU_EVENT_AMD_RESET_BEGIN] = "amd_reset_begin",
    [GPU_EVENT_AMD_RESET_OK] = "amd_reset_ok",
    [GPU_EVENT_AMD_RESET_FAILED] = "amd_reset_failed",
    [GPU_EVENT_AMD_UNCORRECTED] = "amd_ras_ue",
    [GPU_EVENT_AMD_RING_TIMEOUT] = "amd_ring_timeout",
    [GPU_EVENT_AMD_RING_RESET_FAILED] = "amd_ring_reset_failed",
    [GPU_EVENT_AMD_VRAM_LOST] = "amd_vram_lost",
};

const char *gpu_event_kind_name(enum gpu_event_kind kind)
{
    return kind_names[kind];
}

enum gpu_event_kind gpu_event_kind_named(const char *name)
{
    enum gpu_event_kind kind = 0;

    while (kind < GPU_EVENT_KIND_COUNT && strcmp(kind_names[kind], name) != 0)
        kind++;
    return kind;
}

/* A pattern matches a message that starts with `start` and has `later` somewhere after that. */
struct event_pattern {
    const char *start, *later;
    enum gpu_event_kind kind;
};

/* Set event->kind from the first of `patterns` that `text` matches.  Return false if none does. */
static bool match(const struct event_pattern *patterns, const char *text, struct gpu_event *event)
{
    for (const struct event_pattern *pattern = patterns; pattern->start; pattern++) {
        const char *rest = text_after(text, pattern->start);

        if (rest && strstr(rest, pattern->later)) {
            event->kind = pattern->kind;
            return true;
        }
    }
    return false;
}

/* Read the full PCI address that starts `text` into `pci`, and return what follows it.  Return NULL
 * if there is none. */
static const char *take_pci(const char *text, char pci[GPU_PCI_SIZE])
{
    size_t length = strspn(text, "0123456789abcdefABCDEF:.");
    char word[GPU_PCI_SIZE];

    if (length < strlen("0000:00:00") || length >= sizeof(word))
        return NULL;
    if (text[length - 1] == ':')
        length--;
    text_copy(word, length + 1, text);
    if (!gpu_parse_pci(word, pci))
        return NULL;
    return text + length;
}

/* The same for an address that comes after `prefix`. */
static const char *take_pci_after(const char *text, const char *prefix, char pci[GPU_PCI_SIZE])
{
    const char *address = text_after(text, prefix);

    if (!address)
        return NULL;
    return take_pci(address, pci);
}

/* Return `text` less `prefix`, if it starts with that. */
static const char *skip_optional(const char *text, const char *prefix)
{
    return text_or(text_after(text, prefix), text);
}

/* Read "[PCI:]ADDRESS[ GPU-I:N[ GPU-CI:N]]): CODE, " into `event`.  Return the detail that follows,
 * or NULL if the text has another form. */
static const char *take_xid_head(const char *text, struct gpu_event *event)
{
    const char *at = take_pci(skip_optional(text, "PCI:"), event->pci);

    if (!at)
        return NULL;

    const char *number = text_after(at, " GPU-I:");
    if (number) {
        event->instance = text_take_number(&number);
        at = number;
    }
    number = text_after(at, " GPU-CI:");
    if (number && text_take_number(&number).known)
        at = number;
    at = text_after(at, "): ");
    if (!at)
        return NULL;

    struct reading code = text_take_number(&at);
    event->code = (unsigned)code.value;
    if (!code.known || code.value > UINT16_MAX || (*at && *at != ','))
        return NULL;
    return at + strspn(at, ", ");
}

static const char *find_last(const char *text, const char *part)
{
    const char *last = NULL;

    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part))
        last = at;
    return last;
}

/* Return true if the detail of an NVLink's Xid has "Fatal XC", where it might have "Nonfatal XC".
 */
static bool says_link_is_fatal(const char *detail)
{
    const char *ending = find_last(detail, "atal ");

    if (!ending || ending == detail || ending[-1] != 'F')
        return false;

    const char *next = ending + strlen("atal");
    next += strspn(next, " ");
    return text_after(next, "XC") != NULL;
}

/* Return the new action in the detail of Xid 154, or an unknown one if it has none. */
static struct reading new_recovery(const char *detail)
{
    const char *change = find_last(detail, ") to 0x");

    if (!change)
        return (struct reading){0};

    unsigned long action = strtoul(change + strlen(") to "), NULL, 16);
    return reading_of(MIN(action, UINT16_MAX));
}

/* Set event->recovery or event->fatal from an Xid's detail.  The process's name comes before the
 * driver's own words, and is at most 15 bytes long.  So each sign that is looked for is longer than
 * that, or the last of its kind. */
static void read_xid_detail(const char *detail, struct gpu_event *event)
{
    if (event->code == GPU_XID_RECOVERY_CHANGED)
        event->recovery = new_recovery(detail);
    else if (event->code >= 144 && event->code <= 150)
        event->fatal = says_link_is_fatal(detail);
    else if (event->code == 74)
        event->fatal = strcasestr(detail, "NVLink: fatal error") != NULL;
    else if (event->code == 94)
        event->fatal = strstr(detail, "RST: Yes, D-RST: ") || strstr(detail, "RST: No, D-RST: Yes");
}

static bool parse_sxid(const char *message, struct gpu_event *event)
{
    const char *at = text_after(message, "nvidia-nvswitch");

    if (!at || !text_take_number(&at).known)
        return false;

    const char *head = text_after(at, ": SXid (");
    if (!head)
        return false;

    const char *detail = take_xid_head(head, event);
    if (!detail)
        return false;
    event->kind = GPU_EVENT_SXID;
    event->fatal = text_after(detail, "Fatal") || text_after(detail, "Severity 1");
    event->follows = text_after(detail, "Severity ") || text_after(detail, "Data {");
    return true;
}

static bool parse_xid(const char *head, struct gpu_event *event)
{
    const char *detail = take_xid_head(head, event);

    if (!detail)
        return false;
    read_xid_detail(detail, event);
    return true;
}

/* Parse what follows "NVRM: ".  Return false if it is no event. */
static bool parse_nvidia(struct gpu_event_parser *parser, const char *text, struct gpu_event *event)
{
    static const struct event_pattern of_a_gpu[] = {
        {"GPU has fallen off the bus", "", GPU_EVENT_OFF_BUS},
        {"has fallen off the bus", "", GPU_EVENT_OFF_BUS},
        {"RmInitAdapter failed", "", GPU_EVENT_INIT_FAILED},
        {"rm_init_adapter failed", "", GPU_EVENT_INIT_FAILED},
        {0},
    };
    static const struct event_pattern of_the_driver[] = {
        {"RmInitAdapter failed", "", GPU_EVENT_INIT_FAILED},
        {"The NVIDIA probe routine failed", "", GPU_EVENT_INIT_FAILED},
        {"API mismatch", "", GPU_EVENT_MISMATCH},
        {"nv", "Reset required [NV_ERR_RESET_REQUIRED]", GPU_EVENT_RESET_REQUIRED},
        {"GPU", "Reset required [NV_ERR_RESET_REQUIRED]", GPU_EVENT_RESET_REQUIRED},
        {0},
    };
    const char *head = text_after(text, "Xid (");

    if (head)
        return parse_xid(head, event);
    if (take_pci_after(text, "The NVIDIA GPU ", parser->named_pci))
        parser->lines_left = 3;
    if (parser->lines_left > 0 && strstr(text, "fallen off the bus and is not responding")) {
        parser->lines_left = 0;
        text_copy(event->pci, sizeof(event->pci), parser->named_pci);
        event->kind = GPU_EVENT_OFF_BUS;
        return true;
    }

    const char *rest = take_pci_after(text, "GPU at ", event->pci);
    if (!rest)
        rest = take_pci_after(text, "GPU ", event->pci);
    if (rest)
        return match(of_a_gpu, rest + strspn(rest, ": "), event);
    return match(of_the_driver, text, event);
}

/* Return what amdgpu says after naming itself, or NULL if the message is another's.  Set `pci` if
 * it names the device. */
static const char *take_amd_head(const char *message, char pci[GPU_PCI_SIZE])
{
    const char *rest = take_pci_after(message, "amdgpu ", pci);

    if (rest)
        return text_after(rest, ": ");

    /* Older kernels name the function, or only "[drm]", where newer ones name the device. */
    if (text_after(message, "[drm:amdgpu_")) {
        const char *mark = strstr(message, "*ERROR* ");

        if (mark)
            return mark + strlen("*ERROR* ");
    }
    if (text_after(message, "[drm] VRAM is lost"))
        return message + strlen("[drm] ");
    return NULL;
}

static bool parse_amd(const char *message, struct gpu_event *event)
{
    static const struct event_pattern patterns[] = {
        {"GPU reset begin", "", GPU_EVENT_AMD_RESET_BEGIN},
        {"GPU reset succeeded", "", GPU_EVENT_AMD_RESET_OK},
        {"GPU reset(", ") succe", GPU_EVENT_AMD_RESET_OK},
        {"GPU reset(", ") failed", GPU_EVENT_AMD_RESET_FAILED},
        {"uncorrectable hardware error", "", GPU_EVENT_AMD_UNCORRECTED},
        {"{", "}uncorrectable hardware error", GPU_EVENT_AMD_UNCORRECTED},
        {"ring ", " timeout", GPU_EVENT_AMD_RING_TIMEOUT},
        {"Ring ", " reset fail", GPU_EVENT_AMD_RING_RESET_FAILED},
        {"VRAM is lost", "", GPU_EVENT_AMD_VRAM_LOST},
        {0},
    };
    const char *rest = take_amd_head(message, event->pci);

    if (!rest)
        return false;
    rest = skip_optional(rest, "amdgpu: ");
    rest = skip_optional(rest, "[drm] ");
    return match(patterns, rest, event);
}

bool gpu_event_quotes_user(const char *message)
{
    return strstr(message, "]: segfault at ") || text_after(message, "traps: ");
}

bool gpu_event_parse(struct gpu_event_parser *parser, const char *message, struct gpu_event *event)
{
    const char *nvidia = text_after(message, "NVRM: ");
    bool found;

    *event = (struct gpu_event){0};
    if (parser->lines_left > 0)
        parser->lines_left--;
    if (nvidia)
        found = parse_nvidia(parser, nvidia, event);
    else
        found = parse_sxid(message, event) || parse_amd(message, event);
    if (!found)
        return false;

    /* An Xid's head is longer than a process's name, so only the driver can have written it. */
    if (event->kind == GPU_EVENT_XID || event->kind == GPU_EVENT_SXID)
        return true;
    return !gpu_event_quotes_user(message);
}
