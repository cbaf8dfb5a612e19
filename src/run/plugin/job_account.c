#include "run/plugin/job_account.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/trust.h"
#include "node/syslog.h"
#include "record/reader.h"
#include "report/render/render.h"
#include "run/plugin/account_files.h"

enum { ACCOUNT_JSON_VERSION = 1 };

#define FORGOTTEN_AFTER_US (7 * 86400 * SECOND_US)

/* Put the folder of all accounts in `path`, and return `path`.  Each job's is "JOB.UID" in it, so
 * the ids are Slurm's and not the recording's. */
static char *top_folder(const struct settings *settings, char path[PATH_MAX])
{
    return text_format(path, PATH_MAX, "%s/profile", settings_state_dir(settings));
}

int job_account_create(const struct settings *settings, const struct plugin_request *request,
                       const char *user_folder, struct err *err)
{
    char folder[PATH_MAX];

    if (trust_make_folder(settings_state_dir(settings), 0755, err) != 0)
        return -1;
    top_folder(settings, folder);
    if (trust_make_folder(folder, 0700, err) != 0)
        return -1;
    text_append(folder, sizeof(folder), "/%s.%u", request->job, request->uid);
    if (trust_make_folder(folder, 0700, err) != 0)
        return -1;
    return account_files_create(folder, request->step, user_folder, settings->power_tolerance, err);
}

/* Read every file in a job's folder into one report. */
static int load(const struct settings *settings, const char *folder, struct catalog *catalog,
                struct report *report, struct err *err)
{
    if (trust_path(folder, err) != 0 || catalog_add_path(catalog, folder, err) != 0)
        return -1;
    return account_files_load(catalog, settings->power_tolerance, report, err);
}

int job_account_render(const struct settings *settings, const char *job, struct page *page,
                       struct err *err)
{
    AUTO_NAMES struct fs_names found = {0};
    AUTO_CATALOG struct catalog catalog = {0};
    AUTO_REPORT struct report report = {0};
    char path[PATH_MAX], prefix[32];

    top_folder(settings, path);
    text_format(prefix, sizeof(prefix), "%s.", job);
    fs_list(AT_FDCWD, path, prefix, &found, NULL);
    if (found.count == 0)
        return err_set(err, ENOENT, "job %s has no account", job);
    text_append(path, sizeof(path), "/%s", found.names[0]);
    if (load(settings, path, &catalog, &report, err) != 0)
        return -1;
    page_newline(page);
    render_text(report.summary, NULL, page);
    page_wrap(
        page, PAGE_PLAIN, 0,
        "This covers one node. For all of them, and a recording to keep, use sbatch --gpuward.");
    return 0;
}

/* Return the account of the job whose folder has this name, "JOB.UID". */
static json_t *account_json(const char *name, const struct summary *summary)
{
    AUTO_JSON json_t *sensors = account_sensor_totals(summary);
    double busy =
        json_real_at(sensors, "busy_seconds") / json_real_at(sensors, "busy_known_seconds");
    char job[32];

    text_copy_until(job, sizeof(job), name, '.');
    return json_object_of((struct json_member[]){
        {"version", json_integer(ACCOUNT_JSON_VERSION)},
        {"job_id", json_from_text(job)},
        {"uid", json_from_reading(text_number(name + strlen(job) + 1))},
        {"node", json_from_text(summary->nodes->name)},
        {"restarts", json_from_reading(reading_of(summary_last_attempt(summary)->restarts))},
        {"complete", json_boolean(summary->state == RUN_FINISHED)},
        {"wall_seconds", json_from_real(summary->wall_s)},
        {"cpu_seconds", json_from_real(summary->usage.cpu_s)},
        {"peak_memory_bytes", json_from_count(summary->fullest->memory.bytes)},
        {"read_bytes", json_from_count(summary->usage.read_bytes)},
        {"written_bytes", json_from_count(summary->usage.written_bytes)},
        {"gpu_count", json_integer((json_int_t)json_object_size(json_object_get(sensors, "gpus")))},
        {"gpu_seconds", json_from_real(json_real_at(sensors, "gpu_seconds"))},
        {"gpu_joules", json_from_real(json_real_at(sensors, "gpu_joules"))},
        {"gpu_low_joules", json_from_real(json_real_at(sensors, "gpu_low_joules"))},
        {"gpu_high_joules", json_from_real(json_real_at(sensors, "gpu_high_joules"))},
        {"gpu_utilization_ratio", json_from_real(busy)},
        {"gpu_peak_memory_bytes", json_from_count(json_real_at(sensors, "gpu_peak_memory_bytes"))},
        {"cpu_dram_joules", json_from_real(json_real_at(sensors, "cpu_dram_joules"))},
        {"node_joules", json_from_real(json_real_at(sensors, "node_joules"))},
        {0},
    });
}

/* Send syslog the account of the job whose folder this is.  `name` is the folder's last part. */
static int send_account(const struct settings *settings, const char *folder, const char *name,
                        struct err *err)
{
    AUTO_CATALOG struct catalog catalog = {0};
    AUTO_REPORT struct report report = {0};

    memory_start_afresh();
    if (load(settings, folder, &catalog, &report, err) != 0)
        return -1;

    AUTO_JSON json_t *line = account_json(name, report.summary);
    AUTO_FREE char *text =
        json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    if (!text || memory_ran_out())
        return err_set(err, ENOMEM, "cannot read %s", folder);
    syslog_send(LOG_INFO, "%s", text);
    return 0;
}

/* Log the account in the folder of this name, or why there is none, and remove the folder. */
static void log_and_remove(const struct settings *settings, const char *name)
{
    AUTO_NAMES struct fs_names files = {0};
    char folder[PATH_MAX];
    struct stat status;
    struct err err;

    top_folder(settings, folder);
    text_append(folder, sizeof(folder), "/%s", name);

    /* Both the plugin and the epilog hook may be at it. */
    AUTO_CLOSE int lock = open(folder, O_RDONLY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 || stat(folder, &status) != 0)
        return;
    if (send_account(settings, folder, name, &err) != 0)
        syslog_send(LOG_WARNING, "no account of job %.*s: %s", (int)strcspn(name, "."), name,
                    err.text);
    reader_list(folder, &files, NULL);
    for (size_t i = 0; i < files.count; i++)
        unlink(files.names[i]);
    rmdir(folder);
}

/* Return true if this folder has files, and none has been written for a week. */
static bool is_forgotten(const char *top, const char *name)
{
    AUTO_NAMES struct fs_names files = {0};
    char folder[PATH_MAX];
    struct stat status;

    text_format(folder, sizeof(folder), "%s/%s", top, name);
    reader_list(folder, &files, NULL);
    for (size_t i = 0; i < files.count; i++)
        if (stat(files.names[i], &status) == 0 &&
            clock_read_us(CLOCK_REALTIME) - status.st_mtime * SECOND_US < FORGOTTEN_AFTER_US)
            return false;
    return files.count > 0;
}

void job_account_log(const struct settings *settings, const char *job)
{
    AUTO_NAMES struct fs_names found = {0};
    char top[PATH_MAX], prefix[32];

    text_format(prefix, sizeof(prefix), "%s.", job);
    top_folder(settings, top);
    if (trust_path(top, NULL) == 0)
        fs_list(AT_FDCWD, top, "", &found, NULL);
    for (size_t i = 0; i < found.count; i++)
        if (text_after(found.names[i], prefix) || is_forgotten(top, found.names[i]))
            log_and_remove(settings, found.names[i]);
}
