#include "slurm/conf/edit.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "slurm/conf/keyvalue.h"
#include "slurm/hostlist.h"

/* Put `pair` where `key` first stands, and drop it elsewhere. */
static const char *rewrite(struct arena *arena, const char *text, const char *key, const char *pair)
{
    struct buf out = {0};

    for (const char *at = text; *at;) {
        const char *word = at + strspn(at, KEYVALUE_BLANKS);
        struct keyvalue_span span;
        bool is_pair = keyvalue_match(word, &span) != KEYVALUE_NO_PAIR;
        const char *end = is_pair ? span.end : word + strcspn(word, KEYVALUE_BLANKS);

        if (!is_pair || span.key_length != strlen(key) ||
            strncasecmp(word, key, span.key_length) != 0) {
            buf_append(&out, at, (size_t)(end - at));
        } else if (pair) {
            buf_printf(&out, "%.*s%s", (int)(word - at), at, pair);
            pair = NULL;
        }
        at = end;
    }
    if (pair)
        buf_printf(&out, "%s%s", out.size > 0 ? " " : "", pair);
    return arena_take(arena, &out);
}

const char *conf_edit_set(struct arena *arena, const char *text, const char *key, const char *value)
{
    const char *quote = !*value || strpbrk(value, KEYVALUE_BLANKS) ? "\"" : "";

    return rewrite(arena, text, key, arena_format(arena, "%s=%s%s%s", key, quote, value, quote));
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
    bool by_board = conf_get(line, "SocketsPerBoard") != NULL;

    if (conf_get(line, "CPUs") || conf_get(line, "Procs"))
        text = conf_edit_number(arena, conf_edit_drop(arena, text, "Procs"), "CPUs",
                                (uint64_t)sockets * cores * threads);
    if (conf_get(line, "Boards"))
        text = conf_edit_set(arena, text, "Boards", "1");
    if (by_board)
        text = conf_edit_drop(arena, text, "Sockets");
    text = conf_edit_number(arena, text, by_board ? "SocketsPerBoard" : "Sockets", sockets);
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

    while (!*replacement && start > 0 && strchr(KEYVALUE_BLANKS, text[start - 1]))
        start--;
    return arena_format(arena, "%.*s%s%s", (int)start, text, replacement, text + pair->end);
}

const char *conf_list_with(struct arena *arena, const char *list, const char *word)
{
    if (!list || !*list)
        return word;
    return !*word || conf_list_has(list, word) ? list : arena_format(arena, "%s,%s", list, word);
}

const char *conf_list_without(struct arena *arena, const char *list, const char *word)
{
    struct texts words = arena_split(arena, list);
    struct buf kept = {0};

    list_each (other, words)
        if (strcasecmp(other, word) != 0)
            buf_printf(&kept, "%s%s", kept.size > 0 ? "," : "", other);
    return arena_take(arena, &kept);
}

const char *conf_escape(struct arena *arena, const char *text)
{
    struct buf out = {0};

    for (; *text; text++) {
        buf_repeat(&out, '\\', *text == '#' || *text == '\\');
        buf_append(&out, text, 1);
    }
    return arena_take(arena, &out);
}

struct texts conf_continue(struct arena *arena, const char *text, size_t columns)
{
    struct texts rows = {0};

    while (*(text += strspn(text, KEYVALUE_BLANKS))) {
        size_t length = 0;

        for (const char *at = text; *at;) {
            struct keyvalue_span span;

            at += strspn(at, KEYVALUE_BLANKS);
            at = keyvalue_match(at, &span) == KEYVALUE_PAIR ? span.end
                                                            : at + strcspn(at, KEYVALUE_BLANKS);
            if (length > 0 && (size_t)(at - text) + (*at ? 2 : 0) > columns)
                break;
            length = (size_t)(at - text);
        }

        char *row = arena_format(arena, "%.*s%s", (int)length, text, text[length] ? " \\" : "");
        for (char *tab = row; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        list_add(arena, rows, row);
        text += length;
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
        at = text_next_line(at) ?: "";

    size_t length = strcspn(at, "\n");
    return arena_copy(arena, at, length - (length > 0 && at[length - 1] == '\r'));
}
