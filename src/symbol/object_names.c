#include "symbol/object_names.h"

#include "base/map.h"
#include "obj/dwarf.h"
#include "obj/elf_plt.h"
#include "obj/go_table.h"
#include "symbol/demangle.h"
#include "symbol/function_names.h"

static const size_t KEPT_NAMES_LIMIT = MIB;

struct object_names {
    struct elf_file *file;
    struct elf_file *debug_file; /* or NULL */
    char *debug_path;
    struct debug_search search;
    struct section_cache *cache;
    struct function_names *functions;
    struct go_table *go;   /* or NULL */
    struct arena go_texts; /* of the latest answer */

    struct dwarf *dwarf;
    bool has_sought_dwarf;
    bool has_given_up;
    struct map by_function;           /* the names of DWARF's functions */
    struct demangled_names demangled; /* whose arena also holds those pieced together */
    struct dwarf_name pieces;

    struct buffer outermost;
    struct buffer symbol; /* of the outermost */
    VECTOR(struct source_location) locations;
};

static bool has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

static bool is_self_sufficient(const struct elf_file *file)
{
    return has_dwarf(file) && elf_file_section(file, ".symtab");
}

/* Whether what it lacks is worth a download. Go's own table has names and lines. */
static bool needs_debug_file(const struct elf_file *file, enum name_detail detail)
{
    return !elf_file_section(file, ".gopclntab") &&
           (detail == NAMES_AND_LINES ? !has_dwarf(file) : !elf_file_section(file, ".symtab"));
}

struct object_names *object_names_open(const struct native_object *object, enum name_detail detail,
                                       const struct debug_dirs *dirs, struct section_cache *cache)
{
    struct object_names *names = xcalloc(1, sizeof(*names));

    names->file = elf_file_retain(object->file);
    names->cache = cache;
    names->search =
        (struct debug_search){dirs, file_view_retain(object->view), xstrdup(object->path), 0};
    if (!is_self_sufficient(names->file))
        names->debug_file = debug_file_find(&names->search, names->file, &names->debug_path);
    if (!names->debug_file && needs_debug_file(names->file, detail))
        names->debug_file = debug_file_fetch(&names->search, names->file, &names->debug_path);
    names->functions = function_names_open(names->file, names->debug_file, &names->demangled);
    *section_cache_limit(cache) = (struct work_limit){0};
    names->go = go_table_open(cache, names->file);
    return names;
}

void object_names_close(struct object_names *names)
{
    dwarf_close(names->dwarf);
    go_table_close(names->go);
    arena_deinit(&names->go_texts);
    function_names_close(names->functions);
    elf_file_release(names->debug_file);
    elf_file_release(names->file);
    file_view_release(names->search.view);
    free(names->search.path);
    free(names->debug_path);
    map_deinit(&names->by_function);
    demangled_names_deinit(&names->demangled);
    buffer_deinit(&names->pieces.symbol);
    buffer_deinit(&names->pieces.rest);
    buffer_deinit(&names->outermost);
    buffer_deinit(&names->symbol);
    VECTOR_FREE(&names->locations);
    free(names);
}

const struct elf_file *object_names_file(const struct object_names *names)
{
    return names->file;
}

static size_t memory_besides_dwarf(const struct object_names *names)
{
    return function_names_memory(names->functions) + names->demangled.texts.size +
           (names->by_function.capacity + names->demangled.by_symbol.capacity) *
               sizeof(struct map_entry);
}

size_t object_names_memory(const struct object_names *names)
{
    return memory_besides_dwarf(names) + (names->dwarf ? dwarf_memory(names->dwarf) : 0);
}

size_t object_names_descriptors(const struct object_names *names)
{
    /* The object, its view, and its debug file or MiniDebugInfo. DWARF counts one of them again. */
    return 3 + (names->dwarf ? dwarf_descriptors(names->dwarf) - 1 : 0);
}

bool object_names_is_stale(const struct object_names *names)
{
    return elf_file_has_changed(names->file) ||
           (names->debug_file && elf_file_has_changed(names->debug_file));
}

bool object_names_could_improve(struct object_names *names, const struct native_object *object)
{
    struct debug_source *source = names->search.dirs->source;

    if (names->search.ticket && names->search.ticket <= source->last_ended(source))
        return true;
    if (names->debug_file || is_self_sufficient(names->file))
        return false;
    /* A stripped copy has the same build id as the original. */
    if (object->file->size != names->file->size)
        return true;
    if (object->view == names->search.view && strcmp(object->path, names->search.path) == 0)
        return false;
    file_view_release(names->search.view);
    free(names->search.path);
    names->search.view = file_view_retain(object->view);
    names->search.path = xstrdup(object->path);

    SCOPED_FREE char *found_at = NULL;
    struct elf_file *found = debug_file_find(&names->search, names->file, &found_at);
    bool is_found = found != NULL;

    elf_file_release(found);
    return is_found;
}

uint64_t object_names_ticket(const struct object_names *names)
{
    return names->search.ticket;
}

bool object_names_has_given_up(const struct object_names *names)
{
    return names->has_given_up;
}

static void find_split(void *context, const char *path, dwarf_file_taker *take, void *take_context)
{
    const struct debug_search *search = context;
    SCOPED_FREE char *package = path ? NULL : xasprintf("%s.dwp", search->path);

    elf_file_release(debug_file_find_split(search, path ? path : package, take, take_context));
}

static void open_dwarf(struct object_names *names)
{
    bool is_separate = names->debug_file && !has_dwarf(names->file);
    struct elf_file *file = is_separate ? names->debug_file : names->file;
    struct elf_file *shared = debug_file_find_shared(
        &names->search, file, is_separate ? names->debug_path : names->search.path);

    names->has_sought_dwarf = true;
    names->dwarf =
        dwarf_open(names->cache, file, shared, (struct dwarf_finder){find_split, &names->search});
    elf_file_release(shared);
}

/* The last part of a qualified name, up to any template arguments: "c" of "a::b<x::y>::c<z>". */
static char *last_identifier(const char *name)
{
    const char *start = name;
    int depth = 0;

    for (const char *at = name; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (depth == 0 && at[0] == ':' && at[1] == ':')
            start = at + 2;
    }
    return xasprintf("%.*s", (int)strcspn(start, "<"), start);
}

/* A name pieced together from DWARF is spelled a little differently from a demangled one. So where
 * the function also exists on its own, that copy's symbol names both. */
static const char *name_of_copy(struct object_names *names, const char *pieced)
{
    uint64_t address = names->pieces.out_of_line;
    uint64_t start;
    const char *name = address ? function_names_find(names->functions, address, &start) : NULL;

    if (!name || strchr(name, '.'))
        return pieced;

    /* A linker may have merged the copy with an identical function. */
    SCOPED_FREE char *identifier = last_identifier(pieced);

    return strstr(name, identifier) ? name : pieced;
}

static const char *name_of_pieces(struct object_names *names)
{
    SCOPED_BUFFER(text);
    const char *start =
        demangled_names_get(&names->demangled, buffer_string(&names->pieces.symbol));

    if (!names->pieces.rest.size)
        return start;
    buffer_append_string(&text, start);
    buffer_append_string(&text, buffer_string(&names->pieces.rest));
    return arena_strdup(&names->demangled.texts, name_of_copy(names, buffer_string(&text)));
}

static const char *name_of_frame(struct object_names *names, size_t index, uint64_t function)
{
    const struct map_entry *known = map_find(&names->by_function, function);

    if (!function || function == MAP_NO_KEY)
        return NULL;
    if (known)
        return known->pointer;

    const char *name =
        dwarf_name_of(names->dwarf, index, &names->pieces) ? name_of_pieces(names) : NULL;

    map_insert(&names->by_function, function)->pointer = (void *)name;
    return name;
}

static void add_frames(struct object_names *names, uint64_t address, uint64_t start,
                       const char *outermost)
{
    const struct dwarf_frame *frames;
    /* Every stack ends in the start-up code, which seldom has DWARF. */
    size_t count = dwarf_find(names->dwarf, address, start != names->file->entry, &frames);

    for (size_t i = 0; i < count; i++) {
        bool is_last = i + 1 == count;
        const char *name =
            is_last && outermost ? outermost : name_of_frame(names, i, frames[i].function);

        if (name || is_last)
            VECTOR_PUSH(&names->locations,
                        (struct source_location){name, frames[i].file, frames[i].line,
                                                 frames[i].relative_part});
    }
    if (section_cache_limit(names->cache)->is_exceeded) {
        names->locations.count = 0;
        names->has_given_up = true;
        dwarf_close(TAKE(names->dwarf));
    }
}

static const char *keep_outermost(struct object_names *names, const char *name)
{
    if (!name)
        return NULL;
    names->outermost.size = names->symbol.size = 0;
    buffer_append_string(&names->symbol, function_names_symbol(names->functions));
    buffer_append_string(&names->outermost, name);
    return buffer_string(&names->outermost);
}

static void add_go_location(void *context, const char *function, const char *file, uint32_t line)
{
    struct object_names *names = context;

    VECTOR_PUSH(&names->locations,
                (struct source_location){arena_strdup(&names->go_texts, function),
                                         file[0] ? arena_strdup(&names->go_texts, file) : NULL,
                                         line, 0});
}

/* Go's table comes before symbols and DWARF, so that stripping changes no name. */
static bool resolve_in_go(struct object_names *names, uint64_t offset, struct resolution *answer)
{
    struct go_function function;
    uint64_t address;
    int32_t line;

    /* It also spans padding and C, which have no lines. */
    if (!names->go || !elf_file_address_of(names->file, offset, &address) ||
        !go_table_find(names->go, address, &function) ||
        !go_table_value_at(names->go, &function, function.lines, address, &line))
        return false;
    arena_deinit(&names->go_texts);
    go_table_locate(names->go, &function, address, add_go_location, names);
    *answer = (struct resolution){names->locations.items, names->locations.count,
                                  offset - (address - function.start),
                                  VECTOR_LAST(&names->locations).function};
    return true;
}

struct resolution object_names_resolve(struct object_names *names, uint64_t offset,
                                       enum name_detail detail)
{
    const char *outermost = NULL;
    uint64_t start_offset = offset;
    uint64_t address;
    uint64_t start;
    struct resolution in_go;

    names->locations.count = 0;
    if (resolve_in_go(names, offset, &in_go))
        return in_go;
    if (detail == NAMES_AND_LINES && !names->has_sought_dwarf)
        open_dwarf(names);
    if (elf_file_address_of(names->file, offset, &address)) {
        outermost = keep_outermost(names, function_names_find(names->functions, address, &start));
        elf_file_offset_of(names->file, start, &start_offset);
        if (detail == NAMES_AND_LINES && names->dwarf && !elf_plt_contains(names->file, address))
            add_frames(names, address, start, outermost);
    }
    if (!names->locations.count)
        VECTOR_PUSH(&names->locations, (struct source_location){.function = outermost});
    return (struct resolution){names->locations.items, names->locations.count, start_offset,
                               outermost ? buffer_string(&names->symbol) : NULL};
}

void object_names_trim(struct object_names *names, size_t memory_limit)
{
    if (names->demangled.texts.size > KEPT_NAMES_LIMIT ||
        names->by_function.capacity > KEPT_NAMES_LIMIT / sizeof(struct map_entry)) {
        map_deinit(&names->by_function);
        demangled_names_deinit(&names->demangled);
    }

    size_t other = memory_besides_dwarf(names);

    if (names->dwarf)
        dwarf_trim(names->dwarf, memory_limit > other ? memory_limit - other : 0);
}
