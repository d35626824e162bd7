#include "symbol/function_names.h"

#include "obj/elf_plt.h"
#include "obj/elf_symbols.h"
#include "obj/frame_info.h"
#include "obj/mini_debug_info.h"

/* In the order that they are asked. */
enum table {
    TABLE_OWN,
    TABLE_DEBUG,
    TABLE_DYNAMIC,
    TABLE_MINI,
    TABLE_COUNT
};

struct function_names {
    struct elf_file *file;
    struct elf_symbols *tables[TABLE_COUNT];
    bool has_tried_mini;
    size_t mini_size;
    struct elf_plt plt;
    struct frame_info *frames;
    struct demangled_names *demangled;
    struct buffer symbol;
    struct buffer name;
};

struct function_names *function_names_open(struct elf_file *file, struct elf_file *debug_file,
                                           struct demangled_names *demangled)
{
    struct function_names *names = xcalloc(1, sizeof(*names));

    names->file = elf_file_retain(file);
    names->demangled = demangled;
    names->tables[TABLE_OWN] = elf_symbols_open(file, SHT_SYMTAB);
    names->tables[TABLE_DEBUG] = debug_file ? elf_symbols_open(debug_file, SHT_SYMTAB) : NULL;
    names->tables[TABLE_DYNAMIC] = elf_symbols_open(file, SHT_DYNSYM);
    return names;
}

void function_names_close(struct function_names *names)
{
    for (enum table i = 0; i < TABLE_COUNT; i++)
        elf_symbols_close(names->tables[i]);
    if (names->frames)
        frame_info_close(names->frames);
    elf_plt_deinit(&names->plt);
    elf_file_release(names->file);
    buffer_deinit(&names->symbol);
    buffer_deinit(&names->name);
    free(names);
}

size_t function_names_memory(const struct function_names *names)
{
    const struct elf_segment *index = elf_file_segment(names->file, PT_GNU_EH_FRAME);
    size_t size = names->mini_size + elf_plt_memory(&names->plt);

    for (enum table i = 0; i < TABLE_COUNT; i++)
        size += elf_symbols_memory(names->tables[i]);
    /* What the frame information holds is about the size of the file's own index. */
    return size + (names->frames && index ? (uint32_t)index->file_size : 0);
}

static struct elf_symbols *table_at(struct function_names *names, enum table which)
{
    if (which == TABLE_MINI && !names->has_tried_mini && !names->tables[TABLE_DEBUG]) {
        struct elf_file *mini = mini_debug_info_open(names->file);

        names->has_tried_mini = true;
        names->tables[TABLE_MINI] = mini ? elf_symbols_open(mini, SHT_SYMTAB) : NULL;
        names->mini_size = names->tables[TABLE_MINI] ? (size_t)mini->size : 0;
        elf_file_release(mini);
    }
    return names->tables[which];
}

static bool find_symbol(struct function_names *names, uint64_t address, enum symbol_match match,
                        uint64_t *start)
{
    for (enum table i = 0; i < TABLE_COUNT; i++) {
        struct elf_symbols *table = table_at(names, i);

        if (table && elf_symbols_find(table, address, match, start, &names->symbol))
            return true;
    }
    return false;
}

static bool find_stub(struct function_names *names, uint64_t address, uint64_t *start)
{
    const struct elf_symbols *dynamic = names->tables[TABLE_DYNAMIC];
    struct plt_target target;
    uint64_t resolver;

    if (!elf_plt_find(&names->plt, names->file, address, &target))
        return false;
    *start = target.stub;
    if (target.symbol)
        return dynamic && elf_symbols_name_of(dynamic, target.symbol, &names->symbol);
    /* Some linkers move the indirect symbol to the stub, and leave the resolver a plain one. */
    return find_symbol(names, target.resolver, SYMBOL_INDIRECT, &resolver) ||
           find_symbol(names, target.resolver, SYMBOL_COVERING, &resolver);
}

/* A symbol with no size reaches as far as the frame entry that it starts. In a table that omits no
 * function, it also reaches the next symbol, unless a frame entry starts or ends on the way. */
static bool reaches(struct function_names *names, uint64_t start, uint64_t address,
                    bool is_table_complete)
{
    struct frame_entry entry;

    if (start == address)
        return true;
    if (!frame_info_find_from(names->frames, start, &entry) || entry.start > address)
        return is_table_complete;
    return address < entry.end &&
           (entry.start == start || (entry.start < start && is_table_complete));
}

static bool find_unsized(struct function_names *names, uint64_t address, uint64_t *start)
{
    for (enum table i = 0; i < TABLE_COUNT; i++) {
        struct elf_symbols *table = table_at(names, i);

        /* MiniDebugInfo leaves out whatever the dynamic table has. */
        if (table && elf_symbols_find(table, address, SYMBOL_UNSIZED, start, &names->symbol) &&
            reaches(names, *start, address, i != TABLE_MINI && elf_symbols_are_complete(table)))
            return true;
    }
    return false;
}

static const char *finish_name(struct function_names *names, const char *suffix)
{
    names->name.size = 0;
    buffer_append_string(&names->name,
                         demangled_names_get(names->demangled, buffer_string(&names->symbol)));
    buffer_append_string(&names->name, suffix);
    buffer_append_string(&names->symbol, suffix);
    return buffer_string(&names->name);
}

const char *function_names_symbol(struct function_names *names)
{
    return buffer_string(&names->symbol);
}

const char *function_names_find(struct function_names *names, uint64_t address, uint64_t *start)
{
    bool is_in_plt = elf_plt_contains(names->file, address);
    struct frame_entry entry;

    if (!is_in_plt && find_symbol(names, address, SYMBOL_COVERING, start))
        return finish_name(names, "");
    if (find_stub(names, address, start))
        return finish_name(names, "@plt");
    if (!names->frames)
        names->frames = frame_info_open(names->file);
    if (!is_in_plt && find_unsized(names, address, start))
        return finish_name(names, "");
    *start = frame_info_find(names->frames, address, &entry) ? entry.start : address;
    return NULL;
}
