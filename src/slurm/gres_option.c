#include "slurm/gres_option.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { LIST_SIZE = 256 };

struct parsed_request {
    size_t gpu_entries;
    char type[LIST_SIZE];   /* with its colon; "" for any */
    char others[LIST_SIZE]; /* the entries that are not for GPUs */
};

static bool is_safe(const char *request)
{
    for (const char *at = request; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-.:,/=", *at))
            return false;
    return strlen(request) < LIST_SIZE;
}

/* Take the type from what follows "gpu" in an entry: "", ":2", ":a100" or ":a100:2". */
static void take_type(const char *rest, struct parsed_request *parsed)
{
    char first[LIST_SIZE];

    parsed->gpu_entries++;
    if (*rest != ':')
        return;
    text_copy(first, MIN(sizeof(first), strcspn(rest + 1, ":=") + 1), rest + 1);
    if (!text_number(first).known)
        text_format(parsed->type, sizeof(parsed->type), "%.200s:", first);
}

static void parse(const char *request, struct parsed_request *parsed)
{
    char entry[LIST_SIZE];

    while (text_take_entry(&request, entry, sizeof(entry))) {
        /* Releases differ in what they put before a name. */
        const char *name =
            text_or(text_after(entry, "gres:"), text_or(text_after(entry, "gres/"), entry));
        const char *rest = text_after(name, "gpu");

        if (rest && (!*rest || strchr(":=", *rest))) {
            take_type(rest, parsed);
            continue;
        }

        char *equals = strchr(entry, '=');
        if (equals)
            *equals = ':';
        text_list_append(parsed->others, sizeof(parsed->others), ",", name);
    }
}

bool gres_option_write(enum gres_option form, const char *request, size_t count, char *option,
                       size_t size)
{
    struct parsed_request parsed = {0};

    if (!is_safe(request))
        return false;
    parse(request, &parsed);
    if (parsed.gpu_entries != 1)
        return false;
    if (form == GRES_OPTION_GPUS)
        text_format(option, size, "--gpus=%s%zu", parsed.type, count);
    else if (form == GRES_OPTION_GPUS_PER_NODE)
        text_format(option, size, "--gpus-per-node=%s%zu", parsed.type, count);
    else
        text_format(option, size, "--gres=gpu:%s%zu%s%s", parsed.type, count,
                    *parsed.others ? "," : "", parsed.others);
    return true;
}
