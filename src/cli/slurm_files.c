#include "cli/slurm_files.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "config/hardware.h"

/* Fail unless `release`, which was read from `text`, is one that we know or a later one. */
static int check_release(const char *text, unsigned release, struct err *err)
{
    char known[CONF_RELEASE_COUNT * 8] = "";

    if (release > CONF_NEWEST || (release > 0 && conf_release_after(release - 1) == release))
        return 0;
    for (size_t i = 0; i < CONF_RELEASE_COUNT; i++)
        text_append(known, sizeof(known), " %s", conf_release_name(conf_releases[i]).text);
    return err_set(err, 0, "--slurm-version: '%.40s' is none of%s, nor a later one", text, known);
}

int cli_choose_release(const struct cli_call *call, const char *text, unsigned *release,
                       bool *installed, struct err *err)
{
    struct slurm_site site = settings_slurm(&call->settings);

    *installed = false;
    if (text) {
        *release = slurm_parse_release(text);
        if (check_release(text, *release, err) != 0)
            return -1;
    } else if (slurm_release(&site, clock_now_us() + 5 * SECOND_US, release, NULL) == 0) {
        *installed = true;
    } else {
        *release = CONF_NEWEST;
    }

    unsigned nearest = MIN(MAX(*release, CONF_OLDEST), CONF_NEWEST);
    if (nearest != *release)
        cli_say("warning: Slurm %s is not known here, so the rules are those of %s",
                conf_release_name(*release).text, conf_release_name(nearest).text);
    *release = MAX(*release, CONF_OLDEST);
    return 0;
}

int cli_read_hardware(const struct conf *conf, const char *file, const char *nodes,
                      struct namemap *by_node, struct err *err)
{
    struct machines machines = {0};

    if (!file && nodes)
        return err_set(err, 0, "--node says which nodes --hardware describes; give both");
    if (!file)
        return 0;
    if (hardware_read(conf->arena, file, conf, &machines, err) != 0 ||
        hardware_assign(conf, machines, nodes, by_node, err) != 0)
        return -1;
    if (by_node->count > 0)
        return 0;

    const char *name = machines.items[0]->name;
    if (name[0] == '\0')
        name = "a machine";
    return err_set(err, 0, "%s describes %s, which is no node of %s; say which it is with --node",
                   file, name, conf->files[SLURM_CONF]->path);
}

int cli_run_in_arena(struct cli_call *call,
                     int (*work)(struct arena *arena, void *call, struct err *err))
{
    struct err err;
    int status = arena_run(work, call, &err);

    if (status < 0)
        return cli_failure(call, &err);
    return status;
}
