/* One table of options drives both the parser and the help.  The man pages (man/generate) and bash
 * completion are made from the help, and rely on two spaces or a new line after each option. */
#include "cli/cli.h"

#include <string.h>

#include "base/text.h"

enum { CONFIG, SYSROOT, HELP, COMMON_COUNT, HELP_INDENT = 24 };

static const struct cli_option common[COMMON_COUNT] = {
    [CONFIG] = {"config", 0, "FILE", "read settings from FILE, not from the site's gpuward.conf"},
    [SYSROOT] = {"sysroot", 0, "DIR", "read hardware files from a recorded tree"},
    [HELP] = {"help", 'h', NULL, "show this help"},
};

struct parser {
    struct cli_call call;
    const char *common_values[COMMON_COUNT];
    char **next; /* word */
};

static void put_options(struct page *page, const struct cli_option *options, size_t count)
{
    for (const struct cli_option *option = options; option < options + count && option->name;
         option++) {
        char left[64] = "      ";

        if (option->letter)
            text_format(left, sizeof(left), "  -%c, ", option->letter);
        text_append(left, sizeof(left), "--%s%s%s", option->name, option->value ? " " : "",
                    option->value ?: "");
        page_put(page, PAGE_PLAIN, left, 0);
        if (strlen(left) + 2 > HELP_INDENT)
            page_newline(page);
        page_wrap(page, PAGE_PLAIN, HELP_INDENT, option->help);
    }
}

static int show_help(const struct cli_command *command)
{
    struct page page = {0};

    buf_printf(&page.text, "Usage: gpuward %s [OPTION...] %s", command->name, command->operands);
    page_newline(&page);
    page_newline(&page);
    page_wrap(&page, PAGE_PLAIN, 0, command->details);
    page_newline(&page);
    put_options(&page, command->options, CLI_MAX_OPTIONS);
    put_options(&page, common, COMMON_COUNT);
    return cli_print_page(&page);
}

/* By long name, or with a NULL name by letter.  Abbreviations are refused: one that works today
 * would break when a later release adds an option. */
static const struct cli_option *find_option(struct parser *parser, const char *name, size_t length,
                                            char letter, const char ***value)
{
    for (size_t i = 0; i < CLI_MAX_OPTIONS + COMMON_COUNT; i++) {
        bool own = i < CLI_MAX_OPTIONS;
        const struct cli_option *option =
            own ? &parser->call.command->options[i] : &common[i - CLI_MAX_OPTIONS];

        if (option->name &&
            (name ? strlen(option->name) == length && strncmp(option->name, name, length) == 0
                  : option->letter == letter)) {
            *value = own ? &parser->call.values[i] : &parser->common_values[i - CLI_MAX_OPTIONS];
            return option;
        }
    }
    return NULL;
}

/* `attached` is the text after "--name=" or "-x", or NULL. */
static int take_value(struct parser *parser, const struct cli_option *option, const char *attached,
                      const char **value, struct err *err)
{
    if (!option->value) {
        *value = "";
        return attached ? err_set(err, 0, "--%s takes no value", option->name) : 0;
    }
    *value = attached ?: *parser->next ? *parser->next++ : "";
    return **value ? 0 : err_set(err, 0, "--%s needs a %s", option->name, option->value);
}

static int take_long(struct parser *parser, const char *name, struct err *err)
{
    size_t length = strcspn(name, "=");
    const char **value;
    const struct cli_option *option = find_option(parser, name, length, 0, &value);

    if (!option)
        return err_set(err, 0, "unknown option '--%.*s'", (int)length, name);
    return take_value(parser, option, name[length] ? name + length + 1 : NULL, value, err);
}

static int take_letters(struct parser *parser, const char *letters, struct err *err)
{
    for (const char *at = letters; *at; at++) {
        const char **value;
        const struct cli_option *option = find_option(parser, NULL, 0, *at, &value);

        if (!option)
            return err_set(err, 0, "unknown option '-%s'", letters);
        if (option->value)
            return take_value(parser, option, at[1] ? at + 1 : NULL, value, err);
        *value = "";
    }
    return 0;
}

/* Operands are gathered at the front of argv.  The strings themselves stay where they are. */
static int parse(struct parser *parser, struct err *err)
{
    struct cli_call *call = &parser->call;
    bool options_ended = false;

    while (*parser->next) {
        char *word = *parser->next++;

        if (options_ended || word[0] != '-' || !word[1]) {
            call->operands[call->operand_count++] = word;
            options_ended |= call->command->wraps_command;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if ((word[1] == '-' ? take_long(parser, word + 2, err)
                                   : take_letters(parser, word + 1, err)) != 0) {
            return -1;
        }
    }
    call->operands[call->operand_count] = NULL;
    return 0;
}

static int load_settings(struct parser *parser, struct err *err)
{
    struct settings *settings = &parser->call.settings;
    const char *sysroot = parser->common_values[SYSROOT];

    parser->call.named_config = parser->common_values[CONFIG];
    parser->call.named_sys_root = sysroot ? settings->sys_root : NULL;
    if (parser->call.command->judges_settings)
        settings_load_or_warn(settings, parser->common_values[CONFIG]);
    else if (settings_load(settings, parser->common_values[CONFIG], err) != 0)
        return -1;
    if (!parser->call.command->quiet_settings && settings->warnings.size > 0)
        for (const char *line = buf_text(&settings->warnings); line; line = text_next_line(line))
            cli_say("warning: %.*s", (int)strcspn(line, "\n"), line);
    if (sysroot && settings_set_folder(settings->sys_root, sysroot, err) != 0)
        return err_wrap(err, "--sysroot");
    return 0;
}

int cli_dispatch(const struct cli_command *command, char **argv)
{
    struct parser parser = {.call = {.command = command, .operands = argv}, .next = argv};
    struct err err;
    int status;

    if (parse(&parser, &err) != 0)
        return cli_usage_error(&parser.call, "%s", err.text);
    if (parser.common_values[HELP])
        return show_help(command);
    if (command->before_settings)
        command->before_settings();
    if (load_settings(&parser, &err) != 0)
        status = cli_failure(&parser.call, &err);
    else
        status = command->main(&parser.call);
    settings_free(&parser.call.settings);
    return status;
}
