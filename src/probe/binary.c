#include "probe/binary.h"

#include "base/file.h"
#include "obj/elf_symbols.h"
#include "obj/mini_debug_info.h"

void binary_deinit(struct binary *binary)
{
    debug_types_close(binary->types);
    elf_file_release(binary->debug_file);
    elf_file_release(binary->elf);
    file_view_release(binary->search.view);
    debug_dirs_deinit(&binary->debug_dirs);
    free(binary->debug_path);
    VECTOR_FREE(&binary->symbols);
    free(binary->earlier_symbols);
    fd_close(&binary->fd);
}

/* A relative folder is looked for both here and beside the binary. */
static void open_debug_folders(struct binary *binary)
{
    SCOPED_VECTOR(const char *) paths = {0};
    char *rest = arena_strdup(binary->arena, binary->debug_folders ? binary->debug_folders : "");
    int parent_length = (int)(path_basename(binary->name) - binary->name);

    for (const char *folder; (folder = strsep(&rest, ":"));) {
        if (folder[0])
            VECTOR_PUSH(&paths, folder);
        if (folder[0] && folder[0] != '/')
            VECTOR_PUSH(&paths,
                        arena_printf(binary->arena, "%.*s%s", parent_length, binary->name, folder));
    }
    debug_dirs_init(&binary->debug_dirs, paths.items, paths.count);
    binary->debug_dirs.source = binary->debug_source;
    binary->search.dirs = &binary->debug_dirs;
}

/* The separate debug file, or else the binary itself. */
static struct elf_file *find_debug_file(struct binary *binary, enum patience patience)
{
    bool is_needed = !elf_file_section(binary->elf, ".debug_info");

    if (!binary->has_sought_debug_file) {
        binary->has_sought_debug_file = true;
        open_debug_folders(binary);
        if (is_needed)
            binary->debug_file = debug_file_find(&binary->search, binary->elf, &binary->debug_path);
    }
    binary->debug_dirs.patience = patience;
    if (is_needed && !binary->debug_file)
        binary->debug_file = debug_file_fetch(&binary->search, binary->elf, &binary->debug_path);
    return binary->debug_file ? binary->debug_file : binary->elf;
}

static void add_symbol(void *context, const char *name, const Elf64_Sym *entry)
{
    struct binary *binary = context;
    unsigned type = ELF64_ST_TYPE(entry->st_info);

    if (type == STT_FILE || type == STT_SECTION || type == STT_TLS || !entry->st_value)
        return;
    VECTOR_PUSH(&binary->symbols,
                (struct binary_symbol){
                    .name = arena_strndup(binary->arena, name, strcspn(name, "@")),
                    .address = entry->st_value,
                    .size = entry->st_size,
                    .is_function = type == STT_FUNC || type == STT_GNU_IFUNC,
                    .is_indirect = type == STT_GNU_IFUNC,
                });
}

static bool add_table(struct binary *binary, struct elf_file *file, uint32_t type)
{
    struct elf_symbols *table = file ? elf_symbols_open(file, type) : NULL;

    if (!table)
        return false;
    elf_symbols_each(table, add_symbol, binary);
    elf_symbols_close(table);
    return true;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct binary_symbol *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    return order ? order : COMPARE(a->address, b->address);
}

static void read_symbols(struct binary *binary)
{
    size_t kept = 0;

    add_table(binary, binary->elf, SHT_DYNSYM);
    if (!add_table(binary, binary->elf, SHT_SYMTAB) &&
        !add_table(binary, find_debug_file(binary, ASK_NOBODY), SHT_SYMTAB)) {
        struct elf_file *mini = mini_debug_info_open(binary->elf);

        add_table(binary, mini, SHT_SYMTAB);
        elf_file_release(mini);
    }
    VECTOR_SORT(&binary->symbols, compare_symbols);
    VECTOR_EACH (symbol, &binary->symbols) {
        if (!kept || compare_symbols(symbol, &binary->symbols.items[kept - 1]) != 0)
            binary->symbols.items[kept++] = *symbol;
    }
    binary->symbols.count = kept;
}

const struct binary_symbol *binary_symbols(struct binary *binary, const char *name, size_t *count)
{
    if (binary->elf && !binary->has_read_symbols)
        read_symbols(binary);
    binary->has_read_symbols = true;

    const struct binary_symbol *symbols = binary->symbols.items;
    size_t low = 0, high = binary->symbols.count;

    *count = high;
    if (!name || !high)
        return symbols;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (strcmp(symbols[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < binary->symbols.count && strcmp(symbols[high].name, name) == 0)
        high++;
    *count = high - low;
    return symbols + low;
}

bool binary_download_symbols(struct binary *binary)
{
    if (!binary->elf || binary->earlier_symbols || elf_file_section(binary->elf, ".symtab") ||
        find_debug_file(binary, WAIT_FULLY) == binary->elf)
        return false;
    binary->earlier_symbols = TAKE(binary->symbols.items);
    VECTOR_FREE(&binary->symbols);
    binary->has_read_symbols = false;
    return true;
}

const struct binary_symbol *binary_function_at(struct binary *binary, uint64_t address)
{
    size_t count;
    const struct binary_symbol *symbols = binary_symbols(binary, NULL, &count);

    for (size_t i = 0; i < count; i++) {
        if (symbols[i].is_function &&
            (address == symbols[i].address || address - symbols[i].address < symbols[i].size))
            return &symbols[i];
    }
    return NULL;
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset)
{
    if (!binary->elf || !elf_file_offset_of(binary->elf, address, offset))
        return false;
    *offset += binary->start;
    return true;
}

bool binary_is_relocated(const struct binary *binary)
{
    uint8_t bytes[sizeof(Elf64_Half)] = {0};
    struct reader type = reader_of(bytes, sizeof(bytes), binary->elf->big_endian);

    return elf_file_read(binary->elf, EI_NIDENT, bytes, sizeof(bytes)) &&
           reader_u16(&type) == ET_DYN;
}

bool binary_is_code(const struct binary *binary, uint64_t address)
{
    VECTOR_EACH (section, &binary->elf->sections) {
        if (section->flags & SHF_EXECINSTR && address - section->address < section->size)
            return true;
    }
    return false;
}

bool binary_read_code(const struct binary *binary, const struct binary_symbol *function,
                      struct buffer *bytes)
{
    uint64_t offset;

    return elf_file_offset_of(binary->elf, function->address, &offset) &&
           elf_file_load(binary->elf, offset, function->size, bytes);
}

static void find_split(void *context, const char *path, dwarf_file_taker *take, void *take_context)
{
    struct binary *binary = context;
    SCOPED_FREE char *package = xasprintf("%s.dwp", binary->search.path);

    elf_file_release(
        debug_file_find_split(&binary->search, path ? path : package, take, take_context));
}

struct debug_types *binary_types(struct binary *binary)
{
    if (binary->elf && !binary->has_read_types) {
        struct elf_file *file = find_debug_file(binary, WAIT_FULLY);
        const char *path = binary->debug_file ? binary->debug_path : binary->search.path;
        struct elf_file *shared = debug_file_find_shared(&binary->search, file, path);

        binary->types = debug_types_open(binary->arena, file, shared,
                                         (struct dwarf_finder){find_split, binary});
        elf_file_release(shared);
    }
    binary->has_read_types = true;
    return binary->types;
}
