/* This file prints lines on stderr, without touching the program's stdio. */
#include "preload/parts.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void say(const char *fmt, ...)
{
    char line[1024] = "gpuward: ";
    size_t length = strlen(line);
    va_list arguments;

    va_start(arguments, fmt);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): wrong when several files are checked
    vsnprintf(line + length, sizeof(line) - length - 1, fmt, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    if (write(STDERR_FILENO, line, length) < 0)
        return; /* there is nobody to tell */
}

struct said_bytes say_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    struct said_bytes said;
    size_t unit = 0;

    while (value >= 1024) {
        value /= 1024;
        unit++;
    }

    int decimals = 2;
    if (unit == 0 || value >= 100)
        decimals = 0;
    else if (value >= 10)
        decimals = 1;
    snprintf(said.text, sizeof(said.text), "%.*f %s", decimals, value, units[unit]);
    return said;
}
