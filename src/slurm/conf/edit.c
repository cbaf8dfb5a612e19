#include "slurm/conf/edit.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "slurm/conf/keyvalue.h"
#include "slurm/hostlist.h"

#define CONTINUATION " \\"

static bool has_key(const char *word, const struct keyvalue_span *span, const char *key)
{
    return span->key_length == strlen(key) && strncasecmp(word, key, span->key_length) == 0;
}

/* Return the line with `pair` where `key` first stands, or else at the end, and without the key's
 * other pairs.  With a NULL `pair`, all of them go. */
static const char *rewrite(struct arena *arena, const char *text, const char *key, const char *pair)
{
    struct buf out = {0};
    const char *at = text;

    while (*at) {
        const char *word = keyvalue_skip_blanks(at);
        struct keyvalue_span span;
        bool is_pair = keyvalue_match(word, &span) != KEYVALUE_NO_PAIR;
        const char *end = is_pair ? span.end : word + strcspn(word, KEYVALUE_BLANKS);

        if (!is_pair || !has_key(word, &span, key)) {
            buf_append(&out, at, (size_t)(end - at));
        } else if (pair) {
            buf_printf(&out, "%.*s%s", (int)(word - at), at, pair);
            pair = NULL;
        }
        at = end;
    }
    if (pair) {
        if (out.size > 0)
            buf_puts(&out, " ");
        buf_puts(&out, pair);
    }
    return arena_take(arena, &out);
}

const char *conf_edit_set(struct arena *arena, const char *text, const char *key, const char *value)
{
    const char *pair;

    if (!*value || strpbrk(value, KEYVALUE_BLANKS))
        pair = arena_format(arena, "%s=\"%s\"", key, value);
    else
        pair = arena_format(arena, "%s=%s", key, value);
    return rewrite(arena, text, key, pair);
}

const char *conf_edit_number(struct arena *arena, const char *text, const char *key, uint64_t value)
{
    return conf_edit_set(arena, text, key, arena_format(arena, "%" PRIu64, value));
}

const char *conf_edit_drop(struct arena *arena, const char *text, const char *key)
{
    return rewrite(arena, text, key, NULL);
}

const char *conf_edit_shape(struct arena *arena, const struct conf_line *line, const char *text,
                            unsigned sockets, unsigned cores, unsigned threads)
{
    if (conf_get_either(line, "CPUs", "Procs")) {
        text = conf_edit_drop(arena, text, "Procs");
        text = conf_edit_number(arena, text, "CPUs", (uint64_t)sockets * cores * threads);
    }
    if (conf_get(line, "Boards"))
        text = conf_edit_set(arena, text, "Boards", "1");
    if (conf_get(line, "SocketsPerBoard")) {
        text = conf_edit_drop(arena, text, "Sockets");
        text = conf_edit_number(arena, text, "SocketsPerBoard", sockets);
    } else {
        text = conf_edit_number(arena, text, "Sockets", sockets);
    }
    text = conf_edit_number(arena, text, "CoresPerSocket", cores);
    return conf_edit_number(arena, text, "ThreadsPerCore", threads);
}

const char *conf_socket_cores(struct arena *arena, unsigned socket, unsigned cores_per_socket)
{
    unsigned first = socket * cores_per_socket;

    if (cores_per_socket == 1)
        return arena_format(arena, "%u", first);
    return arena_format(arena, "%u-%u", first, first + cores_per_socket - 1);
}

const char *conf_edit_replace(struct arena *arena, const struct conf_pair *pair,
                              const char *replacement)
{
    const char *text = pair->line->text;
    unsigned start = pair->start;

    /* A pair that is dropped takes the blanks before it along. */
    if (!*replacement)
        while (start > 0 && strchr(KEYVALUE_BLANKS, text[start - 1]))
            start--;
    return arena_format(arena, "%.*s%s%s", (int)start, text, replacement, text + pair->end);
}

const char *conf_list_with(struct arena *arena, const char *list, const char *word)
{
    if (!list || !*list)
        return word;
    if (!*word || conf_list_has(list, word))
        return list;
    return arena_format(arena, "%s,%s", list, word);
}

const char *conf_list_without(struct arena *arena, const char *list, const char *word)
{
    struct texts words = arena_split(arena, list);
    struct buf kept = {0};

    list_each (other, words) {
        if (strcasecmp(other, word) == 0)
            continue;
        if (kept.size > 0)
            buf_puts(&kept, ",");
        buf_puts(&kept, other);
    }
    return arena_take(arena, &kept);
}

const char *conf_escape(struct arena *arena, const char *text)
{
    struct buf out = {0};

    for (; *text; text++) {
        if (*text == '#' || *text == '\\')
            buf_puts(&out, "\\");
        buf_append(&out, text, 1);
    }
    return arena_take(arena, &out);
}

/* Return the length of the words and pairs at `text` that fit in `columns`, with room for a
 * backslash if more follow.  The first is taken even if it does not fit. */
static size_t fitting_length(const char *text, size_t columns)
{
    size_t length = 0;

    while (text[length]) {
        const char *word = keyvalue_skip_blanks(text + length);
        const char *end = word + strcspn(word, KEYVALUE_BLANKS);
        struct keyvalue_span span;

        if (keyvalue_match(word, &span) == KEYVALUE_PAIR)
            end = span.end;

        size_t needed = (size_t)(end - text);
        if (*end)
            needed += strlen(CONTINUATION);
        if (length > 0 && needed > columns)
            break;
        length = (size_t)(end - text);
    }
    return length;
}

struct texts conf_continue(struct arena *arena, const char *text, size_t columns)
{
    struct texts rows = {0};

    text = keyvalue_skip_blanks(text);
    while (*text) {
        size_t length = fitting_length(text, columns);
        const char *ending = text[length] ? CONTINUATION : "";
        char *row = arena_format(arena, "%.*s%s", (int)length, text, ending);

        for (char *at = row; *at; at++)
            if (*at == '\t')
                *at = ' ';
        list_add(arena, rows, row);
        text = keyvalue_skip_blanks(text + length);
    }
    return rows;
}

const char *conf_fold(struct arena *arena, struct texts names)
{
    struct texts sorted = {0};
    struct buf list = {0};

    list_each (name, names)
        list_add(arena, sorted, name);
    hostlist_fold(sorted.items, sorted.count, &list);
    return arena_take(arena, &list);
}

const char *conf_fold_nodes(struct arena *arena, struct conf_nodes nodes)
{
    struct texts names = {0};

    list_each (node, nodes)
        list_add(arena, names, node->name);
    return conf_fold(arena, names);
}

const char *conf_source_row(struct arena *arena, const struct conf_line *line, unsigned row)
{
    const char *at = line->source;

    for (unsigned skipped = line->row; skipped < row; skipped++)
        at = text_or(text_next_line(at), "");

    size_t length = strcspn(at, "\n");
    if (length > 0 && at[length - 1] == '\r')
        length--;
    return arena_copy(arena, at, length);
}
