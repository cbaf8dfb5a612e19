/* What users type or export: durations, lists of GPUs, and text that ends up in a report. */
#include <string.h>

#include "base/escape.h"
#include "base/json.h"
#include "base/page.h"
#include "base/text.h"
#include "base/units.h"
#include "fuzz.h"
#include "gpu/backend.h"

static void choose_gpus(const char *value)
{
    struct gpu whole = {
        .backend = &gpu_intel, .uuid = "GPU-aa", .pci = "0000:3b:00.0", .allowed = true};
    struct gpu split = {.backend = &gpu_amd,
                        .uuid = "GPU-ab",
                        .allowed = true,
                        .part_count = 2,
                        .parts = {{.uuid = "MIG-aa", .alias = "MIG-GPU-ab/1/0", .allowed = true},
                                  {.uuid = "MIG-ab", .allowed = true, .handle = 1}}};
    struct gpu_list list = {.gpus = {&whole, &split}, .count = 2};
    char rocr[256], ze[256];

    gpu_select_named(&list, value, NULL);
    gpu_select_visible(&list,
                       (char *[]){text_format(rocr, sizeof(rocr), "ROCR_VISIBLE_DEVICES=%s", value),
                                  text_format(ze, sizeof(ze), "ZE_AFFINITY_MASK=%s", value), NULL},
                       NULL);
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
