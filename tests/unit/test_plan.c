/* Properties of plans, over machines, requests and configurations drawn at random. */
#include "support.h"

#include "config/plan/parts.h"
#include "config/sharing.h"

enum { ROUNDS = 1500 };

struct draw {
    uint64_t state;
    unsigned plans, repairs;
};

static unsigned below(struct draw *draw, unsigned limit)
{
    draw->state = draw->state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(draw->state >> 33) % limit;
}

static struct machine *draw_machine(struct arena *arena, struct draw *draw)
{
    static const char *const types[] = {NULL, "a100", "t4"};
    struct machine *machine = ARENA_NEW(arena, struct machine);
    unsigned gpus = 1 + below(draw, 8), type = below(draw, 3);

    *machine = (struct machine){"g1",
                                "a test",
                                1 + below(draw, 4),
                                2 + below(draw, 31),
                                1 + below(draw, 2),
                                16000 + below(draw, 900000),
                                .knows_gpus = true};
    while (machine->gpus.count < gpus) {
        struct machine_gpu *gpu = ARENA_NEW(arena, struct machine_gpu);

        *gpu = (struct machine_gpu){"", types[below(draw, 6) == 0 ? below(draw, 3) : type],
                                    .is_nvidia = true,
                                    .socket = {below(draw, 4) > 0, below(draw, machine->sockets)},
                                    .memory_bytes = reading_of((16 + 8 * below(draw, 2)) * GIB)};
        list_add(arena, machine->gpus, gpu);
    }
    return machine;
}

/* The machine under one name or two, beside another GPU node and a plain one. */
static const struct conf *draw_conf(struct arena *arena, struct draw *draw,
                                    const struct machine *machine, unsigned release)
{
    static const char *const settings[] = {
        "", "SelectType=select/linear\n",
        "SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nDefMemPerCPU=9000\n"};
    static const char *const devices[] = {
        "AutoDetect=nvml\n", "NodeName=g[1-2] Name=gpu File=/dev/nvidia[0-1]\n",
        "Name=gpu File=/dev/nvidia0 Cores=0\nName=gpu File=/dev/nvidia1 Cores=0\n"};
    static const char *const partitions[] = {
        "", "PartitionName=all Nodes=ALL Default=YES\n",
        "PartitionName=gpu Nodes=g[1-2]\nPartitionName=cpu Nodes=g1,c1\n",
        "PartitionName=gpu Nodes=g[1-2]\nPartitionName=cpu Nodes=ALL\n"};
    const char *twin = below(draw, 2) ? "NodeName=g1-cpu NodeAddr=g1 Feature=spare\nNodeSet=spare "
                                        "Feature=spare\nPartitionName=batch Nodes=spare\n"
                                      : "";
    const char *text =
        arena_format(arena,
                     "ClusterName=a\nSlurmctldHost=b\nGresTypes=gpu\n%sNodeName=DEFAULT CPUs=%u "
                     "SocketsPerBoard=%u RealMemory=8000\nNodeName=g[1-2] Gres=gpu:2\nNodeName=c1 "
                     "CPUs=256 SocketsPerBoard=2 CoresPerSocket=128\n%s%s",
                     settings[below(draw, 3)], machine->sockets, machine->sockets, twin,
                     partitions[below(draw, 4)]);

    return conf_read(arena,
                     &(struct conf_source){"slurm.conf", .texts = {text, devices[below(draw, 3)]},
                                           .release = release},
                     NULL);
}

/* By the written files alone: with the CPU partition full, each GPU has its CPUs and memory. */
static void check_promises(const struct plan *plan, const struct machine *machine)
{
    const struct conf_node *node = conf_find_node(plan->result, "g1");
    const struct conf_partition *cpu = NULL;

    list_each (partition, node->partitions)
        if (plan_has_limits(plan, partition))
            cpu = partition;
    assert_non_null(cpu);

    const struct conf_group *group = node->group;
    uint64_t restricted = conf_number(conf_get(group->line, "RestrictedCoresPerGPU"), 0) *
                          group->gpus * (group->cpus / group->sockets / group->cores);
    uint64_t taken = MIN(sharing_cap(cpu, group), group->cpus - restricted);

    assert_int_equal(group->sockets * group->cores * group->threads, machine_cpus(machine));
    assert_int_equal(group->gpus, machine->gpus.count);
    assert_in_range(group->memory_mib, 2, machine->memory_mib);
    assert_in_range(node->partitions.count, 2, 4);
    assert_in_range(taken, 1, group->cpus - group->gpus * plan->request->cpus_per_gpu);
    if (plan->request->mem_per_gpu_mib)
        assert_in_range(taken * conf_number(conf_get(cpu->line, "MaxMemPerCPU"), group->memory_mib),
                        1, group->memory_mib - group->gpus * plan->request->mem_per_gpu_mib);
}

/* A node that is not planned keeps its partitions, and can give each as much as before. */
static void check_others(const struct plan *plan)
{
    list_each (old, plan->request->conf->nodes) {
        const struct conf_node *node = conf_find_node(plan->result, old->name);

        if (plan_covers(plan, old))
            continue;
        assert_int_equal(node->partitions.count, old->partitions.count);
        for (size_t i = 0; i < node->partitions.count; i++) {
            const struct conf_partition *partition = node->partitions.items[i];

            assert_string_equal(partition->name, old->partitions.items[i]->name);
            assert_int_equal(sharing_cap(partition, node->group), old->group->cpus);
            assert_null(conf_get(partition->line, "MaxMemPerCPU"));
        }
        assert_null(conf_setting(plan->result, "ConstrainRAMSpace"));
    }
}

static int one_round(struct arena *arena, void *arg, struct err *err)
{
    struct draw *draw = arg;
    unsigned release = conf_releases[below(draw, CONF_RELEASE_COUNT)];
    struct machine *machine = draw_machine(arena, draw);
    struct plan_request request = {.is_blank = below(draw, 2),
                                   .machines = {&machine, 1},
                                   .cpus_per_gpu = 1 + below(draw, 6),
                                   .mem_per_gpu_mib = below(draw, 2) * below(draw, 60000),
                                   .shard_mib = below(draw, 3) ? 0 : 1000 + below(draw, 9000)};
    struct lint_options options = {0};
    struct plan plan;

    request.conf =
        request.is_blank ? plan_blank(arena, release) : draw_conf(arena, draw, machine, release);
    if (plan_make(&plan, &request, err) != 0) {
        assert_non_null(strpbrk(err->text, "0123456789"));
        return 0;
    }
    namemap_claim(arena, &options.machines, "g1", machine);

    struct lint_result result = lint_check(plan.result, &options);
    list_each (finding, result.findings)
        if (finding->base.severity >= (request.is_blank ? SEVERITY_WARN : SEVERITY_FAIL))
            fail_msg("%s: %s\n%s%s", finding->base.id, finding->base.text, plan.files[SLURM_CONF],
                     plan.files[GRES_CONF]);
    check_promises(&plan, machine);
    check_others(&plan);
    draw->plans++;
    draw->repairs += plan.repairs;
    return 0;
}

static void every_plan_passes_lint_and_keeps_its_promises(void **state)
{
    struct draw draw = {.state = 1};
    struct err err;

    for (unsigned i = 0; i < ROUNDS; i++)
        assert_int_equal(arena_run(one_round, &draw, &err), 0);
    assert_in_range(draw.plans, ROUNDS / 2, ROUNDS - 1);
    assert_in_range(draw.repairs, ROUNDS / 10, ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_plan_passes_lint_and_keeps_its_promises)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
