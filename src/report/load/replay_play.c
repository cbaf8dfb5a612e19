/* From a node's files to the samples of its timeline. */
#include "report/load/replay.h"

#include <errno.h>
#include <math.h>

#include "base/memory.h"

/* One series of the file being read. */
struct voice {
    const struct timeline_series *series;
    struct timeline_series process; /* what `series` points to, if it is one */
    json_t *about;                  /* of that */
    int64_t last_us;                /* -1 before its first row */
    struct sample_state state;
};

struct player {
    struct sink sink;
    const struct replay *replay;
    struct timeline_sink *next;
    size_t node;
    struct intervals *played; /* beside the node's series, for those that files share */

    size_t file;
    const struct part *part;
    struct idmap voices;
};

static const struct timeline_node *node_of(const struct player *player)
{
    return &player->replay->timeline.nodes[player->node];
}

static const struct timeline_series *series_tallied_in(const struct player *player,
                                                       const void *tally)
{
    for (size_t i = 0; i < node_of(player)->series_count; i++)
        if (player->replay->nodes[player->node].tallies[i] == tally)
            return &node_of(player)->series[i];
    return NULL;
}

static const struct timeline_series *series_numbered(const struct player *player, struct reading id)
{
    const struct report_file *file = &player->replay->report->files[player->file];

    for (size_t i = 0; id.known && i < file->series_count; i++)
        if (file->series[i].id == id.value)
            return series_tallied_in(player, file->series[i].tally);
    return NULL;
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct player *player = (struct player *)sink;
    enum series_kind kind = schema_kind_named(json_text_at(body, "kind"));
    struct reading id = json_reading_at(body, "id"), of = json_reading_at(body, "of");

    if (type != FRAME_SERIES || !(player->next->kinds >> kind & 1))
        return;

    const struct timeline_series *series =
        kind != SERIES_PROCESS ? series_numbered(player, id)
        : of.known             ? series_numbered(player, of)
                               : series_tallied_in(player, player->part->first_task);
    struct voice *voice;
    if (!series || series->kind != (kind == SERIES_PROCESS ? SERIES_TASK : kind) ||
        idmap_get(&player->voices, (uint32_t)id.value) ||
        !(voice = idmap_add(&player->voices, (uint32_t)id.value, sizeof(*voice))))
        return;
    voice->series = series;
    voice->last_us = kind == SERIES_TASK ? fact_time_us(body, "time_us") : -1;
    if (kind == SERIES_PROCESS) {
        voice->series = &voice->process;
        voice->process = *series;
        voice->process.kind = kind;
        voice->process.about = voice->about = json_incref(body);
        voice->process.name = json_text_at(body, "name");
    }
}

/* Leave out what another file has played already. */
static bool keep_fresh(struct intervals *played, struct sample *sample)
{
    int64_t from_us = sample->from_us, to_us = sample->to_us;
    double fresh = intervals_outside(played, from_us, to_us);
    int64_t fresh_us = llround(fresh * (double)(to_us - from_us));

    if (fresh < 1 && intervals_outside(played, from_us, from_us + 1) > 0)
        sample_narrow(sample, from_us, from_us + fresh_us);
    else if (fresh < 1)
        sample_narrow(sample, to_us - fresh_us, to_us);
    intervals_add(played, from_us, to_us);
    return fresh > 0;
}

static int64_t between(int64_t time_us, int64_t first_us, int64_t last_us)
{
    return MAX(MIN(time_us, last_us), first_us);
}

static void send(const struct player *player, const struct timeline_series *series,
                 struct sample *sample)
{
    const struct timeline *timeline = &player->replay->timeline;
    const struct part *part = player->part;
    int64_t shift_us = part->node->offset_us - player->replay->report->summary->start_us;
    bool is_shared = series->step == SIZE_MAX;

    /* As in the tally, what a board drew before and after the run is not the run's. */
    if (series->kind == SERIES_GPU || (is_shared && part->role == ROLE_STEP))
        sample_narrow(sample, between(part->start_us, sample->from_us, sample->to_us),
                      between(MAX(part->exit_us, part->start_us), sample->from_us, sample->to_us));
    if (is_shared && !keep_fresh(&player->played[series - series->node->series], sample))
        return;

    /* The file may have grown since it was summed up. */
    if (!part->exit && sample->to_us > part->last_us)
        return;
    sample->from_us = between(sample->from_us + shift_us, 0, timeline->length_us);
    sample->to_us = between(sample->to_us + shift_us, 0, timeline->length_us);
    if (!sample_is_empty(sample))
        player->next->sample(player->next, series, sample);
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct player *player = (struct player *)sink;
    struct voice *voice = idmap_get(&player->voices, row->series);
    struct sample sample;

    if (voice && row->present == 0) {
        json_decref(voice->about);
        idmap_remove(&player->voices, row->series);
    }
    if (!voice || row->present == 0)
        return;

    enum series_kind kind = voice->series->kind;
    sample_from_row(&sample, &voice->state, kind, row,
                    voice->last_us < 0 ? row->time_us : MIN(voice->last_us, row->time_us));
    voice->last_us = row->time_us;
    if (kind == SERIES_GPU && row_get(row, GPU_CLAIM).value == CLAIM_THEIRS)
        return;

    int64_t interval_us =
        run_interval_after_gap_us(player->part->run, sample.to_us - sample.from_us);
    if (interval_us > 0 && kind != SERIES_PROCESS) { /* which has no rows while it sleeps */
        struct sample gap = sample;

        sample_narrow(&sample, sample.to_us - interval_us, sample.to_us);
        sample_narrow(&gap, gap.from_us, sample.from_us);
        sample_make_gap(&gap);
        sample.follows_gap = true;
        send(player, voice->series, &gap);
    }
    send(player, voice->series, &sample);
}

static int play_file(struct player *player, size_t file, struct err *err)
{
    struct report *report = player->replay->report;

    player->file = file;
    player->part = report->tally->parts[file];

    int result = report_reread(report, file, &player->sink, err);
    for (size_t i = 0; i < player->voices.capacity; i++)
        if (player->voices.slots[i].value)
            json_decref(((struct voice *)player->voices.slots[i].value)->about);
    idmap_free(&player->voices);
    return result;
}

int replay_play(const struct timeline *timeline, size_t node, struct timeline_sink *sink,
                struct err *err)
{
    size_t series_count = timeline->nodes[node].series_count;
    struct player player = {
        .sink = {on_fact, on_row},
        .replay = (const struct replay *)timeline,
        .next = sink,
        .node = node,
        .played = array_new(series_count + 1, sizeof(*player.played)),
    };
    const struct replay_node *own = &player.replay->nodes[node];
    int result = 0;

    if (!player.played)
        return err_set(err, ENOMEM, "cannot read the recording");
    for (size_t i = 0; i < own->file_count && result == 0; i++)
        result = play_file(&player, own->files[i], err);
    for (size_t i = 0; i < series_count; i++)
        intervals_free(&player.played[i]);
    free(player.played);
    return result;
}
