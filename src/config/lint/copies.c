/* This file checks RULE_COPIES_DIFFER: every host must read the same files. */
#include "config/lint/parts.h"

/* Report the first row in which two copies of a file differ.  Slurm's hash of slurm.conf covers its
 * comments too. */
static void compare_files(struct lint *lint, const struct conf_file *ours,
                          const struct conf_file *theirs)
{
    if (!ours->text || !theirs->text || strcmp(ours->text, theirs->text) == 0)
        return;

    struct conf_line *line = lint_top_of(lint, ours);
    for (size_t at = 0; ours->text[at] == theirs->text[at]; at++) {
        if (ours->text[at] == '\n') {
            line->source = ours->text + at + 1;
            line->row++;
        }
    }

    const char *other = theirs->text + (line->source - ours->text);
    if (!*other)
        other = "no more lines.";
    lint_warning(lint, RULE_COPIES_DIFFER, .line = line,
                 .base.text = lint_text(lint, "From here on %s differs. It has: %.*s", theirs->path,
                                        (int)MIN(strcspn(other, "\n"), 200), other),
                 .says = "Node NAME appears to have a different slurm.conf than the slurmctld.");
}

/* Return the Include lines of slurm.conf, and of the files that it includes. */
static struct conf_lines includes_of(const struct conf *conf)
{
    struct conf_lines includes = {0};

    list_each (line, conf->lines)
        if (line->included && line->file->kind == SLURM_CONF)
            list_add(conf->arena, includes, line);
    return includes;
}

/* Report each included file that the controller does not send to configless nodes. */
static void check_configless(struct lint *lint, struct conf_lines includes)
{
    if (!conf_mentions(lint->conf, "SlurmctldParameters", "enable_configless"))
        return;
    list_each (line, includes)
        if (strchr(line->include, '/'))
            lint_warning(
                lint, RULE_COPIES_DIFFER, .line = line,
                .base.text = "The controller sends configless nodes only included files whose "
                             "name has no slash, so each node needs its own copy of this one.",
                .base.advice = "Keep the file beside slurm.conf, and include it by its bare name.");
}

void lint_copies(struct lint *lint)
{
    const struct conf *copy = lint->options->copy;
    struct conf_lines ours = includes_of(lint->conf);

    check_configless(lint, ours);
    if (!copy)
        return;

    struct conf_lines theirs = includes_of(copy);
    compare_files(lint, lint->conf->files[SLURM_CONF], copy->files[SLURM_CONF]);
    for (size_t i = 0; i < MIN(ours.count, theirs.count); i++)
        if (strcmp(ours.items[i]->include, theirs.items[i]->include) == 0)
            compare_files(lint, ours.items[i]->included, theirs.items[i]->included);
}
