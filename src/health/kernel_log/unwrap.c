#include "health/kernel_log/unwrap.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

/* What pdsh and grep have put before a line. */
struct labels {
    char host[KMSG_HOST_SIZE];
    char file[KMSG_HOST_SIZE];
};

/* Return `text` less the "12:" of grep -n. */
static const char *skip_line_number(const char *text)
{
    const char *rest = text;

    if (!isdigit((unsigned char)*text) || !text_take_number(&rest).known || *rest != ':')
        return text;
    if (isdigit((unsigned char)rest[1]) || rest[1] == ' ') /* a time, or a task's number */
        return text;
    return rest + 1;
}

/* Read "[HOST: ][FILE:]" into `labels`, and return what follows. */
static const char *take_labels(const char *text, struct labels *labels)
{
    const char *task = text + strspn(text, " "); /* srun pads its numbers */

    labels->host[0] = '\0';
    labels->file[0] = '\0';
    if (task != text && isdigit((unsigned char)*task))
        text = task;

    size_t length = kmsg_label_length(text);
    if (length > 0 && text[length + 1] == ' ') {
        text_copy(labels->host, length + 1, text);
        text += length + 2;
        length = kmsg_label_length(text);
    }
    if (length > 0 && text[length + 1] != ' ') {
        text_copy(labels->file, length + 1, text);
        text += length + 1;
    }
    return skip_line_number(text);
}

/* Return true if the line is the complaint of a tool that was to fetch a log. */
static bool says_read_failed(const char *text, const struct labels *labels)
{
    static const char *const starts[] = {
        "dmesg: read kernel buffer failed",
        "ssh: connect to host ",
        "ssh: Could not resolve ",
        "Host key verification failed",
        "No journal files were ",
        "-- No entries --",
        "Binary file ",
        "srun: error: Node failure",
    };
    static const char *const tools[] = {"clush", "cat", "tail", "gzip", "zcat", "grep", "sudo"};

    /* These say nothing under their own names unless a host or its command has failed. */
    for (size_t i = 0; *labels->host && i < COUNT_OF(tools); i++)
        if (strcmp(labels->host, tools[i]) == 0)
            return true;
    if (text_after(labels->host, "pdsh@") ||
        (text_after(text, "srun: error: ") && strstr(text, ": task")))
        return true;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (*text == *starts[i] && text_after(text, starts[i]))
            return true;
    return false;
}

/* Call visit() with a line whose labels have been taken off.  The name that is nearest to the
 * kernel is its host, and the other names are its source. */
static void visit_labelled(struct unwrapper *unwrapper, const char *whole, const char *text,
                           const struct labels *labels, uint64_t number)
{
    char source[sizeof(unwrapper->block)];
    struct kmsg_line parsed;

    kmsg_parse_line(text, &parsed);
    if (whole[strspn(whole, " \t")] != '\0')
        unwrap_note_text(unwrapper);
    if (says_read_failed(text, labels))
        log_gaps_add(unwrapper->gaps, GAP_FAILED_READ, number);
    if (!*parsed.message && strstr(text, " kernel: [") && text_ends_with(text, " blob data]"))
        log_gaps_add(unwrapper->gaps, GAP_BLOB_LINE, number);

    bool continues =
        isblank((unsigned char)*text) && strcmp(labels->host, unwrapper->last_label) == 0;
    text_copy(unwrapper->last_label, KMSG_HOST_SIZE, labels->host);
    if (!continues || *parsed.host)
        text_copy(unwrapper->last_host, KMSG_HOST_SIZE, parsed.host);

    const char *names[] = {unwrapper->last_host, labels->host, unwrapper->block, labels->file};
    bool has_other_name = *labels->host || *unwrapper->block || *labels->file;
    if (has_other_name && text_after(unwrapper->last_host, "localhost"))
        names[0] = "";

    struct log_line line = {
        .text = whole,
        .message = parsed.message,
        .stamped = text,
        .host = "",
        .source = source,
        .is_kernels = kmsg_is_marked(text),
        .is_error = parsed.is_error,
        .repeats = parsed.repeats,
        .number = number,
    };
    source[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!*line.host)
            line.host = names[i];
        else if (*names[i] && strcmp(names[i], line.host) != 0)
            text_list_append(source, sizeof(source), " ", names[i]);
    }
    line.host_is_list = line.host == labels->host;
    if (line.host == unwrapper->block)
        line.host_is_list = unwrapper->block_is_list;
    unwrapper->visit(&line, unwrapper->arg);
}

void unwrap_plain(struct unwrapper *unwrapper, const char *text, uint64_t number)
{
    struct labels labels;
    const char *rest = take_labels(text, &labels);

    visit_labelled(unwrapper, text, rest, &labels, number);
}

/* Count the block that ends here as a gap, if its heading promised a log and none came. */
static void end_block(struct unwrapper *unwrapper)
{
    if (unwrapper->bare_heading != 0)
        log_gaps_add(unwrapper->gaps, GAP_FAILED_READ, unwrapper->bare_heading);
    unwrapper->bare_heading = 0;
}

/* Begin a block of lines from the hosts or the file that the first `length` bytes of `name` are. */
static void begin_block(struct unwrapper *unwrapper, const char *name, size_t length, bool is_list)
{
    end_block(unwrapper);
    text_copy(unwrapper->block, MIN(length + 1, sizeof(unwrapper->block)), name);
    unwrapper->block_is_list = is_list;
    unwrapper->last_host[0] = '\0';
}

/* Return true if the line is part of a heading of dshbak's or clush's, which is a list of hosts
 * between two rules.  clush adds their number: "n[1-3] (3)". */
static bool take_ruled_heading(struct unwrapper *unwrapper, const char *text)
{
    enum { SHORTEST_RULE = 15 };

    if (*text == '-' && strspn(text, "-") >= SHORTEST_RULE && text[strspn(text, "-")] == '\0') {
        if (unwrapper->heading == UNWRAP_AFTER_HOSTS)
            unwrapper->heading = UNWRAP_IN_BLOCK;
        else
            unwrapper->heading = UNWRAP_AFTER_RULE;
        return true;
    }

    bool follows_rule = unwrapper->heading == UNWRAP_AFTER_RULE;
    unwrapper->heading = UNWRAP_IN_BLOCK;
    if (!follows_rule)
        return false;

    size_t length = strcspn(text, " ");
    if (length == 0 || (text[length] && !text_after(text + length, " (")))
        return false;
    begin_block(unwrapper, text, length, true);
    unwrapper->heading = UNWRAP_AFTER_HOSTS;
    return true;
}

/* Return true if the line is the "==> FILE <==" of tail or head. */
static bool take_file_heading(struct unwrapper *unwrapper, const char *text, uint64_t number)
{
    const char *name = text_after(text, "==> ");

    if (!name || !text_ends_with(name, " <=="))
        return false;
    begin_block(unwrapper, name, strlen(name) - strlen(" <=="), false);
    unwrapper->bare_heading = number;
    return true;
}

/* Return true if the line is one word between two rules, as a loop prints it: "=== HOST ===". */
static bool take_loop_heading(struct unwrapper *unwrapper, const char *text)
{
    size_t rule = strspn(text, "=#-");

    if (rule < 2 || text[rule] != ' ')
        return false;

    const char *name = text + rule + 1;
    size_t length = strcspn(name, " ");
    if (length == 0 || strlen(name) != length + 1 + rule ||
        memcmp(name + length + 1, text, rule) != 0)
        return false;
    begin_block(unwrapper, name, length, false);
    return true;
}

/* Return true if the line is the "[N] HH:MM:SS [STATUS] HOST" of pssh. */
static bool take_pssh_heading(struct unwrapper *unwrapper, const char *text, uint64_t number)
{
    const char *rest = text_after(text, "[");

    if (!rest || !isdigit((unsigned char)*rest) || !text_take_number(&rest).known ||
        !text_after(rest, "] ") || strlen(rest) < strlen("] HH:MM:SS "))
        return false;
    rest += strlen("] HH:MM:SS ");

    const char *failed = text_after(rest, "[FAILURE] ");
    const char *host = text_or(failed, text_after(rest, "[SUCCESS] "));
    if (!host)
        return false;
    begin_block(unwrapper, host, strcspn(host, " "), false);
    if (failed)
        log_gaps_add(unwrapper->gaps, GAP_FAILED_READ, number);
    return true;
}

/* If the line starts a host's result from Ansible, begin its block and return what follows the
 * host.  Otherwise return NULL.  That is "HOST | STATUS" ad hoc, and "STATUS: [HOST]" in a play. */
static const char *take_ansible_host(struct unwrapper *unwrapper, const char *text)
{
    static const char *const ad_hoc[] = {"CHANGED", "SUCCESS", "FAILED", "UNREACHABLE"};
    static const char *const in_play[] = {"ok: [", "changed: [", "fatal: [", "failed: ["};
    const char *blank = strchr(text, ' ');

    if (!blank)
        return NULL;
    for (size_t i = 0; blank[1] == '|' && i < COUNT_OF(ad_hoc); i++) {
        if (blank[2] == ' ' && text_after(blank + strlen(" | "), ad_hoc[i])) {
            begin_block(unwrapper, text, (size_t)(blank - text), false);
            return blank;
        }
    }
    for (size_t i = 0; blank[1] == '[' && i < COUNT_OF(in_play); i++) {
        const char *host = text_after(text, in_play[i]);

        if (host && strchr(host, ']') && !text_after(host, "Errno")) {
            begin_block(unwrapper, host, strcspn(host, " ]"), false);
            return strchr(host, ']');
        }
    }
    return NULL;
}

/* Take a JSON document that is all of `text`, or that begins with it. */
static void begin_json(struct unwrapper *unwrapper, const char *text, uint64_t number)
{
    if (strcmp(text, "{") == 0) {
        buf_puts(&unwrapper->json, "{\n");
        unwrapper->json_line = number;
    } else if (!unwrap_json(unwrapper, text, number)) {
        log_gaps_add(unwrapper->gaps, GAP_BROKEN_JSON, number);
    }
}

/* End the document that is being gathered, and read it. */
static void end_json(struct unwrapper *unwrapper)
{
    if (!unwrap_json(unwrapper, buf_text(&unwrapper->json), unwrapper->json_line))
        log_gaps_add(unwrapper->gaps, GAP_BROKEN_JSON, unwrapper->json_line);
    buf_free(&unwrapper->json);
    unwrapper->json_line = 0;
}

/* Return true if the line belongs to the document that is being gathered, in which all lines but
 * the last are indented.  One that passes the limit is spoiled, so that it does not parse. */
static bool continue_json(struct unwrapper *unwrapper, const char *text)
{
    bool belongs = isblank((unsigned char)*text) || *text == '}';

    if (belongs && unwrapper->json.size + strlen(text) < (size_t)UNWRAP_MAX_JSON_MIB << 20) {
        buf_puts(&unwrapper->json, text);
        buf_puts(&unwrapper->json, "\n");
    } else if (belongs) {
        buf_consume(&unwrapper->json, unwrapper->json.size);
        buf_puts(&unwrapper->json, "!");
    }
    if (!isblank((unsigned char)*text))
        end_json(unwrapper);
    return belongs;
}

/* Take the lines that `ansible --one-line` has joined with a backslash and an "n". */
static void take_joined_lines(struct unwrapper *unwrapper, const char *text, uint64_t number)
{
    AUTO_BUF struct buf line = {0};

    for (;;) {
        const char *end = text_or(strstr(text, "\\n"), strchr(text, '\0'));

        buf_consume(&line, line.size);
        buf_append(&line, text, (size_t)(end - text));
        unwrap_plain(unwrapper, buf_text(&line), number);
        if (!*end)
            return;
        text = end + strlen("\\n");
    }
}

/* Take the first line of a result from Ansible.  `text` is what follows the host in it. */
static void take_ansible_result(struct unwrapper *unwrapper, const char *line, const char *text,
                                uint64_t number)
{
    const char *joined = strstr(text, " | (stdout) ");
    const char *json = strstr(text, " => {");

    if (text_after(text, " | UNREACHABLE") || text_after(text, " | FAILED") ||
        text_after(line, "fatal: [") || text_after(line, "failed: ["))
        log_gaps_add(unwrapper->gaps, GAP_FAILED_READ, number);
    else if (text_ends_with(text, " >>"))
        unwrapper->bare_heading = number;
    if (joined)
        take_joined_lines(unwrapper, joined + strlen(" | (stdout) "), number);
    else if (json)
        begin_json(unwrapper, json + strlen(" => "), number);
}

/* Take a document of one line.  Its label, if it has one, stands for its host meanwhile. */
static void take_labelled_json(struct unwrapper *unwrapper, const char *text,
                               const struct labels *labels, uint64_t number)
{
    const char *label = labels->host;

    if (!*label)
        label = labels->file;
    if (!*label || *unwrapper->block) {
        begin_json(unwrapper, text, number);
        return;
    }
    begin_block(unwrapper, label, strlen(label), false);
    begin_json(unwrapper, text, number);
    begin_block(unwrapper, "", 0, false);
}

void unwrap_line(struct unwrapper *unwrapper, const char *text, uint64_t number)
{
    enum { RECORD_SEPARATOR = 0x1e }; /* of journalctl -o json-seq */
    struct labels labels;

    unwrapper->has_lines = true;
    if (unwrapper->json_line != 0 && continue_json(unwrapper, text))
        return;
    if (take_ruled_heading(unwrapper, text) || take_file_heading(unwrapper, text, number) ||
        take_loop_heading(unwrapper, text) || take_pssh_heading(unwrapper, text, number))
        return;

    const char *result = take_ansible_host(unwrapper, text);
    if (result) {
        take_ansible_result(unwrapper, text, result, number);
        return;
    }
    if (*text == RECORD_SEPARATOR)
        text++;

    const char *rest = take_labels(text, &labels);
    if (*text == '{' && text[1] == '\0')
        begin_json(unwrapper, text, number);
    else if (*rest == '{' && (rest[1] == '"' || text_after(rest, "{ \"")))
        take_labelled_json(unwrapper, rest, &labels, number);
    else
        visit_labelled(unwrapper, text, rest, &labels, number);
}

void unwrap_end(struct unwrapper *unwrapper)
{
    if (unwrapper->json_line != 0)
        end_json(unwrapper);
    end_block(unwrapper);

    const uint64_t *gaps = unwrapper->gaps->count;
    if (unwrapper->has_lines && !unwrapper->has_text && gaps[GAP_FAILED_READ] == 0 &&
        gaps[GAP_BROKEN_JSON] == 0)
        log_gaps_add(unwrapper->gaps, GAP_FAILED_READ, 0);
}
