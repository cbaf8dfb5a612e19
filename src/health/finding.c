#include "health/finding.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

struct subject subject_of(const char *pci, const char *device)
{
    struct subject subject;

    text_copy(subject.pci, sizeof(subject.pci), pci);
    if (*pci && *device)
        text_format(subject.name, sizeof(subject.name), "GPU %s (%s)", pci, device);
    else
        text_format(subject.name, sizeof(subject.name), "%sGPU %s%s", *pci || *device ? "" : "a ",
                    pci, device);
    text_trim(subject.name);
    return subject;
}

void findings_add_as(struct findings *findings, const struct finding_kind *kind,
                     const struct subject *subject, const char *text)
{
    struct finding finding = {.verdict = kind->verdict, .traits = kind->traits};

    finding.advice = kind->advice;
    text_copy(finding.id, sizeof(finding.id), kind->id);
    text_copy(finding.pci, sizeof(finding.pci), subject ? subject->pci : "");
    text_format(finding.text, sizeof(finding.text), "%s%s%s", subject ? subject->name : "",
                subject ? ": " : "", text);
    if (verdict_override(findings->overrides, kind->id, &finding.verdict))
        finding.traits &= ~(unsigned)FINDING_DRAINS;
    if (finding.verdict == VERDICT_OFF)
        return;
    for (size_t i = 0; i < findings->count; i++)
        if (strcmp(findings->items[i].text, finding.text) == 0)
            return;

    struct finding *kept = array_push(&findings->items, &findings->count, sizeof(*kept));
    if (kept)
        *kept = finding;
}

void findings_add(struct findings *findings, const char *id, const struct subject *subject,
                  const char *fmt, ...)
{
    char text[sizeof(findings->items->text)];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);
    findings_add_as(findings, finding_kind(id), subject, text);
}

void findings_clear(struct findings *findings)
{
    free(findings->items);
    *findings = (struct findings){.overrides = findings->overrides};
}

enum verdict findings_verdict(const struct findings *findings, const char *pci)
{
    enum verdict worst = VERDICT_OK;

    for (size_t i = 0; i < findings->count; i++)
        if (!pci || strcmp(findings->items[i].pci, pci) == 0)
            worst = MAX(worst, findings->items[i].verdict);
    return worst;
}

/* What lasts longest says most. */
static int weight(const struct finding *finding)
{
    if (finding->verdict != VERDICT_FAIL)
        return finding->traits & FINDING_DRAINS ? 1 : 0;
    return finding->traits & FINDING_SERVICE ? 4 : finding->traits & FINDING_MAY_PASS ? 2 : 3;
}

const struct finding *findings_cause(const struct findings *findings)
{
    const struct finding *cause = NULL;

    for (size_t i = 0; i < findings->count; i++)
        if (weight(&findings->items[i]) > (cause ? weight(cause) : 0))
            cause = &findings->items[i];
    return cause;
}
