#include "run/local/launcher.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/exec.h"
#include "base/fs.h"
#include "base/text.h"

enum { SCRIPT_BYTES = 256 * 1024, HEAD_BYTES = 63, WORDS_THAT_MAY_BE_SCRIPTS = 4 };

bool launcher_is_srun(char *const *argv)
{
    return strcmp(basename(argv[0]), "srun") == 0;
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_-.", c));
}

/* Return true if the text names a launcher as a word of its own, outside a comment. */
static bool calls_launcher(const char *text)
{
    static const char launchers[] = "srun,mpirun,mpiexec,mpiexec.hydra,mpirun.mpich,mpiexec.mpich,"
                                    "mpirun.openmpi,mpiexec.openmpi,orterun,prterun,oshrun,ibrun";

    for (const char *at = text; *at;) {
        char word[24];
        size_t length = 0;

        while (is_in_word(at[length]))
            length++;
        text_copy(word, MIN(sizeof(word), length + 1), at);
        if (at[length] != '/' && text_list_has(launchers, word))
            return true;
        if (*at == '#' && (at == text || isspace((unsigned char)at[-1])))
            length = strcspn(at, "\n");
        at += MAX(length, 1);
    }
    return false;
}

static bool script_calls_launcher(const char *path)
{
    static char text[SCRIPT_BYTES];
    struct stat status;

    /* Opening a pipe or a device would be felt. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fs_reread(fd, text, HEAD_BYTES + 1) <= 0)
        return false;

    /* A binary has a NUL among its first bytes. */
    if (strlen(text) != MIN((size_t)status.st_size, HEAD_BYTES))
        return false;
    return fs_reread(fd, text, sizeof(text)) > 0 && calls_launcher(text);
}

static bool is_interpreter(const char *word)
{
    return text_list_has("sh,bash,dash,zsh,ksh,csh,tcsh,env,time", basename(word));
}

bool launcher_is_likely(char *const *argv)
{
    size_t script_words = 1;
    char path[PATH_MAX];

    if (!strchr(argv[0], '/') && exec_find(argv[0], NULL, path, NULL) == 0 &&
        script_calls_launcher(path))
        return true;
    for (char *const *word = argv; *word; word++)
        if (calls_launcher(*word))
            return true;
    if (is_interpreter(argv[0]))
        script_words = WORDS_THAT_MAY_BE_SCRIPTS;
    for (size_t i = 0; i < script_words && argv[i]; i++)
        if (script_calls_launcher(argv[i]))
            return true;
    return false;
}

/* Return true if the next word is the value of this option of srun's. */
static bool takes_next_word(const char *option)
{
    static const char letters[] = "ABbCcDdeFGiJLMmNnopqrSTtWwx";
    static const char flags[] =
        "compress,contiguous,disable-status,exact,exclusive,external-launcher,gpuward,help,hold,"
        "immediate,kill-on-bad-exit,label,multi-prog,nice,no-allocate,no-kill,overcommit,overlap,"
        "oversubscribe,preserve-env,propagate,pty,quiet,quit-on-interrupt,reboot,resv-ports,"
        "spread-job,test-only,unbuffered,usage,use-min-nodes,verbose,version,x11,bcast,"
        "wait-for-children,oom-kill-step";

    if (option[1] == '-')
        return option[2] && !strchr(option, '=') && !text_list_has(flags, option + 2);
    return strcspn(option, letters) == strlen(option) - 1;
}

void launcher_turn_inside_out(char *const *argv, struct buf *out)
{
    bool in_options = true;
    bool is_value = false;

    buf_puts(out, "srun");
    for (argv++; *argv; argv++) {
        bool is_option = **argv == '-';
        bool separates = strcmp(*argv, ":") == 0;

        if (in_options && !is_value && !is_option && !separates) {
            buf_puts(out, " gpuward run");
            in_options = false;
        }
        is_value = in_options && !is_value && is_option && takes_next_word(*argv);
        if (separates)
            in_options = true;
        buf_puts(out, " ");
        escape_shell(out, *argv);
    }
    if (in_options)
        buf_puts(out, " gpuward run PROGRAM");
}
