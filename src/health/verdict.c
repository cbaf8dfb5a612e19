#include "health/verdict.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

static const struct {
    const char *name, *label;
    enum page_style style;
} verdicts[] = {
    [VERDICT_OFF] = {"off", "off", PAGE_DIM},
    [VERDICT_OK] = {"ok", "ok", PAGE_GREEN},
    [VERDICT_UNKNOWN] = {"unknown", "unknown", PAGE_YELLOW},
    [VERDICT_WARN] = {"warn", "warn", PAGE_YELLOW},
    [VERDICT_FAIL] = {"fail", "FAIL", PAGE_RED},
};

const char *verdict_name(enum verdict verdict)
{
    return verdicts[verdict].name;
}

void verdict_put(struct page *page, enum verdict verdict)
{
    page_put(page, verdicts[verdict].style, verdicts[verdict].label, VERDICT_COLUMNS);
}

bool verdict_pattern_covers(const char *pattern, const char *id)
{
    return fnmatch(pattern, id, FNM_CASEFOLD) == 0;
}

bool verdict_override(const char *overrides, const char *id, enum verdict *verdict)
{
    bool found = false;

    for (char entry[80]; text_take_entry(&overrides, entry, sizeof(entry));) {
        char *name = entry;

        if (!verdict_pattern_covers(strsep(&name, ":"), id))
            continue;
        for (unsigned i = 0; name && i < COUNT_OF(verdicts); i++) {
            if (strcasecmp(name, verdicts[i].name) == 0) {
                *verdict = i;
                found = true;
            }
        }
    }
    return found;
}
