#include "runtime/python/codes.h"

#include "base/reader.h"

struct python_code {
    bool is_whole;
    uint8_t minor_version;
    uint32_t first_line;
    uint32_t received[PYTHON_PART_COUNT];
    struct buffer parts[PYTHON_PART_COUNT]; /* the names in UTF-8 */
};

void python_codes_deinit(struct python_codes *codes)
{
    MAP_EACH (entry, &codes->by_id) {
        struct python_code *code = entry->pointer;

        for (size_t part = 0; part < PYTHON_PART_COUNT; part++)
            buffer_deinit(&code->parts[part]);
        free(code);
    }
    map_deinit(&codes->by_id);
    codes->memory = 0;
}

static void append_character(struct buffer *text, uint32_t character)
{
    /* Python keeps a byte of a path that is not UTF-8 as one of these surrogates. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        buffer_append_byte(text, (uint8_t)character);
        return;
    }

    unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

    buffer_append_byte(text, (uint8_t)(0xff80U >> more | character >> 6 * more));
    while (more--)
        buffer_append_byte(text, 0x80 | (character >> 6 * more & 0x3f));
}

void python_codes_add(struct python_codes *codes, const struct python_chunk *chunk, size_t size)
{
    if (chunk->part >= PYTHON_PART_COUNT || chunk->size > size || chunk->id == MAP_NO_KEY)
        return;

    struct map_entry *entry = map_insert(&codes->by_id, chunk->id);

    if (!entry->pointer)
        entry->pointer = xcalloc(1, sizeof(struct python_code));

    struct python_code *code = entry->pointer;
    struct buffer *part = &code->parts[chunk->part];
    struct reader data = reader_of(chunk->data, chunk->size, HOST_IS_BIG_ENDIAN);

    /* Two threads may describe it at once. */
    if (code->is_whole || chunk->offset != code->received[chunk->part])
        return;
    if (chunk->part == PYTHON_LINES)
        buffer_append(part, chunk->data, chunk->size);
    while (chunk->part != PYTHON_LINES && chunk->width && reader_left(&data))
        append_character(part, (uint32_t)reader_uint(&data, chunk->width));
    buffer_string(part);
    code->received[chunk->part] += chunk->size;
    code->minor_version = chunk->minor_version;
    code->first_line = chunk->first_line;
    code->is_whole = chunk->is_last && code->parts[PYTHON_FILE].data;
    codes->memory += sizeof(*code) + chunk->size;
}

/* 3.9's `co_lnotab`: pairs of steps in bytes and in lines. */
static uint32_t line_in_3_9(struct reader *table, uint32_t line, uint64_t offset)
{
    for (uint64_t start = 0; reader_left(table) && (start += reader_u8(table)) <= offset;)
        line += (uint32_t)(int8_t)reader_u8(table);
    return line;
}

/* 3.10's `co_linetable`: pairs of a range's size in bytes and the step to its line. */
static uint32_t line_in_3_10(struct reader *table, uint32_t line, uint64_t offset)
{
    for (uint64_t end = 0; end <= offset;) {
        end += reader_u8(table);

        int8_t step = (int8_t)reader_u8(table);

        if (table->failed)
            return 0;
        line += step == INT8_MIN ? 0 : (uint32_t)step;
    }
    return line;
}

static uint32_t read_line_step(struct reader *table)
{
    uint32_t value = 0;
    uint8_t byte = 0x40;

    for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6) {
        byte = reader_u8(table);
        value |= (byte & 0x3fU) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* The table of locations since 3.11. Only the first byte of an entry has its top bit set. Code with
 * no line of its own gets the one before. */
static uint32_t line_in_3_11(struct reader *table, uint32_t line, uint64_t index)
{
    enum {
        SAME_LINE = 10,
        NO_COLUMNS = 13,
        LONG_FORM = 14
    };

    for (uint64_t end = 0; end <= index;) {
        uint8_t byte = reader_u8(table);
        unsigned form = byte >> 3 & 0xf;

        if (table->failed)
            return 0;
        if (!(byte & 0x80))
            continue;
        end += (byte & 7U) + 1;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_line_step(table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
    }
    return line;
}

static uint32_t line_of(const struct python_code *code, uint64_t place)
{
    const struct buffer *lines = &code->parts[PYTHON_LINES];
    struct reader table = reader_of(lines->data, lines->size, false);

    if (!place)
        return code->first_line;
    if (code->minor_version == 9)
        return line_in_3_9(&table, code->first_line, place - 1);
    if (code->minor_version == 10)
        return line_in_3_10(&table, code->first_line, (place - 1) * 2);
    return line_in_3_11(&table, code->first_line, place - 1);
}

bool python_codes_find(const struct python_codes *codes, uint64_t frame,
                       struct python_position *position)
{
    const struct python_code *code = map_get_pointer(&codes->by_id, python_frame_id(frame));

    if (!code || !code->is_whole)
        return false;
    if (position)
        *position = (struct python_position){(const char *)code->parts[PYTHON_NAME].data,
                                             (const char *)code->parts[PYTHON_FILE].data,
                                             line_of(code, frame % (1U << PYTHON_PLACE_BITS))};
    return true;
}

bool python_codes_is_trampoline(const struct python_codes *codes, uint64_t frame)
{
    const struct python_code *code = map_get_pointer(&codes->by_id, python_frame_id(frame));

    return code && code->is_whole && !code->first_line &&
           strcmp((const char *)code->parts[PYTHON_FILE].data, "__init__") == 0;
}
