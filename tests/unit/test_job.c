#include <sys/wait.h>
#include <unistd.h>

#include "job/allocation.h"
#include "job/cgroups.h"
#include "job/gpus.h"
#include "job/slurm_gpus.h"
#include "run/final_summary.h"
#include "run/local/launcher.h"
#include "run/remote/srun_args.h"
#include "run/remote/wire.h"
#include "support.h"

static void a_task_knows_how_many_share_its_node(void **state)
{
    char *environment[] = {"SLURM_JOB_ID=9",
                           "SLURMD_NODENAME=n4",
                           "SLURM_STEP_ID=2",
                           "SLURM_NODEID=3",
                           "SLURM_STEP_TASKS_PER_NODE=4(x3),2,1",
                           "SLURM_ARRAY_JOB_ID=7",
                           "SLURM_ARRAY_TASK_ID=1",
                           "SLURM_RESTART_COUNT=2",
                           NULL};
    struct job_place place;
    char label[32];

    job_place_parse(environment, &place);
    assert_int_equal(place.local_task_count, 2);
    assert_string_equal(job_place_label(&place, label, sizeof(label)), "7_1r2");
    environment[0] = "SLURM_JOB_ID=../9";
    job_place_parse(environment, &place);
    assert_string_equal(place.job, "");
}

static void m12_a_jobs_cgroup_is_found_under_an_opaque_name(void **state)
{
    static const char mounts[] = "30 1 0:26 / /cg rw - cgroup2 cgroup2 rw\n";
    struct cgroup cgroup;

    cgroup_locate("0::/system.slice/n1_slurmstepd.scope/sA65MANGYEKC00/step_0/user/task_3/mine\n",
                  mounts, "memory", &cgroup, NULL);
    assert_true(job_cgroup_climb(&cgroup, JOB_LEVEL_TASK));
    assert_true(text_ends_with(cgroup.dir, "/task_3"));
    assert_true(job_cgroup_climb(&cgroup, JOB_LEVEL_JOB));
    assert_string_equal(cgroup.dir, "/cg/system.slice/n1_slurmstepd.scope/sA65MANGYEKC00");
    assert_false(job_cgroup_climb(&cgroup, JOB_LEVEL_STEP));
}

static uint64_t gpus_held(const char *list, const char *count)
{
    static const struct gpu_inventory ours = {
        .gpus = {{.index = 0, .pci = "0000:01:00.0"},
                 {.index = 1, .pci = "0000:02:00.0"},
                 {.index = 2, .pci = "0000:03:00.0"}},
        .count = 3,
    };
    const struct gpu_options options = {.root = scratch, .proc = -1, .driver_dir = "/nonexistent"};

    return job_gpus_in(job_gpus_of((char *[]){(char *)list, (char *)count, NULL}, true), &ours,
                       &options);
}

static void a_list_of_gpus_that_disagrees_with_their_count_is_not_believed(void **state)
{
    put("proc/driver/nvidia/gpus/0000:01:00.0", "information", "Device Minor: 4\n");
    put("proc/driver/nvidia/gpus/0000:02:00.0", "information", "Device Minor: 0\n");
    put("proc/driver/nvidia/gpus/0000:03:00.0", "information", "Device Minor: 5\n");
    assert_int_equal(gpus_held("SLURM_STEP_GPUS=4,5", NULL), 5);
    assert_int_equal(gpus_held("SLURM_STEP_GPUS=0", "SLURM_GPUS_ON_NODE=2"), 0);
    assert_int_equal(gpus_held("SLURM_STEP_GPUS=0", "SLURM_GPUS_ON_NODE=3"), 7);
    assert_int_equal(gpus_held("SLURM_JOB_GPUS=0", NULL), 0);
}

/* The index in the inventory of each of Slurm's GPUs. */
static const char *numbered(const struct node_gres *gres)
{
    static const struct gpu_inventory inventory = {
        .gpus = {{.index = 0, .device = "/dev/nvidia5", .pci = "0000:01:00.0", .model = "T4"},
                 {.index = 1, .device = "/dev/nvidia4", .pci = "0000:b1:00.0", .model = "H100"}},
        .count = 2,
    };
    static struct slurm_gpus slurm;
    static char indexes[64];

    slurm_gpus_number(&slurm, gres, &inventory, -1);
    indexes[0] = '\0';
    for (size_t i = 0; i < slurm.count; i++)
        text_append(indexes, sizeof(indexes), "%zu ", slurm.of[i].ref.gpu);
    return text_trim(indexes);
}

static void slurm_numbers_gpus_as_its_files_say(void **state)
{
    static struct node_gres gres = {.file_count = 2, .files = {"/dev/nvidia4", "/dev/nvidia5"}};

    assert_string_equal(numbered(&gres), "1 0");
    gres.order = GRES_ORDER_BY_BUS;
    assert_string_equal(numbered(&gres), "0 1");

    /* One that Slurm does not hand out has no number. */
    gres =
        (struct node_gres){.expected = reading_of(1), .order = GRES_ORDER_BY_BUS, .types = "h100"};
    assert_string_equal(numbered(&gres), "1");
}

static const char shown[] =
    "JobId=8 ArrayJobId=7 ArrayTaskId=1 JobName=other\n"
    "     Nodes=x CPU_IDs=0 Mem=1 GRES=\n"
    "JobId=7 ArrayJobId=7 ArrayTaskId=2 JobName=a name\n"
    "   JobState=COMPLETING Reason=TimeLimit Dependency=(null)\n"
    "   RunTime=00:01:02 TimeLimit=1-02:00:03 TimeMin=N/A\n"
    "     Nodes=n[1-2] CPU_IDs=0-3,8 Mem=100 GRES=gpu:a:1(IDX:0),nic:1,gpu:b:1(IDX:2)\n"
    "     Nodes=n3 CPU_IDs=4 Mem=50 GRES=gpu:1(IDX:3)\n"
    "     Nodes=n9 CPU_IDs=1 Mem=50 GRES=gpu:2(IDX:0,3)\n";

static void an_allocation_is_summed_over_its_own_job_only(void **state)
{
    AUTO_ALLOCATION struct allocation allocation = {0};

    assert_int_equal(allocation_parse(shown, "7", 0, &allocation, NULL), 0);

    AUTO_JSON json_t *facts = allocation_facts(&allocation);
    assert_string_equal(json_text_at(facts, "name"), "a name");
    assert_string_equal(json_text_at(facts, "ended_by"), "time_limit");
    assert_reading(json_reading_at(facts, "cpus"), 12);
    assert_reading(json_reading_at(facts, "gpus"), 7);
    assert_reading(json_reading_at(facts, "memory_bytes"), 300.0 * MIB);
    assert_reading(json_reading_at(facts, "time_limit_s"), 93603);
}

static void old_slurm_needs_a_step_for_each_count_of_gpus(void **state)
{
    AUTO_ALLOCATION struct allocation allocation = {0};
    struct srun_args *sruns;

    allocation_parse(shown, "7", 0, &allocation, NULL);
    assert_int_equal(srun_args_make(&allocation, 2302, &sruns), 2);
    assert_string_equal(buf_text(&sruns->nodes), "n[1-2],n9");
    assert_string_equal(sruns->options.names[sruns->options.count - 1], "--gres=gpu:2");
    srun_args_free(sruns, 2);
    assert_int_equal(srun_args_make(&allocation, 2311, &sruns), 1);
    srun_args_free(sruns, 1);
}

static void a_launcher_is_a_word_of_its_own_outside_a_comment(void **state)
{
    assert_true(launcher_is_likely((char *[]){"time", "/opt/mpi/bin/mpirun", "a", NULL}));
    assert_true(launcher_is_likely((char *[]){"sh", "-c", "cd x;srun a", NULL}));
    assert_false(
        launcher_is_likely((char *[]){"sh", "-c", "./my-srun srun.log /srun/a # srun", NULL}));
}

static void srun_is_turned_inside_out_between_its_options_and_program(void **state)
{
    AUTO_BUF struct buf text = {0};

    launcher_turn_inside_out((char *[]){"srun", "-lN", "2", "--exclusive", "--mem", "4G", "a", "-n",
                                        "b c", ":", "-n1", "d", NULL},
                             &text);
    assert_string_equal(
        buf_text(&text),
        "srun -lN 2 --exclusive --mem 4G gpuward run a -n 'b c' : -n1 gpuward run d");
}

static void any_bytes_cross_the_wire_in_lines_that_slurm_keeps_whole(void **state)
{
    char node[HOST_NAME_MAX + 1] = "";
    uint8_t bytes[1500];

    memset(node, 'n', HOST_NAME_MAX);
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (uint8_t)(i * 37);
    for (size_t size = 1; size <= sizeof(bytes); size += size < 8 ? 1 : 341) {
        AUTO_BUF struct buf lines = {0};
        AUTO_BUF struct buf back = {0};
        const char *from;
        const void *data;
        size_t length;

        wire_encode(node, bytes, size, &lines);
        for (char *rest = lines.data, *line; (line = strsep(&rest, "\n")) && *line;) {
            assert_true(strlen(line) < 1023 && wire_decode(line, &from, &data, &length));
            buf_append(&back, data, length);
        }
        assert_int_equal(back.size, size);
        assert_memory_equal(back.data, bytes, size);
    }
}

static void of_tasks_that_finish_at_once_exactly_one_is_last(void **state)
{
    char folder[64];
    int winners = 0, status;

    text_format(folder, sizeof(folder), "/proc/self/fd/%d", scratch);
    put(".", "n0.gwr", "%s", "");
    put(".", "n1.gwr", "%s", "");
    for (uint64_t task = 0; task < 35; task++) {
        struct identity identity = {.place = {.job = "1",
                                              .array_job = "",
                                              .step = "0",
                                              .node = task / 7,
                                              .node_count = 5,
                                              .local_task = task % 7,
                                              .local_task_count = 7}};

        text_format(identity.node, sizeof(identity.node), "n%d", (int)task / 7);
        if (fork() == 0)
            _exit(elect_printer(&identity, folder, 0));
    }
    while (wait(&status) > 0)
        winners += WEXITSTATUS(status);
    assert_int_equal(winners, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_knows_how_many_share_its_node),
        cmocka_unit_test(m12_a_jobs_cgroup_is_found_under_an_opaque_name),
        scratch_test(a_list_of_gpus_that_disagrees_with_their_count_is_not_believed),
        cmocka_unit_test(slurm_numbers_gpus_as_its_files_say),
        cmocka_unit_test(an_allocation_is_summed_over_its_own_job_only),
        cmocka_unit_test(old_slurm_needs_a_step_for_each_count_of_gpus),
        cmocka_unit_test(a_launcher_is_a_word_of_its_own_outside_a_comment),
        cmocka_unit_test(srun_is_turned_inside_out_between_its_options_and_program),
        cmocka_unit_test(any_bytes_cross_the_wire_in_lines_that_slurm_keeps_whole),
        scratch_test(of_tasks_that_finish_at_once_exactly_one_is_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
