/* A libFuzzer target for ClickHouse's replies. Two bytes give the size of the rows of `stacks`, and
 * the rest are rows of `frames`. */
#include "base/reader.h"
#include "fleet/clickhouse/name_reader.h"
#include "fleet/clickhouse/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_profile(const struct profile *profile)
{
    VECTOR_EACH (sum, &profile->new_samples) {
        if (sum->thread >= profile->threads.count)
            abort();
        for (uint32_t at = sum->stack; at; at = profile->stacks.items[at].caller) {
            const struct frame *frame = &profile->frames.items[profile->stacks.items[at].frame];

            if (frame->kind >= FRAME_KIND_COUNT || frame->object >= profile->objects.count ||
                frame->location >= profile->locations.count)
                abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_of(data, size, false);
    struct reader first = reader_slice(&input, reader_u16(&input));
    CLEANUP(profile_deinit) struct profile profile;
    CLEANUP(name_reader_deinit) struct name_reader names = {.profile = &profile};
    SCOPED_NATIVE_ROWS(stacks);
    SCOPED_NATIVE_ROWS(frames);

    profile_init(&profile);
    if (!native_decode(first.at, reader_left(&first), TABLE_STACKS.columns, &stacks) &&
        stacks.count)
        abort();
    if (!native_decode(input.at, reader_left(&input), TABLE_FRAMES.columns, &frames) &&
        frames.count)
        abort();
    name_reader_add_sum(&names, size, (struct sample){0});
    for (size_t row = 0; row < stacks.count; row++)
        name_reader_add_sum(&names, native_number(&stacks, row, STACKS_ID), (struct sample){0});
    name_reader_take_stacks(&names, &stacks);
    name_reader_take_frames(&names, &frames);
    name_reader_finish(&names);
    check_profile(&profile);
    return 0;
}
