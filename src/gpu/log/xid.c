/* This file parses NVIDIA's numbered errors: the Xids of a GPU, and the SXids of an NVSwitch. */
#include "gpu/log/parse.h"

#include <string.h>

#include "base/text.h"

/* Read "[PCI:]ADDRESS[ GPU-I:N[ GPU-CI:N]]): CODE, " into `event`.  Return the detail that follows,
 * or NULL if the text has another form. */
static const char *take_xid_head(const char *text, struct gpu_event *event)
{
    const char *at = log_take_pci(log_skip(text, "PCI:"), "", event->pci);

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

bool log_parse_sxid(const char *message, struct gpu_event *event)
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

bool log_parse_xid(const char *text, struct gpu_event *event)
{
    const char *head = text_after(text, "Xid (");

    if (!head)
        return false;

    const char *detail = take_xid_head(head, event);
    if (!detail)
        return false;
    event->kind = GPU_EVENT_XID;
    read_xid_detail(detail, event);
    return true;
}
