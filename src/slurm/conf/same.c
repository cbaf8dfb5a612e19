/* Whether two spellings of a value mean the same: a file's and another's, or scontrol's. */
#include "slurm/conf/value.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

enum { WORD_SIZE = 256, MOST_WORDS = 64 };

/* Less a plugin's family, and the "(0)" or " sec" that scontrol adds.  "" for nothing. */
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
    if (conf_list_has(strcmp(key, "EnforcePartLimits") == 0 ? "yes,true,any" : "yes,true", word))
        return "1";
    if (conf_list_has("no,false", word))
        return "0";
    if (strcasecmp(word, "infinite") == 0)
        return "unlimited";
    return strcasecmp(word, "none") == 0 ? "" : word;
}

static bool has_word(const char *key, const char *list, const char *wanted)
{
    char word[WORD_SIZE];

    while (text_take_entry(&list, word, sizeof(word)))
        if ((*wanted == '/' ? strcmp : strcasecmp)(plain_word(key, word), wanted) == 0)
            return true;
    return !*wanted;
}

static bool has_all(const char *key, const char *list, const char *others)
{
    char word[WORD_SIZE];

    for (size_t count = 0; text_take_entry(&others, word, sizeof(word)); count++)
        if (count == MOST_WORDS || strlen(word) + 1 == sizeof(word) ||
            !has_word(key, list, plain_word(key, word)))
            return false;
    return true;
}

bool conf_same_value(const char *key, const char *one, const char *other)
{
    if (strcmp(one, other) == 0)
        return true;
    if (strcmp(key, "SlurmctldHost") == 0) /* where order matters */
        return false;

    struct reading first = conf_parse_minutes(one), second = conf_parse_minutes(other);
    if (first.known && second.known && (strstr(key, "Time") || text_after(key, "Priority")))
        return first.value == second.value;
    return has_all(key, one, other) && has_all(key, other, one);
}
