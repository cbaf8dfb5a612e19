/* Slurm's files through lint, plan and impact, and what Slurm's commands print.  Form feeds part
 * the input into slurm.conf, gres.conf, cgroup.conf and the hardware. */
#include <string.h>

#include "config/impact/impact.h"
#include "config/plan/plan.h"
#include "fuzz.h"

static void render_all(const struct conf *conf, const struct plan_request *request,
                       const struct lint_options *options)
{
    struct lint_result result = lint_check(conf, options);
    struct impact impact = {conf->arena, conf, .files = plan_blank(conf->arena, conf->release)};
    struct page page = {0};
    struct plan plan;
    struct err err = {0};

    lint_render_text(conf, &result, &page);
    json_decref(lint_render_json(conf, &result));
    impact_assess(&impact);
    impact_render_text(&impact, 0, &page);
    require(!memchr(buf_text(&page.text), '\033', page.text.size));
    if (plan_make(&plan, request, &err) == 0)
        plan_render(&plan, NULL, &page);
    else
        require(err.text[0]);
    buf_free(&page.text);
}

static int try_input(struct arena *arena, void *arg, struct err *err)
{
    const struct buf *input = arg;
    char *rest = arena_copy(arena, buf_text(input), input->size);
    struct conf_source source = {"slurm.conf",
                                 .release = conf_releases[input->size % CONF_RELEASE_COUNT]};
    struct plan_request request = {.mem_per_gpu_mib = input->size % 2 * KIB};
    struct lint_options options = {0};
    struct queue_jobs jobs = {0};

    for (enum conf_kind kind = 0; kind < ACCT_GATHER_CONF; kind++)
        source.texts[kind] = strsep(&rest, "\f");
    request.conf = conf_read(arena, &source, err);
    if (request.conf->names_spent > 200)
        return 0; /* only slow */
    options.settings_path = "gpuward.conf";
    options.settings_text = source.texts[CGROUP_CONF];
    if (rest && hardware_parse(arena, rest, "hardware", &request.machines, err) == 0)
        hardware_assign(request.conf, request.machines, NULL, &options.machines, err);
    render_all(request.conf, &request, &options);
    return queue_parse(arena, rest ?: "", " ", 2605, &jobs, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf input = {0};
    struct err err;

    buf_append(&input, data, size);
    arena_run(try_input, &input, &err);
    return 0;
}
