/* The plugin: Slurm leaves one of another release out, with a line in a log that nobody reads. */
#include "doctor/probe.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/self.h"
#include "base/text.h"
#include "job/plugin_protocol.h"
#include "slurm/plugstack.h"

#define PLUGIN_NAME "spank_gpuward.so"

/* 0 if it cannot be read. */
static unsigned release_of_plugin(const char *path, struct err *err)
{
    AUTO_CLOSE int fd = fs_open(AT_FDCWD, path, NULL, err);
    AUTO_BUF struct buf bytes = {0};

    if (fd < 0 || fs_read_all(fd, 16 * MIB, &bytes, err) != 0)
        return 0;

    const char *mark =
        memmem(buf_text(&bytes), bytes.size, PLUGIN_RELEASE_MARK, strlen(PLUGIN_RELEASE_MARK));
    err_format(err, 0, "%s is not gpuward's plugin", path);
    return mark ? slurm_parse_release(mark) : 0;
}

static enum status judge_plugin(const struct plugstack_entry *entry, unsigned release, char *text,
                                size_t size)
{
    struct err err;
    unsigned built_for = release_of_plugin(entry->plugin, &err);

    if (built_for == 0)
        text_format(text, size, "%s line %u: %s", entry->file, entry->line, err.text);
    else if (built_for != release)
        text_format(text, size,
                    "%s was built for Slurm %u.%02u, and this is %u.%02u, so Slurm leaves it out "
                    "and its options "
                    "are unknown. Build it again with this release's headers",
                    entry->plugin, built_for / 100, built_for % 100, release / 100, release % 100);
    else if (entry->required)
        text_format(
            text, size,
            "%s line %u says 'required', so after an upgrade of Slurm, slurmd will not start; "
            "make it 'optional'",
            entry->file, entry->line);
    else
        text_format(text, size, "--gpuward works; built for Slurm %u.%02u", release / 100,
                    release % 100);
    return built_for != release ? STATUS_FAILED : entry->required ? STATUS_LIMITED : STATUS_OK;
}

static int examine(struct arena *arena, void *arg, struct err *err)
{
    const struct probe *probe = arg;
    const struct slurm_site site = settings_slurm(probe->options->settings);
    struct conf_source source = {.path = conf_installed_path(site.conf)};
    char text[3 * PATH_MAX], prefix[PATH_MAX] = "";
    struct finding finding = {
        .id = "slurm.plugin", .title = "Slurm plugin", .status = STATUS_ABSENT, .detail = text};
    struct plugstack_entry entry;
    const struct conf *conf;

    if (!source.path || !fs_exists(AT_FDCWD, source.path, NULL) ||
        slurm_release(&site, clock_now_us() + 5 * SECOND_US, &source.release, err) != 0 ||
        !(conf = conf_read(arena, &source, err)))
        return -1;
    self_prefix(prefix, NULL);
    if (plugstack_find(conf, source.path, PLUGIN_NAME, &entry))
        finding.status = judge_plugin(&entry, source.release, text, sizeof(text));
    else
        text_format(text, sizeof(text),
                    "'gpuward run' needs none. For sbatch --gpuward, add to %s: optional "
                    "%slib/gpuward/" PLUGIN_NAME,
                    entry.file, prefix);
    probe_report(probe, &finding);
    return 0;
}

/* Where there is no Slurm, there is nothing to say. */
void probe_slurm(const struct probe *probe)
{
    struct err err;

    arena_run(examine, (void *)probe, &err);
}
