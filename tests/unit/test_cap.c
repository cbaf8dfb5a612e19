#include "cap/allowance.h"
#include "cap/hard.h"
#include "gpu/vendor.h"
#include "support.h"

static int parse(const char *details, const char *node, struct grant *grant, struct err *err)
{
    char json[1024];

    text_format(json, sizeof(json),
                "{\"jobs\": [{\"job_id\": 6, \"name\": \"\xff\", \"nodes\": \"n1\", "
                "\"gres_detail\": [\"shard:8(IDX:0)\"]},"
                "{\"job_id\": 7, \"mem\": 18446744073709551614, \"nodes\": \"n[1-2]\", "
                "\"gres_detail\": [%s]}]}",
                details);
    return grant_parse(json, 7, node, grant, err);
}

static void each_release_spells_a_share_its_own_way(void **state)
{
    struct grant grant;

    assert_int_equal(parse("\"shard:1(IDX:0)\", \"shard:a100:2(IDX:3)\"", "n2", &grant, NULL), 0);
    assert_true(grant.shared && grant.parts[3] == 2 && grant.of[3] == 0 && grant.parts[0] == 0);
    assert_int_equal(parse("\"nic(CNT:1),mps:70(20/100,0/100,50/200)\", \"\"", "n1", &grant, NULL),
                     0);
    assert_true(grant.kind == SHARING_MPS && grant.parts[0] == 20 && grant.parts[2] == 50 &&
                grant.of[2] == 200);
    assert_int_equal(parse("\"gpu:a:2(IDX:0,2),gpu:b:2(IDX:4-5)\", null", "n1", &grant, NULL), 0);
    assert_true(!grant.shared && grant.parts[2] == 1 && grant.parts[5] == 1 && grant.parts[1] == 0);
    assert_int_equal(parse("\"gpu:1(IDX:0)\", \"gpu:0(IDX:)\"", "n2", &grant, NULL), 0);
    assert_false(grant_has_any(&grant));
}

static void an_answer_that_settles_nothing_is_an_error(void **state)
{
    struct grant grant;
    struct err err;

    assert_int_equal(parse("\"shard:2(IDX:0-1)\", \"\"", "n1", &grant, &err), -1);
    assert_int_equal(parse("\"shard:2(IDX:0)\"", "n1", &grant, &err), -1);
    assert_int_equal(parse("\"\", \"\"", "n3", &grant, &err), -1);
    assert_contains(err.text, "does not list n3");
    assert_int_equal(parse("", "n1", &grant, &err), -1);
    assert_contains(err.text, "is not running");
    assert_int_equal(grant_parse("squeue: unrecognized option", 7, "n1", &grant, &err), -1);
    assert_contains(err.text, "printed no JSON");
}

static void shares_never_add_up_to_more_than_the_gpu(void **state)
{
    struct cap_device device = {.index = reading_of(0),
                                .usable_bytes = reading_of(81000 * MIB + 12345)};
    struct job_cap cap = {.grant = {.shared = true, .parts = {1}}};
    struct err err;

    for (uint64_t of = 2; of <= 200; of++) {
        device.parts[SHARING_SHARD] = of;
        assert_true(of * allowance_of(&cap, &device).cap_bytes.value <= device.usable_bytes.value);
    }
    device.parts[SHARING_SHARD] = 8;
    assert_int_equal(allowance_check(&cap, &device, 10125 * MIB, &err), 0);
    assert_int_equal(allowance_check(&cap, &device, 20251 * MIB, &err), -1);
    assert_contains(err.text, "--gres=shard:3");
    cap.asked_bytes = reading_of(100 * GIB);
    assert_reading(allowance_of(&cap, &device).cap_bytes, 10125.0 * MIB);
    device.index = reading_of(1);
    assert_reading(allowance_of(&cap, &device).cap_bytes, 0);
}

static void uneven_shards_go_to_the_last_gpus(void **state)
{
    static const struct node_sharing sharing = {.gpus = 3, .parts[SHARING_SHARD].total = 11};

    for (size_t i = 0; i < 4; i++)
        assert_int_equal(node_sharing_parts(&sharing, SHARING_SHARD, i, ""),
                         ((uint64_t[]){3, 4, 4, 0})[i]);
}

static struct cgroup job_in_scratch(const char *controllers, const char *kept)
{
    struct cgroup job = {.version = 2};

    job.mount_length = strlen(text_format(job.dir, sizeof(job.dir), "/proc/self/fd/%d", scratch));
    text_append(job.dir, sizeof(job.dir), "/scope/job");
    put(".", "dmem.capacity",
        "drm/0000:01:00.0/vram 1\ndrm/0000:03:00.0/vram0 9\ndrm/0000:03:00.0/vram1 9\n");
    put(".", "cgroup.subtree_control", "dmem memory\n");
    put("scope", "cgroup.subtree_control", "%s", "");
    put("scope/job", "cgroup.subtree_control", "%s", "");
    put("scope/job", "cgroup.controllers", "%s\n", controllers);
    put("scope/job", "dmem.max", "%s", kept);
    return job;
}

static void assert_file(const char *dir, const char *name, const char *want)
{
    char text[256];

    fs_read(scratch, dir, name, text, sizeof(text), NULL);
    assert_string_equal(text, want);
}

static void dmem_is_handed_down_to_the_job_and_each_tile_gets_its_part(void **state)
{
    const struct cgroup job = job_in_scratch("memory dmem", "");
    struct gpu_device gpu = {.gpu = {.vendor = GPU_VENDOR_AMD, .pci = "0000:03:00.0"}};

    assert_int_equal(hard_apply(&job, &gpu, 2 * GIB, NULL), 0);
    assert_file(".", "cgroup.subtree_control", "dmem memory");
    assert_file("scope", "cgroup.subtree_control", "+dmem");
    assert_file("scope/job", "cgroup.subtree_control", "");
    assert_file("scope/job", "dmem.max",
                "drm/0000:03:00.0/vram0 1073741824\ndrm/0000:03:00.0/vram1 1073741824");
}

static void a_limit_that_would_not_hold_is_not_called_hard(void **state)
{
    struct cgroup job = job_in_scratch("memory", "");
    struct gpu_device gpu = {.gpu = {.vendor = GPU_VENDOR_AMD, .pci = "0000:01:00.0"}};
    struct err err;

    assert_int_equal(hard_apply(&job, &gpu, GIB, &err), -1);
    assert_contains(err.text, "would never be applied");
    job = job_in_scratch("dmem", "drm/0000:01:00.0/vram max\n");
    assert_int_equal(hard_apply(&job, &gpu, GIB, &err), -1);
    assert_contains(err.text, "did not keep it");
    text_copy(gpu.gpu.pci, sizeof(gpu.gpu.pci), "0000:09:00.0");
    assert_int_equal(hard_apply(&job, &gpu, GIB, &err), -1);
    assert_contains(err.text, "Linux 6.14");
    job.version = 1;
    assert_int_equal(hard_apply(&job, &gpu, GIB, &err), -1);
    assert_contains(err.text, "cgroup v1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_release_spells_a_share_its_own_way),
        cmocka_unit_test(an_answer_that_settles_nothing_is_an_error),
        cmocka_unit_test(shares_never_add_up_to_more_than_the_gpu),
        cmocka_unit_test(uneven_shards_go_to_the_last_gpus),
        scratch_test(dmem_is_handed_down_to_the_job_and_each_tile_gets_its_part),
        scratch_test(a_limit_that_would_not_hold_is_not_called_hard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
