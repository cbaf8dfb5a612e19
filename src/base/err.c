#include "base/err.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void err_format(struct err *err, int code, const char *fmt, ...)
{
    va_list args;

    if (!err)
        return;
    va_start(args, fmt);
    vsnprintf(err->text, sizeof(err->text), fmt, args);
    va_end(args);
    err->code = code;
    if (code != 0)
        text_append(err->text, sizeof(err->text), ": %s", strerror(code));
}

void err_prefix(struct err *err, const char *fmt, ...)
{
    va_list args;

    if (!err)
        return;
    const struct err inner = *err;
    va_start(args, fmt);
    vsnprintf(err->text, sizeof(err->text), fmt, args);
    va_end(args);
    text_append(err->text, sizeof(err->text), ": %s", inner.text);
}
