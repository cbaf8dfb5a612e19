/* AMD and Intel GPUs, on made-up sysfs and /proc trees. */
#include "support.h"

#include "gpu/amd/metrics.h"
#include "gpu/device.h"
#include "gpu/drm/clients.h"

static struct gpu_inventory inventory;
static struct gpu_device devices[GPU_MAX];

/* Returns the device's folder, which the next call replaces. */
static const char *add_card(int number, const char *driver, const char *id, unsigned bus)
{
    static char dir[64];
    char name[32];

    text_format(dir, sizeof(dir), "sys/class/drm/card%d/device", number);
    put(dir, "uevent", "DRIVER=%s\nPCI_ID=%s\nPCI_SLOT_NAME=0000:%02x:00.0\n", driver, id, bus);
    put(dir, text_format(name, sizeof(name), "drm/renderD%d/dev", 128 + number), "\n");
    return dir;
}

static void add_kfd_node(int node, unsigned bus, unsigned function, int render_minor)
{
    char dir[64];

    text_format(dir, sizeof(dir), "sys/class/kfd/kfd/topology/nodes/%d", node);
    put(dir, "gpu_id", "%d\n", 1000 + node);
    put(dir, "properties", "location_id %u\ndomain 0\ndrm_render_minor %d\n", bus << 8 | function,
        render_minor);
}

/* The buses of the selected GPUs, with * on one that is split. */
static const char *selected(const char *first, const char *second)
{
    static char buses[64];
    char *environment[] = {(char *)first, (char *)second, NULL};
    const struct gpu_options options = {
        .root = scratch, .proc = scratch, .driver_dir = "/no/such/folder"};
    struct gpu_selection selection = {0};

    gpu_inventory_take(&inventory, &options, &(struct inventory_request){0});
    gpu_select_visible(&selection, &inventory, &options, environment, NULL);
    buses[0] = '\0';
    for (size_t i = 0; i < inventory.count; i++) {
        gpu_device_close(&devices[i]);
        if (!gpu_is_selected(&selection, &inventory.gpus[i]))
            continue;
        gpu_device_init(&devices[i], &inventory, &selection, i);
        assert_int_equal(gpu_device_open(&devices[i], &options, NULL), 0);
        text_append(buses, sizeof(buses), "%.2s%s ", inventory.gpus[i].pci + 5,
                    gpu_device_is_split(&devices[i]) ? "*" : "");
    }
    return text_trim(buses);
}

static void m9_amd_energy_is_in_ticks_in_every_layout(void **state)
{
    static const size_t offsets[] = {0, 24, 24, 24, 24, 88, 16, 24, 24, 0};
    const uint64_t ticks = 342282672;

    for (size_t version = 0; version < COUNT_OF(offsets); version++) {
        uint8_t data[128];

        memset(data, 0xff, sizeof(data));
        memcpy(data + (offsets[version] ?: 24), &ticks, sizeof(ticks));
        data[2] = 1;
        data[3] = (uint8_t)version;
        assert_reading(amd_metrics_parse(data, sizeof(data)).energy_uj,
                       offsets[version] ? 5222819091.0 : NAN);
        assert_reading(amd_metrics_parse(data, 20).energy_uj, NAN);
    }
}

static void amd_sensors_are_read_in_their_own_units(void **state)
{
    const char *dir = add_card(0, "amdgpu", "1002:740F", 0x10);
    const uint8_t metrics[120] = {[2] = 1, [3] = 3, [6] = 99, [26] = 1, [112 + 4] = 0x10};
    struct gpu_status status;
    struct gpu_power power;

    put(dir, "hwmon/hwmon3/power1_average", "250000000\n");
    put(dir, "hwmon/hwmon3/temp2_input", "61000\n");
    put(dir, "hwmon/hwmon3/freq1_input", "1700000000\n");
    put(dir, "gpu_busy_percent", "87\n");
    put_bytes(dir, "gpu_metrics", metrics, sizeof(metrics));
    put("sys/class/drm/card0-DP-1/device", "uevent", "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:10:00.0\n");
    assert_string_equal(selected(NULL, NULL), "10");
    assert_int_equal(gpu_read_power(&devices[0], &power, NULL), 0);
    gpu_read_status(&devices[0], &status);
    assert_reading(power.power_uw, 250e6);
    assert_reading(power.energy_uj, 1e6);
    assert_reading(status.of[GPU_METRIC_TEMPERATURE], 61);
    assert_reading(status.of[GPU_METRIC_CLOCK], 1700);
    assert_reading(status.of[GPU_METRIC_BUSY], 87);
    assert_reading(status.of[GPU_METRIC_THROTTLE], GPU_THROTTLED_BY_HEAT);
    assert_reading(status.of[GPU_METRIC_MEMORY], NAN);
}

static void rocm_numbers_gpus_by_kfd_node_and_hip_indexes_what_is_left(void **state)
{
    put(add_card(0, "amdgpu", "1002:740F", 0x10), "unique_id", "deadbeefdeadbeef\n");
    add_card(1, "amdgpu", "1002:740F", 0x20);
    add_card(2, "amdgpu", "1002:740F", 0x30);
    add_kfd_node(2, 0x30, 0, 130);
    add_kfd_node(3, 0x10, 0, 128);
    add_kfd_node(10, 0x20, 0, 129);
    assert_string_equal(selected("ROCR_VISIBLE_DEVICES=0", NULL), "30");
    assert_string_equal(selected("ROCR_VISIBLE_DEVICES=GPU-DEADBEEFDEADBEEF", NULL), "10");
    assert_string_equal(selected("ROCR_VISIBLE_DEVICES=1,2", "HIP_VISIBLE_DEVICES=1"), "20");
    assert_string_equal(selected("ROCR_VISIBLE_DEVICES=2", "CUDA_VISIBLE_DEVICES=2"), "20");
    assert_string_equal(selected("GPU_DEVICE_ORDINAL=0,1", NULL), "10 30");

    /* A container that was given one render node. */
    put("dev", "null", "\n");
    put("dev/dri", "renderD129", "\n");
    assert_string_equal(selected("HIP_VISIBLE_DEVICES=0", NULL), "20");
}

static void partitions_of_one_board_count_once_and_show_only_their_own_processes(void **state)
{
    struct gpu_processes list = {0};

    add_card(0, "amdgpu", "1002:74A1", 0x10);
    add_kfd_node(2, 0x10, 0, 128);
    add_kfd_node(3, 0x10, 1, 129);
    put("sys/class/kfd/kfd/proc/41", "vram_1002", "4096\n");
    put("sys/class/kfd/kfd/proc/41", "vram_1003", "0\n");
    put("sys/class/kfd/kfd/proc/42", "vram_1003", "8192\n");
    assert_string_equal(selected("ROCR_VISIBLE_DEVICES=0,1", NULL), "10");
    assert_string_equal(selected("ROCR_VISIBLE_DEVICES=1", NULL), "10*");
    assert_true(gpu_read_processes(&devices[0], &list));
    assert_int_equal(list.count, 1);
    assert_int_equal(list.items[0].pid, 42);
    assert_reading(list.items[0].memory_bytes, 8192);
    free(list.items);
}

static void an_mi250_has_one_sensor_for_two_dies(void **state)
{
    struct gpu_power power;

    put(add_card(0, "amdgpu", "1002:740C", 0xc1), "hwmon/hwmon0/power1_average", "500000000\n");
    put(add_card(1, "amdgpu", "1002:740C", 0xc6), "hwmon/hwmon1/power1_average", "0\n");
    assert_string_equal(selected(NULL, NULL), "c1 c6");
    assert_true(devices[1].twin_reports && !devices[0].twin_reports);
    assert_string_equal(selected("ROCR_VISIBLE_DEVICES=1", NULL), "c6*");
    assert_false(devices[1].twin_reports);
    gpu_read_power(&devices[1], &power, NULL);
    assert_reading(power.power_uw, 500e6);
}

static void level_zero_counts_tiles_unless_told_otherwise(void **state)
{
    struct gpu_power power;

    put(add_card(0, "xe", "8086:0BD5", 0x18), "tile1/gt1/id", "\n");
    put(add_card(1, "xe", "8086:0BD5", 0x42), "tile1/gt1/id", "\n");
    put("sys/class/drm/card1/device", "hwmon/hwmon2/energy2_input", "77\n");
    put("sys/class/drm/card2/device", "uevent", "DRIVER=i915\nPCI_SLOT_NAME=0000:00:02.0\n");
    assert_string_equal(selected(NULL, NULL), "18 42");
    assert_string_equal(selected("ZE_AFFINITY_MASK=1", NULL), "18*");
    assert_string_equal(selected("ZE_AFFINITY_MASK=2,3", NULL), "42");
    assert_string_equal(selected("ZE_AFFINITY_MASK=1.0", NULL), "42*");
    assert_string_equal(selected("ZE_AFFINITY_MASK=1", "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"), "42");
    gpu_read_power(&devices[2], &power, NULL);
    assert_reading(power.energy_uj, 77);
    assert_reading(power.power_uw, NAN);
}

static void put_client(const char *pid, int id, const char *figures)
{
    put(pid, "fdinfo/5",
        "pos:\t0\ndrm-driver:\ti915\ndrm-pdev:\t0000:10:00.0\ndrm-client-id:\t%d\n%s", id, figures);
}

static void an_inherited_client_counts_once_and_a_dip_is_ignored(void **state)
{
    struct drm_clients clients = {.proc = scratch, .pci = "0000:10:00.0"};
    static const char *const steps[] = {
        "drm-engine-compute:\t1000000000 "
        "ns\ndrm-engine-capacity-compute:\t2\ndrm-resident-local0:\t3 "
        "MiB\ndrm-resident-system0:\t9 MiB\n",
        "drm-engine-compute:\t2000000000 ns\ndrm-engine-capacity-compute:\t2\n",
        "drm-engine-compute:\t1500000000 ns\ndrm-engine-capacity-compute:\t2\n",
        "drm-engine-compute:\t2200000000 ns\ndrm-engine-capacity-compute:\t2\n",
    };
    static const double busy[] = {NAN, 50, 0, 10};

    put_link("41", "fd/5", "/dev/dri/renderD128");
    put_link("42", "fd/5", "/dev/dri/renderD128");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        put_client("41", 9, steps[i]);
        put_client("42", 9, steps[i]);
        drm_clients_update(&clients, (int64_t)i * SECOND_US);
        assert_int_equal(clients.count, 1);
        assert_reading(clients.busy_percent, busy[i]);
        assert_reading(clients.memory_bytes, i == 0 ? 3.0 * MIB : NAN);
    }
    drm_clients_free(&clients);
}

static void xe_reports_cycles(void **state)
{
    struct drm_clients clients = {.proc = scratch, .pci = "0000:10:00.0"};

    put_link("41", "fd/5", "/dev/dri/renderD128");
    put_client("41", 1, "drm-cycles-ccs:\t100\ndrm-total-cycles-ccs:\t5000\n");
    drm_clients_update(&clients, 0);
    put_client("41", 1, "drm-cycles-ccs:\t850\ndrm-total-cycles-ccs:\t6000\n");
    drm_clients_update(&clients, SECOND_US);
    assert_reading(clients.busy_percent, 75);
    drm_clients_free(&clients);
}

static void merely_opening_a_gpu_is_not_using_it(void **state)
{
    struct drm_clients clients = {.proc = scratch, .pci = "0000:10:00.0"};
    struct gpu_processes list = {0};

    put_link("41", "fd/5", "/dev/dri/renderD128");
    put_link("42", "fd/5", "/dev/dri/renderD128");
    put_client("41", 1, "drm-memory-vram:\t2048 KiB\ndrm-engine-gfx:\t0 ns\n");
    put_client("42", 2, "drm-memory-vram:\t2048 KiB\ndrm-engine-gfx:\t9 ns\n");
    drm_clients_update(&clients, 0);
    drm_clients_list(&clients, &list);
    assert_int_equal(list.count, 1);
    assert_int_equal(list.items[0].pid, 42);
    free(list.items);
    drm_clients_free(&clients);
}

static void pci_addresses_are_respelled(void **state)
{
    static const char *const same[] = {"0000:3b:00.0", "00000000:3B:00.0", "3b:00.0", "0000:3b:00"};
    static const char *const wrong[] = {"3", "", "3b:", "0:0:0:0", "GPU-3b", "3b:00.0x"};
    char pci[GPU_PCI_SIZE];

    for (size_t i = 0; i < COUNT_OF(same); i++) {
        assert_true(gpu_parse_pci(same[i], pci));
        assert_string_equal(pci, "0000:3b:00.0");
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(gpu_parse_pci(wrong[i], pci));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(m9_amd_energy_is_in_ticks_in_every_layout),
        scratch_test(amd_sensors_are_read_in_their_own_units),
        scratch_test(rocm_numbers_gpus_by_kfd_node_and_hip_indexes_what_is_left),
        scratch_test(partitions_of_one_board_count_once_and_show_only_their_own_processes),
        scratch_test(an_mi250_has_one_sensor_for_two_dies),
        scratch_test(level_zero_counts_tiles_unless_told_otherwise),
        scratch_test(an_inherited_client_counts_once_and_a_dip_is_ignored),
        scratch_test(xe_reports_cycles),
        scratch_test(merely_opening_a_gpu_is_not_using_it),
        cmocka_unit_test(pci_addresses_are_respelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
