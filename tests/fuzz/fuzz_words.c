/* What users type or export: durations, lists of GPUs, and text that ends up in a report. */
#include <string.h>

#include "base/escape.h"
#include "base/json.h"
#include "base/page.h"
#include "base/text.h"
#include "base/units.h"
#include "fuzz.h"
#include "gpu/vendor.h"

static void choose_gpus(const char *value)
{
    static struct gpu_inventory inventory = {
        .gpus = {{.vendor = GPU_VENDOR_INTEL, .uuid = "GPU-aa", .pci = "0000:3b:00.0"},
                 {.vendor = GPU_VENDOR_AMD,
                  .index = 1,
                  .uuid = "GPU-ab",
                  .part_count = 2,
                  .parts = {{.uuid = "MIG-aa",
                             .instance = {true, 1},
                             .compute_instance = {true, 0},
                             .allowed = true},
                            {.uuid = "MIG-ab", .allowed = true, .node = 1}}}},
        .count = 2,
    };
    struct gpu_selection selection = {0};
    char rocr[256], ze[256];

    text_format(rocr, sizeof(rocr), "ROCR_VISIBLE_DEVICES=%s", value);
    text_format(ze, sizeof(ze), "ZE_AFFINITY_MASK=%s", value);
    gpu_select_named(&selection, &inventory, value, NULL);
    gpu_select_visible(&selection, &inventory, NULL, (char *[]){rocr, ze, NULL}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf text = {0};
    struct page page = {0};
    int64_t us = 0;

    buf_append(&text, data, size);
    units_parse_duration(text.data, &us, NULL);
    require(us >= 0);
    choose_gpus(text.data);

    AUTO_JSON json_t *string = json_from_text(text.data);
    require(string != NULL);
    page_wrap(&page, PAGE_PLAIN, 9, text.data);
    require(!strpbrk(page.text.data, "\033\r\a\b"));
    buf_free(&page.text);
    return 0;
}
