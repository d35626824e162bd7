#include "obj/elf_symbols.h"

#include "base/reader.h"
#include "obj/elf_dynamic.h"

enum {
    SIZE_BITS = 29,
    SIZE_LIMIT = (1 << SIZE_BITS) - 1,
    NAME_STEP = 256,
    NAME_LIMIT = 16384,
    ENTRIES_PER_READ = 2048,
    ENTRY_LIMIT = 1 << 24,
    SYMBOL_LIMIT = 1 << 21,
    /* How many aliases and inner labels may stand between an address and its function. */
    LOOK_BACK_LIMIT = 256,
};

struct symbol {
    uint64_t start;
    uint32_t name;
    uint32_t size : SIZE_BITS; /* for an unsized symbol, what is left of its section */
    uint32_t is_unsized : 1;
    uint32_t is_local : 1;
    uint32_t is_indirect : 1;
};

struct elf_symbols {
    struct elf_file *file;
    struct elf_section entries;
    struct elf_section strings;
    VECTOR(struct symbol) symbols; /* by start, once loaded */
    bool is_loaded;
    bool has_local_function;
    bool has_sized_function;
};

static size_t entry_size(const struct elf_file *file)
{
    return file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static bool is_function(const Elf64_Sym *entry)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info);

    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static Elf64_Sym read_entry(const struct elf_file *file, struct reader *reader)
{
    Elf64_Sym entry = {.st_name = reader_u32(reader)};

    if (!file->is_64_bit) {
        entry.st_value = reader_u32(reader);
        entry.st_size = reader_u32(reader);
    }
    entry.st_info = reader_u8(reader);
    entry.st_other = reader_u8(reader);
    entry.st_shndx = reader_u16(reader);
    if (file->is_64_bit) {
        entry.st_value = reader_u64(reader);
        entry.st_size = reader_u64(reader);
    }
    if (is_function(&entry))
        entry.st_value = elf_file_code_address(file, entry.st_value);
    return entry;
}

/* How much code there is from the symbol to the end of its section. */
static uint64_t code_after(const struct elf_file *file, const Elf64_Sym *entry)
{
    if (entry->st_shndx >= file->sections.count)
        return 0;

    const struct elf_section *section = &file->sections.items[entry->st_shndx];
    uint64_t position = entry->st_value - section->address;

    return (section->flags & SHF_EXECINSTR) && position < section->size ? section->size - position
                                                                        : 0;
}

static void add_entry(struct elf_symbols *table, const Elf64_Sym *entry)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    bool is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;
    uint64_t room = code_after(table->file, entry);
    uint64_t size = entry->st_size ? entry->st_size : room;

    if (entry->st_shndx == SHN_UNDEF || !entry->st_name || size > SIZE_LIMIT ||
        !(is_function(entry) || (type == STT_NOTYPE && room)))
        return;
    table->has_local_function |= is_function(entry) && is_local;
    table->has_sized_function |= is_function(entry) && entry->st_size;
    VECTOR_PUSH(&table->symbols, (struct symbol){
                                     .start = entry->st_value,
                                     .name = entry->st_name,
                                     .size = (uint32_t)size,
                                     .is_unsized = !entry->st_size,
                                     .is_local = is_local,
                                     .is_indirect = type == STT_GNU_IFUNC,
                                 });
}

static void sort_few(struct symbol *symbols, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct symbol moved = symbols[i];
        size_t place = i;

        for (; place > 0 && symbols[place - 1].start > moved.start; place--)
            symbols[place] = symbols[place - 1];
        symbols[place] = moved;
    }
}

/* A radix sort in place: several times quicker than qsort, which also copies the whole table. */
static void sort_symbols(struct symbol *symbols, size_t count)
{
    uint32_t next[256] = {0};
    uint32_t ends[256];
    uint64_t differing = 0;

    for (size_t i = 1; i < count; i++)
        differing |= symbols[i].start ^ symbols[0].start;
    if (!differing)
        return;
    if (count <= 32) {
        sort_few(symbols, count);
        return;
    }

    int shift = differing < 256 ? 0 : 56 - __builtin_clzll(differing);

    for (size_t i = 0; i < count; i++)
        next[(uint8_t)(symbols[i].start >> shift)]++;
    for (uint32_t digit = 0, total = 0; digit < 256; digit++) {
        ends[digit] = total + next[digit];
        next[digit] = total;
        total = ends[digit];
    }
    for (uint32_t digit = 0, first = 0; digit < 256; first = ends[digit++]) {
        while (next[digit] < ends[digit]) {
            struct symbol *here = &symbols[next[digit]];
            struct symbol moved = *here;
            struct symbol *place = &symbols[next[(uint8_t)(moved.start >> shift)]++];

            *here = *place;
            *place = moved;
        }
        sort_symbols(symbols + first, ends[digit] - first);
    }
}

static void load(struct elf_symbols *table)
{
    SCOPED_BUFFER(bytes);
    size_t size = entry_size(table->file);
    uint64_t count = table->entries.size / size;

    table->is_loaded = true;
    for (uint64_t done = 0; done < count; done += ENTRIES_PER_READ) {
        uint64_t step = count - done < ENTRIES_PER_READ ? count - done : ENTRIES_PER_READ;

        if (count > ENTRY_LIMIT || table->symbols.count > SYMBOL_LIMIT ||
            !elf_file_load(table->file, table->entries.offset + done * size, step * size, &bytes)) {
            /* With part of the table, a symbol could seem to reach over a missing one. */
            VECTOR_FREE(&table->symbols);
            return;
        }

        struct reader reader = reader_of(bytes.data, bytes.size, table->file->big_endian);

        while (reader_left(&reader)) {
            Elf64_Sym entry = read_entry(table->file, &reader);

            add_entry(table, &entry);
        }
    }
    sort_symbols(table->symbols.items, table->symbols.count);
}

static bool locate(struct elf_symbols *table, uint32_t type)
{
    const struct elf_file *file = table->file;
    struct elf_dynamic dynamic;

    VECTOR_EACH (section, &file->sections) {
        if (section->type == type && section->link < file->sections.count) {
            table->entries = *section;
            table->strings = file->sections.items[section->link];
            return true;
        }
    }
    if (type != SHT_DYNSYM)
        return false;
    elf_dynamic_read(file, &dynamic);
    table->entries = dynamic.symbols;
    table->strings = dynamic.strings;
    return table->entries.size > 0;
}

struct elf_symbols *elf_symbols_open(struct elf_file *file, uint32_t type)
{
    struct elf_symbols *table = xcalloc(1, sizeof(*table));

    table->file = elf_file_retain(file);
    if (!locate(table, type))
        elf_symbols_close(TAKE(table));
    return table;
}

void elf_symbols_close(struct elf_symbols *table)
{
    if (!table)
        return;
    elf_file_release(table->file);
    VECTOR_FREE(&table->symbols);
    free(table);
}

size_t elf_symbols_memory(const struct elf_symbols *table)
{
    return table ? sizeof(*table) + table->symbols.count * sizeof(struct symbol) : 0;
}

bool elf_symbols_are_complete(const struct elf_symbols *table)
{
    /* Every compiled program has local functions; one in pure assembly may have no sizes. */
    return table->entries.type == SHT_SYMTAB &&
           (table->has_local_function || !table->has_sized_function);
}

static bool read_name(const struct elf_symbols *table, uint64_t offset, struct buffer *name)
{
    name->size = 0;
    while (offset < table->strings.size && name->size < NAME_LIMIT) {
        uint64_t left = table->strings.size - offset;
        size_t step = left < NAME_STEP ? (size_t)left : NAME_STEP;
        char *text = (char *)buffer_reserve(name, step);

        if (!elf_file_read(table->file, table->strings.offset + offset, text, step))
            return false;

        size_t length = strnlen(text, step);

        name->size += length;
        if (length < step)
            break;
        offset += step;
    }
    return name->size > 0;
}

/* Cuts off "@VERSION" or "@@VERSION". The first kind is kept only for old programs. */
static bool remove_version(struct buffer *name)
{
    const char *text = buffer_string(name);
    const char *at = strchr(text + 1, '@');

    if (at)
        name->size = (size_t)(at - text);
    return at && at[1] != '@';
}

/* Lower is better: exported, then with fewer leading underscores, then current, then shorter. */
static uint64_t rank_alias(const struct symbol *symbol, struct buffer *name)
{
    uint64_t is_obsolete = remove_version(name);
    uint64_t underscores = strspn(buffer_string(name), "_");

    return (uint64_t)symbol->is_local << 48 | underscores << 32 | is_obsolete << 31 | name->size;
}

/* Marks that assemblers and linkers leave in code, which name no function. */
static bool is_marker(const struct symbol *symbol, const char *name)
{
    return symbol->is_unsized &&
           (name[0] == '$' || strncmp(name, ".L", 2) == 0 || strncmp(name, ".annobin", 8) == 0);
}

static bool matches(const struct symbol *symbol, uint64_t address, enum symbol_match match)
{
    if (match == SYMBOL_INDIRECT)
        return symbol->is_indirect && symbol->start == address;
    if (match == SYMBOL_UNSIZED)
        return symbol->is_unsized && (!symbol->size || address - symbol->start < symbol->size);
    return !symbol->is_unsized && address - symbol->start < symbol->size;
}

/* Whether a function with a size starts at or after `start`, among the first `end` symbols. */
static bool has_sized_from(const struct elf_symbols *table, size_t end, uint64_t start)
{
    for (; end > 0 && table->symbols.items[end - 1].start >= start; end--)
        if (!table->symbols.items[end - 1].is_unsized)
            return true;
    return false;
}

bool elf_symbols_find(struct elf_symbols *table, uint64_t address, enum symbol_match match,
                      uint64_t *start, struct buffer *name)
{
    SCOPED_BUFFER(alias);
    uint64_t best_rank = UINT64_MAX;

    if (!table->is_loaded)
        load(table);

    size_t end = VECTOR_UPPER_BOUND(&table->symbols, start, address);

    for (size_t i = end; i > 0 && end - i < LOOK_BACK_LIMIT; i--) {
        const struct symbol *symbol = &table->symbols.items[i - 1];

        if (best_rank != UINT64_MAX && symbol->start != *start)
            break;
        if (!matches(symbol, address, match) || !read_name(table, symbol->name, &alias) ||
            is_marker(symbol, buffer_string(&alias)))
            continue;

        uint64_t rank = rank_alias(symbol, &alias);

        if (rank < best_rank ||
            (rank == best_rank && strcmp(buffer_string(&alias), buffer_string(name)) < 0)) {
            best_rank = rank;
            *start = symbol->start;
            name->size = 0;
            buffer_append(name, alias.data, alias.size);
        }
    }
    return best_rank != UINT64_MAX &&
           !(match == SYMBOL_UNSIZED && has_sized_from(table, end, *start));
}

bool elf_symbols_name_of(const struct elf_symbols *table, uint64_t index, struct buffer *name)
{
    size_t size = entry_size(table->file);
    uint8_t bytes[sizeof(Elf64_Sym)];
    struct reader reader = reader_of(bytes, size, table->file->big_endian);

    /* No check against the count: a hash table leaves undefined symbols out of it. */
    if (!elf_file_read(table->file, table->entries.offset + index * size, bytes, size) ||
        !read_name(table, reader_u32(&reader), name))
        return false;
    remove_version(name);
    return true;
}

void elf_symbols_each(const struct elf_symbols *table,
                      void (*visit)(void *context, const char *name, const Elf64_Sym *entry),
                      void *context)
{
    const struct elf_file *file = table->file;
    SCOPED_BUFFER(entries);
    SCOPED_BUFFER(strings);

    if (!elf_file_load(file, table->entries.offset, table->entries.size, &entries) ||
        !elf_file_load(file, table->strings.offset, table->strings.size, &strings))
        return;

    struct reader reader = reader_of(entries.data, entries.size, file->big_endian);
    const char *names = buffer_string(&strings);

    while (reader_left(&reader) >= entry_size(file)) {
        Elf64_Sym entry = read_entry(file, &reader);

        if (entry.st_shndx != SHN_UNDEF && entry.st_name && entry.st_name < strings.size)
            visit(context, names + entry.st_name, &entry);
    }
}
