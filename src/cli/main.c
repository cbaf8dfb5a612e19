#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "cli/cli.h"

static const struct cli_command *const commands[] = {
    &cli_run,   &cli_mark,    &cli_peak,   &cli_report,  &cli_export, &cli_import,
    &cli_check, &cli_explain, &cli_hook,   &cli_watch,   &cli_top,    &cli_lint,
    &cli_plan,  &cli_impact,  &cli_doctor, &cli_internal};

enum { SUMMARY_INDENT = 12 };

static struct page overview(void)
{
    struct page page = {0};

    buf_puts(&page.text, "Usage: gpuward COMMAND [OPTION...]\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!commands[i]->summary)
            continue;
        buf_printf(&page.text, "  %s", commands[i]->name);
        page_wrap(&page, PAGE_PLAIN, SUMMARY_INDENT, commands[i]->summary);
    }
    buf_puts(&page.text,
             "\n'gpuward COMMAND --help' says more, and 'gpuward --version' gives the release.\n");
    return page;
}

/* If a standard stream is closed, the next file we open would take its number and our messages.
 * The stand-in is read-only, so writes still fail, and closes on exec, so a command finds it as
 * it was. */
static void hold_closed_streams(void)
{
    int fd;

    while ((fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    fs_close(&fd);
}

int main(int argc, char **argv)
{
    json_use_our_memory();
    hold_closed_streams();
    if (argc == 1 && cli_hook_called_as(argv[0]))
        return cli_dispatch(&cli_hook, (char *[]){(char *)cli_hook_called_as(argv[0]), NULL});
    if (argc < 2) {
        struct page page = overview();

        fs_write_all(STDERR_FILENO, page.text.data, page.text.size);
        buf_free(&page.text);
        return EXIT_USAGE;
    }

    bool help = strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
                strcmp(argv[1], "-h") == 0;
    const char *name = help && argc > 2 ? argv[2] : argv[1];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return cli_dispatch(commands[i], help ? (char *[]){"--help", NULL} : argv + 2);

    if (help && argc == 2) {
        struct page page = overview();

        return cli_print_page(&page);
    }
    if (strcmp(name, "--version") == 0) {
        struct page page = {0};

        buf_puts(&page.text, "gpuward " GPUWARD_VERSION "\n");
        return cli_print_page(&page);
    }
    if (name[0] == '-')
        cli_say("unknown option '%s'; options follow the command (see 'gpuward --help')", name);
    else
        cli_say("unknown command '%s'; to measure it, use 'gpuward run %s' (see 'gpuward --help')",
                name, name);
    return EXIT_USAGE;
}
