/* This file is the command `gpuward explain`: it feeds a log's lines to the explainer. */
#include "health/kernel_log/explain.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/lint/rules.h"
#include "convert/logs/lines.h"
#include "node/kmsg.h"

enum { JSON };
enum { LINES_PER_NOTICE = 500000 };

/* Return false for a line that has syslog's "NAME[PID]: " of another program.  Slurm's messages are
 * many, so such a line is spared the search for them. */
static bool may_be_slurms(const char *line)
{
    return !strstr(line, "]: ") || line[0] == '[' || strstr(line, "slurm");
}

/* Fill `complaint` and return true if the line is a complaint of Slurm's about its configuration.
 */
static bool find_complaint(const char *line, struct slurm_complaint *complaint)
{
    if (!may_be_slurms(line))
        return false;

    const struct rule *rule = rule_for_message(line);
    if (!rule)
        return false;
    *complaint =
        (struct slurm_complaint){.rule = rule->id, .cause = rule->cause, .cure = rule->cure};
    return true;
}

/* Return the length of the colour code, such as "\033[1;31m", that starts at `at`, or 0.  grep
 * ends some with a K. */
static size_t colour_code_length(const char *at, const char *end)
{
    if (at[0] != '\033' || end - at < 3 || at[1] != '[')
        return 0;

    const char *last = at + 2;
    while (last < end && *last && strchr("0123456789;", *last))
        last++;
    if (last == end || (*last != 'm' && *last != 'K'))
        return 0;
    return (size_t)(last - at) + 1;
}

/* Copy a line into `plain` and return that.  The copy has no colour, as from `dmesg
 * --color=always`, and blanks for a web page's non-breaking spaces. */
static const char *plain_text(struct slice text, char plain[LINES_MAX_SIZE + 1])
{
    const char *at = text.at;
    const char *end = text.at + text.size;
    size_t length = 0;

    if (!memchr(at, '\033', text.size) && !memchr(at, '\xa0', text.size)) {
        memcpy(plain, at, text.size);
        plain[text.size] = '\0';
        return plain;
    }
    while (at < end) {
        size_t code_length = colour_code_length(at, end);

        if (code_length > 0) {
            at += code_length;
            continue;
        }
        if (*at == '\xa0' && length > 0 && plain[length - 1] == '\xc2')
            plain[length - 1] = ' ';
        else
            plain[length++] = *at;
        at++;
    }
    plain[length] = '\0';
    return plain;
}

/* Add each of the open file's lines to the explanation.  Return 0 at its end or once
 * the explanation is full, or -1. */
static int take_lines(struct explanation *explanation, struct lines *lines, struct err *err)
{
    static char plain[LINES_MAX_SIZE + 1];

    while (!explanation->is_full) {
        struct line line;
        int result = lines_next(lines, &line, err);

        if (result <= 0)
            return result;
        explanation_add_line(explanation, plain_text(line.text, plain), line.number);
        if (line.unfinished)
            log_gaps_add(&explanation->gaps, GAP_CUT_LINE, line.number);
        if (line.number % LINES_PER_NOTICE == 0) {
            char notice[48];

            text_format(notice, sizeof(notice), "Read %" PRIu64 " lines", line.number);
            cli_progress(notice);
        }
    }
    return 0;
}

/* Add the log at `path`, or with "-" on stdin, to the explanation.  Return 0, or -1 if it cannot be
 * read to its end. */
static int read_file(struct explanation *explanation, const char *path, struct err *err)
{
    AUTO_LINES struct lines lines = {0};
    int result = lines_open(&lines, path, err);

    if (result >= 0)
        result = take_lines(explanation, &lines, err);
    cli_progress(NULL);
    explanation->gaps.count[GAP_HOLE] = lines.holes;
    explanation->gaps.count[GAP_LONG_LINE] = lines.long_lines;
    if (explanation->line_count > 0 || lines.long_lines > 0)
        explanation->line_count = lines.number;
    return result;
}

/* Add this node's kernel log to the explanation.  Return 0, or -1 if it cannot be read. */
static int read_kernel(struct explanation *explanation, const char *sys_root, struct err *err)
{
    AUTO_CLOSE int root = fs_open_root(sys_root, err);
    uint64_t position = 0;

    if (root < 0 || kmsg_read(root, &position, explanation_add_message, explanation, err) != 0)
        return err_wrap(err, "name a saved log, or try 'journalctl -k | gpuward explain'");
    pcie_map_read(explanation->arena, explanation_own_map(explanation), root);
    return 0;
}

/* Return true if this node's kernel log is to be read: if no log is named or piped in, or if that
 * log is /dev/kmsg, which read as a file would never end. */
static bool means_the_kernel(const struct cli_call *call)
{
    const char *path = call->operands[0];
    struct stat status;
    int result;

    if (!path && (call->named_sys_root || isatty(STDIN_FILENO)))
        return true;
    if (path && strcmp(path, "-") != 0)
        result = stat(path, &status);
    else
        result = fstat(STDIN_FILENO, &status);
    return result == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 11);
}

/* Print the explanation as text or as JSON, and return an exit status for the printing. */
static int print_explanation(const struct cli_call *call, struct explanation *explanation)
{
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};

    if (call->values[JSON])
        return cli_print_json(explanation_render_json(explanation));
    explanation_render_text(explanation, &page);
    return cli_print_page(&page);
}

/* Add the log that the call means to the explanation, and end that.  Return 0, or -1 if the log is
 * empty or was not read to its end. */
static int read_log(struct explanation *explanation, const struct cli_call *call, struct err *err)
{
    const char *name = text_or(call->operands[0], "-");
    int result;

    explanation_begin(explanation);
    if (means_the_kernel(call)) {
        name = "the kernel's log";
        result = read_kernel(explanation, call->settings.sys_root, err);
    } else {
        result = read_file(explanation, name, err);
    }
    explanation->is_cut_short = result != 0;
    if (explanation->is_cut_short)
        explanation_end(explanation, NULL);
    else
        result = explanation_end(explanation, err);
    if (result == 0 && explanation->line_count == 0)
        result = err_set(err, 0,
                         "it is empty, so it says nothing of the GPUs. If dmesg printed "
                         "nothing, run that as root");
    if (result == 0)
        return 0;
    if (strcmp(name, "-") == 0)
        name = "stdin";
    return err_wrap(err, "%s", name);
}

/* Read the log and print what it means.  Return the exit status, or -1 after a fault in the log.
 * What was found before that fault is still shown, and a script gets JSON for an empty log too. */
static int explain(struct arena *arena, void *arg, struct err *err)
{
    const struct cli_call *call = arg;
    struct explanation explanation = {
        .arena = arena,
        .overrides = call->settings.verdicts,
        .find_complaint = find_complaint,
    };
    int result = read_log(&explanation, call, err);
    bool owes_json = call->values[JSON] && !explanation.is_cut_short;

    if (result != 0 && explanation.entries.count == 0 && !owes_json)
        return -1;

    int status = print_explanation(call, &explanation);
    if (status != EXIT_SUCCESS)
        return status;
    return result;
}

static int explain_main(struct cli_call *call)
{
    struct err err;

    if (call->operand_count > 1)
        return cli_usage_error(call, "unexpected '%s'; for several logs, pipe them in with zcat -f",
                               call->operands[1]);

    int status = arena_run(explain, call, &err);
    if (status < 0)
        return cli_failure(call, &err);
    return status;
}

const struct cli_command cli_explain = {
    .name = "explain",
    .operands = "[FILE]",
    .summary = "say what the GPU lines in a kernel log mean",
    .details =
        "Read what dmesg, journalctl, syslog or /dev/kmsg gave, from FILE or a pipe, and say "
        "what each GPU line means, whose fault it is and what to do. With neither, read this "
        "node's kernel log. Slurm's complaints about its configuration are explained too.",
    .options = {[JSON] = {"json", 0, NULL, "print the events as JSON"}},
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = explain_main,
};
