/* A plan as the user reads it: lines to paste, or a diff with the order of steps. */
#include "config/plan/parts.h"

#include "config/impact/impact.h"

static void put_line(struct page *page, enum page_style style, const char *text)
{
    page_put(page, style, text, 0);
    page_newline(page);
}

/* Each of its lines starts with `margin`. */
static void put_item(const struct plan *plan, const char *margin, const char *text,
                     struct page *page)
{
    struct page wrapped = {0};
    size_t indent = strlen(margin) + 2;
    const char *bullet = "- ";

    page_wrap(&wrapped, PAGE_PLAIN, indent, text);
    for (const char *line = arena_take(plan->arena, &wrapped.text); line;
         line = text_next_line(line), bullet = "  ")
        put_line(page, PAGE_PLAIN,
                 plan_text(plan, "%s%s%.*s", margin, bullet, (int)(strcspn(line, "\n") - indent),
                           line + indent));
}

static void put_overview(const struct plan *plan, const char *margin, struct page *page)
{
    list_each (split, plan->splits) {
        struct texts rows = plan_diagram(plan, split);

        list_each (row, rows)
            put_line(page, row == rows.items[0] ? PAGE_BOLD : PAGE_PLAIN,
                     plan_text(plan, "%s%s", margin, row));
        put_line(page, PAGE_PLAIN, margin);
    }
    put_line(page, PAGE_BOLD,
             plan_text(plan, "%sWhat this cannot guarantee on Slurm %s:", margin,
                       conf_release_name(plan->release).text));
    list_each (caveat, plan->caveats)
        put_item(plan, margin, caveat, page);
}

static void put_files(const struct plan *plan, struct page *page)
{
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++) {
        if (plan->patch.additions[kind].count == 0)
            continue;
        page_newline(page);
        put_line(page, PAGE_BOLD, plan_text(plan, "# ---- %s ----", conf_file_names[kind]));
        list_each (line, plan->patch.additions[kind]) {
            struct texts rows = conf_continue(plan->arena, line, PAGE_COLUMNS - 4);

            if (*line == '#')
                put_line(page, PAGE_DIM, line);
            for (size_t i = 0; *line != '#' && i < rows.count; i++)
                put_line(page, PAGE_PLAIN,
                         plan_text(plan, "%s%s", i > 0 ? "    " : "", rows.items[i]));
        }
    }
}

/* `patch` needs its tabs and carriage returns, and only a terminal minds the rest. */
static void put_diff(const struct plan *plan, const char *diff, struct page *page)
{
    for (const char *line = diff; line; line = text_next_line(line)) {
        char *text = arena_copy(plan->arena, line, strcspn(line, "\n"));

        if (!page->colour && !strpbrk(text, "\033\a\b")) {
            buf_printf(&page->text, "%s\n", text);
            continue;
        }
        for (char *at = text; (at = strpbrk(at, "\t\r"));)
            *at = ' ';
        put_line(page, *text == '+' ? PAGE_GREEN : *text == '-' ? PAGE_RED : PAGE_PLAIN, text);
    }
}

static void put_change(const struct plan *plan, struct page *page)
{
    const char *diff = conf_patch_diff(&plan->patch);
    struct impact impact = {plan->arena, .new = plan->result, .files = plan->request->conf};

    page_newline(page);
    if (!*diff) {
        put_line(page, PAGE_BOLD, "The configuration already says all this.");
        return;
    }
    put_diff(plan, diff, page);
    page_newline(page);
    list_each (split, plan->splits)
        list_each (node, split->nodes)
            namemap_claim(plan->arena, &impact.machines, node->name, &split->machine);
    impact_assess(&impact);
    page_wrap(page, PAGE_BOLD, 0,
              impact.worst >= IMPACT_REQUEUES
                  ? "Under running jobs this change can kill them; 'gpuward impact' on the new "
                    "files says which. The safe order is:"
                  : "This change costs no job. To apply it:");
    impact_render_steps(&impact, time(NULL), page);
}

void plan_render(const struct plan *plan, const char *folder, struct page *page)
{
    size_t remarks = plan->findings.counts[LINT_WARNING];

    if (plan->request->is_blank) {
        put_overview(plan, "# ", page);
        put_files(plan, page);
    } else {
        put_overview(plan, "", page);
        put_change(plan, page);
    }
    if (remarks > 0 || folder)
        page_newline(page);
    if (remarks > 0)
        put_line(page, PAGE_YELLOW,
                 plan_text(plan, "# 'gpuward lint' still has %zu warning%s about the result.",
                           remarks, units_plural(remarks)));
    if (folder)
        put_line(page, PAGE_BOLD, plan_text(plan, "# The files are in %s.", folder));
}
