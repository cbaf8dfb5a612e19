/* This file finds a log's lines in JSON: the entries of the journal, and the strings of any other
 * document, such as a result from Ansible or what dmesg --json prints. */
#include "health/kernel_log/unwrap.h"

#include <string.h>
#include <syslog.h>

#include "base/json.h"
#include "base/text.h"

/* Append a field of the journal, which is an array of bytes if it is not printable text. */
static void append_field(struct buf *text, const json_t *field)
{
    json_t *element;
    size_t index;

    if (json_is_string(field))
        buf_puts(text, json_string_value(field));
    json_array_foreach (field, index, element) {
        unsigned char byte = (unsigned char)json_integer_value(element);

        if (byte != 0)
            buf_append(text, &byte, 1);
    }
}

/* Return true if an entry of the journal is the kernel's.  A program cannot choose its transport,
 * and one that writes to /dev/kmsg gets another facility.  --output-fields may leave any field out.
 */
static bool is_kernels(const json_t *entry)
{
    const char *facility = json_text_at(entry, "SYSLOG_FACILITY");
    const char *writer = json_text_at(entry, "_TRANSPORT");

    if (!*writer)
        writer = json_text_at(entry, "SYSLOG_IDENTIFIER");
    if (*writer && strcmp(writer, "kernel") != 0)
        return false;
    return !*facility || strcmp(facility, "0") == 0;
}

/* Call visit() with each line of an entry of the journal, if it is the kernel's or Slurm's. */
static void take_entry(struct unwrapper *unwrapper, const json_t *entry, uint64_t number)
{
    AUTO_BUF struct buf text = {0};
    struct reading level = text_number(json_text_at(entry, "PRIORITY"));
    bool by_kernel = is_kernels(entry);
    struct log_line line = {
        .host = json_text_at(entry, "_HOSTNAME"),
        .stamped = json_text_at(entry, "__REALTIME_TIMESTAMP"),
        .source = unwrapper->block,
        .is_kernels = by_kernel,
        .is_error = level.known && level.value <= LOG_ERR,
        .repeats = 1,
        .number = number,
    };

    unwrap_note_text(unwrapper);
    if (!by_kernel && !text_after(json_text_at(entry, "SYSLOG_IDENTIFIER"), "slurm"))
        return;
    if (!*line.host || text_after(line.host, "localhost")) {
        if (*unwrapper->block)
            line.host = unwrapper->block;
        else
            line.source = json_text_at(entry, "_MACHINE_ID");
    }
    if (strcmp(line.host, line.source) == 0)
        line.source = "";
    append_field(&text, json_object_get(entry, "MESSAGE"));

    char *rest = text.data;
    while (rest) {
        line.text = strsep(&rest, "\n");
        if (by_kernel)
            line.message = line.text + strspn(line.text, " ");
        unwrapper->visit(&line, unwrapper->arg);
    }
}

/* Take each line of a string. */
static void take_string(struct unwrapper *unwrapper, const char *string, uint64_t number)
{
    AUTO_BUF struct buf text = {0};

    buf_puts(&text, string);

    char *rest = text.data;
    while (rest)
        unwrap_plain(unwrapper, strsep(&rest, "\n"), number);
}

static void take_value(struct unwrapper *unwrapper, json_t *value, uint64_t number);

/* Take the results in the "hosts" of Ansible's JSON callback, each under its host's name. */
// NOLINTNEXTLINE(misc-no-recursion): jansson limits the depth
static void take_hosts(struct unwrapper *unwrapper, json_t *hosts, uint64_t number)
{
    const char *host;
    json_t *result;

    json_object_foreach (hosts, host, result) {
        text_copy(unwrapper->block, sizeof(unwrapper->block), host);
        unwrapper->block_is_list = false;
        if (json_is_true(json_object_get(result, "failed")) ||
            json_is_true(json_object_get(result, "unreachable")))
            log_gaps_add(unwrapper->gaps, GAP_FAILED_READ, number);
        take_value(unwrapper, result, number);
    }
    unwrapper->block[0] = '\0';
}

// NOLINTNEXTLINE(misc-no-recursion)
static void take_object(struct unwrapper *unwrapper, json_t *object, uint64_t number)
{
    json_t *output = json_object_get(object, "stdout_lines");
    const char *key;
    json_t *member;

    if (json_object_get(object, "MESSAGE")) {
        take_entry(unwrapper, object, number);
        return;
    }

    /* A command's result has its output twice, and the command itself, which may quote an error. */
    if (!json_is_array(output))
        output = json_object_get(object, "stdout");
    if (output) {
        take_value(unwrapper, output, number);
        take_string(unwrapper, json_text_at(object, "stderr"), number);
        return;
    }
    json_object_foreach (object, key, member) {
        if (strcmp(key, "hosts") == 0 && json_is_object(member))
            take_hosts(unwrapper, member, number);
        else
            take_value(unwrapper, member, number);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void take_value(struct unwrapper *unwrapper, json_t *value, uint64_t number)
{
    json_t *element;
    size_t index;

    if (json_is_string(value))
        take_string(unwrapper, json_string_value(value), number);
    if (json_is_object(value))
        take_object(unwrapper, value, number);
    json_array_foreach (value, index, element)
        take_value(unwrapper, element, number);
}

/* Return true if the text is a whole entry of the journal that cannot matter.  Most are, and to
 * parse one costs ten times as much as this look. */
static bool is_plainly_irrelevant(const char *text)
{
    static const char *const signs[] = {
        "NVRM", "nvidia", "amdgpu", "kfd", "[drm", "pci", "PCI", "AER", "Hardware Error", "slurm",
    };
    const char *message = strstr(text, "\"MESSAGE\":\"");

    if (!message || !text_ends_with(text, "\"}"))
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(text, signs[i]))
            return false;
    return true;
}

bool unwrap_json(struct unwrapper *unwrapper, const char *text, uint64_t number)
{
    if (is_plainly_irrelevant(text))
        return true;

    AUTO_JSON json_t *document = json_parse(text, strlen(text), 0, NULL);
    if (!document)
        return false;
    take_value(unwrapper, document, number);
    return true;
}
