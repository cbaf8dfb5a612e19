#include "support.h"

#include "node/cgroup.h"
#include "node/meter_sources.h"
#include "node/proc.h"

#define RAPL_RANGE_UJ UINT64_C(262143328850)
#define PACKAGE "sys/class/powercap/intel-rapl:0"

static struct meter_list find(const char *id)
{
    struct meter_list list = {0};
    struct err err;

    for (size_t i = 0; i < meter_source_count; i++)
        if (strcmp(meter_sources[i].id, id) == 0)
            meter_find(&meter_sources[i], scratch, &list, &err);
    return list;
}

static struct meter_list find_package(bool with_range)
{
    put(PACKAGE, "name", "package-0\n");
    put(PACKAGE, "energy_uj", "0\n");
    if (with_range)
        put(PACKAGE, "max_energy_range_uj", "%lu\n", RAPL_RANGE_UJ);

    struct meter_list list = find("rapl");
    assert_int_equal(list.count, 1);
    return list;
}

static const struct counter *read_package(struct meter_list *list, uint64_t uj, int64_t second)
{
    put(PACKAGE, "energy_uj", "%lu\n", uj);
    meter_update(&list->meters[0], second * SECOND_US);
    return &list->meters[0].inputs[0].counter;
}

static void m5_a_wrap_is_not_negative_energy(void **state)
{
    struct meter_list list = find_package(true);

    read_package(&list, 262140000000, 0);
    assert_near((double)read_package(&list, 1000000, 1)->total / 1e6, 4.329, 0.0005);
    meter_list_free(&list);
}

static void m6_an_hour_of_wraps_is_all_counted(void **state)
{
    struct meter_list list = find_package(true);

    for (int64_t second = 0; second <= 3600; second += 5)
        read_package(&list, (uint64_t)second * 300000000 % RAPL_RANGE_UJ, second);
    assert_near((double)list.meters[0].inputs[0].counter.total / 1e6, 1.08e6, 0);
    meter_list_free(&list);
}

static void m6_end_points_an_hour_apart_are_unknown(void **state)
{
    struct meter_list list = find_package(true);

    read_package(&list, 0, 0);
    const struct counter *counter =
        read_package(&list, 3600 * UINT64_C(300000000) % RAPL_RANGE_UJ, 3600);
    assert_int_equal(counter->total, 0);
    assert_int_equal(counter->unknown_us, 3600 * SECOND_US);
    meter_list_free(&list);
}

static void m7_a_wrap_with_no_range_is_unknown_and_the_total_never_falls(void **state)
{
    struct meter_list list = find_package(false);

    read_package(&list, 262100000000, 0);
    assert_int_equal(read_package(&list, 262140000000, 1)->total, 40000000);
    assert_int_equal(read_package(&list, 1000000, 2)->total, 40000000);
    assert_int_equal(read_package(&list, 3000000, 3)->total, 42000000);
    assert_int_equal(list.meters[0].inputs[0].counter.unknown_us, SECOND_US);
    meter_list_free(&list);
}

static void a_power_meter_is_integrated_and_grace_parts_are_not_the_node(void **state)
{
    put("sys/class/hwmon/hwmon0", "name", "amdgpu\n");
    put("sys/class/hwmon/hwmon0", "power1_average", "1\n");
    put("sys/class/hwmon/hwmon1/device", "name", "power_meter\n");
    put("sys/class/hwmon/hwmon1/device", "power1_average", "400000000\n");
    put("sys/class/hwmon/hwmon2", "name", "power_meter\n");
    put("sys/class/hwmon/hwmon2", "power1_average", "1\n");
    put("sys/class/hwmon/hwmon2", "power1_oem_info", "Module Power Socket 0\n");

    struct meter_list list = find("hwmon");
    assert_int_equal(list.count, 2);
    assert_string_equal(list.meters[0].covers, "node");
    assert_string_equal(list.meters[1].covers, "part");
    meter_update(&list.meters[0], 0);
    put("sys/class/hwmon/hwmon1/device", "power1_average", "600000000\n");
    meter_update(&list.meters[0], 2 * SECOND_US);
    assert_int_equal(list.meters[0].inputs[0].counter.total, 1000000000);
    meter_list_free(&list);
}

static void only_physical_ports_count_where_there_are_any(void **state)
{
    static const struct {
        const char *dir;
        int type;
    } ports[] = {{"sys/class/net/bond0", 1},
                 {"sys/class/net/eth0", 1},
                 {"sys/class/net/ib0", 32},
                 {"sys/class/net/lo", 772}};

    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        put(ports[i].dir, "type", "%d\n", ports[i].type);
        put(ports[i].dir, "statistics/rx_bytes", "0\n");
        put(ports[i].dir, "statistics/tx_bytes", "0\n");
    }

    struct meter_list list = find("ethernet");
    assert_int_equal(list.count, 2);
    meter_list_free(&list);
    put("sys/class/net/eth0", "device/uevent", "\n");
    put("sys/class/net/ib0", "device/uevent", "\n");
    list = find("ethernet");
    assert_int_equal(list.count, 1);
    assert_string_equal(list.meters[0].name, "eth0");
    meter_list_free(&list);
}

static void counters_are_read_in_their_own_units(void **state)
{
    static const char lustre[] = "snapshot_time 1.5 secs.nsecs\nread 9 samples [usecs] 1 2 3 4\n"
                                 "read_bytes 3 samples [bytes] 1 4096 8193 33554433\n";

    assert_reading(meter_parse_infiniband_words("25\n"), 100);
    assert_reading(meter_parse_infiniband_words("4294967295\n"), NAN);
    assert_reading(meter_parse_cray_joules("12 J 1690000000000000 us\n"), 12e6);
    assert_reading(meter_parse_cray_joules("12 W\n"), NAN);
    assert_reading(meter_parse_lustre_read(lustre), 8193);
    assert_reading(meter_parse_lustre_written(lustre), 0);
    assert_reading(meter_parse_lustre_read("garbage\n"), NAN);
}

static void a_process_name_cannot_forge_its_figures(void **state)
{
    static const char text[] =
        "12 (a) R 1 (\n) S 7 12 12 0 -1 4194304 100 200 3 4 50 25 500 250 20 0 1 0 999 "
        "8388608 10 18446744073709551615 0 0 0 0 0 0 0 65536 0 0 0 0 17 5 0 0\n";
    struct proc_stat stat;

    assert_true(proc_parse_stat(text, &stat));
    assert_string_equal(stat.name, "a) R 1 (\n");
    assert_int_equal(stat.state, 'S');
    assert_int_equal(stat.parent, 7);
    assert_int_equal(stat.own.of[USAGE_CPU_US], 750000);
    assert_int_equal(stat.reaped.of[USAGE_SYSTEM_US], 2500000);
    assert_int_equal(stat.reaped.of[USAGE_MAJOR_FAULTS], 4);
    assert_int_equal(stat.virtual_kib, 8192);
    assert_int_equal(stat.start_ticks, 999);
    assert_int_equal(stat.last_cpu, 5);
    assert_true(stat.ignores_children && !stat.is_thread);
    assert_false(proc_parse_stat("12 (a) S 7 12", &stat));
}

static void a_cgroup_is_found_under_any_name(void **state)
{
    static const char v2[] = "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";
    static const char hybrid[] = "30 1 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                                 "31 1 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
                                 "32 1 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n";
    static const struct {
        const char *membership, *mounts, *dir;
    } cases[] = {
        {"0::/system.slice/n1_slurmstepd.scope/sA65MANGYEKC00/step_0/user/task_0\n", v2,
         "/sys/fs/cgroup/system.slice/n1_slurmstepd.scope/sA65MANGYEKC00/step_0/user/task_0"},
        {"4:memory:/slurm_n1/uid_1/job_2/step_0/task_0\n1:cpu:/\n0::/\n", hybrid,
         "/sys/fs/cgroup/memory/slurm_n1/uid_1/job_2/step_0/task_0"},
        {"0::/\n", v2, "/sys/fs/cgroup"},
        {"4:memory:/docker/a\\x2db/c\n",
         "9 1 0:28 /docker/a\\134x2db /my\\040cg rw - cgroup cgroup rw,memory\n", "/my cg/c"},
        {"4:memory:/docker/abc\n", "9 1 0:28 /docker/ab /cg rw - cgroup cgroup rw,memory\n", NULL},
        {"1:cpu:/\n", hybrid, NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cgroup cgroup;

        assert_int_equal(
            cgroup_locate(cases[i].membership, cases[i].mounts, "memory", &cgroup, NULL),
            cases[i].dir ? 0 : -1);
        if (cases[i].dir)
            assert_string_equal(cgroup.dir, cases[i].dir);
    }
}

static void on_v2_the_limit_is_the_lowest_above_and_a_missing_peak_is_explained(void **state)
{
    struct cgroup cgroup = {.version = 2};
    struct err err;

    cgroup.mount_length =
        strlen(text_format(cgroup.dir, sizeof(cgroup.dir), "/proc/self/fd/%d", scratch));
    text_append(cgroup.dir, sizeof(cgroup.dir), "/job/step/task");
    put("job", "memory.max", "4096\n");
    put("job/step", "memory.max", "8192\n");
    put("job/step/task", "memory.max", "max\n");
    assert_reading(cgroup_limit_bytes(&cgroup), 4096);
    assert_int_equal(cgroup_open_peak(&cgroup, &err), -1);
    assert_contains(err.text, "no memory.peak");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(m5_a_wrap_is_not_negative_energy),
        scratch_test(m6_an_hour_of_wraps_is_all_counted),
        scratch_test(m6_end_points_an_hour_apart_are_unknown),
        scratch_test(m7_a_wrap_with_no_range_is_unknown_and_the_total_never_falls),
        scratch_test(a_power_meter_is_integrated_and_grace_parts_are_not_the_node),
        scratch_test(only_physical_ports_count_where_there_are_any),
        cmocka_unit_test(counters_are_read_in_their_own_units),
        cmocka_unit_test(a_process_name_cannot_forge_its_figures),
        cmocka_unit_test(a_cgroup_is_found_under_any_name),
        scratch_test(on_v2_the_limit_is_the_lowest_above_and_a_missing_peak_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
