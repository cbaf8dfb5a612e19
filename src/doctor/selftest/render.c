/* This file lays out the document of selftest_run() as text for a bug report. */
#include "doctor/selftest/stage.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum { TITLE_COLUMNS = 19 };

static bool is_set(const json_t *document, const char *key)
{
    return json_is_true(json_object_get(document, key));
}

static void put_heading(const json_t *document, struct page *page)
{
    const char *who = is_set(document, "as_root") ? "root" : "a user";
    const char *driver = json_text_at(document, "driver");
    double limit_w = json_real_at(document, "power_limit_watts");
    char title[512];
    char gpu[512] = "";

    text_format(title, sizeof(title), "Self-test of gpuward %s on Linux %s, %s, as %s",
                json_text_at(document, "release"), json_text_at(document, "kernel"),
                json_text_at(document, "machine"), who);
    page_wrap(page, PAGE_BOLD, 0, title);

    if (is_set(document, "is_slice"))
        text_append(gpu, sizeof(gpu), "A MIG slice of ");
    text_append(gpu, sizeof(gpu), "%s at %s, with %s", json_text_at(document, "model"),
                json_text_at(document, "gpu_pci"),
                units_bytes(json_real_at(document, "memory_total_bytes")).text);
    if (!isnan(limit_w))
        text_append(gpu, sizeof(gpu), ", limited to %s", units_power(limit_w).text);
    if (*driver)
        text_append(gpu, sizeof(gpu), "; driver %s", driver);
    page_wrap(page, PAGE_PLAIN, 0, gpu);

    if (is_set(document, "simulated"))
        page_wrap(page, PAGE_YELLOW, 0,
                  "This driver is the simulator, so nothing below was measured on a GPU.");
    page_newline(page);
}

static void put_stage(const json_t *stage, struct page *page)
{
    const struct finding finding = finding_from_json(stage, &stage_words);

    page_put(page, PAGE_PLAIN, finding.about, TITLE_COLUMNS);
    finding_print(&finding, &stage_words, page);
}

/* Put the table after an empty line, unless it has no rows. */
static void put_table(struct page *page, struct page_table *table)
{
    if (table->cells.size == 0)
        return;
    page_newline(page);
    page_table(page, table);
}

/* Put a table with a row for each path to the GPU's memory, and a column for each layer of the cap
 * that was tried. */
static void put_paths(const json_t *stages, struct page *page)
{
    struct page_table table = {.columns = {{.title = "Past the cap by"}}, .column_count = 1};
    const json_t *layers[PAGE_MAX_TABLE_COLUMNS] = {0};

    for (size_t i = 0; i < json_array_size(stages); i++) {
        const json_t *stage = json_array_get(stages, i);
        const json_t *paths = json_object_get(stage, "paths");

        if (!paths)
            continue;
        layers[table.column_count] = paths;
        table.columns[table.column_count].title = json_text_at(stage, "title");
        table.column_count++;
    }
    for (size_t row = 0; row < json_array_size(layers[1]); row++) {
        page_table_add(&table, json_text_at(json_array_get(layers[1], row), "call"));
        for (size_t i = 1; i < table.column_count; i++) {
            char result[32];

            text_copy(result, sizeof(result),
                      json_text_at(json_array_get(layers[i], row), "result"));

            char *underscore = strchr(result, '_');
            if (underscore)
                *underscore = ' ';
            page_table_add(&table, result);
        }
    }
    put_table(page, &table);
}

static void add_call_row(struct page_table *table, const json_t *call)
{
    double failures = json_real_at(call, "failures");
    char times[32];
    char refused[32] = "";

    text_format(times, sizeof(times), "%.0f", json_real_at(call, "count"));
    if (failures > 0)
        text_format(refused, sizeof(refused), "%.0f", failures);
    page_table_add(table, json_text_at(call, "name"));
    page_table_add(table, times);
    page_table_add(table, refused);
    page_table_add(table, units_duration(json_real_at(call, "median_seconds")).text);
    page_table_add(table, units_duration(json_real_at(call, "worst_seconds")).text);
}

static void put_calls(const json_t *stages, struct page *page)
{
    struct page_table table = {
        .columns = {{.title = "Call", .shrinks = true},
                    {.title = "Times", .right_aligned = true},
                    {.title = "Refused", .right_aligned = true},
                    {.title = "Median", .right_aligned = true},
                    {.title = "Worst", .right_aligned = true}},
        .column_count = 5,
    };

    for (size_t i = 0; i < json_array_size(stages); i++) {
        const json_t *calls = json_object_get(json_array_get(stages, i), "calls");

        for (size_t k = 0; k < json_array_size(calls); k++)
            add_call_row(&table, json_array_get(calls, k));
    }
    put_table(page, &table);
}

static void put_verdict(const json_t *document, const json_t *stages, struct page *page)
{
    static const struct {
        enum severity outcome;
        const char *counted_as;
    } totals[] = {
        {SEVERITY_OK, "passed"},
        {SEVERITY_WARN, "with a warning"},
        {SEVERITY_FAIL, "failed"},
        {SEVERITY_OFF, "skipped"},
    };
    const char *separator = " Stages: ";
    enum page_style style = PAGE_BOLD;
    char text[256] = "Passed";

    if (!is_set(document, "passed")) {
        style = PAGE_RED;
        text_copy(text, sizeof(text), "Failed");
    }
    if (is_set(document, "simulated"))
        text_append(text, sizeof(text), " on the simulator");
    text_append(text, sizeof(text), ", in %s.",
                units_duration(json_real_at(document, "seconds")).text);
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        size_t count = stages_count(stages, totals[i].outcome);

        if (count == 0)
            continue;
        text_append(text, sizeof(text), "%s%zu %s", separator, count, totals[i].counted_as);
        separator = ", ";
    }
    text_append(text, sizeof(text), ".");
    page_newline(page);
    page_wrap(page, style, 0, text);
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
