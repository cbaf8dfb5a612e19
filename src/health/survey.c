#include "health/survey.h"

#include "base/fs.h"

void survey_take(const struct settings *settings, bool ask_driver, struct survey *survey)
{
    AUTO_CLOSE int root = fs_open_root(settings->sys_root, NULL);
    AUTO_CLOSE int proc = fs_open_root("/proc", NULL);

    if (node_gres_read(settings->slurm_conf, settings_node_name(), &survey->gres, NULL) != 0)
        survey->gres = (struct node_gres){0};
    gpu_census_take(&(struct gpu_options){root, proc, settings->driver_dir},
                    MAX(settings->expected_gpus.value, survey->gres.expected.value), ask_driver,
                    &survey->census);
    survey->head.unused = (GPU_MAX - survey->census.count) * sizeof(*survey->census.boards);
}

size_t survey_offered(const struct survey *survey, int root, struct offered offered[NODE_GRES_MAX])
{
    return offered_list(&(struct node_facts){&survey->gres, &survey->census, root}, offered);
}
