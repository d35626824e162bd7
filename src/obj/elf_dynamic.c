#include "obj/elf_dynamic.h"

#include "base/map.h"
#include "base/reader.h"

static const size_t DYNAMIC_LIMIT = 64 * KIB;
static const size_t HASH_TABLE_LIMIT = 4 * MIB;

static uint64_t tag_value(const struct map *tags, uint64_t tag)
{
    const struct map_entry *entry = map_find(tags, tag);

    return entry ? entry->number : 0;
}

static bool tag_offset(const struct elf_file *file, const struct map *tags, uint64_t tag,
                       uint64_t *offset)
{
    return map_find(tags, tag) && elf_file_offset_of(file, tag_value(tags, tag), offset);
}

/* The table states no count: the last symbol is at the end of the chain that starts last. */
static uint64_t count_within(const struct elf_file *file, uint64_t offset, size_t limit)
{
    SCOPED_BUFFER(bytes);
    uint64_t left = offset < file->size ? file->size - offset : 0;

    if (!elf_file_load(file, offset, left < limit ? left : limit, &bytes))
        return 0;

    struct reader reader = reader_of(bytes.data, bytes.size, file->big_endian);
    uint32_t bucket_count = reader_u32(&reader);
    uint64_t first_hashed = reader_u32(&reader);
    uint64_t filter_words = reader_u32(&reader);
    uint64_t last = 0;

    reader_bytes(&reader, 4 + filter_words * (file->is_64_bit ? 8 : 4));
    for (uint32_t i = 0; i < bucket_count && !reader.failed; i++) {
        uint32_t chain_start = reader_u32(&reader);

        last = chain_start > last ? chain_start : last;
    }
    if (last < first_hashed)
        return reader.failed ? 0 : first_hashed;
    reader_bytes(&reader, (last - first_hashed) * 4);
    while (!(reader_u32(&reader) & 1) && !reader.failed)
        last++;
    return reader.failed ? 0 : last + 1;
}

/* Nor does it state its size, and most are small. */
static uint64_t count_by_gnu_hash(const struct elf_file *file, uint64_t offset)
{
    uint64_t count = 0;

    for (size_t limit = HASH_TABLE_LIMIT / 64; !count && limit <= HASH_TABLE_LIMIT; limit *= 2)
        count = count_within(file, offset, limit);
    return count;
}

static uint64_t count_symbols(const struct elf_file *file, const struct map *tags)
{
    uint64_t offset;
    uint8_t header[8];

    if (tag_offset(file, tags, DT_HASH, &offset) &&
        elf_file_read(file, offset, header, sizeof(header))) {
        struct reader chain_count = reader_of(header + 4, 4, file->big_endian);

        return reader_u32(&chain_count);
    }
    return tag_offset(file, tags, DT_GNU_HASH, &offset) ? count_by_gnu_hash(file, offset) : 0;
}

void elf_dynamic_read(const struct elf_file *file, struct elf_dynamic *dynamic)
{
    SCOPED_BUFFER(bytes);
    SCOPED_MAP(tags);
    const struct elf_segment *segment = elf_file_segment(file, PT_DYNAMIC);
    size_t word = file->is_64_bit ? 8 : 4;

    *dynamic = (struct elf_dynamic){.symbols.type = SHT_DYNSYM};
    if (!segment || segment->file_size > DYNAMIC_LIMIT ||
        !elf_file_load(file, segment->offset, segment->file_size, &bytes))
        return;

    struct reader reader = reader_of(bytes.data, bytes.size, file->big_endian);

    for (uint64_t tag; (tag = reader_uint(&reader, word)) != DT_NULL && tag != MAP_NO_KEY;)
        map_insert(&tags, tag)->number = reader_uint(&reader, word);
    if (tag_offset(file, &tags, DT_SYMTAB, &dynamic->symbols.offset))
        dynamic->symbols.size = count_symbols(file, &tags) * tag_value(&tags, DT_SYMENT);
    if (tag_offset(file, &tags, DT_STRTAB, &dynamic->strings.offset))
        dynamic->strings.size = tag_value(&tags, DT_STRSZ);
    if (tag_offset(file, &tags, DT_JMPREL, &dynamic->plt_relocations.offset))
        dynamic->plt_relocations.size = tag_value(&tags, DT_PLTRELSZ);
    dynamic->plt_relocations.type = tag_value(&tags, DT_PLTREL) == DT_RELA ? SHT_RELA : SHT_REL;
}
