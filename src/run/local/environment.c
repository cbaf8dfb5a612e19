/* Work out the variables that a command's program will see.  No I/O happens here. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "run/local/supervisor.h"

static size_t length_of(char *const *list)
{
    size_t length = 0;

    while (list[length])
        length++;
    return length;
}

/* Remove a variable from the list.  `name` may be followed by "=value". */
static void unset(char **environment, const char *name)
{
    size_t length = strcspn(name, "=");
    size_t kept = 0;

    for (size_t i = 0; environment[i]; i++) {
        if (strncmp(environment[i], name, length) != 0 || environment[i][length] != '=')
            environment[kept++] = environment[i];
    }
    environment[kept] = NULL;
}

static bool is_option(const char *word, const char *letter, const char *name)
{
    return strcmp(word, letter) == 0 || strcmp(word, name) == 0;
}

/* Carry out the option of env's at `word`, and return how many words it takes up. */
static size_t apply_option(char *const *word, char **environment)
{
    if (is_option(*word, "-u", "--unset") && word[1]) {
        unset(environment, word[1]);
        return 2;
    }
    if (is_option(*word, "-C", "--chdir") && word[1])
        return 2;
    if (is_option(*word, "-i", "--ignore-environment") || strcmp(*word, "-") == 0)
        environment[0] = NULL;
    else if (text_after(*word, "-u"))
        unset(environment, text_after(*word, "-u"));
    else if (text_after(*word, "--unset="))
        unset(environment, text_after(*word, "--unset="));
    return 1;
}

/* Change the list as env would, given these arguments. */
static void apply_env(char *const *word, char **environment)
{
    while (*word && **word == '-')
        word += apply_option(word, environment);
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
