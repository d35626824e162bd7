/* "Exception Handling ABI for the Arm Architecture", sections 6 and 7. */
#include "obj/exception_index.h"

#include "base/reader.h"

enum {
    ENTRY_SIZE = 8,
    CANNOT_UNWIND = 1
};

static const size_t INDEX_LIMIT = 8 * MIB;
static const uint32_t IS_COMPACT = 0x80000000;

void exception_index_deinit(struct exception_index *index)
{
    buffer_deinit(&index->entries);
}

/* A signed offset of 31 bits from the word's own address. */
static uint32_t relative_to(uint64_t place, uint32_t word)
{
    return (uint32_t)place + (uint32_t)((int32_t)(word << 1) >> 1);
}

static uint32_t index_word(const struct exception_index *index, const struct elf_file *file,
                           size_t position)
{
    struct reader reader = reader_of(index->entries.data, index->entries.size, file->big_endian);

    reader_seek(&reader, position);
    return reader_u32(&reader);
}

static bool read_word(const struct elf_file *file, uint64_t address, uint32_t *word)
{
    uint8_t bytes[sizeof(*word)];
    struct reader reader = reader_of(bytes, sizeof(bytes), file->big_endian);
    uint64_t offset;

    if (!elf_file_offset_of(file, address, &offset) ||
        !elf_file_read(file, offset, bytes, sizeof(bytes)))
        return false;
    *word = reader_u32(&reader);
    return true;
}

static void append_bytes(struct exception_code *code, uint32_t word, unsigned count)
{
    while (count--)
        code->bytes[code->size++] = (uint8_t)(word >> 8 * count);
}

static bool read_table_entry(const struct elf_file *file, uint64_t address,
                             struct exception_code *code)
{
    uint32_t word;
    uint32_t more_words = 0;

    if (!read_word(file, address, &word))
        return false;
    if (!(word & IS_COMPACT)) {
        /* A language's own routine. Those of GCC, LLVM and Rust all go on in this way. */
        address += sizeof(word);
        if (!read_word(file, address, &word))
            return false;
        more_words = word >> 24;
        append_bytes(code, word, 3);
    } else if (word >> 24 == 0x80) {
        append_bytes(code, word, 3);
    } else if (word >> 24 <= 0x82) {
        more_words = word >> 16 & 0xff;
        append_bytes(code, word, 2);
    } else {
        return false;
    }
    for (; more_words; more_words--) {
        address += sizeof(word);
        if (code->size + sizeof(word) > EXCEPTION_CODE_LIMIT || !read_word(file, address, &word))
            return false;
        append_bytes(code, word, sizeof(word));
    }
    return true;
}

bool exception_index_find(struct exception_index *index, const struct elf_file *file,
                          uint64_t address, struct exception_code *code)
{
    const struct elf_segment *segment = elf_file_segment(file, PT_ARM_EXIDX);
    size_t low = 0;

    if (file->machine != EM_ARM || !segment || segment->file_size > INDEX_LIMIT)
        return false;
    if (!index->is_loaded)
        elf_file_load(file, segment->offset, segment->file_size, &index->entries);
    index->is_loaded = true;
    for (size_t high = index->entries.size / ENTRY_SIZE; low < high;) {
        size_t middle = (low + high) / 2;
        size_t at = middle * ENTRY_SIZE;

        if ((relative_to(segment->address + at, index_word(index, file, at)) & ~1U) <= address)
            low = middle + 1;
        else
            high = middle;
    }

    size_t position = low * ENTRY_SIZE - sizeof(uint32_t);
    uint32_t word = low ? index_word(index, file, position) : CANNOT_UNWIND;

    code->size = 0;
    if (word == CANNOT_UNWIND)
        return false;
    if (!(word & IS_COMPACT))
        return read_table_entry(file, relative_to(segment->address + position, word), code);
    append_bytes(code, word, 3);
    return word >> 24 == 0x80;
}
