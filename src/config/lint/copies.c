/* R43: every host must read the same files. */
#include "config/lint/parts.h"

/* Slurm's hash of slurm.conf covers its comments too. */
static void compare_files(struct lint *lint, const struct conf_file *ours,
                          const struct conf_file *theirs)
{
    struct conf_line *line = ARENA_NEW(lint->arena, struct conf_line);
    size_t at = 0;

    if (!ours->text || !theirs->text || strcmp(ours->text, theirs->text) == 0)
        return;
    *line = (struct conf_line){ours, ours->text, "", .row = 1, .row_count = 1};
    for (; ours->text[at] == theirs->text[at]; at++) {
        if (ours->text[at] == '\n') {
            line->source = ours->text + at + 1;
            line->row++;
        }
    }

    const char *other = theirs->text + (line->source - ours->text);
    lint_warning(lint, RULE_COPIES_DIFFER, .line = line,
                 .text = lint_text(lint, "From here on %s differs. It has: %.*s", theirs->path,
                                   *other ? (int)MIN(strcspn(other, "\n"), 200) : 16,
                                   *other ? other : "no more lines."),
                 .says = "Node NAME appears to have a different slurm.conf than the slurmctld.");
}

static struct conf_lines includes_of(const struct conf *conf)
{
    struct conf_lines includes = {0};

    list_each (line, conf->lines)
        if (line->included && line->file->kind == SLURM_CONF)
            list_add(conf->arena, includes, line);
    return includes;
}

void lint_copies(struct lint *lint)
{
    const struct conf *copy = lint->options->copy;
    struct conf_lines ours = includes_of(lint->conf);

    list_each (line, ours)
        if (conf_mentions(lint->conf, "SlurmctldParameters", "enable_configless") &&
            strchr(line->include, '/'))
            lint_warning(lint, RULE_COPIES_DIFFER, .line = line,
                         .text = "The controller sends configless nodes only included files whose "
                                 "name has no slash, so each node needs its own copy of this one.",
                         .advice =
                             "Keep the file beside slurm.conf, and include it by its bare name.",
                         .fix = lint_text(lint, "Include %s", basename(line->include)));
    if (!copy)
        return;

    struct conf_lines theirs = includes_of(copy);
    compare_files(lint, lint->conf->files[SLURM_CONF], copy->files[SLURM_CONF]);
    for (size_t i = 0; i < MIN(ours.count, theirs.count); i++)
        if (strcmp(ours.items[i]->include, theirs.items[i]->include) == 0)
            compare_files(lint, ours.items[i]->included, theirs.items[i]->included);
}
