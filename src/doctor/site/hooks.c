/* This file checks that slurmd runs our three hooks.  Where another program has a hook's place, it
 * keeps it. */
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

static const struct slurm_hook {
    const char *name, *key;
    const char *without; /* what the site lacks without it */
    bool per_job;        /* then Slurm expands a pattern, and tells the program which hook it is */
} hooks[] = {
    {"prolog", "Prolog", "no GPU is checked before a job", true},
    {"epilog", "Epilog", "no GPU is checked after a job", true},
    {"periodic", "HealthCheckProgram", "idle GPUs go unchecked, and no drain is lifted", false},
};

/* What a program is to one of our hooks. */
enum hook_role {
    ROLE_OTHER,
    ROLE_MISNAMED, /* gpuward, by a name that makes it something other than this hook */
    ROLE_CALLER,   /* a script that leads to the hook */
    ROLE_HOOK,
};

/* Return the paths that match a pattern. */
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

/* Return true if gpuward, started by this path, acts as `hook`.  This follows cli_hook_called_as().
 */
static bool acts_as(const char *path, const struct slurm_hook *hook, bool run_by_slurm)
{
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (text_ends_with(path, hooks[i].name))
            return &hooks[i] == hook;
    return hook->per_job && (run_by_slurm || !text_ends_with(path, "/gpuward"));
}

static enum hook_role role_of(const struct site *site, const char *path,
                              const struct slurm_hook *hook, int depth);

/* Return true if a path in a script leads to the hook.  It may be a program, a pattern, or a folder
 * for run-parts. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_SCRIPT_DEPTH */
static bool leads_to(const struct site *site, const char *word, const struct slurm_hook *hook,
                     int depth)
{
    if (text_ends_with(word, ".d") || text_ends_with(word, ".d/"))
        word = arena_format(site->arena, "%s/*", word);

    struct texts paths = expand(site, word);
    list_each (path, paths)
        if (role_of(site, path, hook, depth) >= ROLE_CALLER)
            return true;
    return false;
}

/* Return true if a line of a script has "gpuward ... hook ... NAME", or a path that leads to the
 * hook. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool line_calls(const struct site *site, const char *line, const struct slurm_hook *hook,
                       int depth)
{
    char *words = arena_format(site->arena, "%s", line);
    char *rest;
    bool after_us = false;
    bool after_hook = false;

    for (const char *word = strtok_r(words, SHELL_BREAKS, &rest); word;
         word = strtok_r(NULL, SHELL_BREAKS, &rest)) {
        if (*word == '#')
            break;
        if (after_hook && strcmp(word, hook->name) == 0)
            return true;
        if (*word == '/' && leads_to(site, word, hook, depth + 1))
            return true;
        if (after_us && strcmp(word, "hook") == 0)
            after_hook = true;
        if (strcasestr(word, "gpuward"))
            after_us = true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool script_calls(const struct site *site, const char *path, const struct slurm_hook *hook,
                         int depth)
{
    struct texts lines = site_read_lines(site, path);

    if (lines.count == 0 || !text_after(lines.items[0], "#!"))
        return false;
    list_each (line, lines)
        if (line_calls(site, line, hook, depth))
            return true;
    return false;
}

/* Return what the program at `path` is to the hook.  `depth` counts the scripts that led to it. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static enum hook_role role_of(const struct site *site, const char *path,
                              const struct slurm_hook *hook, int depth)
{
    char real[PATH_MAX];
    struct stat status;

    if (!realpath(path, real) || stat(real, &status) != 0 || !S_ISREG(status.st_mode))
        return ROLE_OTHER;
    if (text_ends_with(real, "/gpuward") && site_read_lines(site, real).count == 0) {
        if (acts_as(path, hook, depth == 0))
            return ROLE_HOOK;
        return ROLE_MISNAMED;
    }
    if (depth < MAX_SCRIPT_DEPTH && script_calls(site, path, hook, depth))
        return ROLE_CALLER;
    return ROLE_OTHER;
}

static const char *our_hook(const struct site *site, const struct slurm_hook *hook)
{
    return arena_format(site->arena, "%slibexec/gpuward/%s", site->prefix, hook->name);
}

/* Return the path that a hook's line names.  A relative one is beside slurm.conf. */
static const char *path_of(const struct site *site, const struct conf_pair *pair)
{
    if (*pair->value == '/')
        return pair->value;
    return conf_beside(site->arena, site->conf_path, pair->value);
}

/* Return true if Slurm runs every line with the hook's key, and not only the last. */
static bool takes_several(const struct site *site, const struct slurm_hook *hook)
{
    return hook->per_job && site->release >= SEVERAL_LINES_SINCE;
}

/* Return the settings of the hook's key that are in force. */
static struct conf_pairs pairs_of(const struct site *site, const struct slurm_hook *hook)
{
    struct conf_pairs pairs = {0};

    list_each (line, site->conf->lines) {
        if (line->pairs.count == 0 || !conf_line_is(line, hook->key))
            continue;

        const struct conf_pair *pair = line->pairs.items[0];
        if (pair->misspelled || !*pair->value)
            continue;
        if (!takes_several(site, hook))
            pairs = (struct conf_pairs){0};
        list_add(site->arena, pairs, pair);
    }
    return pairs;
}

/* Add the step that makes this line name our hook. */
static void replace_line(struct site_result *result, const struct conf_pair *pair,
                         const struct slurm_hook *hook)
{
    const struct conf_line *line = pair->line;

    fix_replace(result, line->file->path, line->row, line->row_count,
                site_slurm_line(result->site, hook->key, our_hook(result->site, hook)));
}

/* Judge a program that is the hook, or calls it. */
static void judge_ours(struct site_result *result, const char *path, enum hook_role role)
{
    char real[PATH_MAX] = "";
    struct stat status;
    struct err why;

    if (stat(path, &status) == 0 && !(status.st_mode & S_IXUSR)) {
        site_say(result, SEVERITY_FAIL, "%s is not executable, so Slurm cannot run it", path);
        fix_run(result, (const char *[]){"chmod", "a+x", path, NULL});
    } else if (trust_path(path, &why) != 0) {
        const char *colon = strstr(why.text, ": ");
        const char *cause = why.text;

        if (colon)
            cause = colon + strlen(": ");
        site_say(result, SEVERITY_FAIL, "Slurm runs it as root, but %s", cause);
    } else if (role == ROLE_CALLER) {
        site_say(result, SEVERITY_OK, "%s calls it", path);
    } else if (realpath(path, real) && strcmp(real, result->site->program) != 0) {
        site_say(result, SEVERITY_OK, "%s, which is of another installation, %s", path, real);
    } else {
        site_say(result, SEVERITY_OK, "%s", path);
    }
}

/* Say why Slurm cannot run a line that is meant to name us, and offer the right line. */
static void judge_broken_line(struct site_result *result, const struct conf_pair *pair,
                              const struct slurm_hook *hook)
{
    const struct site *site = result->site;
    const char *cause = "Slurm gives this program no arguments";
    const char *effect = hook->without;

    if (!pair->line->junk && !strchr(pair->value, ' '))
        cause = arena_format(site->arena, "there is no %s on this host", path_of(site, pair));
    if (hook->per_job)
        effect = "every job drains its node";
    site_say(result, SEVERITY_FAIL, "%s line %u: %s, so %s", pair->line->file->path, pair->row,
             cause, effect);
    replace_line(result, pair, hook);
}

/* Judge a line of slurm.conf that has the hook's key.  Return false, and say nothing, if it has
 * nothing to do with us. */
static bool judge_line(struct site_result *result, const struct conf_pair *pair,
                       const struct slurm_hook *hook)
{
    const struct site *site = result->site;
    const char *named = path_of(site, pair);
    bool is_pattern = hook->per_job && strpbrk(named, WILDCARDS);
    struct texts paths = {.items = &named, .count = 1};

    if (is_pattern) {
        paths = expand(site, named);
    } else if (strstr(pair->value, "gpuward")) {
        if (pair->line->junk || !fs_exists(AT_FDCWD, named, NULL)) {
            judge_broken_line(result, pair, hook);
            return true;
        }
    }
    list_each (path, paths) {
        enum hook_role role = role_of(site, path, hook, 0);

        if (role == ROLE_OTHER)
            continue;
        if (role != ROLE_MISNAMED) {
            judge_ours(result, path, role);
            return true;
        }
        site_say(result, SEVERITY_FAIL,
                 "%s is gpuward, which goes by its name, and this one does not end in '%s'", path,
                 hook->name);
        if (!is_pattern)
            replace_line(result, pair, hook);
        return true;
    }
    return false;
}

/* Return a new path that the pattern matches and that would act as the hook, or NULL.  For example,
 * prolog.d/[0-9][0-9]-*.sh gives 00-gpuward.sh. */
static const char *name_within(const struct site *site, const char *pattern,
                               const struct slurm_hook *hook)
{
    const char *first = strpbrk(pattern, WILDCARDS);
    const char *last_star = strrchr(pattern, '*');
    struct buf name = {0};

    if (!first || strchr(first, '/'))
        return NULL;
    for (const char *at = pattern; *at; at++) {
        if (*at == '[' && strchr(at, ']')) {
            buf_append(&name, at + 1, 1);
            at = strchr(at, ']');
        } else if (*at == '*') {
            if (at == last_star)
                buf_puts(&name, "gpuward");
        } else if (*at == '?') {
            buf_puts(&name, "0");
        } else {
            buf_append(&name, at, 1);
        }
    }

    const char *path = arena_take(site->arena, &name);
    if (fnmatch(pattern, path, FNM_PATHNAME) != 0 || !acts_as(path, hook, true))
        return NULL;
    if (fs_exists(AT_FDCWD, path, NULL))
        return NULL;
    return path;
}

/* Return a path beside slurm.conf for a new script. */
static const char *unused_script_path(const struct site *site, const struct slurm_hook *hook)
{
    const char *name = arena_format(site->arena, "%s-all.sh", hook->name);

    for (int number = 2;; number++) {
        const char *path = conf_beside(site->arena, site->conf_path, name);

        if (!fs_exists(AT_FDCWD, path, NULL))
            return path;
        name = arena_format(site->arena, "%s-all%d.sh", hook->name, number);
    }
}

/* Add the steps that put in the hook's place a script that runs the `other` program first, and then
 * ours.  As Slurm would, it runs no more of a job's hooks after one has failed. */
static void offer_script(struct site_result *result, const char *other,
                         const struct slurm_hook *hook)
{
    const struct site *site = result->site;
    const char *theirs = site_quote(site, other);
    const char *ours = site_quote(site, our_hook(site, hook));
    const char *script = unused_script_path(site, hook);
    const char *text;

    if (hook->per_job)
        text = arena_format(site->arena, "#!/bin/sh\n%s || exit\nexec %s", theirs, ours);
    else
        text = arena_format(site->arena, "#!/bin/sh\n%s \"$@\"\nstatus=$?\n%s\nexit $status",
                            theirs, ours);
    fix_add(result, script, text);
    fix_run(result, (const char *[]){"chmod", "755", script, NULL});
    fix_slurm_key(result, hook->key, script);
}

/* Say that the hook is absent, and offer a place for it beside the programs that have `taken` its
 * key. */
static void offer_place(struct site_result *result, struct conf_pairs taken,
                        const struct slurm_hook *hook)
{
    const struct site *site = result->site;
    const char *ours = our_hook(site, hook);
    const char *other = NULL;
    const char *link = NULL;

    list_each (pair, taken) {
        other = path_of(site, pair);
        if (!link && hook->per_job)
            link = name_within(site, other, hook);
    }
    if (!other) {
        site_say(result, SEVERITY_OFF, "%s", hook->without);
        fix_slurm_key(result, hook->key, ours);
        return;
    }
    site_say(result, SEVERITY_OFF, "%s: %s is %s, which does not call gpuward and can stay",
             hook->without, hook->key, other);
    if (link)
        fix_run(result, (const char *[]){"ln", "-s", ours, link, NULL});
    else if (takes_several(site, hook))
        fix_add(result, taken.items[taken.count - 1]->line->file->path,
                site_slurm_line(site, hook->key, ours));
    else if (!hook->per_job || !strpbrk(other, WILDCARDS))
        offer_script(result, other, hook);
    else
        site_say(result, SEVERITY_OFF, "%s: give %s a link that %s matches", hook->without, ours,
                 other);
}

static void check_hook(struct site_result *result, const struct slurm_hook *hook)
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
