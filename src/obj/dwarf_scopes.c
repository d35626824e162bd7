#include "obj/dwarf_scopes.h"

#include "obj/dwarf_ranges.h"
#include "obj/range_table.h"

#include <dwarf.h>

enum {
    DEPTH_LIMIT = 512,
    ITEM_LIMIT = 1 << 19,
    /* Above this many, the inlined calls that were read are forgotten before reading more. */
    KEPT_RANGE_LIMIT = 1 << 16,
};

static const uint32_t NONE = UINT32_MAX;

/* A function or an inlined call. Offsets of entries count from the start of the unit. */
struct body {
    uint32_t offset;
    uint32_t first_range; /* of the calls directly in it; NONE until they are read */
    uint32_t range_count;
};

struct function {
    uint64_t origin;
    struct body body;
};

struct container {
    uint32_t start;
    uint32_t end;
    uint32_t parent;
};

struct inlined_call {
    struct dwarf_call call;
    struct body body;
};

struct dwarf_scopes {
    uint64_t unit_start;
    /* Bodies are most of an optimised unit and seldom hold a function, so the first scan steps over
     * those whose end is given. These are their offsets, as ranges. */
    struct range_table skipped;
    VECTOR(struct function) functions;
    struct range_table by_address;
    VECTOR(struct container) containers; /* only those with a function somewhere inside */
    VECTOR(struct inlined_call) inlined;
    VECTOR(struct range_row) inlined_ranges;
};

static bool add_function_range(void *context, uint64_t start, uint64_t end)
{
    struct dwarf_scopes *scopes = context;

    return range_table_add(&scopes->by_address, start, end, (uint32_t)scopes->functions.count);
}

static void add_function(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
                         const struct die *die)
{
    size_t range_count = scopes->by_address.rows.count;

    dwarf_ranges_each(unit, die, add_function_range, scopes);
    if (scopes->by_address.rows.count > range_count)
        VECTOR_PUSH(&scopes->functions,
                    (struct function){.origin = dwarf_unit_reference(unit, die->fields[DIE_ORIGIN]),
                                      .body = {(uint32_t)(die->offset - unit->start), NONE, 0}});
}

static bool is_container(uint32_t tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram;
}

struct scan {
    size_t depth;
    uint32_t container;       /* the innermost that is open */
    uint32_t last_function;   /* its offset */
    bool opened[DEPTH_LIMIT]; /* whether each level is a container */
};

static void open_level(struct dwarf_scopes *scopes, struct scan *scan, uint32_t offset,
                       bool is_kept)
{
    scan->opened[scan->depth++] = is_kept;
    if (!is_kept)
        return;
    VECTOR_PUSH(&scopes->containers, (struct container){offset, NONE, scan->container});
    scan->container = (uint32_t)scopes->containers.count - 1;
}

static void close_level(struct dwarf_scopes *scopes, struct scan *scan, uint32_t offset)
{
    if (!scan->depth || !scan->opened[--scan->depth])
        return;

    struct container *container = &scopes->containers.items[scan->container];

    container->end = offset;
    if (scan->last_function <= container->start)
        scopes->containers.count = scan->container;
    scan->container = container->parent;
}

static bool is_body(const struct die *die)
{
    return die->has_code &&
           (die->tag == DW_TAG_subprogram || die->tag == DW_TAG_inlined_subroutine);
}

/* gcc says where an entry's children end. */
static bool skip_body(const struct dwarf_unit *unit, const struct die *die, struct cursor *cursor)
{
    uint64_t sibling = is_body(die) ? dwarf_unit_reference(unit, die->fields[DIE_SIBLING]) : 0;

    if (sibling <= cursor_position(cursor))
        return false;
    cursor_skip(cursor, sibling - cursor_position(cursor));
    return true;
}

static bool skip_in_scan(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
                         const struct die *die, bool enters_functions, struct cursor *cursor)
{
    bool is_function = die->tag == DW_TAG_subprogram;

    if ((is_function && enters_functions) || !skip_body(unit, die, cursor))
        return false;
    if (is_function)
        range_table_add(&scopes->skipped, die->offset + 1, cursor_position(cursor), 0);
    return true;
}

static void scan_unit(struct dwarf_scopes *scopes, struct dwarf_unit *unit, bool enters_functions)
{
    struct scan scan = {.container = NONE};
    bool has_qualified_names = !dwarf_unit_is_c(unit);
    struct cursor cursor;
    struct die die;

    scopes->unit_start = unit->start;
    dwarf_unit_start_cursor(unit, unit->root.offset, &cursor);
    while (scan.depth < DEPTH_LIMIT && scopes->functions.count < ITEM_LIMIT &&
           scopes->containers.count < ITEM_LIMIT && dwarf_unit_next(unit, &cursor, &die)) {
        uint32_t offset = (uint32_t)(die.offset - unit->start);

        if (die.tag == DW_TAG_subprogram)
            scan.last_function = offset;
        if (die.tag == DW_TAG_subprogram && die.has_code)
            add_function(scopes, unit, &die);
        if (die.has_children && !skip_in_scan(scopes, unit, &die, enters_functions, &cursor))
            open_level(scopes, &scan, offset, has_qualified_names && is_container(die.tag));
        else if (!die.tag)
            close_level(scopes, &scan, offset);
    }
    VECTOR_FIT(&scopes->skipped.rows);
    VECTOR_FIT(&scopes->functions);
    VECTOR_FIT(&scopes->by_address.rows);
    VECTOR_FIT(&scopes->containers);
}

struct dwarf_scopes *dwarf_scopes_scan(struct dwarf_unit *unit)
{
    struct dwarf_scopes *scopes = xcalloc(1, sizeof(*scopes));

    scan_unit(scopes, unit, false);
    return scopes;
}

static void clear(struct dwarf_scopes *scopes)
{
    range_table_deinit(&scopes->skipped);
    VECTOR_FREE(&scopes->functions);
    range_table_deinit(&scopes->by_address);
    VECTOR_FREE(&scopes->containers);
    VECTOR_FREE(&scopes->inlined);
    VECTOR_FREE(&scopes->inlined_ranges);
}

static void scan_inside_functions(struct dwarf_scopes *scopes, struct dwarf_unit *unit)
{
    clear(scopes);
    scan_unit(scopes, unit, true);
}

void dwarf_scopes_free(struct dwarf_scopes *scopes)
{
    if (scopes)
        clear(scopes);
    free(scopes);
}

size_t dwarf_scopes_memory(const struct dwarf_scopes *scopes)
{
    if (!scopes)
        return 0;
    return sizeof(*scopes) + range_table_memory(&scopes->by_address) +
           range_table_memory(&scopes->skipped) +
           scopes->functions.capacity * sizeof(struct function) +
           scopes->containers.capacity * sizeof(struct container) +
           scopes->inlined.capacity * sizeof(struct inlined_call) +
           scopes->inlined_ranges.capacity * sizeof(struct range_row);
}

static bool add_inlined_range(void *context, uint64_t start, uint64_t end)
{
    struct dwarf_scopes *scopes = context;

    if (scopes->inlined_ranges.count == ITEM_LIMIT || end - start > UINT32_MAX)
        return false;
    VECTOR_PUSH(&scopes->inlined_ranges, (struct range_row){start, (uint32_t)(end - start),
                                                            (uint32_t)scopes->inlined.count - 1});
    return true;
}

static void add_inlined(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
                        const struct die *die)
{
    struct dwarf_call call = {
        .function = dwarf_unit_reference(unit, die->fields[DIE_ORIGIN]),
        .file =
            die->fields[DIE_CALL_FILE].kind ? (uint32_t)die->fields[DIE_CALL_FILE].number : NONE,
        .line = (uint32_t)die->fields[DIE_CALL_LINE].number,
    };
    struct body body = {(uint32_t)(die->offset - unit->start), die->has_children ? NONE : 0, 0};

    VECTOR_PUSH(&scopes->inlined, (struct inlined_call){call, body});
    dwarf_ranges_each(unit, die, add_inlined_range, scopes);
}

/* Reads the calls that are directly in a body, and not those in them. */
static struct body read_body(struct dwarf_scopes *scopes, struct dwarf_unit *unit, uint32_t offset)
{
    uint32_t first_range = (uint32_t)scopes->inlined_ranges.count;
    size_t inner_depth = 0; /* where a call or function inside this one began, or 0 */
    struct cursor cursor;
    struct die die;

    dwarf_unit_start_cursor(unit, scopes->unit_start + offset, &cursor);
    for (size_t depth = dwarf_unit_next(unit, &cursor, &die) && die.has_children;
         depth && scopes->inlined.count < ITEM_LIMIT && dwarf_unit_next(unit, &cursor, &die);) {
        bool is_call = die.tag == DW_TAG_inlined_subroutine && die.has_code;

        if (is_call && !inner_depth)
            add_inlined(scopes, unit, &die);
        if (die.has_children && !skip_body(unit, &die, &cursor)) {
            if (!inner_depth && (is_call || die.tag == DW_TAG_subprogram))
                inner_depth = depth;
            depth++;
        } else if (!die.tag && --depth == inner_depth) {
            inner_depth = 0;
        }
    }
    return (struct body){offset, first_range, (uint32_t)scopes->inlined_ranges.count - first_range};
}

bool dwarf_scopes_has_inlined(const struct dwarf_scopes *scopes)
{
    return scopes && scopes->inlined.count;
}

void dwarf_scopes_forget_inlined(struct dwarf_scopes *scopes)
{
    VECTOR_FREE(&scopes->inlined_ranges);
    VECTOR_FREE(&scopes->inlined);
    VECTOR_EACH (function, &scopes->functions)
        function->body.first_range = NONE;
}

static uint32_t call_at(const struct dwarf_scopes *scopes, struct body body, uint64_t address)
{
    for (size_t i = body.range_count; i-- > 0;) {
        const struct range_row *range = &scopes->inlined_ranges.items[body.first_range + i];

        if (address - range->start < range->size)
            return range->value;
    }
    return NONE;
}

static struct function *function_at(struct dwarf_scopes *scopes, uint64_t address)
{
    uint32_t index;

    return range_table_find(&scopes->by_address, address, &index) && index < scopes->functions.count
               ? &scopes->functions.items[index]
               : NULL;
}

/* Appends the calls at `address` in a body that has been read, innermost first. */
static void find_calls(struct dwarf_scopes *scopes, struct dwarf_unit *unit, struct body body,
                       uint64_t address, struct dwarf_calls *found)
{
    uint32_t path[DEPTH_LIMIT];
    size_t depth = 0;

    for (uint32_t call;
         depth < DEPTH_LIMIT && (call = call_at(scopes, body, address)) < scopes->inlined.count;) {
        body = scopes->inlined.items[call].body;
        if (body.first_range == NONE)
            body = read_body(scopes, unit, body.offset);
        scopes->inlined.items[call].body = body;
        path[depth++] = call;
    }
    while (depth)
        VECTOR_PUSH(&found->calls, scopes->inlined.items[path[--depth]].call);
}

void dwarf_scopes_find(struct dwarf_scopes *scopes, struct dwarf_unit *unit, uint64_t address,
                       struct dwarf_calls *found)
{
    if (!function_at(scopes, address) && scopes->skipped.rows.count)
        scan_inside_functions(scopes, unit);

    struct function *function = function_at(scopes, address);

    if (!function)
        return;
    if (scopes->inlined_ranges.count > KEPT_RANGE_LIMIT || scopes->inlined.count > KEPT_RANGE_LIMIT)
        dwarf_scopes_forget_inlined(scopes);
    if (function->body.first_range == NONE)
        function->body = read_body(scopes, unit, function->body.offset);
    find_calls(scopes, unit, function->body, address, found);
    VECTOR_PUSH(&found->calls,
                (struct dwarf_call){scopes->unit_start + function->body.offset, NONE, 0});
}

uint64_t dwarf_scopes_parent(struct dwarf_scopes *scopes, struct dwarf_unit *unit, uint64_t offset)
{
    uint64_t position = offset - scopes->unit_start;
    uint32_t index;

    if (range_table_find(&scopes->skipped, offset, &index))
        scan_inside_functions(scopes, unit);
    index = (uint32_t)VECTOR_UPPER_BOUND(&scopes->containers, start, position - 1) - 1;
    while (index != NONE && scopes->containers.items[index].end <= position)
        index = scopes->containers.items[index].parent;
    return index == NONE ? 0 : scopes->unit_start + scopes->containers.items[index].start;
}

uint64_t dwarf_scopes_out_of_line(const struct dwarf_scopes *scopes, uint64_t function)
{
    VECTOR_EACH (range, &scopes->by_address.rows)
        if (range->value < scopes->functions.count &&
            scopes->functions.items[range->value].origin == function)
            return range->start;
    return 0;
}
