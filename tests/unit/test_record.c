#include "support.h"

#include "record/decoder.h"
#include "record/encoder.h"

enum { ROWS = 100, ROWS_PER_FRAME = 10 };

struct collector {
    struct sink sink;
    struct row rows[ROWS + 1];
    size_t row_count, series_count;
    struct decoder_damage damage;
};

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    ((struct collector *)sink)->series_count += type == FRAME_SERIES;
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct collector *collector = (struct collector *)sink;

    assert_true(collector->row_count <= ROWS);
    collector->rows[collector->row_count++] = *row;
}

static const struct collector *decode(const char *data, size_t size, size_t piece)
{
    static struct collector collector;
    struct decoder decoder;

    collector = (struct collector){.sink = {on_fact, on_row}};
    decoder_init(&decoder, &collector.sink);
    for (size_t at = 0; at < size; at += piece)
        decoder_feed(&decoder, data + at, MIN(piece, size - at));
    decoder_finish(&decoder);
    collector.damage = decoder.damage;
    return &collector;
}

/* Values that rise, fall, wrap and go missing. */
static struct row row_number(uint64_t n)
{
    struct row row = {.series = 7, .time_us = 5000000 + (int64_t)n * 100000};

    row_set(&row, TRAFFIC_IN_BYTES, reading_of(n * n));
    row_set(&row, TRAFFIC_OUT_BYTES, (struct reading){n % 3 != 0, n % 2 ? UINT64_MAX - n : 0});
    return row;
}

static void assert_is_row(const struct row *got)
{
    const struct row want = row_number((uint64_t)(got->time_us - 5000000) / 100000);

    assert_int_equal(got->time_us, want.time_us);
    assert_int_equal(got->present, want.present);
    for (size_t i = 0; i < TRAFFIC_CHANNEL_COUNT; i++)
        assert_int_equal(row_get(got, i).value, row_get(&want, i).value);
}

static struct buf encode(void)
{
    struct encoder encoder;

    encoder_init(&encoder);
    sink_series(&encoder.sink, 7, SERIES_TRAFFIC, json_object());
    for (uint64_t n = 0; n < ROWS; n++) {
        const struct row row = row_number(n);

        encoder.sink.row(&encoder.sink, &row);
        if (n % ROWS_PER_FRAME == ROWS_PER_FRAME - 1)
            encoder_flush(&encoder);
        if (n == ROWS_PER_FRAME - 1)
            encoder_repeat_declarations(&encoder);
    }

    struct buf out = encoder.out;
    encoder.out = (struct buf){0};
    encoder_free(&encoder);
    return out;
}

static void rows_come_back_whatever_the_size_of_reads(void **state)
{
    AUTO_BUF struct buf file = encode();

    for (size_t piece = 1; piece < 2 * file.size; piece *= 3) {
        const struct collector *got = decode(file.data, file.size, piece);

        assert_int_equal(got->row_count, ROWS);
        assert_int_equal(got->series_count, 1);
        assert_int_equal(got->damage.lost_frames + got->damage.skipped_bytes, 0);
        for (size_t i = 0; i < ROWS; i++)
            assert_is_row(&got->rows[i]);
    }
}

static void damage_to_any_byte_costs_one_frame_of_rows(void **state)
{
    AUTO_BUF struct buf file = encode();

    for (size_t at = 0; at < file.size; at++) {
        file.data[at] ^= 0x10;

        const struct collector *got = decode(file.data, file.size, 4096);
        assert_true(got->row_count >= ROWS - ROWS_PER_FRAME && got->row_count <= ROWS);
        for (size_t i = 0; i < got->row_count; i++)
            assert_is_row(&got->rows[i]);
        if (got->rows[got->row_count - 1].time_us == row_number(ROWS - 1).time_us)
            assert_int_equal(got->damage.lost_frames, 1);
        file.data[at] ^= 0x10;
    }
}

static void a_tail_cut_anywhere_leaves_whole_frames_and_no_damage(void **state)
{
    AUTO_BUF struct buf file = encode();

    for (size_t size = 0; size < file.size; size++) {
        const struct collector *got = decode(file.data, size, 4096);

        assert_int_equal(got->row_count % ROWS_PER_FRAME, 0);
        assert_int_equal(got->damage.lost_frames + got->damage.skipped_bytes, 0);
    }
    assert_int_equal(decode(file.data, file.size - 1, 4096)->row_count, ROWS - ROWS_PER_FRAME);
}

static void frames_written_twice_count_once(void **state)
{
    AUTO_BUF struct buf file = encode();
    AUTO_BUF struct buf again = encode();

    buf_append(&file, again.data, again.size);
    assert_int_equal(decode(file.data, file.size, 4096)->row_count, ROWS);
}

static void what_a_later_release_adds_is_skipped(void **state)
{
    static const struct {
        uint8_t type;
        const char *payload;
    } frames[] = {
        {200, "a frame of a new type"},
        {FRAME_LAYOUT, "{\"kind\":\"fan\",\"channels\":[{\"name\":\"speed\",\"unit\":\"Hz\"}]}"},
        {FRAME_LAYOUT, "{\"kind\":\"meter\",\"channels\":[{\"name\":\"new\",\"unit\":\"V\"},{"
                       "\"name\":\"energy\",\"unit\":\"mJ\"}]}"},
        {FRAME_SERIES, "{\"id\":1,\"kind\":\"fan\"}"},
        {FRAME_SERIES, "{\"id\":2,\"kind\":\"meter\",\"colour\":\"red\"}"},
        {FRAME_ROWS, "\x01\x02\x01\x01\x08" /* the fan */ "\x02\x02\x03\x03\x0a\x0c"},
    };
    AUTO_BUF struct buf file = {0};

    for (uint32_t i = 0; i < COUNT_OF(frames); i++)
        frame_append(&file, &(struct frame){frames[i].type, i, (const uint8_t *)frames[i].payload,
                                            strlen(frames[i].payload)});

    const struct collector *got = decode(file.data, file.size, 4096);
    assert_int_equal(got->damage.lost_frames, 0);
    assert_int_equal(got->row_count, 1);
    assert_int_equal(got->rows[0].time_us, 2);
    assert_int_equal(got->rows[0].present, 1 << METER_ENERGY_MJ);
    assert_int_equal(got->rows[0].values[METER_ENERGY_MJ], 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_back_whatever_the_size_of_reads),
        cmocka_unit_test(damage_to_any_byte_costs_one_frame_of_rows),
        cmocka_unit_test(a_tail_cut_anywhere_leaves_whole_frames_and_no_damage),
        cmocka_unit_test(frames_written_twice_count_once),
        cmocka_unit_test(what_a_later_release_adds_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
