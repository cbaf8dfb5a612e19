#include "convert/logs/log_names.h"

#include <ctype.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

/* Copy the end of `path` to `name`, without any ".gz".  Return the dot before the suffix that is
 * then left, or NULL. */
static char *copy_without_gz(char name[LOG_NAME_SIZE], const char *path)
{
    text_copy(name, LOG_NAME_SIZE, path + rise(LOG_NAME_SIZE - 1, strlen(path)));
    if (text_ends_with(name, ".gz"))
        *strrchr(name, '.') = '\0';

    char *dot = strrchr(name, '.');
    if (dot == name)
        return NULL;
    return dot;
}

/* Put in `name` the file's own name, without a suffix that starts with a letter. */
static void make_short_name(char name[LOG_NAME_SIZE], const char *path)
{
    if (strcmp(path, "-") == 0)
        path = "stdin";

    char *dot = copy_without_gz(name, basename(path));
    if (dot && isalpha((unsigned char)dot[1]))
        *dot = '\0';
}

/* Put in `name` all of the path, without a suffix that is usual for logs. */
static void make_long_name(char name[LOG_NAME_SIZE], const char *path)
{
    char *dot = copy_without_gz(name, path);

    if (dot && text_list_has("csv,tsv,txt,log,out,err", dot + 1))
        *dot = '\0';
}

/* Return the length of the folders that both paths start with, within their first `length` bytes.
 */
static size_t shared_folders(const char *a, const char *b, size_t length)
{
    size_t shared = 0;

    for (size_t i = 0; i < length && a[i] && a[i] == b[i]; i++)
        if (a[i] == '/')
            shared = i + 1;
    return shared;
}

int log_names_make(char *const *paths, size_t count, struct fs_names *names, struct err *err)
{
    AUTO_JSON json_t *namesakes = json_object(); /* short name -> the numbers of its paths */
    char name[LOG_NAME_SIZE];

    for (size_t i = 0; i < count; i++) {
        make_short_name(name, paths[i]);
        if (!json_object_get(namesakes, name))
            json_object_set_new_nocheck(namesakes, name, json_array());
        json_array_append_new(json_object_get(namesakes, name), json_integer((json_int_t)i));
    }
    for (size_t i = 0; i < count; i++) {
        size_t shared = SIZE_MAX;

        make_short_name(name, paths[i]);

        const json_t *alike = json_object_get(namesakes, name);
        for (size_t j = 0; j < json_array_size(alike); j++) {
            const char *other = paths[json_integer_value(json_array_get(alike, j))];

            shared = shared_folders(paths[i], other, shared);
        }
        if (json_array_size(alike) > 1)
            make_long_name(name, paths[i] + shared);
        if (fs_names_add(names, name, err) != 0)
            return -1;
    }
    return 0;
}
