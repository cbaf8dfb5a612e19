/* Which GPUs a check is about, and which of those are not there. */
#include "health/survey.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/fs.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/backend.h"
#include "health/judge.h"

enum { ENTRY_SIZE = 128 };

struct chooser {
    const struct survey *survey;
    const struct gpu_census *census;
    const struct settings *settings;
    int root;
    struct choices *choices;
    struct findings *findings;
    struct offered offered[NODE_GRES_MAX];
    size_t offered_count;
    bool explained; /* why some GPUs are absent */
};

// NOLINTBEGIN(bugprone-macro-parentheses): `board` is part of a declaration
#define each_board(board, census)                                                                  \
    for (const struct gpu_board *board = (census)->boards;                                         \
         (board) < (census)->boards + (census)->count; (board)++)
// NOLINTEND(bugprone-macro-parentheses)

static void choose(struct choices *choices, struct choice choice)
{
    size_t i = 0;

    while (i < choices->count && choices->of[i].board != choice.board)
        i++;
    if (i == choices->count)
        choices->of[choices->count++] = choice;
    choices->of[i].slices |= choice.slices;
}

/* What a UUID, or the start of one, names.  Returns how many do. */
static size_t match_uuid(const struct gpu_census *census, const char *entry, struct choice *match)
{
    size_t count = 0, length = strlen(entry);

    each_board (board, census) {
        /* Drivers before 470 name a slice MIG-GPU-UUID/INSTANCE/INSTANCE. */
        const char *old = text_after(entry, "MIG-GPU-") ? entry + strlen("MIG-") : NULL;

        if (length > strlen("GPU-") && (strncasecmp(entry, board->uuid, length) == 0 ||
                                        (old && *board->uuid && text_after(old, board->uuid)))) {
            *match = (struct choice){board, 0};
            count++;
        }
        for (size_t k = 0; k < board->slice_count && length > strlen("MIG-"); k++) {
            if (strncasecmp(entry, board->slices[k], length) == 0) {
                *match = (struct choice){board, 1U << k};
                count++;
            }
        }
    }
    return count;
}

static bool is_usable(const struct chooser *chooser, const struct gpu_board *board)
{
    return board->driven && gpu_board_allowed(chooser->root, board);
}

static bool is_fenced(const struct chooser *chooser)
{
    each_board (board, chooser->census)
        if (board->driven && !is_usable(chooser, board))
            return true;
    return false;
}

/* Did the library meet a fault that it could not on a node without GPUs?  Such nodes often share an
 * image with the others, and so may have the library or lack it. */
static bool shows_a_driver(const struct gpu_census *census)
{
    if (census->errors.unanswered.count > 0 || census->errors.skipped.count > 0)
        return true;
    return driver_errors_any(&census->errors) && !*census->errors.faults[GPU_FAULT_NO_DRIVER] &&
           !*census->errors.faults[GPU_FAULT_NO_LIBRARY];
}

/* True if the driver itself is the cause, so that no single GPU need be blamed. */
static bool explain_absence(struct chooser *chooser, const char *file)
{
    const struct driver_errors *errors = &chooser->census->errors;
    struct subject subject = subject_of("", file);
    bool any_driven = false;

    each_board (board, chooser->census)
        any_driven |= board->driven;
    if (!chooser->explained)
        judge_driver_errors(errors, &subject, VERDICT_FAIL, chooser->findings);
    chooser->explained = true;
    if (!any_driven && driver_errors_any(errors))
        return true;
    each_board (board, chooser->census)
        if (!board->driven)
            choose(chooser->choices, (struct choice){board, 0});
    return false;
}

static void miss_file(struct chooser *chooser, const char *file)
{
    struct subject subject = subject_of("", file);

    if (!text_after(file, "/dev/nvidia") &&
        (fs_exists(chooser->root, file + 1, NULL) || !text_after(file, "/dev/dri/")))
        findings_add(chooser->findings, "gpu.unsupported", &subject,
                     "only NVIDIA's and AMD's GPUs are checked");
    else if (explain_absence(chooser, file))
        return;
    else if (text_after(file, NODE_GRES_MIG_FILE))
        findings_add(chooser->findings, "mig.missing", &subject,
                     "Slurm hands it out, but its GPU is gone or has no MIG instances");
    else if (chooser->survey->gres.file_count == 0 && chooser->choices->count == 0 &&
             !driver_errors_any(&chooser->census->errors))
        findings_add(chooser->findings, "check.unmapped", &subject,
                     "Slurm's files do not say which GPU the job has, and there is none here");
    else
        findings_add(chooser->findings, "gpu.missing", &subject,
                     "Slurm hands it out, but the driver has no GPU with that file");
}

static void miss_count(struct chooser *chooser, uint64_t found, uint64_t expected, const char *who)
{
    bool any_mig = false;

    each_board (board, chooser->census)
        any_mig |= *board->slices[0] != '\0';
    if (chooser->census->has_others)
        findings_add(chooser->findings, "gpu.unsupported", NULL,
                     "only NVIDIA's and AMD's GPUs are checked");
    else if (!explain_absence(chooser, ""))
        findings_add(chooser->findings, any_mig ? "mig.missing" : "gpu.count", NULL,
                     "%s promises %" PRIu64 " GPU%s%s, but the driver has %" PRIu64, who, expected,
                     units_plural(expected), any_mig ? " or MIG instances" : "", found);
}

/* With one gone, the others have moved up in the list that slurmd's numbers refer to. */
static bool lacks_detected(struct chooser *chooser)
{
    const struct node_gres *gres = &chooser->survey->gres;

    return gres->order != GRES_ORDER_AS_LISTED && chooser->offered_count < gres->expected.value;
}

static void choose_offered(struct chooser *chooser, const char *index_text)
{
    struct reading index = text_number(index_text);
    const struct offered *offered =
        index.known && index.value < chooser->offered_count ? &chooser->offered[index.value] : NULL;

    if (offered && offered->choice.board)
        choose(chooser->choices, offered->choice);
    else if (offered)
        miss_file(chooser, offered->file);
    else if (!explain_absence(chooser, ""))
        findings_add(chooser->findings, "check.unmapped", NULL,
                     "the job has GPU %s, but Slurm's files give this node %zu", index_text,
                     chooser->offered_count);
}

/* The driver shows a fenced process only its own slices. */
static void choose_usable(struct chooser *chooser)
{
    each_board (board, chooser->census)
        if (is_usable(chooser, board))
            choose(chooser->choices, (struct choice){board, 0});
}

static void choose_for_job(struct chooser *chooser, const struct scope *scope)
{
    const char *indexes = scope->indexes, *visible = scope->visible;
    char index[ENTRY_SIZE], name[ENTRY_SIZE];

    if (scope->from_inside && (is_fenced(chooser) || (indexes && lacks_detected(chooser)))) {
        choose_usable(chooser);
        return;
    }
    while (indexes && text_take_entry(&indexes, index, sizeof(index))) {
        struct choice named;

        if (!visible || !text_take_entry(&visible, name, sizeof(name)))
            name[0] = '\0';
        if (match_uuid(chooser->census, name, &named) == 1)
            choose(chooser->choices, named);
        else if (text_after(name, "MIG-") && !explain_absence(chooser, ""))
            findings_add(chooser->findings, "mig.missing", NULL,
                         "the job's MIG instance %s no longer exists", name);
        else if (lacks_detected(chooser))
            miss_count(chooser, chooser->offered_count, chooser->survey->gres.expected.value,
                       "slurm.conf");
        else
            choose_offered(chooser, index);
    }
}

static void compare_counts(struct chooser *chooser)
{
    const struct node_gres *gres = &chooser->survey->gres;
    struct reading expected = chooser->settings->expected_gpus;
    uint64_t boards = 0, units = 0;

    each_board (board, chooser->census) {
        boards += board->driven;
        units += board->driven ? MAX(board->slice_count, 1) : 0;
    }
    if (expected.known && boards < expected.value)
        miss_count(chooser, boards, expected.value, "ExpectedGpus");
    if (!expected.known && units < gres->expected.value &&
        (gres->file_count == 0 || units > boards || gres->order != GRES_ORDER_AS_LISTED))
        miss_count(chooser, units, gres->expected.value, "slurm.conf");
    if (expected.known || gres->expected.known)
        return;

    /* With no promise to go by, whatever is on the bus should work.  But a container is shown only
     * its own of the GPUs that the driver has. */
    each_board (board, chooser->census)
        if (!board->driven &&
            !(strcmp(board->bound_to, "nvidia") == 0 && boards > 0 && proc_in_nested_namespace()))
            explain_absence(chooser, "");
}

/* A GPU that the site has taken out of Slurm's hands is no reason to drain. */
static void choose_all(struct chooser *chooser)
{
    const struct node_gres *gres = &chooser->survey->gres;
    bool by_slurm =
        gres->expected.value > 0 && (gres->file_count > 0 || gres->order != GRES_ORDER_AS_LISTED);

    chooser->choices->whole_node = true;
    for (size_t i = 0; by_slurm && i < chooser->offered_count; i++) {
        if (chooser->offered[i].choice.board)
            choose(chooser->choices, (struct choice){chooser->offered[i].choice.board, 0});
        else
            miss_file(chooser, chooser->offered[i].file);
    }
    if (!by_slurm)
        choose_usable(chooser);
    compare_counts(chooser);

    if (shows_a_driver(chooser->census) && !(by_slurm && chooser->choices->count > 0))
        explain_absence(chooser, "");
}

static int choose_named(struct chooser *chooser, const char *names, struct err *err)
{
    for (char entry[ENTRY_SIZE], pci[GPU_PCI_SIZE];
         text_take_entry(&names, entry, sizeof(entry));) {
        struct reading index = text_number(entry);
        struct choice match = {0};
        size_t count = match_uuid(chooser->census, entry, &match), usable = 0;

        each_board (board, chooser->census) {
            if (index.known ? is_usable(chooser, board) && usable++ == index.value
                            : gpu_parse_pci(entry, pci) && strcmp(pci, board->pci) == 0) {
                match = (struct choice){board, 0};
                count++;
            }
        }
        if (count > 1)
            return err_set(err, 0, "'%s' matches %zu GPUs; give more of the UUID", entry, count);
        if (count == 1 && match.board->driven) {
            choose(chooser->choices, match);
            continue;
        }

        /* Where the driver is down, that is the answer to any name. */
        bool driver_down = (chooser->census->count > 0 || shows_a_driver(chooser->census)) &&
                           explain_absence(chooser, "");
        if (count == 0 && !driver_down)
            return err_set(err, 0,
                           "'%s' is not the index, UUID or PCI address of a GPU here; "
                           "'gpuward check' lists them",
                           entry);
    }
    return 0;
}

int survey_choose(const struct survey *survey, const struct settings *settings, int root,
                  const struct scope *scope, struct choices *choices, struct findings *findings,
                  struct err *err)
{
    struct chooser chooser = {.survey = survey,
                              .census = &survey->census,
                              .settings = settings,
                              .root = root,
                              .choices = choices,
                              .findings = findings};
    struct reading expected =
        settings->expected_gpus.known ? settings->expected_gpus : survey->gres.expected;

    *choices = (struct choices){0};
    chooser.offered_count = survey_offered(survey, root, chooser.offered);
    if (scope->devices)
        return choose_named(&chooser, scope->devices, err);
    if (scope->of_job)
        choose_for_job(&chooser, scope);
    else if (is_fenced(&chooser))
        choose_usable(&chooser);
    else if (!scope->only_if_offered || !expected.known || expected.value > 0)
        choose_all(&chooser);
    return 0;
}
