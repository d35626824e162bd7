/* What the encoder and the decoder of streams share. docs/stream.md is the specification.
 *
 * A batch is a series of range-coded numbers. A row is defined where it is first referred to, so
 * both ends meet the fields in the same order, and a row can only refer to earlier ones. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"
#include "wire/stack_model.h"

/* Each has a number model of its own. */
enum stream_field {
    FIELD_ITEM,
    FIELD_FACT,
    FIELD_FACT_VALUE,
    FIELD_RENAMED,
    FIELD_ROW, /* of objects, threads, events and sources */
    FIELD_FUNCTION_NAMING,
    FIELD_FUNCTION_OBJECT,
    FIELD_FUNCTION_NAME,
    FIELD_FUNCTION_OFFSET,
    FIELD_INLINED_INTO,
    FIELD_FUNCTION,
    FIELD_FILE,
    FIELD_LINE,
    FIELD_RELATIVE_PART,
    FIELD_NEAR_LIKENESS,
    FIELD_NEAR_ADDRESS,
    FIELD_FAR_LIKENESS,
    FIELD_FAR_ADDRESS,
    FIELD_FRAME_KIND,
    FIELD_FRAME_OBJECT,
    FIELD_LOCATION,
    FIELD_SOURCE,
    FIELD_LACKS_STACK,
    FIELD_PERIOD,
    FIELD_TIME,
    STREAM_FIELD_COUNT,
};

/* The same at both ends, after each field. */
struct stream_models {
    struct range_coder coder;
    struct number_model fields[STREAM_FIELD_COUNT];
    struct stack_model stacks;
};

/* Each numbers its rows from 1, in the order in which their definitions end. 0 is "none". */
enum stream_table {
    TABLE_STRINGS,
    TABLE_OBJECTS,
    TABLE_FUNCTIONS,
    TABLE_LOCATIONS,
    TABLE_FRAMES,
    TABLE_THREADS,
    TABLE_EVENTS,
    STREAM_TABLE_COUNT,
};

enum stream_item {
    ITEM_SAMPLE,
    ITEM_END,
    ITEM_RENAME,
    ITEM_JUMP, /* to another sample's number */
    FACT_STARTED,
    FACT_DURATION,
    FACT_LOST,
    FACT_COUNTER,
    FACT_PROPERTY,
    FACT_NOTICE,
    FACT_PROBLEM,
};

enum function_naming {
    NAMED_BY_SYMBOL,
    NAMED_BY_STAND_IN,
    NAMED_BY_OFFSET, /* as `profile_unnamed_function` does it */
};

/* How a new frame differs from its relative. */
enum {
    DIFFERS_IN_LOCATION = 1,
    DIFFERS_IN_ORIGIN = 2, /* its kind, variant or object */
};

enum {
    DEFINITION_FOLLOWS = 0, /* any other reference is a row's number plus one */

    BATCH_TEXT_LIMIT = 8 << 20, /* unpacked */
    BATCH_STEP_LIMIT = 1 << 20, /* items, and frames of stacks */
    BATCH_SAMPLE_LIMIT = 16384,
    BATCH_FACT_LIMIT = 4096,
    STREAM_STRING_LIMIT = 16384,
    STREAM_INLINE_LIMIT = 1024,
};

/* A thread and an event. Its samples mostly have one period, and come that far apart. */
struct stream_source {
    uint32_t thread;
    uint32_t event;
    uint64_t period;
    uint64_t time_us;
};

static inline uint64_t source_expected_us(const struct stream_source *source)
{
    return source->time_us + source->period / NS_PER_US;
}

/* Differences modulo 2^64, such that small ones of either sign are small. */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}
