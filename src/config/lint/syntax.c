/* This file checks RULE_BAD_SYNTAX: lines that Slurm cannot read, or reads otherwise than they
 * look. */
#include "config/lint/parts.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "slurm/conf/keyvalue.h"

#define CANNOT_STAT "s_p_parse_file: cannot stat file" /* what Slurm logs for a missing Include */

/* What web pages and word processors put in place of plain characters. */
static const struct lookalike {
    const char *bytes, *plain, *name;
} lookalikes[] = {
    {"\xc2\xa0", " ", "non-breaking space (U+00A0)"},
    {"\xe2\x80\xaf", " ", "non-breaking space (U+202F)"},
    {"\xe2\x80\x8b", "", "zero-width space (U+200B)"},
    {BYTE_ORDER_MARK, "", "byte-order mark (U+FEFF)"},
    {"\xe2\x80\x93", "-", "dash (U+2013)"},
    {"\xe2\x80\x9c", "\"", "curly quote (U+201C)"},
    {"\xe2\x80\x9d", "\"", "curly quote (U+201D)"},
};

/* Return what Slurm logs for a line that it cannot parse.  It names the last of the line's rows. */
static const char *parse_error(const struct lint *lint, const struct conf_line *line)
{
    return lint_text(lint, "Parse error in file %s line %u", basename(line->file->path),
                     line->row + line->row_count - 1);
}

/* Return true if the line has several pairs, although only a record may. */
static bool has_extra_pairs(const struct conf_line *line)
{
    return !line->is_record && line->pairs.count > 1;
}

/* Return true if Slurm's parser stops at this line. */
static bool is_refused(const struct conf_line *line)
{
    if (line->junk || has_extra_pairs(line))
        return true;
    if (line->included && !line->included->text)
        return true;
    list_each (pair, line->pairs)
        if (pair->fault != CONF_FINE)
            return true;
    return false;
}

/* Return the lookalike that `text` starts with, or NULL. */
static const struct lookalike *lookalike_at(const char *text)
{
    if (isascii(*text))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (text_after(text, lookalikes[i].bytes))
            return &lookalikes[i];
    return NULL;
}

/* If the line holds a lookalike, report the first and return true.  The correction replaces all. */
static bool check_lookalikes(struct lint *lint, const struct conf_line *line)
{
    AUTO_BUF struct buf plain = {0};
    const struct lookalike *first = NULL;
    const char *copied = line->text;

    for (const char *at = line->text; *at; at++) {
        const struct lookalike *found = lookalike_at(at);

        if (!found)
            continue;
        if (!first)
            first = found;
        buf_printf(&plain, "%.*s%s", (int)(at - copied), copied, found->plain);
        copied = at + strlen(found->bytes);
    }
    if (!first)
        return false;
    buf_puts(&plain, copied);

    struct lint_finding finding = {
        .rule = RULE_BAD_SYNTAX,
        .base.severity = SEVERITY_WARN,
        .line = line,
        .base.text =
            lint_text(lint, "The line holds a %s, which Slurm takes for a letter like any other.",
                      first->name),
        .base.advice = "Type the line anew.",
        .fix = text_trim(arena_take(lint->arena, &plain)),
    };
    if (is_refused(line)) {
        finding.base.severity = SEVERITY_FAIL;
        finding.says = parse_error(lint, line);
    }
    lint_add(lint, finding);
    return true;
}

static bool is_indented(const struct conf_line *line)
{
    return keyvalue_skip_blanks(line->text) != line->text;
}

/* Return true if an Include line is written as Slurm takes it: in the first column, with one bare
 * path. */
static bool is_plain_include(const struct conf_line *line)
{
    if (is_indented(line) || line->junk || !*line->include)
        return false;

    const char *path = keyvalue_skip_blanks(line->text + strlen("Include"));
    return text_after(path, line->include) != NULL;
}

static void report_malformed_include(struct lint *lint, const struct conf_line *line)
{
    struct lint_finding finding = {
        .rule = RULE_BAD_SYNTAX,
        .base.severity = SEVERITY_FAIL,
        .line = line,
        .base.text = "Slurm takes Include only in the first column, followed by one path with no "
                     "'=', quotes or blanks.",
        .says = parse_error(lint, line),
        .base.advice = "Write it so.",
    };

    if (strpbrk(line->text, "\"'") && !is_indented(line))
        finding.says = CANNOT_STAT;
    if (!line->junk && *line->include)
        finding.fix = lint_text(lint, "Include %s", line->include);
    lint_add(lint, finding);
}

/* Report why the file that an Include line names could not be read. */
static void report_failed_include(struct lint *lint, const struct conf_line *line)
{
    const struct conf_file *file = line->included;
    struct lint_finding finding = {
        .rule = RULE_BAD_SYNTAX, .base.severity = SEVERITY_FAIL, .line = line};

    if (strpbrk(line->include, "*?[")) {
        finding.base.text = "Slurm expands no wildcards in Include.";
        finding.says = CANNOT_STAT;
        if (lint->release >= 2311)
            finding.says = "Slurm does not support glob parsing";
        finding.base.advice = "Give each file an Include line of its own.";
    } else if (strstr(file->path, "%c")) {
        finding.base.text = "%c stands for the ClusterName, which is not set before this line.";
        finding.base.advice = "Move ClusterName up.";
    } else {
        finding.base.text = lint_text(lint, "The Include fails: %s.", file->problem.text);
        finding.base.advice = "Correct or delete the line.";
        if (file->problem.code == ENOENT) {
            finding.says = CANNOT_STAT;
            finding.base.advice = "Correct the path. A relative one starts at the folder of "
                                  "slurm.conf, also in an included file.";
        }
    }
    lint_add(lint, finding);
}

static void check_include(struct lint *lint, const struct conf_line *line)
{
    const struct conf_file *file = line->included;

    if (!is_plain_include(line))
        report_malformed_include(lint, line);
    else if (!file->text)
        report_failed_include(lint, line);
    else if (file->is_spare)
        lint_note(lint, RULE_BAD_SYNTAX, .line = line,
                  .base.text = lint_text(
                      lint, "That file is not here, so %s was read in its place.", file->path),
                  .base.advice = "Make sure that the cluster has it.");
}

/* Return the pair's line with double quotes in place of the single ones that open its value and
 * close the junk after it. */
static const char *with_double_quotes(const struct lint *lint, const struct conf_pair *pair)
{
    const struct conf_line *line = pair->line;
    char *text = lint_text(lint, "%s", line->text);
    char *opening = strchr(text + pair->start, '\'');
    char *closing = strchr(text + (line->junk - line->text), '\'');

    *opening = '"';
    *closing = '"';
    return text;
}

/* Give the finding the likeliest repair for junk that follows its pair. */
static void suggest_repair(const struct lint *lint, struct lint_finding *finding)
{
    const struct conf_pair *pair = finding->pair;
    const char *text = pair->line->text;
    const char *junk = pair->line->junk;

    if (*junk == ',' || text[pair->end - 1] == ',') {
        finding->base.advice = "Leave out the blank in the list.";
        finding->fix = lint_text(lint, "%.*s%s", (int)pair->end, text, junk);
    } else if (*pair->value == '\'' && strchr(junk, '\'')) {
        finding->base.advice = "Single quotes mean nothing to Slurm; use double ones.";
        finding->fix = with_double_quotes(lint, pair);
    } else {
        finding->base.advice =
            "Put a value with blanks in double quotes, or start a comment with #.";
        if (!strpbrk(junk, "=\"") && !strchr(pair->value, '"'))
            finding->fix = lint_text(lint, "%.*s%s=\"%s %s\"", (int)pair->start, text, pair->name,
                                     pair->value, junk);
    }
}

/* Report the first word of the line that is not a pair. */
static void report_junk(struct lint *lint, const struct conf_line *line)
{
    int length = (int)MIN(strcspn(line->junk, KEYVALUE_BLANKS), 60);
    struct lint_finding finding = {
        .rule = RULE_BAD_SYNTAX,
        .base.severity = SEVERITY_FAIL,
        .line = line,
        .base.text = lint_text(lint, "'%.*s' is not Key=Value, so Slurm refuses the file.", length,
                               line->junk),
        .says = parse_error(lint, line),
        .base.advice = "Write Key=Value, or start a comment with #.",
    };

    list_each (pair, line->pairs)
        if (line->text + pair->start < line->junk)
            finding.pair = pair;
    if (finding.pair)
        suggest_repair(lint, &finding);
    lint_add(lint, finding);
}

/* Report a setting that shares its line with another. */
static void report_extra_pairs(struct lint *lint, const struct conf_line *line)
{
    const struct conf_pair *first = line->pairs.items[0];
    const struct conf_pair *second = line->pairs.items[1];

    /* A record's stray tail is reported for its first key. */
    if (!first->key)
        return;

    char *row = lint_text(lint, "%s", conf_source_row(lint->arena, line, line->row));
    if (strchr(text_trim(row), '\r'))
        lint_error(lint, RULE_BAD_SYNTAX, .line = line,
                   .base.text = "Lines end in a bare carriage return, so Slurm sees them as one.",
                   .says = parse_error(lint, line),
                   .base.advice = "Convert the file with: tr '\\r' '\\n'");
    else
        lint_error(lint, RULE_BAD_SYNTAX, .pair = second, .says = parse_error(lint, line),
                   .base.text = lint_text(lint, "%s must have its line to itself.", first->name),
                   .base.advice = "Start a new line for each setting.",
                   .fix = lint_text(lint, "%.*s\n%s", (int)first->end, line->text,
                                    line->text + second->start));
}

/* Report an integer that is not what it looks like: one with a leading zero, or with a K.  The
 * value must not be empty. */
static void check_number(struct lint *lint, const struct conf_pair *pair)
{
    const char *value = pair->value;
    char last = value[strlen(value) - 1];
    struct reading decimal = text_number(value);

    if (*value == '0' && decimal.known && decimal.value != pair->number) {
        lint_warning(lint, RULE_BAD_SYNTAX, .pair = pair,
                     .base.text = lint_text(
                         lint,
                         "A leading zero makes a number octal, so Slurm reads %s as %" PRIu64 ".",
                         value, pair->number),
                     .base.advice = "Leave the zero out.",
                     .fix = lint_with(lint, pair, value + strspn(value, "0")));
    } else if (isdigit((unsigned char)*value) && tolower((unsigned char)last) == 'k') {
        const char *number = lint_text(lint, "%" PRIu64, pair->number);
        const char *unit = "";

        if (strstr(pair->key->name, "Mem"))
            unit = " MiB";
        lint_warning(
            lint, RULE_BAD_SYNTAX, .pair = pair,
            .base.text =
                lint_text(lint, "K means times 1024, not kilobytes, so Slurm reads %s as %s%s.",
                          value, number, unit),
            .base.advice = "Write the plain number.", .fix = lint_with(lint, pair, number));
    }
}

/* Give the finding the number that its pair probably means, if that is a bad octal or a size with a
 * unit. */
static void suggest_number(const struct lint *lint, struct lint_finding *finding)
{
    const struct conf_pair *pair = finding->pair;
    struct reading decimal = text_number(pair->value);
    bool is_in_mib = strstr(pair->key->name, "Mem") || strcmp(pair->key->name, "TmpDisk") == 0;
    uint64_t bytes;

    if (decimal.known) {
        finding->base.advice = "A leading zero makes a number octal; leave it out.";
        finding->fix = conf_edit_number(lint->arena, pair->line->text, pair->name, decimal.value);
    } else if (is_in_mib && units_parse_size(pair->value, &bytes, NULL) == 0) {
        finding->base.advice = "Write it in MiB, with no unit.";
        finding->fix = conf_edit_number(lint->arena, pair->line->text, pair->name, bytes / MIB);
    }
}

/* Report a value that is not of its key's type. */
static void report_fault(struct lint *lint, const struct conf_pair *pair)
{
    static const char *const problems[] = {
        [CONF_NOT_A_NUMBER] = "is not a valid number",
        [CONF_NEGATIVE] = "is less than zero",
        [CONF_TOO_LARGE] = "is out of range",
    };
    struct lint_finding finding = {
        .rule = RULE_BAD_SYNTAX,
        .base.severity = SEVERITY_FAIL,
        .pair = pair,
        .base.text = lint_text(lint, "'%.60s' cannot be a value of %s, so Slurm refuses the file.",
                               pair->value, pair->key->name),
    };

    if (pair->fault == CONF_NOT_A_BOOL) {
        finding.says =
            lint_text(lint, "\"%.60s\" is not a valid option for \"%s\"", pair->value, pair->name);
        finding.base.advice = "Write YES or NO.";
    } else {
        finding.says =
            lint_text(lint, "%s value (%.60s) %s", pair->name, pair->value, problems[pair->fault]);
        finding.base.advice = "Write a whole number that fits.";
    }
    if (pair->fault == CONF_NOT_A_NUMBER)
        suggest_number(lint, &finding);
    lint_add(lint, finding);
}

/* If the pair is like "Feature= Weight=2", whose value is the next pair, return that pair's key.
 * Otherwise return NULL. */
static const char *swallowed_key(const struct lint *lint, const struct conf_pair *pair)
{
    if (!pair->spaced || !strchr(pair->value, '='))
        return NULL;

    const char *name = arena_copy(lint->arena, pair->value, strcspn(pair->value, "="));
    if (!conf_keys_find(&lint->conf->keys, pair->line->section, name))
        return NULL;
    return name;
}

static bool takes_integer(const struct conf_key *key)
{
    return key->type == CONF_U16 || key->type == CONF_U32 || key->type == CONF_U64;
}

/* Report a value in quotes that a # cuts short. */
static void check_cut_quote(struct lint *lint, const struct conf_pair *pair)
{
    const struct conf_line *line = pair->line;

    if (*pair->value != '"')
        return;

    const char *start = line->text + pair->start;
    const char *opening = start + strcspn(start, "\"");
    if (strchr(opening + 1, '"'))
        return;

    const char *row = conf_source_row(lint->arena, line, pair->row);
    const char *fix = NULL;
    if (!strchr(row, '#'))
        return;
    if (line->row_count == 1)
        fix = row; /* a correction's # is escaped when it is shown */
    lint_warning(
        lint, RULE_BAD_SYNTAX, .pair = pair, .base.advice = "Write \\# for it.", .fix = fix,
        .base.text = lint_text(lint, "# starts a comment even inside quotes, so %s is just %.60s.",
                               pair->name, pair->value));
}

/* Return the line without a key that has taken the next pair for its value.  Return NULL for the
 * key that says what its line declares, which the other pairs cannot do without. */
static const char *without_swallower(const struct lint *lint, const struct conf_pair *pair)
{
    if (pair == pair->line->pairs.items[0] && pair->line->is_record)
        return NULL;
    return conf_edit_replace(lint->arena, pair, pair->value);
}

/* Check the value and the sign of a pair whose key is known. */
static void check_pair(struct lint *lint, const struct conf_pair *pair)
{
    const char *swallowed = swallowed_key(lint, pair);

    if (pair->empty)
        lint_error(lint, RULE_BAD_SYNTAX, .pair = pair, .says = parse_error(lint, pair->line),
                   .fix = lint_without(lint, pair),
                   .base.text =
                       lint_text(lint, "%s has no value, so Slurm refuses the file.", pair->name),
                   .base.advice = "Leave it out, or write \"\" for an empty value.");
    else if (pair->key->defunct && lint->release >= pair->key->defunct)
        return; /* Slurm does not look at its value */
    else if (swallowed)
        lint_report(
            lint, error_if(pair->fault != CONF_FINE), RULE_BAD_SYNTAX, .pair = pair,
            .base.text = lint_text(
                lint, "%s has no value, so Slurm takes the next pair for it, and %s is never set.",
                pair->name, swallowed),
            .base.advice = "Give it a value, or leave it out.",
            .fix = without_swallower(lint, pair));
    else if (pair->fault != CONF_FINE)
        report_fault(lint, pair);
    else if (takes_integer(pair->key) && *pair->value)
        check_number(lint, pair);
    else
        check_cut_quote(lint, pair);
    if (pair->sign)
        lint_warning(
            lint, RULE_BAD_SYNTAX, .pair = pair,
            .base.text =
                lint_text(lint, "Slurm reads %c= as a plain =, so this replaces any earlier %s.",
                          pair->sign, pair->name),
            .base.advice = "Give the whole value once.", .fix = lint_with(lint, pair, pair->value));
}

static void check_byte_order_mark(struct lint *lint, const struct conf_file *file)
{
    if (!file->has_bom)
        return;

    struct conf_line *line = lint_top_of(lint, file);
    if (file->lines.count > 0)
        line->order = file->lines.items[0]->order;
    lint_error(lint, RULE_BAD_SYNTAX, .line = line, .says = parse_error(lint, line),
               .base.text = "The file starts with a byte-order mark (BOM), so Slurm refuses it.",
               .base.advice =
                   "Save it as UTF-8 without one, or run: sed -i '1s/^\\xef\\xbb\\xbf//' FILE");
}

/* Report what is wrong with the line as a whole, or if nothing is, with each of its pairs. */
static void check_line(struct lint *lint, const struct conf_line *line)
{
    if (line->included)
        check_byte_order_mark(lint, line->included);
    if (check_lookalikes(lint, line))
        return;
    if (line->included) {
        check_include(lint, line);
    } else if (line->junk) {
        report_junk(lint, line);
    } else if (has_extra_pairs(line)) {
        report_extra_pairs(lint, line);
    } else if (line->pairs.count > 0 &&
               lint_within_limit(lint, line->pairs.items[0], line->pairs.count)) {
        list_each (pair, line->pairs)
            if (pair->key)
                check_pair(lint, pair);
    }
}

void lint_syntax(struct lint *lint)
{
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++) {
        const struct conf_file *file = lint->conf->files[kind];

        check_byte_order_mark(lint, file);
        if (!file->text && file->problem.code != ENOENT)
            lint_report(lint, error_if(file->problem.code != EACCES), RULE_BAD_SYNTAX, .file = file,
                        .base.text = lint_text(lint, "Not checked: %s.", file->problem.text),
                        .base.advice = "Make it a readable text file.");
    }
    list_each (line, lint->conf->lines)
        check_line(lint, line);
}
