/* This reads a node's files again, and turns their rows into the samples of its timeline. */
#include "report/load/replay.h"

#include <errno.h>
#include <math.h>

#include "base/memory.h"

/* One series of the file being read. */
struct open_series {
    const struct timeline_series *series;
    struct timeline_series process; /* what `series` points to, if it is a process */
    json_t *about;                  /* that process's declaration */
    int64_t last_us;                /* -1 before its first row */
    struct sample_state state;
};

/* A sink that plays the files of one node, one after another. */
struct player {
    struct sink sink;
    const struct replay *replay;
    struct timeline_sink *next;
    size_t node;
    struct intervals *played; /* beside the node's series, for those that files share */

    size_t file;
    const struct part *part;
    struct idmap open; /* of struct open_series */
};

static const struct timeline_node *node_of(const struct player *player)
{
    return &player->replay->timeline.nodes[player->node];
}

/* Return the node's series that stands for this tally, or NULL if the summary left it out. */
static const struct timeline_series *series_tallied_in(const struct player *player,
                                                       const void *tally)
{
    for (size_t i = 0; i < node_of(player)->series_count; i++)
        if (player->replay->nodes[player->node].tallies[i] == tally)
            return &node_of(player)->series[i];
    return NULL;
}

/* Return the node's series that has this id in the file being read, or NULL. */
static const struct timeline_series *series_numbered(const struct player *player, struct reading id)
{
    const struct report_file *file = &player->replay->report->files[player->file];

    if (!id.known)
        return NULL;
    for (size_t i = 0; i < file->series_count; i++)
        if (file->series[i].id == id.value)
            return series_tallied_in(player, file->series[i].tally);
    return NULL;
}

/* Return the node's series for a declaration, or for a process the series of its task.  Return NULL
 * if there is none. */
static const struct timeline_series *find_series(const struct player *player, enum series_kind kind,
                                                 const json_t *about)
{
    const struct timeline_series *series;

    if (kind == SERIES_PROCESS) {
        struct reading of = json_reading_at(about, "of");

        kind = SERIES_TASK;
        if (of.known)
            series = series_numbered(player, of);
        else
            series = series_tallied_in(player, player->part->first_task);
    } else {
        series = series_numbered(player, json_reading_at(about, "id"));
    }
    if (!series || series->kind != kind)
        return NULL;
    return series;
}

/* Open each declared series that is on the timeline, and of a kind that the receiver wants. */
static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct player *player = (struct player *)sink;

    if (type != FRAME_SERIES)
        return;

    enum series_kind kind = schema_kind_named(json_text_at(body, "kind"));
    if (!(player->next->kinds & (1U << kind)))
        return;

    const struct timeline_series *series = find_series(player, kind, body);
    uint32_t id = (uint32_t)json_reading_at(body, "id").value;
    if (!series || idmap_get(&player->open, id))
        return;

    struct open_series *open = idmap_add(&player->open, id, sizeof(*open));
    if (!open)
        return;
    open->series = series;
    open->last_us = -1;
    if (kind == SERIES_TASK)
        open->last_us = fact_time_us(body, "time_us");
    if (kind == SERIES_PROCESS) {
        open->about = json_incref(body);
        open->process = *series;
        open->process.kind = kind;
        open->process.about = body;
        open->process.name = json_text_at(body, "name");
        open->series = &open->process;
    }
}

/* Narrow a sample to the time that no other file has played, and add it to `played`.  Return false
 * if none of it is left. */
static bool keep_fresh(struct intervals *played, int64_t offset_us, struct sample *sample)
{
    int64_t from_us = sample->from_us + offset_us;
    int64_t to_us = sample->to_us + offset_us;
    double fresh = intervals_outside(played, from_us, to_us);
    int64_t fresh_us = llround(fresh * (double)(to_us - from_us));

    if (fresh < 1 && intervals_outside(played, from_us, from_us + 1) > 0)
        sample_narrow(sample, sample->from_us, sample->from_us + fresh_us);
    else if (fresh < 1)
        sample_narrow(sample, sample->to_us - fresh_us, sample->to_us);
    intervals_add(played, from_us, to_us);
    return fresh > 0;
}

static int64_t clamp_us(int64_t time_us, int64_t first_us, int64_t last_us)
{
    return MAX(MIN(time_us, last_us), first_us);
}

/* Move a sample to the timeline's clock, and pass on as much of it as counts for the run. */
static void send_sample(const struct player *player, const struct timeline_series *series,
                        struct sample *sample)
{
    const struct timeline *timeline = &player->replay->timeline;
    const struct part *part = player->part;
    int64_t shift_us = part->offset_us - player->replay->report->summary->start_us;
    bool is_shared = series->step == SIZE_MAX;

    /* As in the tally, what a board drew before and after the run is not the run's. */
    if (series->kind == SERIES_GPU || (is_shared && part->role == ROLE_STEP)) {
        int64_t end_us = MAX(part->exit_us, part->start_us);

        sample_narrow(sample, clamp_us(part->start_us, sample->from_us, sample->to_us),
                      clamp_us(end_us, sample->from_us, sample->to_us));
    }
    if (is_shared &&
        !keep_fresh(&player->played[series - series->node->series], part->offset_us, sample))
        return;

    /* The file may have grown since it was summed up. */
    if (!part->exit && sample->to_us > part->last_us)
        return;
    sample->from_us = clamp_us(sample->from_us + shift_us, 0, timeline->length_us);
    sample->to_us = clamp_us(sample->to_us + shift_us, 0, timeline->length_us);
    if (!sample_is_empty(sample))
        player->next->sample(player->next, series, sample);
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct player *player = (struct player *)sink;
    struct open_series *open = idmap_get(&player->open, row->series);
    struct sample sample;

    if (!open)
        return;
    if (row->present == 0) {
        json_decref(open->about);
        idmap_remove(&player->open, row->series);
        return;
    }

    enum series_kind kind = open->series->kind;
    int64_t from_us = row->time_us;
    if (open->last_us >= 0)
        from_us = MIN(open->last_us, row->time_us);
    sample_from_row(&sample, &open->state, kind, row, from_us);
    open->last_us = row->time_us;
    if (kind == SERIES_GPU && row_get(row, GPU_CLAIM).value == CLAIM_THEIRS)
        return;
    if (open->series->step == SIZE_MAX && part_was_suspended(player->part, from_us, row->time_us))
        return;

    /* A process has no rows while it sleeps, and that is no gap. */
    int64_t interval_us =
        run_interval_after_gap_us(player->part->run, sample.to_us - sample.from_us);
    if (interval_us > 0 && kind != SERIES_PROCESS) {
        struct sample gap = sample;

        sample_narrow(&sample, sample.to_us - interval_us, sample.to_us);
        sample_narrow(&gap, gap.from_us, sample.from_us);
        sample_make_gap(&gap);
        sample.follows_gap = true;
        send_sample(player, open->series, &gap);
    }
    send_sample(player, open->series, &sample);
}

static int play_file(struct player *player, size_t file, struct err *err)
{
    struct report *report = player->replay->report;

    player->file = file;
    player->part = report->tally->parts[file];

    int result = report_reread(report, file, &player->sink, err);
    for (size_t i = 0; i < player->open.capacity; i++) {
        struct open_series *open = player->open.slots[i].value;

        if (open)
            json_decref(open->about);
    }
    idmap_free(&player->open);
    return result;
}

int replay_play(const struct timeline *timeline, size_t node, struct timeline_sink *sink,
                struct err *err)
{
    size_t series_count = timeline->nodes[node].series_count;
    struct player player = {
        .sink = {.fact = on_fact, .row = on_row},
        .replay = (const struct replay *)timeline,
        .next = sink,
        .node = node,
        .played = array_new(series_count + 1, sizeof(*player.played)),
    };
    const struct replay_node *own = &player.replay->nodes[node];
    int result = 0;

    if (!player.played)
        return err_set(err, ENOMEM, "cannot read the recording");
    for (size_t i = 0; i < own->file_count; i++) {
        result = play_file(&player, own->files[i], err);
        if (result != 0)
            break;
    }
    for (size_t i = 0; i < series_count; i++)
        intervals_free(&player.played[i]);
    free(player.played);
    return result;
}
