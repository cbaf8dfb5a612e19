#include "record/sink.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void tee_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    const struct tee *tee = (struct tee *)sink;

    tee->first->fact(tee->first, type, body);
    tee->second->fact(tee->second, type, body);
}

static void tee_row(struct sink *sink, const struct row *row)
{
    const struct tee *tee = (struct tee *)sink;

    tee->first->row(tee->first, row);
    tee->second->row(tee->second, row);
}

struct sink *tee_init(struct tee *tee, struct sink *first, struct sink *second)
{
    *tee = (struct tee){
        .sink = {.fact = tee_fact, .row = tee_row},
        .first = first,
        .second = second,
    };
    return &tee->sink;
}

void sink_give(struct sink *sink, enum frame_type type, json_t *body)
{
    if (body)
        sink->fact(sink, type, body);
    json_decref(body);
}

void sink_series(struct sink *sink, uint32_t series, enum series_kind kind, json_t *attributes)
{
    json_t *body = json_pack("{sIss}", "id", (json_int_t)series, "kind", schemas[kind].name);

    json_object_update(body, attributes);
    json_decref(attributes);
    sink_give(sink, FRAME_SERIES, body);
}

const struct finding_words note_words = {
    .severity_key = "level",
    .names = {[SEVERITY_OK] = "info", [SEVERITY_WARN] = "warning"},
};

PRINTF(3, 0)
static json_t *note_make(enum severity level, const char *id, const char *fmt, va_list args)
{
    char text[1024];
    const struct finding note = {.id = id, .severity = level, .text = text};

    vsnprintf(text, sizeof(text), fmt, args);
    return finding_to_json(&note, &note_words);
}

void sink_note(struct sink *sink, enum severity level, const char *id, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    sink_give(sink, FRAME_NOTE, note_make(level, id, fmt, args));
    va_end(args);
}

void notes_add(json_t *list, enum severity level, const char *id, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    json_array_append_new(list, note_make(level, id, fmt, args));
    va_end(args);
}

bool note_is_warning(const json_t *note)
{
    return finding_from_json(note, &note_words).severity != SEVERITY_OK;
}

bool fact_says(const json_t *body, const char *key, const char *text)
{
    return strcmp(json_text_at(body, key), text) == 0;
}

bool facts_agree(const json_t *a, const json_t *b, const char *key)
{
    return fact_says(a, key, json_text_at(b, key));
}

int64_t fact_time_us(const json_t *body, const char *key)
{
    struct reading time = json_reading_at(body, key);

    if (!time.known || time.value > RECORD_MAX_TIME_US)
        return -1;
    return (int64_t)time.value;
}
