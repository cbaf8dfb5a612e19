#include "gpu/event.h"

#include <string.h>

#include "base/text.h"
#include "gpu/backend.h"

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

/* A message that starts with `start` and has `later` somewhere after that. */
struct pattern {
    const char *start, *later;
    enum gpu_event_kind kind;
};

static bool match(const struct pattern *patterns, const char *text, struct gpu_event *event)
{
    for (; text && patterns->start; patterns++) {
        const char *rest = text_after(text, patterns->start);

        if (rest && strstr(rest, patterns->later)) {
            event->kind = patterns->kind;
            return true;
        }
    }
    return false;
}

/* Returns what follows a full PCI address, or NULL.  `text` may be NULL. */
static const char *take_pci(const char *text, char pci[GPU_PCI_SIZE])
{
    size_t length = text ? strspn(text, "0123456789abcdefABCDEF:.") : 0;
    char word[GPU_PCI_SIZE];

    if (length < strlen("0000:00:00") || length >= sizeof(word))
        return NULL;
    length -= text[length - 1] == ':';
    return gpu_parse_pci(text_copy(word, length + 1, text), pci) ? text + length : NULL;
}

static const char *after(const char *text, const char *prefix)
{
    return text ? text_after(text, prefix) : NULL;
}

/* "[PCI:]ADDRESS[ GPU-I:N[ GPU-CI:N]]): CODE, ".  Returns the detail that follows, or NULL. */
static const char *take_xid_head(const char *text, struct gpu_event *event)
{
    const char *at = take_pci(after(text, "PCI:") ?: text, event->pci), *number;

    if ((number = after(at, " GPU-I:"))) {
        event->instance = text_take_number(&number);
        at = number;
    }
    if ((number = after(at, " GPU-CI:")) && text_take_number(&number).known)
        at = number;
    if (!(at = after(at, "): ")))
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

    while ((text = strstr(text, part)))
        last = text++;
    return last;
}

/* The process's name comes before the driver's own words, and is at most 15 bytes long.  So each
 * sign here is longer than that, or the last of its kind. */
static void read_xid_detail(const char *detail, struct gpu_event *event)
{
    const char *link = find_last(detail, "atal ");
    const char *action = find_last(detail, ") to 0x");

    if (event->code == GPU_XID_RECOVERY_CHANGED && action)
        event->recovery = reading_of(MIN(strtoul(action + strlen(") to "), NULL, 16), UINT16_MAX));
    else if (event->code >= 144 && event->code <= 150)
        event->fatal = link && link > detail && link[-1] == 'F' &&
                       text_after(link + strlen("atal") + strspn(link + strlen("atal"), " "), "XC");
    else if (event->code == 74)
        event->fatal = strcasestr(detail, "NVLink: fatal error") != NULL;
    else if (event->code == 94)
        event->fatal = strstr(detail, "RST: Yes, D-RST: ") || strstr(detail, "RST: No, D-RST: Yes");
}

static bool parse_sxid(const char *message, struct gpu_event *event)
{
    const char *at = after(message, "nvidia-nvswitch");

    if (!at || !text_take_number(&at).known || !(at = take_xid_head(after(at, ": SXid ("), event)))
        return false;
    event->kind = GPU_EVENT_SXID;
    event->fatal = after(at, "Fatal") || after(at, "Severity 1");
    event->follows = after(at, "Severity ") || after(at, "Data {");
    return true;
}

static bool parse_nvidia(struct gpu_event_parser *parser, const char *text, struct gpu_event *event)
{
    static const struct pattern of_a_gpu[] = {
        {"GPU has fallen off the bus", "", GPU_EVENT_OFF_BUS},
        {"has fallen off the bus", "", GPU_EVENT_OFF_BUS},
        {"RmInitAdapter failed", "", GPU_EVENT_INIT_FAILED},
        {"rm_init_adapter failed", "", GPU_EVENT_INIT_FAILED},
        {0},
    };
    static const struct pattern of_the_driver[] = {
        {"RmInitAdapter failed", "", GPU_EVENT_INIT_FAILED},
        {"The NVIDIA probe routine failed", "", GPU_EVENT_INIT_FAILED},
        {"API mismatch", "", GPU_EVENT_MISMATCH},
        {"nv", "Reset required [NV_ERR_RESET_REQUIRED]", GPU_EVENT_RESET_REQUIRED},
        {"GPU", "Reset required [NV_ERR_RESET_REQUIRED]", GPU_EVENT_RESET_REQUIRED},
        {0},
    };
    const char *rest;

    if ((rest = after(text, "Xid ("))) {
        if ((rest = take_xid_head(rest, event)))
            read_xid_detail(rest, event);
        return rest != NULL;
    }
    if (take_pci(after(text, "The NVIDIA GPU "), parser->named_pci))
        parser->lines_left = 3;
    if (parser->lines_left > 0 && strstr(text, "fallen off the bus and is not responding")) {
        parser->lines_left = 0;
        text_copy(event->pci, sizeof(event->pci), parser->named_pci);
        event->kind = GPU_EVENT_OFF_BUS;
        return true;
    }
    if ((rest = take_pci(after(text, "GPU at ") ?: after(text, "GPU "), event->pci)))
        return match(of_a_gpu, rest + strspn(rest, ": "), event);
    return match(of_the_driver, text, event);
}

static bool parse_amd(const char *message, struct gpu_event *event)
{
    static const struct pattern patterns[] = {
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
    const char *rest = after(take_pci(after(message, "amdgpu "), event->pci), ": ");

    /* Older kernels name the function, or only "[drm]", where newer ones name the device. */
    if (!rest && after(message, "[drm:amdgpu_"))
        rest = after(strstr(message, "*ERROR* "), "*ERROR* ");
    if (!rest && after(message, "[drm] VRAM is lost"))
        rest = after(message, "[drm] ");
    rest = after(rest, "amdgpu: ") ?: rest;
    return match(patterns, after(rest, "[drm] ") ?: rest, event);
}

bool gpu_event_quotes_user(const char *message)
{
    return strstr(message, "]: segfault at ") || text_after(message, "traps: ");
}

bool gpu_event_parse(struct gpu_event_parser *parser, const char *message, struct gpu_event *event)
{
    const char *nvidia = text_after(message, "NVRM: ");

    *event = (struct gpu_event){0};
    parser->lines_left -= parser->lines_left > 0;

    bool found = nvidia ? parse_nvidia(parser, nvidia, event)
                        : parse_sxid(message, event) || parse_amd(message, event);

    /* An Xid's head is longer than a process's name, so only the driver can have written it. */
    return found && (event->kind <= GPU_EVENT_SXID || !gpu_event_quotes_user(message));
}
