/* bench-floor PID...: the least that a sampler can do.  Once a second, for ever, it reads each
 * process's stat and io from files that it keeps open, and neither parses nor writes anything. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_FILES = 512 };

int main(int argc, char **argv)
{
    int fds[MAX_FILES], count = 0;
    char text[1024];

    for (int i = 1; i < argc && count + 2 <= MAX_FILES; i++) {
        snprintf(text, sizeof(text), "/proc/%s/stat", argv[i]);
        fds[count++] = open(text, O_RDONLY);
        snprintf(text, sizeof(text), "/proc/%s/io", argv[i]);
        fds[count++] = open(text, O_RDONLY);
    }
    for (;; sleep(1))
        for (int i = 0; i < count; i++)
            if (pread(fds[i], text, sizeof(text), 0) < 0)
                return 1;
}
