/* This file checks the plugins that the settings name.  Sites write their own, so a name that Slurm
 * never had is an error only if it is malformed, or a near miss of one of Slurm's. */
#include "config/lint/parts.h"

#include <ctype.h>

#include "base/spelling.h"
#include "slurm/conf/plugins.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/* One plugin in a setting's value. */
struct plugin_use {
    const struct conf_plugin_key *key;
    const struct conf_pair *pair;
    const char *word; /* as written */
    const char *name; /* without its family */
};

/* Return true if this machine has a file for the plugin. */
static bool is_here(const struct lint *lint, const struct plugin_use *use)
{
    return lint_has_plugin_file(lint, lint_text(lint, "%s_%s.so", use->key->family, use->name));
}

/* Return true if the daemons go on without a plugin of this family that they cannot load. */
static bool is_dispensable(const struct lint *lint, const char *family)
{
    if (strcmp(family, "site_factor") == 0 && !conf_weighs_priorities(lint->conf))
        return true;
    return lint->release < 2311 && conf_list_has("jobcomp,route,site_factor", family);
}

/* Return a finding that Slurm cannot load the plugin, for the reason in `cause`. */
static struct lint_finding failure(const struct lint *lint, const struct plugin_use *use,
                                   const char *cause)
{
    bool goes_on = is_dispensable(lint, use->key->family);
    const char *effect = "the daemons do not start";

    if (use->key->form == CONF_PLUGIN_CLIENT || use->key->form == CONF_PLUGIN_MPI)
        effect = "srun fails";
    else if (goes_on)
        effect = "Slurm goes on without it";
    return (struct lint_finding){
        .rule = RULE_BAD_VALUE,
        .base.severity = error_if(!goes_on),
        .pair = use->pair,
        .base.text = lint_text(lint, "%s, so %s.", cause, effect),
        .says = lint_text(lint, "cannot create %s context for %.60s", use->key->family, use->word),
    };
}

/* Report a word that is not written as any plugin's name.  `meant` is a name, or NULL. */
static void report_malformed(struct lint *lint, const struct plugin_use *use, const char *meant)
{
    const char *prefix = lint_text(lint, "%s/", use->key->family);
    struct lint_finding finding =
        failure(lint, use, lint_text(lint, "Slurm has no plugin '%.60s'", use->word));

    if (use->key->form == CONF_PLUGIN_MPI)
        prefix = "";
    finding.base.advice = lint_text(lint, "Name one plugin, as %sNAME.", prefix);
    if (meant) {
        meant = lint_text(lint, "%s%s", prefix, meant);
        finding.base.advice = lint_text(lint, "Did you mean %s?", meant);
        finding.fix = lint_with_word(lint, use->pair, use->word, meant);
    }
    lint_add(lint, finding);
}

/* Report a plugin that only the releases of `row` have.  No other does the same job, so the choice
 * is left to the user. */
static void report_outdated(struct lint *lint, const struct plugin_use *use,
                            const struct conf_plugins *row)
{
    const char *when = lint_when(lint, row->since, row->until);
    struct lint_finding finding = failure(lint, use, lint_text(lint, "%s %s", use->word, when));

    if (strcmp(use->word, "select/cons_res") == 0)
        return; /* that is RULE_WRONG_SELECT_TYPE */
    finding.rule = RULE_NOT_IN_RELEASE;
    finding.base.advice = "Choose another plugin, or leave the setting out.";
    lint_add(lint, finding);
}

/* Report a plugin that only some builds have, or that is the site's own, unless it is seen here. */
static void report_unseen(struct lint *lint, const struct plugin_use *use, bool is_own)
{
    if (is_here(lint, use))
        return;
    if (lint->options->plugins.are_of_release)
        lint_warning(lint, RULE_BAD_VALUE, .pair = use->pair,
                     .base.text = lint_text(lint,
                                            "The Slurm on this machine has no %s_%.60s.so. Where "
                                            "that is so, what loads it does not start.",
                                            use->key->family, use->name),
                     .base.advice = "Check the name, and that the cluster's hosts have the file.");
    else if (is_own)
        lint_note(lint, RULE_BAD_VALUE, .pair = use->pair,
                  .base.text = lint_text(lint, "%.60s does not come with Slurm.", use->word),
                  .base.advice = "Check the name, and that it is built for this release.");
}

/* Return the plugin of Slurm's that `name` is a near miss of, or NULL.  A number after the name of
 * one, as in "lua2", is how people call a copy. */
static const char *nearest_plugin(const struct lint *lint, const char *family, const char *name)
{
    const char *nearest =
        spelling_nearest(name, conf_list_plugins(lint->arena, family, lint->release));

    if (nearest && text_number(text_or(text_after(name, nearest), "")).known)
        return NULL;
    return nearest;
}

/* Return the name in `word`, or NULL if the word lacks the family that the key needs. */
static const char *name_in(const struct lint *lint, const struct conf_plugin_key *key,
                           const char *word)
{
    const char *name = text_after(word, lint_text(lint, "%s/", key->family));

    if (key->form == CONF_PLUGIN_MPI)
        return word;
    if (!name && key->former_family)
        name = text_after(word, lint_text(lint, "%s/", key->former_family));
    if (name)
        return name;
    if (key->bare_since && lint->release >= key->bare_since)
        return word;
    /* Slurm looks for a file that has an underscore in place of the slash. */
    return text_after(word, lint_text(lint, "%s_", key->family));
}

static void check_plugin(struct lint *lint, const struct conf_plugin_key *key,
                         const struct conf_pair *pair, const char *word)
{
    bool is_list = strchr(word, ',') != NULL;
    const char *name = name_in(lint, key, word);
    struct plugin_use use = {.key = key, .pair = pair, .word = word, .name = name};

    if (!name || !*name || name[strspn(name, NAME_CHARACTERS)]) {
        const char *meant = NULL;

        if (!is_list)
            meant = nearest_plugin(lint, key->family, basename(word));
        report_malformed(lint, &use, meant);
        return;
    }

    const struct conf_plugins *row = conf_find_plugin(key->family, name);
    if (row && !conf_release_within(lint->release, row->since, row->until)) {
        report_outdated(lint, &use, row);
    } else if (row) {
        if (conf_plugin_is_optional(name))
            report_unseen(lint, &use, false);
    } else if (!is_here(lint, &use)) {
        const char *meant = nearest_plugin(lint, key->family, name);
        /* Slurm's own code has a case for each plugin of these families, so no site adds one. */
        bool is_wrong = meant || conf_list_has("cgroup,hash", key->family);

        if (!isalpha((unsigned char)*name) || (is_wrong && lint->release <= CONF_NEWEST))
            report_malformed(lint, &use, meant);
        else
            report_unseen(lint, &use, true);
    }
}

/* Return true if the release loads no plugin of that name for this value. */
static bool names_no_plugin(const struct lint *lint, const struct conf_plugin_key *key,
                            const struct conf_pair *pair)
{
    if (!conf_release_within(lint->release, pair->key->since, key->until))
        return true;
    if (strcmp(key->key, "CryptoType") == 0 && conf_setting(lint->conf, "CredType"))
        return true;
    if (strcmp(key->family, "cgroup") == 0)
        return strcmp(pair->value, "autodetect") == 0 ||
               (strcmp(pair->value, "disabled") == 0 && lint->release >= 2405);
    if (strcmp(key->family, "topology") == 0 && lint->release >= 2505)
        return !strchr(pair->value, ',') &&
               conf_list_has("none,default,topology/none,topology/default", pair->value);
    return key->none_since && lint->release >= key->none_since && strcasestr(pair->value, "none");
}

void lint_plugins(struct lint *lint)
{
    for (size_t i = 0; i < conf_plugin_key_count; i++) {
        const struct conf_plugin_key *key = &conf_plugin_keys[i];
        const struct conf_pair *pair = conf_setting(lint->conf, key->key);

        if (!pair || pair->empty || names_no_plugin(lint, key, pair))
            continue;
        if (key->form == CONF_PLUGIN_ONE || key->form == CONF_PLUGIN_MPI) {
            check_plugin(lint, key, pair, pair->value);
            continue;
        }

        struct texts words = arena_split(lint->arena, pair->value);
        if (lint_within_limit(lint, pair, words.count))
            list_each (word, words)
                check_plugin(lint, key, pair, word);
    }
}
