/* How every command prints its messages and its result. */
#include "cli/cli.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/fs.h"
#include "base/text.h"

enum { MESSAGE_SIZE = 2048 };

/* Print a message on one line, so that a search of a job's log finds all of it. */
static void say(const char *text)
{
    static const char no_memory[] = "gpuward: out of memory\n";
    AUTO_BUF struct buf line = {0};

    buf_puts(&line, "gpuward: ");
    escape_terminal(&line, text, SIZE_MAX);
    buf_puts(&line, "\n");
    if (line.failed)
        fs_write_all(STDERR_FILENO, no_memory, strlen(no_memory));
    else
        fs_write_all(STDERR_FILENO, line.data, line.size);
}

void cli_say(const char *fmt, ...)
{
    char text[MESSAGE_SIZE];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    say(text);
}

void cli_progress(const char *text)
{
    static bool showing;
    char line[PAGE_COLUMNS + 2];

    if (!text && !showing)
        return;
    if (!isatty(STDERR_FILENO))
        return;
    text_format(line, sizeof(line), "\r%-*.*s\r", PAGE_COLUMNS - 1, PAGE_COLUMNS - 1,
                text_or(text, ""));
    fs_write_all(STDERR_FILENO, line, strlen(line));
    showing = text != NULL;
}

int cli_usage_error(const struct cli_call *call, const char *fmt, ...)
{
    char text[MESSAGE_SIZE];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    text_append(text, sizeof(text), " (see 'gpuward %s --help')", call->command->name);
    say(text);
    return call->command->usage_status;
}

int cli_failure(const struct cli_call *call, const struct err *err)
{
    say(err->text);
    return call->command->failure_status;
}

int cli_print_page(struct page *page)
{
    int code = 0;

    if (memory_ran_out())
        code = ENOMEM;
    else if (fs_write_all(STDOUT_FILENO, page->text.data, page->text.size) != 0)
        code = errno;
    buf_free(&page->text);
    if (code == 0)
        return EXIT_SUCCESS;
    cli_say("cannot write the result: %s", strerror(code));
    return EXIT_FAILURE;
}

/* Print a document with jansson's `layout` flags, release it, and return the exit status. */
static int print_json(json_t *document, size_t layout)
{
    /* With more digits than this, 0.1 prints as 0.10000000000000001. */
    AUTO_FREE char *text = json_dumps(document, layout | JSON_REAL_PRECISION(15));
    struct page page = {0};

    json_decref(document);
    buf_printf(&page.text, "%s\n", text_or(text, ""));
    return cli_print_page(&page);
}

int cli_print_json(json_t *document)
{
    return print_json(document, JSON_INDENT(2));
}

int cli_print_json_line(json_t *document)
{
    return print_json(document, 0);
}
