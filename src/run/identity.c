#include "run/identity.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/text.h"

char *identity_clean_name(char *name)
{
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            *at = '_';
    return name;
}

/* Put Slurm's name for this node in `name`, or else its short host name.  They need not agree. */
static void read_node_name(char *name, size_t size)
{
    const char *slurm_name = getenv("SLURMD_NODENAME");
    char host[HOST_NAME_MAX + 1] = "";

    if (slurm_name && isalnum((unsigned char)*slurm_name))
        text_copy(name, size, slurm_name);
    else if (gethostname(host, sizeof(host) - 1) == 0 && host[0] && host[0] != '.')
        text_copy_until(name, size, host, '.');
    else
        text_copy(name, size, "node");
    identity_clean_name(name);
}

void identity_read(struct identity *identity, enum role role, const char *output)
{
    const struct job_place *place = &identity->place;

    *identity = (struct identity){.role = role, .within = text_or(getenv(JOB_RUNS_VARIABLE), "")};
    read_node_name(identity->node, sizeof(identity->node));
    job_place_read(&identity->place);

    /* The shell of `srun --pty` is task 0, and nobody types the same into the others. */
    bool is_task = place->task_pid == getpid();
    bool typed_in_shell = getenv("SLURM_PTY_PORT") && !is_task;

    identity->has_siblings = role == ROLE_COMMAND && place->task_count > 1 && !typed_in_shell;
    identity->may_be_alone = identity->has_siblings && (output || !is_task);
    if (identity->has_siblings)
        identity_job_name(identity, true, identity->id);
    else
        text_format(identity->id, sizeof(identity->id), "%.40s-%d-%" PRIx64, identity->node,
                    getpid(), (uint64_t)clock_read_us(CLOCK_REALTIME));
}

void identity_read_step(struct identity *identity, const char *step, uint64_t task)
{
    struct job_place *place = &identity->place;

    identity_read(identity, ROLE_STEP, NULL);
    job_place_parse(environ, place);
    text_copy(place->step, sizeof(place->step), step);
    if (job_step_is_numbered(step)) {
        place->step_nodes = text_or(getenv("SLURM_STEP_NODELIST"), "");
        place->task = task;
    } else {
        place->step_nodes = "";
        place->task = 0;
    }
    identity_job_name(identity, true, identity->id);
}

const char *identity_job(const struct identity *identity)
{
    if (!*identity->place.job)
        return NULL;
    return identity->place.job;
}

void identity_export(const struct identity *identity)
{
    AUTO_BUF struct buf runs = {0};

    if (!identity_job(identity))
        return;
    if (*identity->within)
        buf_printf(&runs, "%s,", identity->within);
    buf_puts(&runs, identity->id);
    setenv(JOB_RUNS_VARIABLE, buf_text(&runs), 1);
}

struct job_scope identity_scope(const struct identity *identity)
{
    struct job_scope scope = {.job = identity_job(identity), .own_step = identity->place.step};

    if (identity->role != ROLE_STEP)
        scope.run = identity->id;
    return scope;
}

/* Return true if other writers on this node may use the same folder, so that the node's name is
 * not enough for a file. */
static bool shares_folders(const struct identity *identity)
{
    return identity->has_siblings || identity->role == ROLE_STEP || *identity->place.array_job ||
           identity->place.restarts > 0;
}

char *identity_file_name(const struct identity *identity, const char *node, char *name, size_t size)
{
    const struct job_place *place = &identity->place;
    char label[IDENTITY_ID_SIZE];

    text_copy(name, size, node);
    if (!shares_folders(identity))
        return name;
    text_append(name, size, ".%s", job_place_label(place, label, sizeof(label)));
    if (*place->step)
        text_append(name, size, ".%s", place->step);
    if (identity->has_siblings)
        text_append(name, size, ".t%" PRIu64, place->task);
    return name;
}

void identity_plan_folder(const struct identity *identity, const char *output,
                          struct appender_plan *plan)
{
    const struct job_place *place = &identity->place;
    struct folder_plan *folder = &plan->folder;
    char label[IDENTITY_ID_SIZE];

    *plan = (struct appender_plan){
        .folder.path = output,
        .fd = -1,
        .jobs = {place->job, place->array_job},
        .always_lists = place->task == 0 || identity->may_be_alone,
    };
    job_place_label(place, label, sizeof(label));
    identity_file_name(identity, identity->node, folder->file, sizeof(folder->file));
    if (identity->has_siblings)
        text_format(folder->stem, sizeof(folder->stem), "gpuward-%s.%s", label, place->step);

    /* A job that Slurm has requeued must not fail because its first attempt left a recording. */
    if (identity->role == ROLE_STEP || place->restarts > 0)
        text_copy(folder->kin, sizeof(folder->kin), RECORD_SUFFIX);
    else if (*place->array_job)
        text_format(folder->kin, sizeof(folder->kin), ".%s_", place->array_job);
    else if (identity->has_siblings)
        text_format(folder->kin, sizeof(folder->kin), ".%s.%s.", label, place->step);
}

char *identity_job_name(const struct identity *identity, bool step, char name[IDENTITY_ID_SIZE])
{
    struct job_place place = identity->place;

    place.restarts = 0;
    job_place_label(&place, name, IDENTITY_ID_SIZE);
    if (step)
        text_append(name, IDENTITY_ID_SIZE, ".%s", place.step);
    return name;
}

uint64_t identity_share_key(const struct identity *identity, const char *text, uint64_t device,
                            uint64_t inode)
{
    AUTO_BUF struct buf key = {0};

    buf_printf(&key, "%u %s %s %" PRIu64 " %" PRIu64, getuid(), identity->node, text, device,
               inode);

    const char *all = buf_text(&key);
    uInt length = (uInt)strlen(all);
    uint64_t high = crc32(0, (const Bytef *)all, length);
    uint64_t low = adler32(1, (const Bytef *)all, length);
    return high << 32 | low;
}
