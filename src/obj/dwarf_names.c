#include "obj/dwarf_names.h"

#include "base/text.h"

#include <dwarf.h>

enum {
    ORIGIN_LIMIT = 8,
    NESTING_LIMIT = 32,
    NAME_LIMIT = 4096,
};

struct entry {
    struct stored_unit *unit;
    uint64_t reference;
};

/* What an entry and its origins say together. */
struct description {
    struct entry declaration; /* the last of them, which is the one inside its scope */
    uint32_t tag;
    struct buffer name;
};

static bool read_mangled(const struct dwarf_unit *unit, const struct die *die,
                         struct buffer *symbol)
{
    /* Any other linkage name is an assembler label, like glibc's __GI_ names. */
    if (dwarf_unit_string(unit, die->fields[DIE_LINKAGE_NAME], DWARF_INFO, symbol) &&
        (text_starts_with(buffer_string(symbol), "_Z") ||
         text_starts_with(buffer_string(symbol), "_R")))
        return true;
    symbol->size = 0;
    return false;
}

/* Stops early if it finds a function's mangled `symbol`, as that says everything. */
static bool describe(struct dwarf_store *store, struct entry entry, struct description *description,
                     struct buffer *symbol)
{
    struct die die;

    description->name.size = 0;
    for (int step = 0; step < ORIGIN_LIMIT; step++) {
        entry.unit = dwarf_store_follow(store, entry.unit, entry.reference);

        struct dwarf_unit *unit = entry.unit ? dwarf_store_entries(store, entry.unit) : NULL;

        if (!unit || !dwarf_unit_read(unit, entry.reference & ~DWARF_SHARED_BIT, &die))
            return false;
        description->declaration = entry;
        description->tag = die.tag;
        if (die.tag == DW_TAG_subprogram && read_mangled(unit, &die, symbol))
            return true;
        if (!description->name.size)
            dwarf_unit_string(unit, die.fields[DIE_NAME], DWARF_INFO, &description->name);
        entry.reference = dwarf_unit_reference(unit, die.fields[DIE_ORIGIN]);
        if (!entry.reference)
            return true;
        entry.reference |= entry.unit->key & DWARF_SHARED_BIT;
    }
    return false;
}

static void prepend(struct buffer *text, const char *start)
{
    size_t size = strlen(start);

    buffer_reserve(text, size);
    memmove(text->data + size, text->data, text->size);
    memcpy(text->data, start, size); /* NOLINT(bugprone-not-null-terminated-result) */
    text->size += size;
}

/* As the demangler writes them, though DWARF lacks the numbers that it adds. */
static const char *scope_name(struct description *scope, struct buffer *inside)
{
    if (scope->name.size)
        return buffer_string(&scope->name);
    if (scope->tag == DW_TAG_namespace)
        return "(anonymous namespace)";
    return text_starts_with(buffer_string(inside), "::operator()") ? "{lambda}" : "{unnamed type}";
}

static void qualify(struct dwarf_store *store, struct description *description,
                    struct dwarf_name *name)
{
    for (int depth = 0; depth < NESTING_LIMIT && name->rest.size < NAME_LIMIT; depth++) {
        struct entry entry = description->declaration;
        struct dwarf_unit *entries = dwarf_store_entries(store, entry.unit);

        if (dwarf_unit_is_c(entries))
            return;

        uint64_t parent = dwarf_scopes_parent(dwarf_store_scopes(store, entry.unit), entries,
                                              entry.reference & ~DWARF_SHARED_BIT);

        entry.reference = parent | (entry.reference & DWARF_SHARED_BIT);
        if (!parent || !describe(store, entry, description, &name->symbol))
            return;
        prepend(&name->rest, "::");
        if (name->symbol.size)
            return;
        prepend(&name->rest, scope_name(description, &name->rest));
    }
}

bool dwarf_names_read(struct dwarf_store *store, struct stored_unit *unit, uint64_t function,
                      struct dwarf_name *name)
{
    struct description description = {0};

    name->symbol.size = name->rest.size = 0;
    name->out_of_line = 0;
    if (describe(store, (struct entry){unit, function}, &description, &name->symbol) &&
        !name->symbol.size && description.name.size) {
        buffer_append(&name->rest, description.name.data, description.name.size);
        /* gcc gives no linkage name to a C++ function that is private to its unit. */
        if (!dwarf_unit_is_c(dwarf_store_entries(store, unit))) {
            qualify(store, &description, name);
            name->out_of_line = dwarf_scopes_out_of_line(dwarf_store_scopes(store, unit), function);
        }
    }
    buffer_deinit(&description.name);
    return name->symbol.size || name->rest.size;
}
