#include "gpu/log/parse.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "gpu/vendor.h"

enum log_match log_match_rows(const struct log_row *rows, const char *text, struct gpu_event *event)
{
    for (const struct log_row *row = rows; row->start; row++) {
        if (*row->start && *row->start != *text)
            continue;

        const char *rest = text_after(text, row->start);
        if (!rest || !strstr(rest, row->later))
            continue;
        if (row->kind == HARMLESS)
            return LOG_HARMLESS;
        event->kind = row->kind;
        return LOG_EVENT;
    }
    return LOG_UNMATCHED;
}

/* Return true if `word` starts, in either case, as a word for trouble does. */
static bool is_error_word(const char *word)
{
    /* These are in the order of their first letters. */
    static const char stems[][12] = {
        "can't",     "cannot",     "corrupt",   "critical",    "could not",   "couldn't",
        "crash",     "degraded",   "error",     "fail",        "fatal",       "fault",
        "garbage",   "give up",    "giving up", "halted",      "hang",        "hung",
        "illegal",   "invalid",    "lost",      "no response", "not respond", "panic",
        "stuck",     "time out",   "timed out", "timedout",    "timeout",     "unable",
        "uncorrect", "unexpected", "unhandled", "unrecover",
    };
    int first = tolower((unsigned char)word[0]);
    int second = tolower((unsigned char)word[1]);

    for (size_t i = 0; i < COUNT_OF(stems) && stems[i][0] <= first; i++) {
        if (stems[i][0] != first || stems[i][1] != second)
            continue;
        if (strncasecmp(word, stems[i], strlen(stems[i])) == 0)
            return true;
    }
    return false;
}

/* Return true if `text` has a word for trouble.  A part of a name, as in "lockup_timeout", is no
 * word. */
static bool has_error_word(const char *text)
{
    bool in_word = false;

    for (const char *at = text; *at; at++) {
        if (!in_word && isalpha((unsigned char)*at) && is_error_word(at))
            return true;
        in_word = isalnum((unsigned char)*at) || *at == '_';
    }
    return false;
}

enum log_match log_match_unknown(const struct log_message *message, const char *text,
                                 enum gpu_event_kind unknown, struct gpu_event *event)
{
    if (!message->is_error && !has_error_word(text))
        return LOG_HARMLESS;
    event->kind = unknown;
    return LOG_EVENT;
}

/* Return true if `text` starts with an address just as the kernel spells one. */
static bool is_plain_pci(const char *text)
{
    static const char form[] = "xxxx:xx:xx.x";

    for (size_t i = 0; form[i]; i++) {
        bool is_hex = isdigit((unsigned char)text[i]) || (text[i] >= 'a' && text[i] <= 'f');

        if (form[i] == 'x' && !is_hex)
            return false;
        if (form[i] != 'x' && text[i] != form[i])
            return false;
    }
    return !isxdigit((unsigned char)text[strlen(form)]);
}

const char *log_take_pci(const char *text, const char *prefix, char pci[GPU_PCI_SIZE])
{
    const char *address = text_after(text, prefix);
    char word[GPU_PCI_SIZE];

    if (!address || !isxdigit((unsigned char)*address))
        return NULL;
    if (is_plain_pci(address)) {
        size_t length = strlen("0000:00:00.0");

        memcpy(pci, address, length);
        pci[length] = '\0';
        return address + length;
    }

    size_t length = strspn(address, "0123456789abcdefABCDEF:.");
    if (length < strlen("0000:00:00") || length >= sizeof(word))
        return NULL;
    if (address[length - 1] == ':')
        length--;
    text_copy(word, length + 1, address);
    if (!gpu_parse_pci(word, pci))
        return NULL;
    return address + length;
}

void log_split_device(struct log_message *message)
{
    const char *blank = message->whole;

    while (isalnum((unsigned char)*blank) || *blank == '_' || *blank == '-')
        blank++;
    if (*blank != ' ' || blank == message->whole)
        return;

    const char *rest = log_take_pci(blank, " ", message->pci);
    if (!rest || *rest != ':')
        return;

    /* Before Linux 5.1, a port's service added its own name: "0000:00:03.0:pcie004: ". */
    rest += strcspn(rest, " ");
    message->text = rest + strspn(rest, " \t");
}

bool log_is_from(const struct log_message *message, const char *driver)
{
    if (!message->text)
        return false;

    const char *rest = text_after(message->whole, driver);
    return rest && *rest == ' ';
}

const char *log_skip(const char *text, const char *prefix)
{
    if (*text != *prefix)
        return text;
    return text_or(text_after(text, prefix), text);
}

const char *log_skip_drm_function(const char *text, const char *module)
{
    const char *function = text_after(text, "[drm:");

    if (!function)
        return NULL;

    const char *rest = text_after(function + strcspn(function, " "), " [");
    if (rest)
        rest = text_after(rest, module);
    if (!rest)
        return NULL;
    return text_after(rest, "]] ");
}
