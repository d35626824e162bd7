#include "obj/go_module.h"

/* Words of `runtime.moduledata`. A slice is three: a pointer, a length and a capacity. */
enum {
    MODULE_HEADER = 0,
    MODULE_NAMES = 1,
    MODULE_UNITS = 4,
    MODULE_FILES = 7,
    MODULE_VALUES = 10,
    MODULE_FUNCTIONS = 13,
    MODULE_INDEX = 16,
    MODULE_START = 20,
    MODULE_END = 21,
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
    MODULE_WORDS = 48,

    HEADER_QUANTUM = 6,
    HEADER_WORDS = 8, /* the offset of the function count, file count and start of text */

    SCAN_STEP = 65536,
    CANDIDATE_LIMIT = 4096,
};

uint64_t go_module_number(const struct go_module *module, uint64_t offset, size_t size)
{
    uint64_t value;

    return section_read_uint(module->content, offset, size, &value) ? value : 0;
}

/* lld leaves a pointer's value to its relocation. The relative ones come first, in order. */
static uint64_t relocated_value(const struct go_module *module, uint64_t offset)
{
    const struct elf_section *table = elf_file_section(module->file, ".rela.dyn");
    size_t word = module->word;
    uint64_t address;

    if (!table || !elf_file_address_of(module->file, offset, &address))
        return 0;

    uint64_t relative = go_module_number(module, table->offset + word, word);

    for (uint64_t low = 0, high = table->size / (3 * word); low < high;) {
        uint64_t middle = (low + high) / 2;
        uint64_t entry = table->offset + middle * 3 * word;
        uint64_t place = go_module_number(module, entry, word);

        if (place > address || go_module_number(module, entry + word, word) != relative)
            high = middle;
        else if (place < address)
            low = middle + 1;
        else
            return go_module_number(module, entry + 2 * word, word);
    }
    return 0;
}

uint64_t go_module_pointer(const struct go_module *module, uint64_t offset)
{
    uint64_t value = go_module_number(module, offset, module->word);

    return value ? value : relocated_value(module, offset);
}

static uint64_t field(const struct go_module *module, uint64_t at, size_t index)
{
    return go_module_pointer(module, at + index * module->word);
}

static bool follow(const struct go_module *module, uint64_t at, size_t index, uint64_t *offset)
{
    return elf_file_offset_of(module->file, field(module, at, index), offset);
}

static bool read_header(struct go_module *module, uint64_t header)
{
    static const uint32_t magics[] = {
        [GO_1_16] = 0xfffffffa, [GO_1_18] = 0xfffffff0, [GO_1_20] = 0xfffffff1};
    uint64_t magic = go_module_number(module, header, sizeof(uint32_t));

    module->quantum = (uint32_t)go_module_number(module, header + HEADER_QUANTUM, 1);
    module->function_count = go_module_number(module, header + HEADER_WORDS, module->word);
    for (module->layout = GO_1_16; module->layout < COUNT_OF(magics); module->layout++)
        if (magic == magics[module->layout])
            return module->quantum && module->function_count < module->file->size;
    return false;
}

static uint64_t find_function_data(const struct go_module *module, uint64_t at, uint64_t header)
{
    if (module->layout != GO_1_20)
        return module->layout == GO_1_18 ? field(module, at, MODULE_FUNCTION_DATA_1_18) : 0;
    if (field(module, header + HEADER_WORDS, 2))
        return field(module, at, MODULE_FUNCTION_DATA_1_20);
    /* Since 1.26 the header has no start of text, and the data follows the table. That tells its
     * field from those that later releases put before it. */
    for (size_t i = MODULE_FUNCTION_DATA_1_20; i < MODULE_WORDS; i++)
        if (field(module, at, i) > field(module, at, MODULE_FUNCTIONS))
            return field(module, at, i);
    return 0;
}

static bool read_module(struct go_module *module, uint64_t at)
{
    uint64_t header;

    if (!follow(module, at, MODULE_HEADER, &header) || !read_header(module, header) ||
        field(module, at, MODULE_INDEX + 1) != module->function_count + 1)
        return false;
    module->start = field(module, at, MODULE_START);
    module->end = field(module, at, MODULE_END);
    module->text = field(module, at, MODULE_TEXT);
    module->function_data = find_function_data(module, at, header);
    return module->start < module->end && follow(module, at, MODULE_NAMES, &module->names) &&
           follow(module, at, MODULE_UNITS, &module->units) &&
           follow(module, at, MODULE_FILES, &module->files) &&
           follow(module, at, MODULE_VALUES, &module->values) &&
           follow(module, at, MODULE_FUNCTIONS, &module->functions);
}

/* Six full slices in a row. */
static bool looks_like_module(struct reader reader, size_t word)
{
    for (size_t slice = MODULE_NAMES; slice <= MODULE_INDEX; slice += 3) {
        reader_seek(&reader, (slice + 1) * word);

        uint64_t length = reader_uint(&reader, word);

        if (!length || length > UINT32_MAX || reader_uint(&reader, word) != length)
            return false;
    }
    return true;
}

static bool scan(struct go_module *module, uint64_t start, uint64_t size, size_t *candidates)
{
    const struct elf_file *file = module->file;
    SCOPED_BUFFER(bytes);

    for (uint64_t done = 0; done < size; done += SCAN_STEP) {
        uint64_t wanted = SCAN_STEP + MODULE_WORDS * module->word;

        if (!elf_file_load(file, start + done, size - done < wanted ? size - done : wanted, &bytes))
            return false;
        for (size_t at = 0; at < bytes.size && at < SCAN_STEP; at += module->word)
            if (looks_like_module(reader_of(bytes.data + at, bytes.size - at, file->big_endian),
                                  module->word) &&
                ++*candidates < CANDIDATE_LIMIT && read_module(module, start + done + at))
                return true;
    }
    return false;
}

bool go_module_find(struct go_module *module)
{
    const struct elf_section *section = elf_file_section(module->file, ".go.module");
    size_t candidates = 0;

    if (!section)
        section = elf_file_section(module->file, ".noptrdata");
    if (section && scan(module, section->offset, section->size, &candidates))
        return true;
    VECTOR_EACH (segment, &module->file->segments)
        if (segment->type == PT_LOAD && segment->flags & PF_W &&
            scan(module, segment->offset, segment->file_size, &candidates))
            return true;
    return false;
}
