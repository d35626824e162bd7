/* From a source line to addresses. A line's code may be in several pieces, as a loop's header is,
 * and in several copies. Each copy gives the address of its first piece. */
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "obj/dwarf_types.h"

struct unit_search {
    struct line_search *search;
    struct dwarf_lines *lines;
    VECTOR(uint64_t) pieces;
};

/* Without "." and "..", so that units agree on a header's path. */
static char *plain_path(const char *path)
{
    char *plain = xstrdup(path);

    for (char *at; (at = strstr(plain, "/./"));)
        memmove(at, at + 2, strlen(at + 2) + 1);
    for (char *at, *parent;
         (at = strstr(plain, "/../")) && (parent = memrchr(plain, '/', (size_t)(at - plain)));)
        memmove(parent, at + 3, strlen(at + 3) + 1);
    return plain;
}

static bool fits(const char *path, const char *end)
{
    while (text_starts_with(end, "./") || text_starts_with(end, "../"))
        end = strchr(end, '/') + 1;

    size_t before = strlen(path) - strlen(end);

    return text_ends_with(path, end) && (!before || path[before - 1] == '/');
}

static void visit_statement(void *context, const struct dwarf_statement *statement)
{
    struct unit_search *unit = context;
    struct line_search *search = unit->search;
    bool is_there =
        statement->line == search->line && (!search->column || statement->column == search->column);
    const char *written =
        is_there || !search->path ? dwarf_lines_path(unit->lines, statement->file) : NULL;

    if (!written || !text_ends_with(written, path_basename(search->file)))
        return;

    SCOPED_FREE char *path = plain_path(written);

    if (!fits(path, search->file))
        return;
    if (!search->path || (!search->addresses.count && !unit->pieces.count)) {
        free(search->path);
        search->path = TAKE(path);
    } else if (!search->other_path && strcmp(path, search->path) != 0) {
        search->other_path = TAKE(path);
    }
    if (is_there)
        VECTOR_PUSH(&unit->pieces, statement->address);
}

/* Names the copy that holds `address` by the calls inlined there. A line's first instruction often
 * belongs to something inlined in turn, so this stops at the outermost copy that is in `known`. */
static uint64_t copy_at(struct dwarf_types *dwarf, struct stored_unit *stored, uint64_t address,
                        const struct map *known)
{
    uint64_t copy = hash_u64(dwarf_types_function_at(dwarf, address).id.offset) >> 1;
    struct dwarf_calls found = {0};

    dwarf_scopes_find(dwarf_store_scopes(&dwarf->store, stored),
                      dwarf_store_entries(&dwarf->store, stored), address, &found);
    for (size_t i = found.calls.count; i > 1 && !map_find(known, copy); i--) {
        const struct dwarf_call *call = &found.calls.items[i - 2];

        copy = hash_combine(hash_combine(copy, call->function), call->line) >> 1;
    }
    VECTOR_FREE(&found.calls);
    return copy;
}

static void search_unit(struct dwarf_types *dwarf, struct stored_unit *stored,
                        struct line_search *search)
{
    struct unit_search unit = {search, dwarf_lines_open(stored->unit), {0}};
    SCOPED_MAP(copies);

    dwarf_lines_each(unit.lines, visit_statement, &unit);
    VECTOR_EACH (piece, &unit.pieces)
        map_insert(&copies, copy_at(dwarf, stored, *piece, &copies));
    VECTOR_EACH (piece, &unit.pieces)
        if (!map_insert(&copies, copy_at(dwarf, stored, *piece, &copies))->number++)
            VECTOR_PUSH(&search->addresses, *piece);
    VECTOR_FREE(&unit.pieces);
    dwarf_lines_close(unit.lines);
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void dwarf_types_find_line(struct dwarf_types *dwarf, struct line_search *search)
{
    uint64_t key;
    size_t kept = 0;

    for (size_t i = 0; dwarf_file_unit_at(dwarf->store.file, i, &key); i++) {
        struct stored_unit *stored = dwarf_store_get(&dwarf->store, key);

        if (stored)
            search_unit(dwarf, stored, search);
        dwarf_types_trim(dwarf);
    }
    VECTOR_SORT(&search->addresses, compare_addresses);
    VECTOR_EACH (address, &search->addresses)
        if (!kept || search->addresses.items[kept - 1] != *address)
            search->addresses.items[kept++] = *address;
    search->addresses.count = kept;
}
