/* This file checks the keys that take only certain words. */
#include "config/lint/parts.h"

#include "base/spelling.h"
#include "slurm/conf/words.h"

enum { MOST_WORDS_TO_SHOW = 12 };

/* Return advice that names the words, if they are few. */
static const char *advice_for(const struct lint *lint, struct texts words)
{
    struct buf text = {0};

    if (words.count > MOST_WORDS_TO_SHOW)
        return "See slurm.conf(5) for what it takes.";
    buf_printf(&text, "It takes %s", words.items[0]);
    for (size_t i = 1; i + 1 < words.count; i++)
        buf_printf(&text, ", %s", words.items[i]);
    buf_printf(&text, " or %s.", words.items[words.count - 1]);
    return arena_take(lint->arena, &text);
}

/* Describe a word that no release takes, and offer the nearest one that this release does. */
static void describe_unknown(const struct lint *lint, const struct conf_choice *choice,
                             const char *word, struct lint_finding *finding)
{
    struct texts words = conf_list_words(lint->arena, choice, lint->release);
    const char *nearest = spelling_nearest(word, words);

    finding->rule = RULE_BAD_VALUE;
    finding->base.text = lint_text(lint, "%s cannot be '%.60s'", choice->key, word);
    finding->base.advice = advice_for(lint, words);
    if (nearest && strcmp(nearest, word) != 0) {
        finding->base.advice = lint_text(lint, "Did you mean %s?", nearest);
        finding->fix = lint_with_word(lint, finding->pair, word, nearest);
    }
}

/* Describe a word that only the releases of `row` take. */
static void describe_outdated(const struct lint *lint, const struct conf_choice *choice,
                              const char *word, const struct conf_words *row,
                              struct lint_finding *finding)
{
    finding->rule = RULE_NOT_IN_RELEASE;
    finding->base.text =
        lint_text(lint, "%s=%.60s %s", choice->key, word, lint_when(lint, row->since, row->until));
    finding->base.advice = "Leave it out.";
    if (choice->is_list && choice->section == CONF_GLOBAL && !strstr(choice->key, "Preempt"))
        finding->fix = lint_without_word(lint, finding->pair, word);
}

/* If the release does not take this word of the pair's value, report that and return false. */
static bool check_word(struct lint *lint, const struct conf_choice *choice,
                       const struct conf_pair *pair, const char *word)
{
    const struct conf_words *row = conf_find_word(choice, word, lint->release);
    const char *effect = "so Slurm refuses the file";
    struct lint_finding finding = {.base.severity = SEVERITY_FAIL, .pair = pair};

    if (row && conf_release_within(lint->release, row->since, row->until))
        return true;
    if (row)
        describe_outdated(lint, choice, word, row, &finding);
    else
        describe_unknown(lint, choice, word, &finding);
    if (choice->is_tolerated || !conf_release_within(lint->release, choice->since, choice->until)) {
        finding.base.severity = SEVERITY_WARN;
        effect = "but Slurm goes on";
    } else if (choice->says) {
        finding.says = lint_text(lint, "%s %.60s", choice->says, word);
    } else {
        finding.says = lint_text(lint, "Bad value \"%.60s\" for %s", pair->value, choice->key);
    }
    if (!row && lint->release > CONF_NEWEST)
        finding.base.severity = SEVERITY_WARN;
    finding.base.text = lint_text(lint, "%s, %s.", finding.base.text, effect);
    lint_add(lint, finding);
    return false;
}

/* Return the pair with this key that holds for a line, or with a NULL line for the cluster. */
static const struct conf_pair *pair_for(const struct lint *lint, const struct conf_choice *choice,
                                        const struct conf_line *line, const char *key)
{
    if (!line)
        return conf_setting(lint->conf, key);
    if (choice->is_not_inherited)
        return conf_own(line, key);
    return conf_get(line, key);
}

/* Report the first word of the choice's key that the release does not take, as Slurm does. */
static void check_choice(struct lint *lint, const struct conf_choice *choice,
                         const struct conf_line *line)
{
    const struct conf_pair *pair = pair_for(lint, choice, line, choice->key);

    if (!pair || pair->empty || lint->release < pair->key->since)
        return;
    if (choice->overridden && pair_for(lint, choice, line, choice->overridden))
        return;
    if (choice->alone && text_list_has(choice->alone, pair->value))
        return;
    if (!choice->is_list) {
        check_word(lint, choice, pair, pair->value);
        return;
    }

    struct texts words = arena_split(lint->arena, pair->value);
    list_each (word, words)
        if (!check_word(lint, choice, pair, word))
            return;
}

void lint_words(struct lint *lint)
{
    for (size_t i = 0; i < conf_choice_count; i++) {
        const struct conf_choice *choice = &conf_choices[i];

        if (choice->section == CONF_NODE) {
            list_each (group, lint->conf->groups)
                check_choice(lint, choice, group->line);
        } else if (choice->section == CONF_PARTITION) {
            list_each (partition, lint->conf->partitions)
                check_choice(lint, choice, partition->line);
        } else {
            check_choice(lint, choice, NULL);
        }
    }
}
