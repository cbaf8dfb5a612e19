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

/* Slurm's messages are many, so a line with syslog's "NAME[PID]: " of another program is spared. */
static bool may_be_slurms(const char *line)
{
    const char *tag_end = strstr(line, "]: ");

    return !kmsg_is_marked(line) && (!tag_end || line[0] == '[' || strstr(line, "slurm"));
}

static void take_line(struct explanation *explanation, const char *line, uint64_t number)
{
    if (explanation_add_line(explanation, line, number))
        return;

    const struct rule *rule = may_be_slurms(line) ? rule_for_message(line) : NULL;
    if (rule)
        explanation_add_slurm(explanation, line, rule->id, rule->cause, rule->cure);
}

static void take_message(const char *message, void *explanation)
{
    explanation_add_line(explanation, message, ((struct explanation *)explanation)->line_count + 1);
}

/* Without colour, as from `dmesg --color=always`, the NULs that a crash leaves in a log, or a web
 * page's non-breaking spaces. */
static const char *plain_text(struct slice text, char plain[LINES_MAX_SIZE + 1])
{
    size_t length = 0;

    for (const char *at = text.at, *end = text.at + text.size; at < end; at++) {
        const char *last = at + 2;

        while (*at == '\033' && last < end && *last && strchr("0123456789;", *last))
            last++;
        if (*at == '\033' && last < end && at[1] == '[' && *last == 'm')
            at = last;
        else if (*at == '\xa0' && length > 0 && plain[length - 1] == '\xc2')
            plain[length - 1] = ' ';
        else if (*at)
            plain[length++] = *at;
    }
    plain[length] = '\0';
    return plain;
}

static int read_file(struct explanation *explanation, const char *path, struct err *err)
{
    static char plain[LINES_MAX_SIZE + 1];
    AUTO_LINES struct lines lines = {0};
    struct line line;
    char notice[48];
    int result = lines_open(&lines, path, err);

    while (result >= 0 && (result = lines_next(&lines, &line, err)) > 0) {
        take_line(explanation, plain_text(line.text, plain), line.number);
        if (line.number % LINES_PER_NOTICE == 0)
            cli_progress(
                text_format(notice, sizeof(notice), "Read %" PRIu64 " lines", line.number));
    }
    cli_progress(NULL);
    explanation->line_count = lines.number;
    return result == 0 ? 0 : err_wrap(err, "%s", strcmp(path, "-") == 0 ? "stdin" : path);
}

static int read_kernel(struct explanation *explanation, const char *sys_root, struct err *err)
{
    AUTO_CLOSE int root = fs_open_root(sys_root, err);

    if (root < 0 || kmsg_read(root, &(uint64_t){0}, take_message, explanation, err) != 0)
        return err_wrap(err, "name a saved log, or try 'journalctl -k | gpuward explain'");
    return 0;
}

/* Read as a file, /dev/kmsg would never end. */
static bool means_the_kernel(const struct cli_call *call)
{
    const char *path = call->operands[0];
    struct stat status;

    if (!path && call->named_sys_root)
        return true;
    if ((path && strcmp(path, "-") != 0 ? stat(path, &status) : fstat(STDIN_FILENO, &status)) != 0)
        return false;
    return (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 11)) ||
           (!path && isatty(STDIN_FILENO));
}

/* What was found before a fault in the file is still shown. */
static int explain(struct arena *arena, void *arg, struct err *err)
{
    const struct cli_call *call = arg;
    struct explanation explanation = {.arena = arena, .overrides = call->settings.verdicts};
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};
    int result = means_the_kernel(call) ? read_kernel(&explanation, call->settings.sys_root, err)
                                        : read_file(&explanation, call->operands[0] ?: "-", err);

    if (result != 0 && explanation.entries.count == 0)
        return -1;
    if (call->values[JSON])
        return cli_print_json(explanation_render_json(&explanation)) ?: result;
    explanation_render_text(&explanation, &page);
    return cli_print_page(&page) ?: result;
}

static int explain_main(struct cli_call *call)
{
    struct err err;

    if (call->operand_count > 1)
        return cli_usage_error(call, "unexpected '%s'; for several logs, pipe them in with zcat -f",
                               call->operands[1]);

    int status = arena_run(explain, call, &err);
    return status < 0 ? cli_failure(call, &err) : status;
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
