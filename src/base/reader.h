/* The one way to read binary input. A read past the end returns zero and sets `failed`, which
 * stays set, so a parser checks once after a group of reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct reader {
    const uint8_t *start;
    const uint8_t *at;
    const uint8_t *end;
    bool big_endian;
    bool failed;
};

static inline struct reader reader_of(const void *data, size_t size, bool big_endian)
{
    const uint8_t *bytes = data ? data : "";

    return (struct reader){bytes, bytes, bytes + size, big_endian, false};
}

static inline size_t reader_left(const struct reader *reader)
{
    return (size_t)(reader->end - reader->at);
}

static inline size_t reader_position(const struct reader *reader)
{
    return (size_t)(reader->at - reader->start);
}

static inline void reader_fail(struct reader *reader)
{
    reader->at = reader->end;
    reader->failed = true;
}

/* Steps over `size` bytes and returns where they start, or NULL. */
static inline const uint8_t *reader_bytes(struct reader *reader, uint64_t size)
{
    const uint8_t *bytes = reader->at;

    if (size > reader_left(reader)) {
        reader_fail(reader);
        return NULL;
    }
    reader->at += size;
    return bytes;
}

static inline void reader_seek(struct reader *reader, uint64_t position)
{
    if (reader->failed)
        return;
    reader->at = reader->start;
    reader_bytes(reader, position);
}

/* Steps over `size` bytes and returns a reader of just those. */
static inline struct reader reader_slice(struct reader *reader, uint64_t size)
{
    const uint8_t *bytes = reader_bytes(reader, size);
    struct reader slice = reader_of(bytes, bytes ? (size_t)size : 0, reader->big_endian);

    slice.failed = reader->failed;
    return slice;
}

static inline uint8_t reader_u8(struct reader *reader)
{
    const uint8_t *byte = reader_bytes(reader, 1);

    return byte ? *byte : 0;
}

#define DEFINE_READER(bits)                                                                     \
    static inline uint##bits##_t reader_u##bits(struct reader *reader)                          \
    {                                                                                           \
        uint##bits##_t value = 0;                                                               \
        const uint8_t *bytes = reader_bytes(reader, sizeof(value));                             \
        if (bytes)                                                                              \
            memcpy(&value, bytes, sizeof(value));                                               \
        return reader->big_endian == HOST_IS_BIG_ENDIAN ? value : __builtin_bswap##bits(value); \
    }
DEFINE_READER(16)
DEFINE_READER(32)
DEFINE_READER(64)
#undef DEFINE_READER

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t reader_uint(struct reader *reader, size_t size)
{
    if (size == 4)
        return reader_u32(reader);
    if (size == 8)
        return reader_u64(reader);

    const uint8_t *bytes = reader_bytes(reader, size < 8 ? size : UINT64_MAX);
    uint64_t value = 0;

    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[reader->big_endian ? i : size - 1 - i];
    return value;
}

/* LEB128. Bits beyond 64 are dropped. */
static inline uint64_t reader_leb(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;

    do {
        byte = reader_u8(reader);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

static inline uint64_t reader_uleb(struct reader *reader)
{
    return reader_leb(reader, false);
}

static inline int64_t reader_sleb(struct reader *reader)
{
    return (int64_t)reader_leb(reader, true);
}

/* A terminated string, in place. Empty on failure. */
static inline const char *reader_string(struct reader *reader)
{
    const uint8_t *terminator = memchr(reader->at, 0, reader_left(reader));

    if (!terminator) {
        reader_fail(reader);
        return "";
    }
    const char *text = (const char *)reader->at;

    reader->at = terminator + 1;
    return text;
}
