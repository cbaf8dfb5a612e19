#include "answers.h"

#include <signal.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "slurm/conf/keyvalue.h"

/* A sleep cannot be shorter than the kernel's slack on timers. */
#define SHORTEST_SLEEP_US 200

struct answer *answers_add(struct answers *answers, const char *call, int gpu, int slice,
                           const char *with)
{
    struct answer *answer = array_push(&answers->all, &answers->count, sizeof(*answer));

    if (!answer)
        return NULL;
    answer->gpu = gpu;
    answer->slice = slice;
    text_copy(answer->call, sizeof(answer->call), call);
    text_copy(answer->with, sizeof(answer->with), with);
    return answer;
}

static int take_values(struct answer *answer, const char *list, struct err *err)
{
    for (char entry[32]; text_take_entry(&list, entry, sizeof(entry));) {
        struct reading value = text_number(entry);

        if (!value.known || answer->count == ANSWER_MAX_VALUES)
            return err_set(err, 0, "'%s' is not a number, or is one too many", entry);
        answer->values[answer->count++] = value.value;
    }
    return 0;
}

static int take_pair(const struct keyvalue *pair, void *arg, struct err *err)
{
    struct answers *answers = arg;

    if (strcasecmp(pair->key, "Answer") == 0)
        return answers_add(answers, pair->value, OF_NODE, OF_BOARD, "")
                   ? 0
                   : err_set(err, 0, "out of memory");
    if (answers->count == 0)
        return err_set(err, 0, "it does not start with Answer=, so no snapshot wrote it");

    struct answer *answer = &answers->all[answers->count - 1];
    int number = (int)MIN(text_number(pair->value).value, INT16_MAX);
    if (strcasecmp(pair->key, "On") == 0)
        answer->gpu = number;
    else if (strcasecmp(pair->key, "Slice") == 0)
        answer->slice = number;
    else if (strcasecmp(pair->key, "With") == 0)
        text_copy(answer->with, sizeof(answer->with), pair->value);
    else if (strcasecmp(pair->key, "Code") == 0)
        answer->code = (unsigned)number;
    else if (strcasecmp(pair->key, "Seconds") == 0)
        answer->seconds = strtod(pair->value, NULL);
    else if (strcasecmp(pair->key, "Hang") == 0)
        answer->hangs = true;
    else if (strcasecmp(pair->key, "Crash") == 0)
        answer->crashes = true;
    else if (strcasecmp(pair->key, "Text") == 0)
        text_copy(answer->text, sizeof(answer->text), pair->value);
    else if (strcasecmp(pair->key, "Value") == 0)
        return take_values(answer, pair->value, err);
    else
        return err_set(err, 0, "%s is not a key of an answer", pair->key);
    return 0;
}

int answers_parse(struct answers *answers, const char *text, struct err *err)
{
    return keyvalue_parse(text, take_pair, answers, err);
}

const struct answer *answers_find(const struct answers *answers, const char *call, int gpu,
                                  int slice, const char *with)
{
    for (size_t i = 0; i < answers->count; i++) {
        const struct answer *answer = &answers->all[i];

        if (answer->gpu == gpu && answer->slice == slice && strcmp(answer->call, call) == 0 &&
            strcasecmp(answer->with, with) == 0)
            return answer;
    }
    return NULL;
}

double answers_value(const struct answers *answers, const char *call, int gpu, const char *with,
                     size_t which, double fallback)
{
    const struct answer *answer = answers_find(answers, call, gpu, OF_BOARD, with);

    if (!answer || answer->code != 0 || which >= answer->count)
        return fallback;
    return (double)answer->values[which];
}

unsigned answer_act(const struct answer *answer)
{
    int64_t until_us = NEVER_US;

    if (answer->crashes)
        raise(SIGKILL);
    if (!answer->hangs)
        until_us = clock_now_us() + (int64_t)(MIN(MAX(answer->seconds, 0), 3600) * 1e6);
    while (clock_now_us() < until_us)
        if (until_us - clock_now_us() > SHORTEST_SLEEP_US)
            clock_sleep_until(until_us);
    return answer->code;
}
