#include "obj/frame_info.h"

enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_TABLE = 0x30,
    POINTER_BASE_MASK = 0x70,
};

enum {
    PAGE_ROWS = 256,
    WINDOW_SIZE = 4096,
    RECORD_SIZE_LIMIT = 4 * 1024 * 1024,
    ROW_LIMIT = 8 * 1024 * 1024,
    /* How many damaged or empty entries in a row a search steps over. */
    SKIP_LIMIT = 64,
};

struct index_row {
    uint64_t start;
    uint64_t offset; /* of the entry, in the file */
};

struct common_entry {
    uint64_t offset; /* 0 until one is loaded */
    struct frame_entry shared;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    struct buffer instructions;
};

struct frame_info {
    struct elf_file *file;
    const struct elf_section *debug_frame;

    /* The index is the linker's table, read a page at a time, or else the result of a scan. */
    size_t row_count;
    uint64_t table_offset;
    uint64_t table_base;
    VECTOR(struct index_row *) pages;
    VECTOR(struct index_row) scanned;

    struct buffer window;
    uint64_t window_offset;
    struct common_entry common;
    struct common_entry previous_common; /* C++ functions go back and forth between two */
};

/* A common entry or a function's entry, after its length and id. */
struct record {
    struct reader body;
    uint64_t body_offset;
    uint64_t next_offset;
    bool is_common;
    uint64_t common_offset;
};

static struct reader bytes_at(struct frame_info *info, uint64_t offset, uint64_t size)
{
    uint64_t skip = offset - info->window_offset;

    if (skip > info->window.size || size > info->window.size - skip) {
        uint64_t left = offset < info->file->size ? info->file->size - offset : 0;
        uint64_t usual = left < WINDOW_SIZE ? left : WINDOW_SIZE;

        info->window_offset = offset;
        skip = 0;
        elf_file_load(info->file, offset, size > usual ? size : usual, &info->window);
    }

    struct reader window = reader_of(info->window.data, info->window.size, info->file->big_endian);

    reader_seek(&window, skip);
    return reader_slice(&window, size);
}

static bool read_record(struct frame_info *info, uint64_t offset, struct record *record)
{
    const struct elf_section *debug = info->debug_frame;
    bool is_debug = debug && offset - debug->offset < debug->size;
    struct reader header = bytes_at(info, offset, 8);
    uint32_t length = reader_u32(&header);
    uint32_t id = reader_u32(&header);

    if (length < 4 || length > RECORD_SIZE_LIMIT)
        return false;
    record->is_common = id == (is_debug ? UINT32_MAX : 0);
    record->common_offset = is_debug ? debug->offset + id : offset + 4 - id;
    record->body_offset = offset + 8;
    record->next_offset = offset + 4 + length;
    record->body = bytes_at(info, record->body_offset, length - 4);
    return !record->body.failed;
}

static uint64_t read_number(const struct frame_info *info, struct reader *reader, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case POINTER_NATIVE:
        return reader_uint(reader, info->file->is_64_bit ? 8 : 4);
    case POINTER_ULEB:
        return reader_uleb(reader);
    case POINTER_SLEB:
        return (uint64_t)reader_sleb(reader);
    case POINTER_U16:
        return reader_u16(reader);
    case POINTER_S16:
        return (uint64_t)(int16_t)reader_u16(reader);
    case POINTER_U32:
        return reader_u32(reader);
    case POINTER_S32:
        return (uint64_t)(int32_t)reader_u32(reader);
    case POINTER_U64:
    case POINTER_S64:
        return reader_u64(reader);
    default:
        reader_fail(reader);
        return 0;
    }
}

/* `offset` is where the reader starts in the file. */
static uint64_t read_pointer(const struct frame_info *info, struct reader *reader, uint64_t offset,
                             uint8_t encoding)
{
    uint8_t relative_to = encoding & POINTER_BASE_MASK;
    uint64_t base = 0;

    if (relative_to && (relative_to != POINTER_FROM_HERE ||
                        !elf_file_address_of(info->file, offset + reader_position(reader), &base)))
        reader_fail(reader);

    uint64_t pointer = base + read_number(info, reader, encoding);

    return info->file->is_64_bit ? pointer : (uint32_t)pointer;
}

static void read_augmentation(struct frame_info *info, const char *letters, struct reader data)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            info->common.pointer_encoding = reader_u8(&data);
        else if (*letters == 'L')
            reader_u8(&data);
        else if (*letters == 'P')
            read_number(info, &data, reader_u8(&data));
        else if (*letters == 'S')
            info->common.shared.is_signal_frame = true;
    }
}

static bool load_common_entry(struct frame_info *info, uint64_t offset)
{
    struct common_entry *common = &info->common;
    struct common_entry previous = info->previous_common;
    struct record record;

    info->previous_common = *common;
    *common = previous;
    if (common->offset == offset)
        return true;
    *common = (struct common_entry){.instructions = common->instructions};
    if (!read_record(info, offset, &record) || !record.is_common)
        return false;

    struct reader *body = &record.body;
    uint8_t version = reader_u8(body);
    const char *augmentation = reader_string(body);

    if (version >= 4)
        reader_u16(body); /* address and segment sizes */
    common->shared.code_alignment = reader_uleb(body);
    common->shared.data_alignment = reader_sleb(body);
    common->shared.return_register = version == 1 ? reader_u8(body) : reader_uleb(body);
    common->has_augmentation_data = augmentation[0] == 'z';
    if (common->has_augmentation_data)
        read_augmentation(info, augmentation + 1, reader_slice(body, reader_uleb(body)));
    else if (augmentation[0])
        return false;
    common->instructions.size = 0;
    buffer_append(&common->instructions, body->at, reader_left(body));
    common->shared.initial_instructions =
        reader_of(common->instructions.data, common->instructions.size, body->big_endian);
    common->offset = body->failed ? 0 : offset;
    return !body->failed;
}

static bool read_entry(struct frame_info *info, uint64_t offset, struct frame_entry *entry)
{
    const struct common_entry *common = &info->common;
    struct record record;

    if (!read_record(info, offset, &record) || record.is_common || !record.common_offset)
        return false;
    /* Loading the common entry moves the window, so this one is read again. */
    if (record.common_offset != common->offset &&
        (!load_common_entry(info, record.common_offset) || !read_record(info, offset, &record)))
        return false;

    struct reader *body = &record.body;

    *entry = common->shared;
    entry->start = read_pointer(info, body, record.body_offset, common->pointer_encoding);
    entry->end = entry->start + read_number(info, body, common->pointer_encoding);
    if (common->has_augmentation_data)
        reader_bytes(body, reader_uleb(body));
    entry->instructions = *body;
    return !body->failed && entry->start < entry->end;
}

static void scan_section(struct frame_info *info, const struct elf_section *section)
{
    struct record record;
    struct frame_entry entry;

    if (!section)
        return;
    for (uint64_t offset = section->offset;
         offset - section->offset < section->size && info->scanned.count < ROW_LIMIT &&
         read_record(info, offset, &record);
         offset = record.next_offset)
        /* The linker leaves discarded functions at address 0. */
        if (read_entry(info, offset, &entry) && entry.start)
            VECTOR_PUSH(&info->scanned, (struct index_row){entry.start, offset});
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct index_row *)a)->start, ((const struct index_row *)b)->start);
}

static bool use_linker_table(struct frame_info *info)
{
    const struct elf_segment *segment = elf_file_segment(info->file, PT_GNU_EH_FRAME);

    if (!segment)
        return false;

    struct reader header = bytes_at(info, segment->offset, 20);
    uint8_t version = reader_u8(&header);
    uint8_t section_encoding = reader_u8(&header);
    uint8_t count_encoding = reader_u8(&header);
    uint8_t table_encoding = reader_u8(&header);

    read_number(info, &header, section_encoding);

    uint64_t count = read_number(info, &header, count_encoding);

    if (header.failed || version != 1 || table_encoding != (POINTER_FROM_TABLE | POINTER_S32) ||
        count > ROW_LIMIT || count > segment->file_size / 8 || count > info->file->size / 8)
        return false;
    info->row_count = count;
    info->table_base = segment->address;
    info->table_offset = segment->offset + reader_position(&header);
    VECTOR_RESIZE(&info->pages, count / PAGE_ROWS + 1);
    return true;
}

static struct index_row *load_page(const struct frame_info *info, size_t first)
{
    SCOPED_BUFFER(bytes);
    size_t count = info->row_count - first < PAGE_ROWS ? info->row_count - first : PAGE_ROWS;
    struct index_row *page = xcalloc(count, sizeof(*page));

    elf_file_load(info->file, info->table_offset + first * 8, count * 8, &bytes);

    struct reader reader = reader_of(bytes.data, bytes.size, info->file->big_endian);

    for (size_t i = 0; i < count; i++) {
        page[i].start = info->table_base + read_number(info, &reader, POINTER_S32);
        elf_file_offset_of(info->file, info->table_base + read_number(info, &reader, POINTER_S32),
                           &page[i].offset);
    }
    return page;
}

static struct index_row row_at(struct frame_info *info, size_t index)
{
    if (info->scanned.count)
        return info->scanned.items[index];

    struct index_row **page = &info->pages.items[index / PAGE_ROWS];

    if (!*page)
        *page = load_page(info, index - index % PAGE_ROWS);
    return (*page)[index % PAGE_ROWS];
}

struct frame_info *frame_info_open(struct elf_file *file)
{
    struct frame_info *info = xcalloc(1, sizeof(*info));
    const struct elf_section *debug_frame = elf_file_section(file, ".debug_frame");

    info->file = elf_file_retain(file);
    if (debug_frame && !(debug_frame->flags & SHF_COMPRESSED))
        info->debug_frame = debug_frame;
    if (info->debug_frame || !use_linker_table(info)) {
        scan_section(info, elf_file_section(file, ".eh_frame"));
        scan_section(info, info->debug_frame);
        VECTOR_SORT(&info->scanned, compare_rows);
        info->row_count = info->scanned.count;
    }
    return info;
}

void frame_info_close(struct frame_info *info)
{
    if (!info)
        return;
    VECTOR_EACH (page, &info->pages)
        free(*page);
    VECTOR_FREE(&info->pages);
    VECTOR_FREE(&info->scanned);
    buffer_deinit(&info->window);
    buffer_deinit(&info->common.instructions);
    buffer_deinit(&info->previous_common.instructions);
    elf_file_release(info->file);
    free(info);
}

bool frame_info_find_from(struct frame_info *info, uint64_t address, struct frame_entry *entry)
{
    size_t low = 0;

    for (size_t high = info->row_count; low < high;) {
        size_t middle = (low + high) / 2;

        if (row_at(info, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* An empty function has the same start as the one that follows it. */
    for (size_t steps = 0; steps < SKIP_LIMIT && low > 1; steps++, low--)
        if (row_at(info, low - 2).start != row_at(info, low - 1).start)
            break;
    for (size_t i = low ? low - 1 : 0; i < info->row_count && i < low + SKIP_LIMIT; i++)
        if (read_entry(info, row_at(info, i).offset, entry) && entry->end > address)
            return true;
    return false;
}

bool frame_info_find(struct frame_info *info, uint64_t address, struct frame_entry *entry)
{
    return frame_info_find_from(info, address, entry) && entry->start <= address;
}
