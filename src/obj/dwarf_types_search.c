/* Finds entries by name and by address. Units are indexed only until the name turns up. */
#include "base/hash.h"
#include "obj/dwarf_ranges.h"
#include "obj/dwarf_types.h"

#include <dwarf.h>

static uint64_t key_of(uint32_t tag, const char *name, bool is_qualified)
{
    uint32_t kind = tag == DW_TAG_class_type ? DW_TAG_structure_type : tag;

    return hash_bytes(name, strlen(name), kind * 2ULL + is_qualified) >> 1;
}

static void add_name(struct dwarf_types *dwarf, const struct entry *entry, const char *name,
                     bool is_qualified)
{
    struct map_entry *slot = map_insert(&dwarf->names, key_of(entry->tag, name, is_qualified));

    if (slot->number)
        return;
    VECTOR_PUSH(&dwarf->named, entry->id);
    slot->number = dwarf->named.count;
}

static bool is_definition(const struct entry *entry)
{
    if (entry->tag == DW_TAG_subprogram)
        return entry->kinds[ENTRY_LOW_PC] || entry->kinds[ENTRY_RANGES];
    return !entry->values[ENTRY_IS_DECLARATION] &&
           (entry_has_members(entry) || entry->tag == DW_TAG_enumeration_type ||
            entry->tag == DW_TAG_typedef);
}

/* `path` holds the scope's qualified name and "::". */
static void index_scope(struct dwarf_types *dwarf, const struct entry *scope, struct buffer *path,
                        unsigned depth)
{
    size_t start = path->size;

    EACH_CHILD (child, dwarf, scope) {
        bool is_scope = child.tag == DW_TAG_namespace || entry_has_members(&child);

        if (!is_scope && !is_definition(&child))
            continue;
        path->size = start;
        if (child.tag == DW_TAG_subprogram &&
            entry_append_name(dwarf, &child, ENTRY_LINKAGE_NAME, path))
            add_name(dwarf, &child, buffer_string(path) + start, true);
        path->size = start;
        if (entry_append_name(dwarf, &child, ENTRY_NAME, path) && is_definition(&child)) {
            add_name(dwarf, &child, buffer_string(path), true);
            if (start)
                add_name(dwarf, &child, buffer_string(path) + start, false);
        }
        buffer_append_string(path, "::");
        if (is_scope && depth < DWARF_NESTING_LIMIT)
            index_scope(dwarf, &child, path, depth + 1);
    }
}

static bool index_next_unit(struct dwarf_types *dwarf)
{
    SCOPED_BUFFER(path);
    uint64_t key;

    if (!dwarf_types_unit_at(dwarf, dwarf->named_units, &key))
        return false;

    struct entry root = entry_root(dwarf, key);

    dwarf->named_units++;
    index_scope(dwarf, &root, &path, 0);
    dwarf_types_trim(dwarf);
    return true;
}

static struct entry find(struct dwarf_types *dwarf, uint32_t tag, const char *name,
                         bool may_be_nested)
{
    do {
        const struct map_entry *slot = map_find(&dwarf->names, key_of(tag, name, true));

        if (!slot && may_be_nested)
            slot = map_find(&dwarf->names, key_of(tag, name, false));
        if (slot)
            return entry_at(dwarf, dwarf->named.items[slot->number - 1]);
    } while (index_next_unit(dwarf));
    return (struct entry){0};
}

struct entry dwarf_types_find(struct dwarf_types *dwarf, uint32_t tag, const char *name)
{
    return find(dwarf, tag, name, true);
}

static struct entry parent_of(struct dwarf_types *dwarf, const struct entry *entry)
{
    struct dwarf_store *store = &dwarf->store;
    struct stored_unit *stored = dwarf_store_get(store, entry->id.unit);
    struct dwarf_unit *unit = stored ? dwarf_store_entries(store, stored) : NULL;

    if (!unit || dwarf_unit_is_c(unit))
        return (struct entry){0};

    uint64_t parent =
        dwarf_scopes_parent(dwarf_store_scopes(store, stored), unit, entry->id.offset);

    return entry_at(dwarf, (struct entry_id){entry->id.unit, parent});
}

static void append_qualified_name(struct dwarf_types *dwarf, const struct entry *entry,
                                  struct buffer *out, unsigned depth)
{
    struct entry parent = parent_of(dwarf, entry);

    if (parent.tag && depth < DWARF_NESTING_LIMIT) {
        append_qualified_name(dwarf, &parent, out, depth + 1);
        buffer_append_string(out, "::");
    }
    entry_append_name(dwarf, entry, ENTRY_NAME, out);
}

static bool is_alias(const struct entry *type)
{
    return type->tag == DW_TAG_typedef || type->tag == DW_TAG_const_type ||
           type->tag == DW_TAG_volatile_type || type->tag == DW_TAG_restrict_type ||
           type->tag == DW_TAG_atomic_type;
}

struct entry dwarf_types_resolve(struct dwarf_types *dwarf, struct entry type)
{
    SCOPED_BUFFER(name);

    for (int hops = 0; hops < DWARF_NESTING_LIMIT && is_alias(&type); hops++)
        type = entry_follow(dwarf, &type, ENTRY_TYPE);
    if (!type.values[ENTRY_IS_DECLARATION])
        return type;
    append_qualified_name(dwarf, &type, &name, 0);

    struct entry definition = find(dwarf, type.tag, buffer_string(&name), false);

    return definition.tag ? definition : type;
}

struct function_ranges {
    struct range_table *table;
    uint32_t offset; /* of the function's entry in its unit */
};

static bool add_range(void *context, uint64_t start, uint64_t end)
{
    const struct function_ranges *ranges = context;

    return range_table_add(ranges->table, start, end, ranges->offset);
}

static struct range_table *list_functions(struct dwarf_unit *unit)
{
    struct range_table *table = xcalloc(1, sizeof(*table));
    struct cursor cursor;
    struct die die;

    dwarf_unit_start_cursor(unit, unit->root.offset, &cursor);
    while (cursor_has_more(&cursor) && dwarf_unit_next(unit, &cursor, &die))
        if (die.tag == DW_TAG_subprogram && die.has_code)
            dwarf_ranges_each(
                unit, &die, add_range,
                &(struct function_ranges){table, (uint32_t)(die.offset - unit->start)});
    return table;
}

struct entry dwarf_types_function_at(struct dwarf_types *dwarf, uint64_t address)
{
    uint64_t key;
    uint32_t offset;
    struct stored_unit *stored =
        dwarf_index_find(&dwarf->addresses, dwarf->store.file, address, true, &key)
            ? dwarf_store_get(&dwarf->store, key & ~DWARF_SHARED_BIT)
            : NULL;

    if (!stored)
        return (struct entry){0};

    struct dwarf_unit *unit = dwarf_store_entries(&dwarf->store, stored);
    struct map_entry *slot = map_insert(&dwarf->functions, stored->key);

    if (!slot->pointer)
        slot->pointer = list_functions(unit);
    if (!range_table_find(slot->pointer, address, &offset))
        return (struct entry){0};
    return entry_at(dwarf, (struct entry_id){stored->key, unit->start + offset});
}
