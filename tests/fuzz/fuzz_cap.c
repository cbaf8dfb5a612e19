/* $GPUWARD_CAP, which root reads from a user's environment, and writes again. */
#include <string.h>

#include "base/text.h"
#include "cap/variables.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct cap_terms added = {.ledger = "/added", .job = "7", .other_bytes = 1};
    AUTO_NAMES struct fs_names variables = {0};
    AUTO_BUF struct buf variable = {0};
    struct cap_terms terms;
    bool kept = false;

    buf_puts(&variable, TERMS_VARIABLE "=");
    buf_append(&variable, data, size);
    if (cap_variables((char *[]){variable.data, NULL}, &added, "/" CAP_LIBRARY, &variables, NULL) !=
        0)
        return 0;

    /* Whatever came before, every entry that is written can be read, and ours is among them. */
    const char *cursor = text_after(variables.names[0], TERMS_VARIABLE "=");
    for (int found; (found = terms_next(&cursor, &terms)) != 0;) {
        require(found > 0);
        kept |= strcmp(terms.ledger, added.ledger) == 0 && terms.other_bytes == 1;
    }
    require(kept);
    return 0;
}
