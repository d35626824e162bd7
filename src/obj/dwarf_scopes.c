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

/* Offsets of entries count from the start of the unit. */
struct function {
    uint64_t origin;
    uint32_t offset;
    uint32_t first_range; /* NONE until its inlined calls are read */
    uint32_t range_count;
};

struct container {
    uint32_t start;
    uint32_t end;
    uint32_t parent;
};

struct inlined_call {
    struct dwarf_call call;
    uint32_t caller;
};

struct dwarf_scopes {
    uint64_t unit_start;
    VECTOR(struct function) functions;
    struct range_table by_address;
    VECTOR(struct container) containers; /* only those with a function somewhere inside */
    VECTOR(struct inlined_call) inlined;
    VECTOR(struct range_row) inlined_ranges; /* a call's come after its caller's */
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
                                      .offset = (uint32_t)(die->offset - unit->start),
                                      .first_range = NONE});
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

/* Inlined calls are most of an optimised unit, and gcc says where each ends. */
static bool skip_inlined(const struct dwarf_unit *unit, const struct die *die,
                         struct cursor *cursor)
{
    if (die->tag != DW_TAG_inlined_subroutine || !die->has_code)
        return false;

    uint64_t sibling = dwarf_unit_reference(unit, die->fields[DIE_SIBLING]);

    if (sibling <= cursor_position(cursor))
        return false;
    cursor_skip(cursor, sibling - cursor_position(cursor));
    return true;
}

struct dwarf_scopes *dwarf_scopes_scan(struct dwarf_unit *unit)
{
    struct dwarf_scopes *scopes = xcalloc(1, sizeof(*scopes));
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
        if (die.has_children && !skip_inlined(unit, &die, &cursor))
            open_level(scopes, &scan, offset, has_qualified_names && is_container(die.tag));
        else if (!die.tag)
            close_level(scopes, &scan, offset);
    }
    return scopes;
}

void dwarf_scopes_free(struct dwarf_scopes *scopes)
{
    if (!scopes)
        return;
    VECTOR_FREE(&scopes->functions);
    range_table_deinit(&scopes->by_address);
    VECTOR_FREE(&scopes->containers);
    VECTOR_FREE(&scopes->inlined);
    VECTOR_FREE(&scopes->inlined_ranges);
    free(scopes);
}

size_t dwarf_scopes_memory(const struct dwarf_scopes *scopes)
{
    if (!scopes)
        return 0;
    return sizeof(*scopes) + range_table_memory(&scopes->by_address) +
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

static uint32_t add_inlined(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
                            const struct die *die, uint32_t caller)
{
    struct dwarf_call call = {
        .function = dwarf_unit_reference(unit, die->fields[DIE_ORIGIN]),
        .file =
            die->fields[DIE_CALL_FILE].kind ? (uint32_t)die->fields[DIE_CALL_FILE].number : NONE,
        .line = (uint32_t)die->fields[DIE_CALL_LINE].number,
    };

    VECTOR_PUSH(&scopes->inlined, (struct inlined_call){call, caller});
    dwarf_ranges_each(unit, die, add_inlined_range, scopes);
    return (uint32_t)scopes->inlined.count - 1;
}

static void read_inlined(struct dwarf_scopes *scopes, struct dwarf_unit *unit, uint64_t offset)
{
    uint32_t callers[DEPTH_LIMIT + 1] = {NONE};
    size_t depth = 0;
    size_t nested_depth = 0; /* where a function inside this one began, or 0 */
    struct cursor cursor;
    struct die die;

    dwarf_unit_start_cursor(unit, offset, &cursor);
    while (depth < DEPTH_LIMIT && scopes->inlined.count < ITEM_LIMIT &&
           dwarf_unit_next(unit, &cursor, &die)) {
        uint32_t caller = callers[depth];

        if (die.tag == DW_TAG_inlined_subroutine && die.has_code && !nested_depth)
            caller = add_inlined(scopes, unit, &die, caller);
        if (die.tag == DW_TAG_subprogram && die.has_children && !nested_depth)
            nested_depth = depth;
        if (die.has_children)
            callers[++depth] = caller;
        else if (!die.tag && depth && --depth == nested_depth)
            nested_depth = 0;
        if (!depth)
            return;
    }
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
        function->first_range = NONE;
}

static void load_function(struct dwarf_scopes *scopes, struct dwarf_unit *unit,
                          struct function *function)
{
    if (scopes->inlined_ranges.count > KEPT_RANGE_LIMIT || scopes->inlined.count > KEPT_RANGE_LIMIT)
        dwarf_scopes_forget_inlined(scopes);
    function->first_range = (uint32_t)scopes->inlined_ranges.count;
    read_inlined(scopes, unit, scopes->unit_start + function->offset);
    function->range_count = (uint32_t)scopes->inlined_ranges.count - function->first_range;
}

static uint32_t innermost_call(const struct dwarf_scopes *scopes, const struct function *function,
                               uint64_t address)
{
    for (size_t i = function->range_count; i-- > 0;) {
        const struct range_row *range = &scopes->inlined_ranges.items[function->first_range + i];

        if (address - range->start < range->size)
            return range->value;
    }
    return NONE;
}

void dwarf_scopes_find(struct dwarf_scopes *scopes, struct dwarf_unit *unit, uint64_t address,
                       struct dwarf_calls *found)
{
    uint32_t index;

    if (!range_table_find(&scopes->by_address, address, &index) || index >= scopes->functions.count)
        return;

    struct function *function = &scopes->functions.items[index];

    if (function->first_range == NONE)
        load_function(scopes, unit, function);
    for (uint32_t call = innermost_call(scopes, function, address); call < scopes->inlined.count;
         call = scopes->inlined.items[call].caller)
        VECTOR_PUSH(&found->calls, scopes->inlined.items[call].call);
    VECTOR_PUSH(&found->calls, (struct dwarf_call){scopes->unit_start + function->offset, NONE, 0});
}

uint64_t dwarf_scopes_parent(const struct dwarf_scopes *scopes, uint64_t offset)
{
    uint64_t position = offset - scopes->unit_start;
    uint32_t index = (uint32_t)VECTOR_UPPER_BOUND(&scopes->containers, start, position - 1) - 1;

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
