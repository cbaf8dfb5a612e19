/* This file decides whether two spellings of a value mean the same: a file's and another's, or
 * scontrol's. */
#include "slurm/conf/value.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

enum { WORD_SIZE = 256, MOST_WORDS = 64 };

/* Return one word of a value of `key` in a spelling that can be compared: less a plugin's family
 * and the "(0)" or " sec" that scontrol adds, and "" for "none".  This may cut `word` in place. */
static const char *plain_word(const char *key, char *word)
{
    static const char *const levels[] = {"quiet", "fatal",  "error",  "info",   "verbose",
                                         "debug", "debug2", "debug3", "debug4", "debug5"};
    bool is_plugin = strstr(key, "Type") || strstr(key, "Plugin");

    if (text_ends_with(key, "User"))
        word[strcspn(word, "(")] = '\0';
    if (text_ends_with(word, " sec") || text_ends_with(word, " min") ||
        text_ends_with(word, " usec"))
        *strrchr(word, ' ') = '\0';
    if (is_plugin && *word != '/' && strchr(word, '/'))
        word = strchr(word, '/') + 1;
    if (text_ends_with(key, "Debug") && text_number(word).known)
        return levels[MIN(text_number(word).value, COUNT_OF(levels) - 1)];
    if (conf_list_has("yes,true", word))
        return "1";
    if (strcmp(key, "EnforcePartLimits") == 0 && strcasecmp(word, "any") == 0)
        return "1";
    if (conf_list_has("no,false", word))
        return "0";
    if (strcasecmp(word, "infinite") == 0)
        return "unlimited";
    if (strcasecmp(word, "none") == 0)
        return "";
    return word;
}

/* Return true if two plain words are the same.  Case matters only in a path. */
static bool same_word(const char *one, const char *other)
{
    if (*one == '/')
        return strcmp(one, other) == 0;
    return strcasecmp(one, other) == 0;
}

/* Return true if the list has the plain word `wanted`.  Every list has the empty word. */
static bool has_word(const char *key, const char *list, const char *wanted)
{
    char word[WORD_SIZE];

    if (!*wanted)
        return true;
    while (text_take_entry(&list, word, sizeof(word)))
        if (same_word(wanted, plain_word(key, word)))
            return true;
    return false;
}

/* Return true if `list` has every word of `others`, and false if those are too many or too long to
 * tell. */
static bool has_all(const char *key, const char *list, const char *others)
{
    char word[WORD_SIZE];
    size_t count = 0;

    while (text_take_entry(&others, word, sizeof(word))) {
        if (count == MOST_WORDS || strlen(word) + 1 == sizeof(word))
            return false;
        if (!has_word(key, list, plain_word(key, word)))
            return false;
        count++;
    }
    return true;
}

bool conf_same_value(const char *key, const char *one, const char *other)
{
    if (strcmp(one, other) == 0)
        return true;
    if (strcmp(key, "SlurmctldHost") == 0) /* where order matters */
        return false;

    struct reading first = conf_parse_minutes(one);
    struct reading second = conf_parse_minutes(other);
    if (first.known && second.known && (strstr(key, "Time") || text_after(key, "Priority")))
        return first.value == second.value;
    return has_all(key, one, other) && has_all(key, other, one);
}
