#include "lang/debug_types.h"

#include "base/text.h"
#include "lang/debug_entries.h"

#include <dwarf.h>
#include <errno.h>

enum {
    PARAMETER_LIMIT = 256
};

struct debug_types *debug_types_open(struct arena *arena, struct elf_file *file,
                                     struct elf_file *shared_file, struct dwarf_finder finder)
{
    struct dwarf_types *dwarf = dwarf_types_open(file, shared_file, finder);

    return dwarf ? ARENA_NEW(arena, struct debug_types, .arena = arena, .dwarf = dwarf) : NULL;
}

void debug_types_close(struct debug_types *types)
{
    if (!types)
        return;
    dwarf_types_close(types->dwarf);
    map_deinit(&types->converted);
}

static const struct {
    const char *prefix;
    uint32_t tag;
} tags[] = {{"struct ", DW_TAG_structure_type},
            {"class ", DW_TAG_class_type},
            {"union ", DW_TAG_union_type},
            {"enum ", DW_TAG_enumeration_type}};

static struct entry find_named(struct dwarf_types *dwarf, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (text_starts_with(name, tags[i].prefix))
            return dwarf_types_find(dwarf, tags[i].tag, name + strlen(tags[i].prefix));
    return dwarf_types_find(dwarf, DW_TAG_typedef, name);
}

const struct type *debug_types_find(struct debug_types *types, const char *name)
{
    struct entry entry = types ? find_named(types->dwarf, name) : (struct entry){0};

    return entry.tag ? debug_convert(types, entry) : NULL;
}

static const char *suffix_of(uint32_t tag)
{
    switch (tag) {
    case DW_TAG_pointer_type:
        return "*";
    case DW_TAG_reference_type:
        return "&";
    case DW_TAG_rvalue_reference_type:
        return "&&";
    case DW_TAG_ptr_to_member_type:
        return "::*";
    case DW_TAG_array_type:
        return "[]";
    case DW_TAG_subroutine_type:
        return "()";
    case DW_TAG_const_type:
        return " const";
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return "";
    default:
        return NULL;
    }
}

static void append_type(struct dwarf_types *dwarf, const struct entry *type, struct buffer *out,
                        unsigned depth)
{
    const char *suffix = suffix_of(type->tag);

    if (suffix && depth < DWARF_NESTING_LIMIT) {
        struct entry inner = entry_type(dwarf, type);
        bool goes_first = type->tag == DW_TAG_const_type && !suffix_of(inner.tag);

        buffer_append_string(out, goes_first ? "const " : "");
        append_type(dwarf, &inner, out, depth + 1);
        buffer_append_string(out, goes_first ? "" : suffix);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        buffer_append_string(out, tags[i].tag == type->tag ? tags[i].prefix : "");
    if (!entry_append_name(dwarf, type, ENTRY_NAME, out))
        buffer_append_string(out, type->tag ? "<anonymous>" : "void");
}

static struct parameter make_parameter(struct debug_types *types, const char *name,
                                       struct entry type)
{
    SCOPED_BUFFER(text);

    append_type(types->dwarf, &type, &text, 0);
    buffer_printf(&text, "%s%s", *name ? " " : "", name);
    return (struct parameter){arena_strdup(types->arena, name), debug_convert(types, type),
                              arena_strdup(types->arena, buffer_string(&text))};
}

struct parameter_list {
    VECTOR(struct parameter) parameters;
    VECTOR(struct passing) passing;
};

static void add_parameter(struct debug_types *types, const struct entry *entry,
                          struct parameter_list *list)
{
    struct entry type = entry_type(types->dwarf, entry);
    SCOPED_BUFFER(name);

    entry_append_name(types->dwarf, entry, ENTRY_NAME, &name);

    struct parameter parameter = make_parameter(types, buffer_string(&name), type);
    struct passing passing = {.words = {WORD_INTEGER}};

    if (debug_is_passed_by_address(types, type))
        parameter.type = debug_pointer_to(types, parameter.type);
    else
        passing = debug_passing_of(types, type);
    VECTOR_PUSH(&list->parameters, parameter);
    VECTOR_PUSH(&list->passing, passing);
}

static void add_parameters(struct debug_types *types, const struct entry *parent,
                           struct parameter_list *list)
{
    EACH_CHILD (child, types->dwarf, parent) {
        if (child.tag == DW_TAG_formal_parameter && list->parameters.count < PARAMETER_LIMIT)
            add_parameter(types, &child, list);
        if (child.tag == DW_TAG_GNU_formal_parameter_pack && parent->tag != child.tag)
            add_parameters(types, &child, list);
    }
}

/* A copy of an inlinable function may omit or reorder parameters, so its origin's are the ones to
 * take. But the origin of a gcc constructor has some that only other variants of it take. */
static struct entry parameter_source(struct dwarf_types *dwarf, const struct entry *function)
{
    struct entry origin = entry_follow(dwarf, function, ENTRY_ABSTRACT_ORIGIN);
    size_t artificial = 0;

    EACH_CHILD (child, dwarf, &origin)
        artificial += child.tag == DW_TAG_formal_parameter && child.values[ENTRY_IS_ARTIFICIAL];
    return origin.tag && artificial < 2 ? origin : *function;
}

static bool describe(struct debug_types *types, struct entry entry, struct debug_function *function)
{
    if (!entry.tag)
        return false;

    struct entry source = parameter_source(types->dwarf, &entry);
    struct entry result = entry_type(types->dwarf, &entry);
    struct parameter_list list = {0};

    add_parameters(types, &source, &list);
    *function = (struct debug_function){
        {ARENA_ITEMS(types->arena, &list.parameters), list.parameters.count,
         make_parameter(types, "retval", result)},
        ARENA_ITEMS(types->arena, &list.passing),
        debug_is_passed_by_address(types, result) ? (struct passing){.is_in_memory = true}
                                                  : debug_passing_of(types, result)};
    VECTOR_FREE(&list.parameters);
    VECTOR_FREE(&list.passing);
    dwarf_types_trim(types->dwarf);
    return true;
}

bool debug_types_function_at(struct debug_types *types, uint64_t address,
                             struct debug_function *function)
{
    return types && describe(types, dwarf_types_function_at(types->dwarf, address), function);
}

bool debug_types_find_function(struct debug_types *types, const char *name,
                               struct debug_function *function)
{
    return types &&
           describe(types, dwarf_types_find(types->dwarf, DW_TAG_subprogram, name), function);
}

static struct error *check_line_search(const struct line_search *search)
{
    if (search->other_path)
        return error_hint(
            error_new("%s could be %s or %s", search->file, search->path, search->other_path),
            "give more of the path");
    if (search->addresses.count)
        return NULL;

    struct error *error =
        !search->path
            ? error_hint(error_new("the debug information has no source file %s", search->file),
                         "check the name, and that the file was compiled with -g")
        : search->column
            ? error_hint(error_new("no statement starts at %s:%u:%u", search->path, search->line,
                                   search->column),
                         "leave out the column")
            : error_hint(error_new("no statement starts at %s:%u", search->path, search->line),
                         "choose a line that has code");

    error->number = ENOENT;
    return error;
}

struct error *debug_types_find_line(struct debug_types *types, const char *file, uint32_t line,
                                    uint32_t column, const uint64_t **addresses, size_t *count)
{
    struct line_search search = {.file = file, .line = line, .column = column};

    if (types)
        dwarf_types_find_line(types->dwarf, &search);

    struct error *error = check_line_search(&search);

    if (!error) {
        *addresses = ARENA_ITEMS(types->arena, &search.addresses);
        *count = search.addresses.count;
    }
    VECTOR_FREE(&search.addresses);
    free(search.path);
    free(search.other_path);
    return error;
}
