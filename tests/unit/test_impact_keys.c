/* Every key of Slurm's files has a rule, and each that can be safe is tried on a real cluster. */
#include "support.h"

#include "config/impact/keys.h"

static const struct {
    enum conf_section section;
    const char *place;      /* as harmless.txt names it */
    const char *by_outcome; /* the keys that have code of their own */
} sections[] = {
    {CONF_GLOBAL, "slurm", "DownNodes,NodeName,NodeSet,PartitionName,SelectType"},
    {CONF_NODE, "node",
     "Boards,CoresPerSocket,CPUs,Gres,NodeAddr,NodeHostname,Port,Procs,RealMemory,Sockets,"
     "SocketsPerBoard,State,ThreadsPerCore"},
    {CONF_PARTITION, "partition", "Nodes"},
    {CONF_GRES, "gres", "AutoDetect,Count,File,Files,MultipleFiles,Name,Type"},
    {CONF_CGROUP, "cgroup", ""},
};

/* Return true if a row for this place sets or removes the key, once the cluster has started. */
static bool is_tried(struct arena *arena, const char *rows, const char *place, const char *key)
{
    for (const char *line = rows; line; line = text_next_line(line)) {
        const char *row = arena_format(arena, "%.*s ", (int)strcspn(line, "\n"), line);

        if (row[0] == '#' || row[0] == '0' || text_after(row, "A0") ||
            !strstr(row, arena_format(arena, " %s ", place)))
            continue;
        if (strcasestr(row, arena_format(arena, " %s=", key)) ||
            strcasestr(row, arena_format(arena, " %s ", key)))
            return true;
    }
    return false;
}

static int list_gaps(struct arena *arena, void *arg, struct err *err)
{
    struct buf *gaps = arg;
    AUTO_BUF struct buf rows = {0};
    struct conf_keys keys = {0};

    assert_true(fs_try_load(TESTS_DIR "/slurm/harmless.txt", &rows));
    conf_keys_load(arena, &keys);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        list_each (key, keys.names[sections[i].section]) {
            const struct impact_rule *rule = impact_rule_for(sections[i].section, key);

            if (conf_list_has(sections[i].by_outcome, key))
                continue;
            if (!rule)
                buf_printf(gaps, "%s has no rule. ", key);
            else if (rule->is_safe && !is_tried(arena, buf_text(&rows), sections[i].place, key))
                buf_printf(gaps, "%s is not tried. ", key);
        }
    }
    return 0;
}

static void every_key_has_a_rule_and_every_safe_one_is_tried(void **state)
{
    AUTO_BUF struct buf gaps = {0};

    assert_int_equal(arena_run(list_gaps, &gaps, NULL), 0);
    assert_string_equal(buf_text(&gaps), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_has_a_rule_and_every_safe_one_is_tried),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
