#include "obj/dwarf_lines.h"

#include "obj/range_table.h"

#include <dwarf.h>

enum {
    ROWS_PER_PIECE = 128,
    PATH_COUNT_LIMIT = 65536,
    PATH_LIMIT = 4096,
    OPCODE_COUNT = 256,
};

/* The registers that we use, just after a row, and where the program goes on from there. */
struct row {
    uint64_t address;
    uint32_t file;
    uint32_t line;
    uint32_t resume; /* from the start of the program */
    uint16_t column;
    bool is_statement;
    bool ends_sequence;
};

struct path {
    uint64_t name; /* a value's number and kind */
    uint32_t name_kind;
    uint32_t directory;
    uint32_t relative_part;
    char *joined; /* once it has been asked for */
};

struct path_list {
    VECTOR(struct path) paths;
};

struct dwarf_lines {
    const struct dwarf_unit *unit;
    struct dwarf_encoding encoding;
    uint64_t program_start;
    uint64_t program_end;
    uint8_t instruction_size;
    bool starts_as_statement;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    uint8_t operand_counts[OPCODE_COUNT];
    struct path_list directories;
    struct path_list files;
    size_t joined_size;
    VECTOR(struct row) pieces; /* the first row of each */
    struct range_table by_address;
};

static void add_path(struct path_list *list, struct dwarf_value name, uint64_t directory)
{
    VECTOR_PUSH(&list->paths, (struct path){name.number, name.kind, (uint32_t)directory, 0, NULL});
}

/* Before DWARF 5. Entry 0 is not written: it is the unit's own directory, or no file. */
static void read_old_paths(struct cursor *cursor, struct path_list *list, bool is_files)
{
    add_path(list, (struct dwarf_value){0}, 0);
    while (list->paths.count < PATH_COUNT_LIMIT) {
        struct dwarf_value name = {VALUE_STRING_IN_PLACE, cursor_position(cursor)};

        if (!reader_u8(cursor_reader(cursor)))
            return;
        cursor_skip_string(cursor);
        add_path(list, name, is_files ? reader_uleb(cursor_reader(cursor)) : 0);
        for (int unused = 0; is_files && unused < 2; unused++)
            reader_uleb(cursor_reader(cursor));
    }
    reader_fail(&cursor->reader);
}

static void read_paths(struct cursor *cursor, struct dwarf_encoding encoding,
                       struct path_list *list)
{
    uint64_t meanings[UINT8_MAX];
    struct dwarf_form forms[UINT8_MAX];
    size_t column_count = reader_u8(cursor_reader(cursor));

    for (size_t i = 0; i < column_count; i++) {
        meanings[i] = reader_uleb(cursor_reader(cursor));
        forms[i] = dwarf_form_of(reader_uleb(cursor_reader(cursor)), encoding);
    }

    uint64_t count = reader_uleb(cursor_reader(cursor));

    if (count > PATH_COUNT_LIMIT || (count && !column_count))
        reader_fail(&cursor->reader);
    while (!cursor->reader.failed && list->paths.count < count) {
        struct dwarf_value name = {0};
        uint64_t directory = 0;

        for (size_t i = 0; i < column_count; i++) {
            struct dwarf_value value = dwarf_read_value(cursor, forms[i], encoding);

            if (meanings[i] == DW_LNCT_path)
                name = value;
            else if (meanings[i] == DW_LNCT_directory_index)
                directory = value.number;
        }
        add_path(list, name, directory);
    }
}

static bool read_header(struct dwarf_lines *lines, struct cursor *cursor)
{
    struct dwarf_encoding *encoding = &lines->encoding;

    lines->program_end = dwarf_read_length(cursor, &encoding->offset_size);

    struct reader *reader = cursor_reader(cursor);

    encoding->version = reader_u16(reader);
    if (encoding->version >= 5)
        reader_u16(reader); /* the sizes of an address and a segment */
    lines->program_start = reader_uint(reader, encoding->offset_size);
    lines->program_start += cursor_position(cursor);
    lines->instruction_size = reader_u8(reader);
    reader_bytes(reader, encoding->version >= 4); /* VLIW width */
    lines->starts_as_statement = reader_u8(reader);
    lines->line_base = (int8_t)reader_u8(reader);
    lines->line_range = reader_u8(reader);
    lines->opcode_base = reader_u8(reader);
    for (size_t opcode = 1; opcode < lines->opcode_base; opcode++)
        lines->operand_counts[opcode] = reader_u8(cursor_reader(cursor));
    if (encoding->version < 2 || encoding->version > 5 || !lines->line_range || !lines->opcode_base)
        return false;
    if (encoding->version == 5) {
        read_paths(cursor, *encoding, &lines->directories);
        read_paths(cursor, *encoding, &lines->files);
    } else {
        read_old_paths(cursor, &lines->directories, false);
        read_old_paths(cursor, &lines->files, true);
    }
    return !reader->failed;
}

static void advance(const struct dwarf_lines *lines, struct row *row, uint64_t instructions)
{
    row->address += instructions * lines->instruction_size;
}

/* These three return whether the operation makes a row. */
static bool run_extended(struct cursor *cursor, struct row *row)
{
    uint64_t size = reader_uleb(&cursor->reader);
    uint8_t opcode = size ? reader_u8(&cursor->reader) : 0;

    if (opcode == DW_LNE_set_address)
        row->address = reader_uint(&cursor->reader, size <= 9 ? (size_t)size - 1 : SIZE_MAX);
    else if (size)
        cursor_skip(cursor, size - 1);
    row->ends_sequence = opcode == DW_LNE_end_sequence;
    return row->ends_sequence;
}

static bool run_standard(const struct dwarf_lines *lines, struct cursor *cursor, uint8_t opcode,
                         struct row *row)
{
    struct reader *reader = &cursor->reader;

    switch (opcode) {
    case DW_LNS_advance_pc:
        advance(lines, row, reader_uleb(reader));
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)reader_sleb(reader);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)reader_uleb(reader);
        break;
    case DW_LNS_set_column:
        row->column = (uint16_t)reader_uleb(reader);
        break;
    case DW_LNS_negate_stmt:
        row->is_statement = !row->is_statement;
        break;
    case DW_LNS_const_add_pc:
        advance(lines, row, (255U - lines->opcode_base) / lines->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += reader_u16(reader);
        break;
    default:
        for (size_t i = 0; i < lines->operand_counts[opcode]; i++)
            reader_uleb(cursor_reader(cursor));
    }
    return opcode == DW_LNS_copy;
}

static bool run_operation(const struct dwarf_lines *lines, struct cursor *cursor, struct row *row)
{
    uint8_t opcode = reader_u8(cursor_reader(cursor));

    if (opcode < lines->opcode_base)
        return opcode ? run_standard(lines, cursor, opcode, row) : run_extended(cursor, row);

    unsigned step = (unsigned)opcode - lines->opcode_base;

    advance(lines, row, step / lines->line_range);
    row->line += (uint32_t)(lines->line_base + (int)(step % lines->line_range));
    return true;
}

static bool next_row(const struct dwarf_lines *lines, struct cursor *cursor, struct row *row)
{
    while (cursor_has_more(cursor)) {
        if (run_operation(lines, cursor, row)) {
            row->resume = (uint32_t)(cursor_position(cursor) - lines->program_start);
            return !cursor->reader.failed;
        }
    }
    return false;
}

static bool index_sequence(struct dwarf_lines *lines, struct cursor *cursor)
{
    struct row row = {.file = 1, .line = 1};

    if (!next_row(lines, cursor, &row))
        return false;

    bool is_live = dwarf_file_is_live(lines->unit->file, row.address);
    struct row first = row;

    for (size_t count = 1; !row.ends_sequence; count++) {
        if (!next_row(lines, cursor, &row))
            return false;
        if (!is_live || (count % ROWS_PER_PIECE != 0 && !row.ends_sequence))
            continue;
        if (first.address < row.address && row.address - first.address <= UINT32_MAX) {
            if (!range_table_add(&lines->by_address, first.address, row.address,
                                 (uint32_t)lines->pieces.count))
                return false;
            VECTOR_PUSH(&lines->pieces, first);
        }
        first = row;
    }
    return true;
}

struct dwarf_lines *dwarf_lines_open(const struct dwarf_unit *unit)
{
    struct dwarf_lines *lines = xcalloc(1, sizeof(*lines));
    struct section *section = unit->file->sections[DWARF_LINE];
    struct dwarf_value offset = unit->root.fields[DIE_LINE_TABLE];
    struct cursor cursor;

    lines->unit = unit;
    lines->encoding = unit->encoding;
    cursor_start(&cursor, section, offset.number, UINT64_MAX);
    if (offset.kind != VALUE_NUMBER || !read_header(lines, &cursor))
        return lines;
    cursor_start(&cursor, section, lines->program_start, lines->program_end);
    while (index_sequence(lines, &cursor))
        continue;
    VECTOR_FIT(&lines->files.paths);
    VECTOR_FIT(&lines->pieces);
    VECTOR_FIT(&lines->by_address.rows);
    return lines;
}

void dwarf_lines_close(struct dwarf_lines *lines)
{
    if (!lines)
        return;
    VECTOR_EACH (file, &lines->files.paths)
        free(file->joined);
    VECTOR_FREE(&lines->files.paths);
    VECTOR_FREE(&lines->directories.paths);
    VECTOR_FREE(&lines->pieces);
    range_table_deinit(&lines->by_address);
    free(lines);
}

size_t dwarf_lines_memory(const struct dwarf_lines *lines)
{
    if (!lines)
        return 0;
    return sizeof(*lines) + lines->joined_size + range_table_memory(&lines->by_address) +
           lines->pieces.capacity * sizeof(struct row) +
           (lines->files.paths.capacity + lines->directories.paths.capacity) * sizeof(struct path);
}

bool dwarf_lines_find(struct dwarf_lines *lines, uint64_t address, uint32_t *file, uint32_t *line)
{
    struct cursor cursor;
    uint32_t piece;

    if (!range_table_find(&lines->by_address, address, &piece))
        return false;

    struct row row = lines->pieces.items[piece];

    cursor_start(&cursor, lines->unit->file->sections[DWARF_LINE],
                 lines->program_start + row.resume, lines->program_end);
    do {
        *file = row.file;
        *line = row.line;
        if (!next_row(lines, &cursor, &row))
            return false;
    } while (row.address <= address && !row.ends_sequence);
    return true;
}

void dwarf_lines_each(const struct dwarf_lines *lines,
                      void (*visit)(void *context, const struct dwarf_statement *statement),
                      void *context)
{
    const struct row initial = {.file = 1, .line = 1, .is_statement = lines->starts_as_statement};
    struct row row = initial;
    bool is_first = true, is_live = false;
    struct cursor cursor;

    if (!lines->pieces.count)
        return;
    cursor_start(&cursor, lines->unit->file->sections[DWARF_LINE], lines->program_start,
                 lines->program_end);
    while (next_row(lines, &cursor, &row)) {
        if (is_first)
            is_live = dwarf_file_is_live(lines->unit->file, row.address);
        is_first = row.ends_sequence;
        if (row.ends_sequence)
            row = initial;
        else if (is_live && row.is_statement)
            visit(context, &(struct dwarf_statement){row.address, row.file, row.line, row.column});
    }
}

/* Goes from `path` to `step`, as changing directory would. */
static bool join(const struct dwarf_lines *lines, struct dwarf_value step, enum dwarf_section home,
                 struct buffer *path)
{
    SCOPED_BUFFER(bytes);

    if (!dwarf_unit_string(lines->unit, step, home, &bytes) || !bytes.size)
        return false;

    const char *text = buffer_string(&bytes);

    /* Builds that hide their directory write "./dir" for both it and the files in it. */
    if (text[0] == '/' || (path->size && path->data[0] == '.' && text[0] == '.' && text[1] == '/'))
        path->size = 0;
    while (path->size && text[0] == '.' && text[1] == '/')
        text += 2;
    if (path->size && strcmp(text, ".") == 0)
        return true;
    if (path->size && path->data[path->size - 1] != '/')
        buffer_append_byte(path, '/');
    buffer_append_string(path, text);
    return true;
}

static struct dwarf_value name_of(const struct path *path)
{
    return (struct dwarf_value){path->name_kind, path->name};
}

static char *join_file(const struct dwarf_lines *lines, struct path *file)
{
    SCOPED_BUFFER(path);
    const struct path *directories = lines->directories.paths.items;

    if (!lines->directories.paths.count || !join(lines, name_of(directories), DWARF_LINE, &path))
        join(lines, lines->unit->root.fields[DIE_DIRECTORY], DWARF_INFO, &path);

    SCOPED_FREE char *build_folder = xasprintf("%s/", buffer_string(&path));
    size_t length = strlen(build_folder);

    if (file->directory && file->directory < lines->directories.paths.count)
        join(lines, name_of(&directories[file->directory]), DWARF_LINE, &path);
    if (!join(lines, name_of(file), DWARF_LINE, &path) || path.size > PATH_LIMIT)
        return NULL;
    if (length > 1 && strncmp(buffer_string(&path), build_folder, length) == 0)
        file->relative_part = (uint32_t)length;
    return xstrdup(buffer_string(&path));
}

uint32_t dwarf_lines_file_count(const struct dwarf_lines *lines)
{
    return (uint32_t)lines->files.paths.count;
}

const char *dwarf_lines_path(struct dwarf_lines *lines, uint32_t file)
{
    if (file >= lines->files.paths.count)
        return NULL;

    struct path *path = &lines->files.paths.items[file];

    if (!path->joined) {
        path->joined = join_file(lines, path);
        lines->joined_size += path->joined ? strlen(path->joined) + 1 : 0;
    }
    return path->joined;
}

uint32_t dwarf_lines_relative_part(struct dwarf_lines *lines, uint32_t file)
{
    return dwarf_lines_path(lines, file) ? lines->files.paths.items[file].relative_part : 0;
}
