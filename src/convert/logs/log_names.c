#include "convert/logs/log_names.h"

#include <ctype.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

/* Without ".gz", and without the suffix before that if it is a usual one, or with `any` if it
 * starts with a letter. */
static char *strip(char name[LOG_NAME_SIZE], const char *path, bool any)
{
    text_copy(name, LOG_NAME_SIZE, path + rise(LOG_NAME_SIZE - 1, strlen(path)));
    if (text_ends_with(name, ".gz"))
        *strrchr(name, '.') = '\0';

    char *dot = strrchr(name, '.');
    if (dot && dot > name &&
        (any ? isalpha((unsigned char)dot[1]) : text_list_has("csv,tsv,txt,log,out,err", dot + 1)))
        *dot = '\0';
    return name;
}

static char *short_name(char name[LOG_NAME_SIZE], const char *path)
{
    return strip(name, strcmp(path, "-") == 0 ? "stdin" : basename(path), true);
}

/* Of the folders that two paths both start with, within the first `length` bytes. */
static size_t shared_folders(const char *a, const char *b, size_t length)
{
    size_t shared = 0;

    for (size_t i = 0; i < length && a[i] && a[i] == b[i]; i++)
        shared = a[i] == '/' ? i + 1 : shared;
    return shared;
}

int log_names_make(char *const *paths, size_t count, struct fs_names *names, struct err *err)
{
    AUTO_JSON json_t *namesakes = json_object(); /* short name -> the numbers of its paths */
    char name[LOG_NAME_SIZE];

    for (size_t i = 0; i < count; i++) {
        if (!json_object_get(namesakes, short_name(name, paths[i])))
            json_object_set_new_nocheck(namesakes, name, json_array());
        json_array_append_new(json_object_get(namesakes, name), json_integer((json_int_t)i));
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *alike = json_object_get(namesakes, short_name(name, paths[i]));
        size_t shared = SIZE_MAX;

        for (size_t j = 0; j < json_array_size(alike); j++)
            shared = shared_folders(paths[i], paths[json_integer_value(json_array_get(alike, j))],
                                    shared);
        if (fs_names_add(names,
                         json_array_size(alike) > 1 ? strip(name, paths[i] + shared, false) : name,
                         err) != 0)
            return -1;
    }
    return 0;
}
