#include "cap/variables.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/self.h"
#include "base/text.h"

#define PRELOAD "LD_PRELOAD"
#define PRELOAD_SEPARATORS ": "

/* Apptainer adds this list to $APPTAINER_BIND, which job scripts often set afresh. */
#define BINDS "APPTAINER_BINDPATH"
#define INSIDE "APPTAINERENV_"

/* The values, while they are worked out. */
struct draft {
    char *const *environment;
    const char *dropped_folder; /* of ledgers; may be NULL */
    struct buf caps, binds;
    struct buf preload, inner_preload;
    size_t cap_count;
    bool needs_library, dropped_any;
};

static void draft_free(struct draft *draft)
{
    buf_free(&draft->caps);
    buf_free(&draft->binds);
    buf_free(&draft->preload);
    buf_free(&draft->inner_preload);
}

#define AUTO_DRAFT __attribute__((cleanup(draft_free)))

int cap_find_library(char path[PATH_MAX], struct err *err)
{
    if (self_program(path, err) != 0)
        return -1;
    strrchr(path, '/')[1] = '\0';
    if (access(text_append(path, PATH_MAX, CAP_LIBRARY), R_OK) == 0)
        return 0;
    if (self_prefix(path, err) != 0)
        return -1;
    if (access(text_append(path, PATH_MAX, "lib/gpuward/" CAP_LIBRARY), R_OK) != 0)
        return err_set(err, errno, "cannot read %s", path);
    return 0;
}

/* Apptainer passes values through a shell, so only the plainest characters stand for themselves. */
static void put_text(struct buf *out, const char *before, const char *text)
{
    buf_puts(out, before);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at <= ' ' || *at == 0x7f)
            buf_puts(out, "+");
        else
            buf_printf(out, isalnum(*at) || strchr("/.-_:", *at) ? "%c" : "%%%02X", *at);
    }
}

static void put_terms(struct buf *out, const struct cap_terms *terms)
{
    put_text(out, out->size > 0 ? ";ledger=" : "ledger=", terms->ledger);
    if (terms->job[0])
        put_text(out, ",job=", terms->job);
    buf_puts(out, terms->by_driver ? ",by=driver" : "");
    buf_puts(out, terms->roams ? ",roams=yes" : "");
    for (size_t i = 0; i < terms->gpu_count; i++) {
        put_text(out, ",", terms->gpus[i].uuid);
        buf_printf(out, "=%" PRIu64, terms->gpus[i].bytes);
    }
    buf_printf(out, ",other=%" PRIu64, terms->other_bytes);
    put_text(out, ",name=", terms->name);
    put_text(out, ",advice=", terms->advice);
}

static void add_entry(struct buf *list, char separator, const char *entry, size_t length)
{
    buf_repeat(list, separator, list->size > 0 && length > 0);
    buf_append(list, entry, length);
}

/* Our library, of this installation or another, or a ledger of the environment's. */
static bool is_ours(const char *path, char *const *environment)
{
    const char *cursor = text_variable(environment, TERMS_VARIABLE);
    struct cap_terms terms;

    for (int found; (found = terms_next(&cursor, &terms)) != 0;)
        if (found > 0 && strcmp(terms.ledger, path) == 0)
            return true;
    return text_ends_with(path, "/" CAP_LIBRARY);
}

/* Add the user's own entries of the list `name`. */
static void keep_users(const struct draft *draft, const char *name, const char *separators,
                       struct buf *list)
{
    const char *at = text_variable(draft->environment, name) ?: "";

    for (size_t length; *at; at += length + (at[length] != '\0')) {
        char entry[PATH_MAX];

        length = strcspn(at, separators);
        text_copy(entry, MIN(sizeof(entry), length + 1), at);
        if (!is_ours(entry, draft->environment))
            add_entry(list, separators[0], at, length);
    }
}

static void add_cap(struct draft *draft, const struct cap_terms *terms)
{
    put_terms(&draft->caps, terms);
    draft->cap_count++;
    draft->needs_library |= !terms->by_driver;
    if (!terms->by_driver && !terms->roams) /* Apptainer stops at a source that is missing */
        add_entry(&draft->binds, ',', terms->ledger, strlen(terms->ledger));
}

/* `added` may be NULL.  It takes the place of an entry with its ledger. */
static void gather_caps(struct draft *draft, const char *job, const struct cap_terms *added)
{
    const char *cursor = text_variable(draft->environment, TERMS_VARIABLE);
    const struct cap_terms *waiting = added;
    struct cap_terms terms;

    for (int found; (found = terms_next(&cursor, &terms)) != 0;) {
        if (found < 0 || !terms_bind(&terms, job) ||
            (draft->dropped_folder && text_after(terms.ledger, draft->dropped_folder))) {
            draft->dropped_any = true;
        } else if (added && strcmp(terms.ledger, added->ledger) == 0) {
            if (waiting)
                add_cap(draft, waiting);
            waiting = NULL;
        } else if (draft->cap_count + (waiting != NULL) < TERMS_MAX_NESTED) {
            add_cap(draft, &terms);
        } else {
            draft->cap_count = TERMS_MAX_NESTED + 1;
        }
    }
    if (waiting)
        add_cap(draft, waiting);
}

/* Nothing is said of a variable that is absent and should stay so. */
static int give(const struct draft *draft, const char *name, const struct buf *value,
                struct fs_names *variables, struct err *err)
{
    AUTO_BUF struct buf line = {0};

    if (value->size == 0 && !text_variable(draft->environment, name))
        return 0;
    buf_printf(&line, "%s=%s", name, buf_text(value));
    if (line.failed || value->failed)
        return err_set(err, ENOMEM, "cannot set %s", name);
    return fs_names_add(variables, line.data, err);
}

/* The library goes last: a sanitizer's runtime, if the user preloads one, must be first. */
static int give_library(struct draft *draft, const char *library, struct fs_names *variables,
                        struct err *err)
{
    size_t length = draft->needs_library ? strlen(library) : 0;

    keep_users(draft, PRELOAD, PRELOAD_SEPARATORS, &draft->preload);
    keep_users(draft, INSIDE PRELOAD, PRELOAD_SEPARATORS, &draft->inner_preload);
    keep_users(draft, BINDS, ",", &draft->binds);
    add_entry(&draft->preload, ':', library, length);
    add_entry(&draft->inner_preload, ':', library, length);
    add_entry(&draft->binds, ',', library, length);
    return give(draft, PRELOAD, &draft->preload, variables, err)
               ?: give(draft, INSIDE PRELOAD, &draft->inner_preload, variables, err)
               ?: give(draft, BINDS, &draft->binds, variables, err);
}

/* The one that the environment preloads already; "" if there is none. */
static const char *inherited_library(char *const *environment, char path[PATH_MAX])
{
    const char *at = text_variable(environment, PRELOAD) ?: "";

    for (size_t length; *at; at += length + (at[length] != '\0')) {
        length = strcspn(at, PRELOAD_SEPARATORS);
        if (text_ends_with(text_copy(path, MIN(PATH_MAX, length + 1), at), "/" CAP_LIBRARY))
            return path;
    }
    return "";
}

static int give_all(struct draft *draft, const char *library, struct fs_names *variables,
                    struct err *err)
{
    char inherited[PATH_MAX];

    if (give(draft, TERMS_VARIABLE, &draft->caps, variables, err) != 0 ||
        give(draft, INSIDE TERMS_VARIABLE, &draft->caps, variables, err) != 0)
        return -1;
    if (!library && !draft->dropped_any)
        return 0;
    return give_library(draft, library ?: inherited_library(draft->environment, inherited),
                        variables, err);
}

static int check_path(const char *path, struct err *err)
{
    if (path[0] != '/' || strpbrk(path, ",: \t\n"))
        return err_set(err, 0,
                       "cannot use '%s': the loader and Apptainer need an absolute path with no "
                       "comma, colon or space",
                       path);
    return 0;
}

int cap_variables(char *const *environment, const struct cap_terms *terms, const char *library,
                  struct fs_names *variables, struct err *err)
{
    AUTO_DRAFT struct draft draft = {.environment = environment};

    if (check_path(terms->ledger, err) != 0 || (!terms->by_driver && check_path(library, err) != 0))
        return -1;
    gather_caps(&draft, terms->job, terms);
    if (draft.cap_count > TERMS_MAX_NESTED)
        return err_set(err, 0, "$" TERMS_VARIABLE " already holds %d caps, and no more can nest",
                       TERMS_MAX_NESTED);
    return give_all(&draft, terms->by_driver ? NULL : library, variables, err);
}

int cap_variables_without(char *const *environment, const char *job, const char *folder,
                          struct fs_names *variables, struct err *err)
{
    AUTO_DRAFT struct draft draft = {.environment = environment, .dropped_folder = folder};

    gather_caps(&draft, job, NULL);
    return draft.dropped_any ? give_all(&draft, NULL, variables, err) : 0;
}
