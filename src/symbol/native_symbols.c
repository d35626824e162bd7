#include "symbol/native_symbols.h"

#include "symbol/debug_files.h"
#include "symbol/function_names.h"

struct native_symbols {
    struct debug_dirs dirs;
};

struct native_symbols *native_symbols_new(const char *const *debug_dirs, size_t debug_dir_count)
{
    struct native_symbols *symbols = xcalloc(1, sizeof(*symbols));

    debug_dirs_init(&symbols->dirs, debug_dirs, debug_dir_count);
    return symbols;
}

void native_symbols_free(struct native_symbols *symbols)
{
    if (symbols)
        debug_dirs_deinit(&symbols->dirs);
    free(symbols);
}

bool native_symbols_resolve(struct native_symbols *symbols, const struct native_object *object,
                            const uint64_t *offsets, size_t count, enum name_detail detail,
                            resolution_sink *sink, void *context)
{
    SCOPED_FREE char *found_at = NULL;
    struct debug_search search = {&symbols->dirs, object->view, (char *)object->path};
    struct elf_file *debug_file = debug_file_find(&search, object->file, &found_at);
    struct function_names *names = function_names_open(object->file, debug_file);

    (void)detail;
    for (size_t i = 0; i < count; i++) {
        struct source_location location = {0};
        struct resolution resolution = {&location, 1, offsets[i]};
        uint64_t address;
        uint64_t start;

        if (elf_file_address_of(object->file, offsets[i], &address)) {
            location.function = function_names_find(names, address, &start);
            elf_file_offset_of(object->file, start, &resolution.function_start);
        }
        sink(context, i, &resolution);
    }
    function_names_close(names);
    elf_file_release(debug_file);
    return !elf_file_has_changed(object->file);
}
