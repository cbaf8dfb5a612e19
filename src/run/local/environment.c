#include "run/local/environment.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static size_t length_of(char *const *list)
{
    size_t length = 0;

    while (list[length])
        length++;
    return length;
}

/* `name` may be followed by "=value". */
static void unset(char **environment, const char *name)
{
    size_t length = strcspn(name, "=");

    for (char **from = environment; (*environment = *from); from++)
        if (strncmp(*from, name, length) != 0 || (*from)[length] != '=')
            environment++;
}

static bool is_option(const char *word, const char *letter, const char *name)
{
    return strcmp(word, letter) == 0 || strcmp(word, name) == 0;
}

static void apply_env(char *const *word, char **environment)
{
    for (const char *name; *word && **word == '-'; word++) {
        if (is_option(*word, "-i", "--ignore-environment") || strcmp(*word, "-") == 0)
            environment[0] = NULL;
        else if (is_option(*word, "-u", "--unset") && word[1])
            unset(environment, *++word);
        else if ((name = text_after(*word, "-u") ?: text_after(*word, "--unset=")))
            unset(environment, name);
        else if (is_option(*word, "-C", "--chdir") && word[1])
            word++;
    }
    for (; *word && strchr(*word, '='); word++) {
        unset(environment, *word);

        size_t length = length_of(environment);
        environment[length] = *word;
        environment[length + 1] = NULL;
    }
}

char **environment_of_command(char *const *argv, char *const *inherited)
{
    char **environment =
        array_new(length_of(inherited) + length_of(argv) + 1, sizeof(*environment));

    if (!environment)
        return NULL;
    memcpy(environment, inherited, length_of(inherited) * sizeof(*environment));
    if (strcmp(basename(argv[0]), "env") == 0)
        apply_env(argv + 1, environment);
    return environment;
}
