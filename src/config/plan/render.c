/* This file shows a plan to the user: as lines to paste, or as a diff with the order of steps. */
#include "config/plan/parts.h"

#include "config/impact/impact.h"

static void put_line(struct page *page, enum page_style style, const char *text)
{
    page_put(page, style, text, 0);
    page_newline(page);
}

/* Append `text` as a wrapped item of a list.  Each of its lines starts with `margin`. */
static void put_item(const struct plan *plan, const char *margin, const char *text,
                     struct page *page)
{
    struct page wrapped = {0};
    size_t indent = strlen(margin) + 2;
    const char *bullet = "- ";

    page_wrap(&wrapped, PAGE_PLAIN, indent, text);

    const char *lines = arena_take(plan->arena, &wrapped.text);
    for (const char *line = lines; line; line = text_next_line(line)) {
        int length = (int)(strcspn(line, "\n") - indent);

        put_line(page, PAGE_PLAIN,
                 plan_text(plan, "%s%s%.*s", margin, bullet, length, line + indent));
        bullet = "  ";
    }
}

/* Append the picture of each split, the caveats and the effects.  Each line starts with `margin`.
 */
static void put_overview(const struct plan *plan, const char *margin, struct page *page)
{
    list_each (split, plan->splits) {
        struct texts rows = plan_diagram(plan, split);

        put_line(page, PAGE_BOLD, plan_text(plan, "%s%s", margin, rows.items[0]));
        for (size_t i = 1; i < rows.count; i++)
            put_line(page, PAGE_PLAIN, plan_text(plan, "%s%s", margin, rows.items[i]));
        put_line(page, PAGE_PLAIN, margin);
    }
    put_line(page, PAGE_BOLD,
             plan_text(plan, "%sWhat this cannot guarantee on Slurm %s:", margin,
                       conf_release_name(plan->release).text));
    list_each (caveat, plan->caveats)
        put_item(plan, margin, caveat, page);
    if (plan->effects.count == 0)
        return;
    put_line(page, PAGE_PLAIN, margin);
    put_line(page, PAGE_BOLD, plan_text(plan, "%sWhat else this changes:", margin));
    list_each (effect, plan->effects)
        put_item(plan, margin, effect, page);
}

/* Append a line of a file, continued over several rows if it is too long for one. */
static void put_file_line(const struct plan *plan, const char *line, struct page *page)
{
    const char *indent = "";

    if (line[0] == '#') {
        put_line(page, PAGE_DIM, line);
        return;
    }

    struct texts rows = conf_continue(plan->arena, line, PAGE_COLUMNS - 4);
    list_each (row, rows) {
        put_line(page, PAGE_PLAIN, plan_text(plan, "%s%s", indent, row));
        indent = "    ";
    }
}

/* Append the lines that the plan adds to each file. */
static void put_files(const struct plan *plan, struct page *page)
{
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++) {
        if (plan->patch.additions[kind].count == 0)
            continue;
        page_newline(page);
        put_line(page, PAGE_BOLD, plan_text(plan, "# ---- %s ----", conf_file_names[kind]));
        list_each (line, plan->patch.additions[kind])
            put_file_line(plan, line, page);
    }
}

static enum page_style diff_style(const char *line)
{
    if (line[0] == '+')
        return PAGE_GREEN;
    if (line[0] == '-')
        return PAGE_RED;
    return PAGE_PLAIN;
}

/* Append the diff.  Without colour a line goes unescaped, because `patch` needs its tabs and
 * carriage returns, unless it holds a character that would act on a terminal. */
static void put_diff(const struct plan *plan, const char *diff, struct page *page)
{
    for (const char *line = diff; line; line = text_next_line(line)) {
        char *text = arena_copy(plan->arena, line, strcspn(line, "\n"));

        if (!page->colour && !strpbrk(text, "\033\a\b")) {
            buf_printf(&page->text, "%s\n", text);
            continue;
        }
        for (char *at = text; *at; at++)
            if (*at == '\t' || *at == '\r')
                *at = ' ';
        put_line(page, diff_style(text), text);
    }
}

/* Append the change to the user's files, and the steps that apply it safely. */
static void put_change(const struct plan *plan, struct page *page)
{
    const char *diff = conf_patch_diff(&plan->patch);
    struct impact impact = {
        .arena = plan->arena,
        .new = plan->result,
        .files = plan->request->conf,
    };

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
    if (impact.worst >= IMPACT_REQUEUES)
        page_wrap(page, PAGE_BOLD, 0,
                  "Under running jobs this change can kill them; 'gpuward impact' on the new "
                  "files says which. The safe order is:");
    else
        page_wrap(page, PAGE_BOLD, 0, "This change costs no job. To apply it:");
    impact_render_steps(&impact, time(NULL), page);
}

void plan_render(const struct plan *plan, const char *folder, struct page *page)
{
    size_t remarks = plan->findings.counts[SEVERITY_WARN];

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
