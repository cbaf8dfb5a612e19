/* Does slurmd run our three hooks?  Where another program has a hook's place, it keeps it. */
#include "doctor/site/site.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/text.h"
#include "base/trust.h"

enum { SEVERAL_LINES_SINCE = 2405, MAX_SCRIPT_DEPTH = 2 };

#define WILDCARDS "*?["
#define SHELL_BREAKS " \t\r\"'`;&|()<>="

static const struct hook {
    const char *name, *key, *without;
    bool per_job; /* then Slurm expands a pattern, and tells the program which hook it is */
} hooks[] = {
    {"prolog", "Prolog", "no GPU is checked before a job", true},
    {"epilog", "Epilog", "no GPU is checked after a job", true},
    {"periodic", "HealthCheckProgram", "idle GPUs go unchecked, and no drain is lifted", false},
};

enum kin {
    KIN_OTHER,
    KIN_MISNAMED, /* gpuward, by a name that makes it something other than this hook */
    KIN_CALLER,   /* a script that leads to the hook */
    KIN_HOOK,
};

static struct texts expand(const struct site *site, const char *pattern)
{
    struct texts paths = {0};
    glob_t found = {0};

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        list_add(site->arena, paths, arena_format(site->arena, "%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

/* As cli_hook_called_as() decides it. */
static bool acts_as(const char *path, const struct hook *hook, bool run_by_slurm)
{
    for (const struct hook *other = hooks; other < hooks + COUNT_OF(hooks); other++)
        if (text_ends_with(path, other->name))
            return other == hook;
    return hook->per_job && (run_by_slurm || !text_ends_with(path, "/gpuward"));
}

static enum kin kin_of(const struct site *site, const char *path, const struct hook *hook,
                       int depth);

/* A path in a script: a program, a pattern, or a folder for run-parts. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_SCRIPT_DEPTH */
static bool leads_to(const struct site *site, const char *word, const struct hook *hook, int depth)
{
    bool is_folder = text_ends_with(word, ".d") || text_ends_with(word, ".d/");
    struct texts paths = expand(site, is_folder ? arena_format(site->arena, "%s/*", word) : word);

    list_each (path, paths)
        if (kin_of(site, path, hook, depth) >= KIN_CALLER)
            return true;
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool script_calls(const struct site *site, const char *path, const struct hook *hook,
                         int depth)
{
    struct texts lines = site_read_lines(site, path);

    if (lines.count == 0 || !text_after(lines.items[0], "#!"))
        return false;
    list_each (line, lines) {
        char *words = arena_format(site->arena, "%s", line), *rest;
        bool after_us = false, after_hook = false;

        for (const char *word = strtok_r(words, SHELL_BREAKS, &rest); word && *word != '#';
             word = strtok_r(NULL, SHELL_BREAKS, &rest)) {
            if ((after_hook && strcmp(word, hook->name) == 0) ||
                (*word == '/' && leads_to(site, word, hook, depth + 1)))
                return true;
            after_hook |= after_us && strcmp(word, "hook") == 0;
            after_us |= strcasestr(word, "gpuward") != NULL;
        }
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static enum kin kin_of(const struct site *site, const char *path, const struct hook *hook,
                       int depth)
{
    char real[PATH_MAX];
    struct stat status;

    if (!realpath(path, real) || stat(real, &status) != 0 || !S_ISREG(status.st_mode))
        return KIN_OTHER;
    if (text_ends_with(real, "/gpuward") && site_read_lines(site, real).count == 0)
        return acts_as(path, hook, depth == 0) ? KIN_HOOK : KIN_MISNAMED;
    return depth < MAX_SCRIPT_DEPTH && script_calls(site, path, hook, depth) ? KIN_CALLER
                                                                             : KIN_OTHER;
}

static const char *our_hook(const struct site *site, const struct hook *hook)
{
    return arena_format(site->arena, "%slibexec/gpuward/%s", site->prefix, hook->name);
}

static const char *path_of(const struct site *site, const struct conf_pair *pair)
{
    return *pair->value == '/' ? pair->value
                               : conf_beside(site->arena, site->conf_path, pair->value);
}

static bool takes_several(const struct site *site, const struct hook *hook)
{
    return hook->per_job && site->release >= SEVERAL_LINES_SINCE;
}

static struct conf_pairs pairs_of(const struct site *site, const struct hook *hook)
{
    struct conf_pairs pairs = {0};

    list_each (line, site->conf->lines) {
        const struct conf_pair *pair = line->pairs.count > 0 ? line->pairs.items[0] : NULL;

        if (!pair || !conf_line_is(line, hook->key) || pair->misspelled || !*pair->value)
            continue;
        if (!takes_several(site, hook))
            pairs = (struct conf_pairs){0};
        list_add(site->arena, pairs, pair);
    }
    return pairs;
}

static void replace_line(struct site_result *result, const struct conf_pair *pair,
                         const struct hook *hook)
{
    const struct conf_line *line = pair->line;

    fix_replace(result, line->file->path, line->row, line->row_count,
                site_slurm_line(result->site, hook->key, our_hook(result->site, hook)));
}

static void judge_ours(struct site_result *result, const char *path, enum kin kin)
{
    char real[PATH_MAX] = "";
    struct stat status;
    struct err why;

    if (stat(path, &status) == 0 && !(status.st_mode & S_IXUSR)) {
        site_say(result, STATUS_FAILED, "%s is not executable, so Slurm cannot run it", path);
        fix_run(result, (const char *[]){"chmod", "a+x", path, NULL});
    } else if (trust_path(path, &why) != 0) {
        site_say(result, STATUS_FAILED, "Slurm runs it as root, but %s",
                 strstr(why.text, ": ") ? strstr(why.text, ": ") + 2 : why.text);
    } else if (kin == KIN_CALLER) {
        site_say(result, STATUS_OK, "%s calls it", path);
    } else if (realpath(path, real) && strcmp(real, result->site->program) != 0) {
        site_say(result, STATUS_OK, "%s, which is of another installation, %s", path, real);
    } else {
        site_say(result, STATUS_OK, "%s", path);
    }
}

/* Returns whether the line has to do with us. */
static bool judge_line(struct site_result *result, const struct conf_pair *pair,
                       const struct hook *hook)
{
    const struct site *site = result->site;
    const char *named = path_of(site, pair);
    bool is_pattern = hook->per_job && strpbrk(named, WILDCARDS);
    struct texts paths = is_pattern ? expand(site, named) : (struct texts){&named, 1};

    if (!is_pattern && strstr(pair->value, "gpuward") &&
        (pair->line->junk || !fs_exists(AT_FDCWD, named, NULL))) {
        site_say(result, STATUS_FAILED, "%s line %u: %s, so %s", pair->line->file->path, pair->row,
                 pair->line->junk || strchr(pair->value, ' ')
                     ? "Slurm gives this program no arguments"
                     : arena_format(site->arena, "there is no %s on this host", named),
                 hook->per_job ? "every job drains its node" : hook->without);
        replace_line(result, pair, hook);
        return true;
    }
    list_each (path, paths) {
        enum kin kin = kin_of(site, path, hook, 0);

        if (kin == KIN_OTHER)
            continue;
        if (kin != KIN_MISNAMED) {
            judge_ours(result, path, kin);
            return true;
        }
        site_say(result, STATUS_FAILED,
                 "%s is gpuward, which goes by its name, and this one does not end in '%s'", path,
                 hook->name);
        if (!is_pattern)
            replace_line(result, pair, hook);
        return true;
    }
    return false;
}

/* A new name that the pattern matches: prolog.d/[0-9][0-9]-*.sh gives 00-gpuward.sh.  Or NULL. */
static const char *name_within(const struct site *site, const char *pattern,
                               const struct hook *hook)
{
    const char *first = strpbrk(pattern, WILDCARDS), *star = strrchr(pattern, '*');
    struct buf name = {0};

    if (!first || strchr(first, '/'))
        return NULL;
    for (const char *at = pattern; *at; at++) {
        if (*at == '[' && strchr(at, ']')) {
            buf_append(&name, at + 1, 1);
            at = strchr(at, ']');
        } else if (*at == '*') {
            buf_puts(&name, at == star ? "gpuward" : "");
        } else {
            buf_append(&name, *at == '?' ? "0" : at, 1);
        }
    }

    const char *path = arena_take(site->arena, &name);
    return fnmatch(pattern, path, FNM_PATHNAME) == 0 && acts_as(path, hook, true) &&
                   !fs_exists(AT_FDCWD, path, NULL)
               ? path
               : NULL;
}

/* The other program goes first, as it did.  After a job's hook has failed, Slurm runs no more. */
static void offer_script(struct site_result *result, const char *other, const struct hook *hook)
{
    const struct site *site = result->site;
    const char *ours = site_quote(site, our_hook(site, hook)), *script = NULL;

    for (int tries = 1; !script || fs_exists(AT_FDCWD, script, NULL); tries++)
        script =
            conf_beside(site->arena, site->conf_path,
                        tries == 1 ? arena_format(site->arena, "%s-all.sh", hook->name)
                                   : arena_format(site->arena, "%s-all%d.sh", hook->name, tries));
    fix_add(result, script,
            hook->per_job
                ? arena_format(site->arena, "#!/bin/sh\n%s || exit\nexec %s",
                               site_quote(site, other), ours)
                : arena_format(site->arena, "#!/bin/sh\n%s \"$@\"\nstatus=$?\n%s\nexit $status",
                               site_quote(site, other), ours));
    fix_run(result, (const char *[]){"chmod", "755", script, NULL});
    fix_slurm_key(result, hook->key, script);
}

static void offer_place(struct site_result *result, struct conf_pairs taken,
                        const struct hook *hook)
{
    const struct site *site = result->site;
    const char *ours = our_hook(site, hook), *other = NULL, *link = NULL;

    list_each (pair, taken) {
        other = path_of(site, pair);
        link = link ?: hook->per_job ? name_within(site, other, hook) : NULL;
    }
    if (!other) {
        site_say(result, STATUS_ABSENT, "%s", hook->without);
        fix_slurm_key(result, hook->key, ours);
        return;
    }
    site_say(result, STATUS_ABSENT, "%s: %s is %s, which does not call gpuward and can stay",
             hook->without, hook->key, other);
    if (link)
        fix_run(result, (const char *[]){"ln", "-s", ours, link, NULL});
    else if (takes_several(site, hook))
        fix_add(result, taken.items[taken.count - 1]->line->file->path,
                site_slurm_line(site, hook->key, ours));
    else if (!hook->per_job || !strpbrk(other, WILDCARDS))
        offer_script(result, other, hook);
    else
        site_say(result, STATUS_ABSENT, "%s: give %s a link that %s matches", hook->without, ours,
                 other);
}

static void check_hook(struct site_result *result, const struct hook *hook)
{
    struct conf_pairs pairs = pairs_of(result->site, hook);

    list_each (pair, pairs)
        if (judge_line(result, pair, hook))
            return;
    offer_place(result, pairs, hook);
}

void site_check_prolog(struct site_result *result)
{
    check_hook(result, &hooks[0]);
}

void site_check_epilog(struct site_result *result)
{
    check_hook(result, &hooks[1]);
}

void site_check_periodic(struct site_result *result)
{
    check_hook(result, &hooks[2]);
}
