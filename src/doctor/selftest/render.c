/* The document of selftest_run(), as text for a bug report. */
#include "doctor/selftest/selftest.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum { TITLE_COLUMNS = 19, STATUS_COLUMNS = 6 };

static void put_heading(const json_t *document, struct page *page)
{
    char text[512];

    page_wrap(
        page, PAGE_BOLD, 0,
        text_format(text, sizeof(text), "Self-test of gpuward %s on Linux %s, %s, %s",
                    json_text_at(document, "release"), json_text_at(document, "kernel"),
                    json_text_at(document, "machine"),
                    json_is_true(json_object_get(document, "as_root")) ? "as root" : "as a user"));
    text_format(text, sizeof(text), "%s%s at %s, with %s",
                json_is_true(json_object_get(document, "is_slice")) ? "A MIG slice of " : "",
                json_text_at(document, "model"), json_text_at(document, "gpu_pci"),
                units_bytes(json_real_at(document, "memory_total_bytes")).text);
    if (!isnan(json_real_at(document, "power_limit_watts")))
        text_append(text, sizeof(text), ", limited to %s",
                    units_power(json_real_at(document, "power_limit_watts")).text);
    if (*json_text_at(document, "driver"))
        text_append(text, sizeof(text), "; driver %s", json_text_at(document, "driver"));
    page_wrap(page, PAGE_PLAIN, 0, text);
    if (json_is_true(json_object_get(document, "simulated")))
        page_wrap(page, PAGE_YELLOW, 0,
                  "This driver is the simulator, so nothing below was measured on a GPU.");
    page_newline(page);
}

static void put_stage(const json_t *stage, struct page *page)
{
    const char *status = json_text_at(stage, "status");

    page_put(page, PAGE_PLAIN, json_text_at(stage, "title"), TITLE_COLUMNS);
    page_put(page,
             strcmp(status, "pass") == 0   ? PAGE_GREEN
             : strcmp(status, "fail") == 0 ? PAGE_RED
             : strcmp(status, "skip") == 0 ? PAGE_DIM
                                           : PAGE_YELLOW,
             status, STATUS_COLUMNS);
    page_wrap(page, PAGE_PLAIN, TITLE_COLUMNS + STATUS_COLUMNS, json_text_at(stage, "text"));
}

static void put_table(struct page *page, struct page_table *table)
{
    if (table->cells.size == 0)
        return;
    page_newline(page);
    page_table(page, table);
}

static void put_paths(const json_t *stages, struct page *page)
{
    struct page_table table = {.columns = {{.title = "Past the cap by"}}, .column_count = 1};
    const json_t *layers[PAGE_MAX_TABLE_COLUMNS] = {0};

    for (size_t i = 0; i < json_array_size(stages); i++) {
        const json_t *stage = json_array_get(stages, i);

        if ((layers[table.column_count] = json_object_get(stage, "paths")))
            table.columns[table.column_count++].title = json_text_at(stage, "title");
    }
    for (size_t row = 0; row < json_array_size(layers[1]); row++) {
        page_table_add(&table, json_text_at(json_array_get(layers[1], row), "call"));
        for (size_t i = 1; i < table.column_count; i++) {
            char result[32];

            text_copy(result, sizeof(result),
                      json_text_at(json_array_get(layers[i], row), "result"));
            if (strchr(result, '_'))
                *strchr(result, '_') = ' ';
            page_table_add(&table, result);
        }
    }
    put_table(page, &table);
}

static void put_calls(const json_t *stages, struct page *page)
{
    struct page_table table = {
        .columns = {{"Call", false, true},
                    {"Times", true, false},
                    {"Refused", true, false},
                    {"Median", true, false},
                    {"Worst", true, false}},
        .column_count = 5,
    };

    for (size_t i = 0; i < json_array_size(stages); i++) {
        const json_t *calls = json_object_get(json_array_get(stages, i), "calls");

        for (size_t k = 0; k < json_array_size(calls); k++) {
            const json_t *call = json_array_get(calls, k);
            double failures = json_real_at(call, "failures");
            char number[32];

            page_table_add(&table, json_text_at(call, "name"));
            page_table_add(
                &table, text_format(number, sizeof(number), "%.0f", json_real_at(call, "count")));
            page_table_add(
                &table, failures > 0 ? text_format(number, sizeof(number), "%.0f", failures) : "");
            page_table_add(&table, units_duration(json_real_at(call, "median_seconds")).text);
            page_table_add(&table, units_duration(json_real_at(call, "worst_seconds")).text);
        }
    }
    put_table(page, &table);
}

static void put_verdict(const json_t *document, const json_t *stages, struct page *page)
{
    static const char *const statuses[][2] = {
        {"pass", "passed"}, {"warn", "with a warning"}, {"fail", "failed"}, {"skip", "skipped"}};
    bool passed = json_is_true(json_object_get(document, "passed"));
    const char *before = " Stages: ";
    char text[256];

    text_format(text, sizeof(text), "%s%s, in %s.", passed ? "Passed" : "Failed",
                json_is_true(json_object_get(document, "simulated")) ? " on the simulator" : "",
                units_duration(json_real_at(document, "seconds")).text);
    for (size_t k = 0; k < COUNT_OF(statuses); k++) {
        size_t count = 0;

        for (size_t i = 0; i < json_array_size(stages); i++)
            count += strcmp(json_text_at(json_array_get(stages, i), "status"), statuses[k][0]) == 0;
        if (count == 0)
            continue;
        text_append(text, sizeof(text), "%s%zu %s", before, count, statuses[k][1]);
        before = ", ";
    }
    page_newline(page);
    page_wrap(page, passed ? PAGE_BOLD : PAGE_RED, 0, text_append(text, sizeof(text), "."));
}

void selftest_render_text(const json_t *document, struct page *page)
{
    const json_t *stages = json_object_get(document, "stages");

    put_heading(document, page);
    for (size_t i = 0; i < json_array_size(stages); i++)
        put_stage(json_array_get(stages, i), page);
    put_paths(stages, page);
    put_calls(stages, page);
    put_verdict(document, stages, page);
}
