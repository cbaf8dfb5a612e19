#include "cli/logs.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/sensor.h"

enum { GPU_MODEL, COLUMNS, INTERVAL, GPUS };

static void show_progress(const char *path, double fraction)
{
    AUTO_BUF struct buf line = {0};

    buf_puts(&line, "Converting ");
    escape_terminal(&line, basename(path), PAGE_COLUMNS / 2);
    if (!isnan(fraction))
        buf_printf(&line, ": %s", units_percent(fraction).text);
    cli_progress(buf_text(&line));
}

void cli_warn(const char *text)
{
    cli_progress(NULL);
    cli_say("warning: %s", text);
}

int cli_log_options(const struct cli_call *call, size_t first, struct import_options *options)
{
    const char *const *values = call->values + first;
    struct reading gpus = text_number(text_or(values[GPUS], ""));
    struct err err;

    options->gpu_model = values[GPU_MODEL];
    options->columns = values[COLUMNS];
    options->gpus = gpus.value;
    options->progress = show_progress;
    if (values[INTERVAL]) {
        if (units_parse_duration(values[INTERVAL], &options->interval_us, &err) != 0)
            return cli_usage_error(call, "--interval: %s", err.text);
        if (options->interval_us < MS_US || options->interval_us > 86400 * SECOND_US)
            return cli_usage_error(call, "--interval must be from 1ms to 24h");
    }
    if (values[GPUS] && (!gpus.known || gpus.value < 1 || gpus.value > GPU_MAX))
        return cli_usage_error(call, "--gpus must be a number from 1 to %d", GPU_MAX);
    if (values[GPU_MODEL] && sensor_family_of_model(values[GPU_MODEL]) == SENSOR_NONE)
        cli_say(
            "warning: '%s' is no GPU model that we know, so its sensor's timing is assumed. Name "
            "the model, as in A100, or its generation, as in Ampere",
            values[GPU_MODEL]);
    return 0;
}
