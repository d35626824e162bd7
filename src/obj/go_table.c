/* The layouts are those of runtime/symtab.go and runtime/runtime2.go. */
#include "obj/go_table.h"

#include "obj/go_module.h"

enum {
    FLAG_WRITES_SP = 2,
    VALUES_OF_INLINING = 2,
    DATA_OF_INLINING = 3,
    INLINING_LIMIT = 256,
    NOTES_LIMIT = 1024,
};

/* Of `runtime.inlinedCall`. */
struct call_layout {
    uint8_t size;
    uint8_t name;
    uint8_t place;
};

struct go_table {
    struct go_module module;
};

bool go_table_is_expected(const struct elf_file *file)
{
    SCOPED_BUFFER(notes);

    if (file->sections.count)
        return elf_file_section(file, ".note.go.buildid") ||
               elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".gopclntab");
    VECTOR_EACH (segment, &file->segments)
        if (segment->type == PT_NOTE && segment->file_size && segment->file_size < NOTES_LIMIT &&
            elf_file_load(file, segment->offset, segment->file_size, &notes) &&
            memmem(notes.data, notes.size, "Go\0", 4))
            return true;
    return false;
}

static size_t index_width(const struct go_module *module)
{
    return module->layout == GO_1_16 ? module->word : sizeof(uint32_t);
}

/* The index has a start and the position of a record for each function, and then the end. */
static uint64_t start_of(const struct go_module *module, uint64_t number)
{
    uint64_t entry = module->functions + number * 2 * index_width(module);

    return module->layout == GO_1_16
               ? go_module_pointer(module, entry)
               : module->text + go_module_number(module, entry, sizeof(uint32_t));
}

struct go_table *go_table_open(struct section_cache *cache, const struct elf_file *file)
{
    if (!go_table_is_expected(file))
        return NULL;

    struct go_table *table = xcalloc(1, sizeof(*table));
    struct go_module *module = &table->module;

    *module = (struct go_module){
        .file = file, .content = section_open_file(cache, file), .word = file->is_64_bit ? 8 : 4};
    /* The ends disagree if a linker has put stubs of its own between the functions. */
    if (!go_module_find(module) || start_of(module, 0) != module->start ||
        start_of(module, module->function_count) != module->end)
        go_table_close(TAKE(table));
    return table;
}

void go_table_close(struct go_table *table)
{
    if (table)
        section_close(table->module.content);
    free(table);
}

void go_table_range(const struct go_table *table, uint64_t *start, uint64_t *end)
{
    *start = table->module.start;
    *end = table->module.end;
}

/* `runtime._func`, from the field after its start. */
static bool read_record(const struct go_module *module, uint64_t offset,
                        struct go_function *function)
{
    struct cursor cursor;

    cursor_start(&cursor, module->content, offset, UINT64_MAX);

    struct reader *reader = cursor_reader(&cursor);

    function->name = reader_u32(reader);
    reader_bytes(reader, 2 * sizeof(uint32_t));
    function->frame_sizes = reader_u32(reader);
    function->files = reader_u32(reader);
    function->lines = reader_u32(reader);

    uint32_t value_count = reader_u32(reader);

    function->unit = reader_u32(reader);
    reader_bytes(reader, module->layout == GO_1_20 ? sizeof(uint32_t) + 1 : 1);
    function->writes_sp = reader_u8(reader) & FLAG_WRITES_SP;
    function->may_switch_stacks = function->writes_sp || module->layout == GO_1_16;
    reader_u8(reader);

    uint8_t data_count = reader_u8(reader);
    uint64_t values = cursor_position(&cursor);
    size_t width = index_width(module);
    uint64_t data = (values + (uint64_t)value_count * sizeof(uint32_t) + width - 1) / width * width;

    if (value_count > VALUES_OF_INLINING && data_count > DATA_OF_INLINING) {
        function->inlined_indexes = (uint32_t)go_module_number(
            module, values + VALUES_OF_INLINING * sizeof(uint32_t), sizeof(uint32_t));
        function->inlined_calls_slot = data + DATA_OF_INLINING * width;
    }
    return !reader->failed;
}

bool go_table_find(struct go_table *table, uint64_t address, struct go_function *function)
{
    const struct go_module *module = &table->module;
    size_t width = index_width(module);
    uint64_t low = 0;

    if (address < module->start || address >= module->end)
        return false;
    for (uint64_t high = module->function_count; high - low > 1;) {
        uint64_t middle = (low + high) / 2;

        *(start_of(module, middle) <= address ? &low : &high) = middle;
    }
    *function =
        (struct go_function){.start = start_of(module, low), .next = start_of(module, low + 1)};

    uint64_t record = go_module_number(module, module->functions + (2 * low + 1) * width, width);

    return function->start <= address && address < function->next &&
           read_record(module, module->functions + record + width, function);
}

bool go_table_name(struct go_table *table, const struct go_function *function, struct buffer *name)
{
    return section_read_string(table->module.content, table->module.names + function->name, name);
}

void go_values_start(struct go_values *values, struct go_table *table,
                     const struct go_function *function, uint32_t position)
{
    values->quantum = table->module.quantum;
    values->has_begun = false;
    values->value = -1;
    values->start = values->end = function->start;
    cursor_start(&values->cursor, table->module.content, table->module.values + position,
                 position ? UINT64_MAX : 0);
}

/* Pairs of numbers: the change of the value, with its sign in the lowest bit, and a length. */
bool go_values_next(struct go_values *values)
{
    struct reader *reader = cursor_reader(&values->cursor);
    uint32_t change = (uint32_t)reader_uleb(reader);

    if (!change && values->has_begun)
        return false;
    values->has_begun = true;
    values->value = (int32_t)((uint32_t)values->value + (-(change & 1) ^ change >> 1));
    values->start = values->end;
    values->end += (uint64_t)(uint32_t)reader_uleb(reader) * values->quantum;
    return !reader->failed && values->end > values->start;
}

bool go_table_value_at(struct go_table *table, const struct go_function *function,
                       uint32_t position, uint64_t address, int32_t *value)
{
    struct go_values values;

    for (go_values_start(&values, table, function, position); go_values_next(&values);) {
        if (address < values.end) {
            *value = values.value;
            return values.value >= 0;
        }
    }
    return false;
}

static void give_location(struct go_table *table, const struct go_function *function, uint32_t name,
                          uint64_t address, go_location_sink *sink, void *context)
{
    const struct go_module *module = &table->module;
    SCOPED_BUFFER(text);
    SCOPED_BUFFER(path);
    int32_t file;
    int32_t line;

    section_read_string(module->content, module->names + name, &text);
    if (go_table_value_at(table, function, function->files, address, &file)) {
        uint64_t slot = ((uint64_t)function->unit + (uint32_t)file) * sizeof(uint32_t);
        uint64_t position = go_module_number(module, module->units + slot, sizeof(uint32_t));

        if (position != UINT32_MAX)
            section_read_string(module->content, module->files + position, &path);
    }
    if (!go_table_value_at(table, function, function->lines, address, &line))
        line = 0;
    sink(context, buffer_string(&text), buffer_string(&path), (uint32_t)line);
}

static bool find_inlined_calls(const struct go_module *module, const struct go_function *function,
                               uint64_t *offset)
{
    uint64_t slot = function->inlined_calls_slot;

    if (module->layout == GO_1_16)
        return elf_file_offset_of(module->file, go_module_pointer(module, slot), offset);

    uint64_t position = go_module_number(module, slot, sizeof(uint32_t));

    return module->function_data && position != UINT32_MAX &&
           elf_file_offset_of(module->file, module->function_data + position, offset);
}

void go_table_locate(struct go_table *table, const struct go_function *function, uint64_t address,
                     go_location_sink *sink, void *context)
{
    const struct go_module *module = &table->module;
    struct call_layout layout = module->layout == GO_1_20 ? (struct call_layout){16, 4, 8}
                                                          : (struct call_layout){20, 12, 16};
    uint64_t calls;
    int32_t index;
    bool has_calls = function->inlined_indexes && find_inlined_calls(module, function, &calls);

    /* Each call names an instruction that has the position of the call itself. */
    for (int depth = 0;
         has_calls && depth < INLINING_LIMIT &&
         go_table_value_at(table, function, function->inlined_indexes, address, &index);
         depth++) {
        uint64_t call = calls + (uint64_t)index * layout.size;
        uint64_t name = go_module_number(module, call + layout.name, sizeof(uint32_t));

        give_location(table, function, (uint32_t)name, address, sink, context);
        address = function->start + go_module_number(module, call + layout.place, sizeof(uint32_t));
    }
    give_location(table, function, function->name, address, sink, context);
}
