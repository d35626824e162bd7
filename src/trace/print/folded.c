/* "NAME;outermost;...;innermost WEIGHT". NAME is the keys that are not stacks, joined by dashes, or
 * else the map's own name. User frames come before the kernel's, whatever their order in the key.
 */
#include "base/text.h"
#include "trace/print/map.h"
#include "trace/print/words.h"

static const char TRUNCATED[] = "[truncated]";

struct folded_line {
    const char *text;
    uint64_t weight;
};

struct folder {
    struct speller *speller;
    struct buffer name;
    struct buffer line;
    struct buffer user_frames;
    struct buffer kernel_frames;
    size_t name_parts;
    bool is_truncated;
};

static bool is_stack(const struct type *type)
{
    return type->kind == TYPE_KSTACK || type->kind == TYPE_USTACK;
}

static bool holds_stack(const struct type *type)
{
    if (type->kind != TYPE_TUPLE && type->kind != TYPE_RECORD)
        return is_stack(type);

    const struct members *members = type_members(type);

    for (size_t i = 0; i < members->count; i++)
        if (holds_stack(members->fields[i].type))
            return true;
    return false;
}

static uint64_t row_weight(const struct script_map *map, const struct row *row)
{
    return value_number((struct value){map->value, row->cells->value});
}

bool can_fold(const struct table *table)
{
    const struct script_map *map = table->map;
    enum type_kind kind = map->value->kind;

    if (!map->key || !holds_stack(map->key) ||
        (kind != TYPE_COUNT && kind != TYPE_SUM && kind != TYPE_INTEGER))
        return false;

    /* The first row is the least. */
    return !map->value->is_signed || table->rows.count == 0 ||
           (int64_t)row_weight(map, table->rows.items) >= 0;
}

static void append_name(struct buffer *out, const char *name)
{
    size_t start = out->size;

    text_append_printable(out, name);
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == ';')
            out->data[i] = ':';
}

static void add_frames(struct folder *folder, struct value stack)
{
    struct buffer *out =
        stack.type->kind == TYPE_USTACK ? &folder->user_frames : &folder->kernel_frames;
    struct stack_lines lines =
        stacks_fold(folder->speller->stacks, stack.type, value_number(stack));

    if (lines.count > 0 && strcmp(lines.items[lines.count - 1], TRUNCATED) == 0) {
        folder->is_truncated = true;
        lines.count--;
    }
    while (lines.count > 0) {
        buffer_append_byte(out, ';');
        append_name(out, lines.items[--lines.count]);
    }
}

static void add_key(struct folder *folder, struct value key)
{
    if (is_stack(key.type)) {
        add_frames(folder, key);
    } else if (holds_stack(key.type)) {
        const struct members *members = type_members(key.type);

        for (size_t i = 0; i < members->count; i++)
            add_key(folder, value_member(key, &members->fields[i]));
    } else {
        if (folder->name_parts++ > 0)
            buffer_append_byte(&folder->name, '-');
        append_value(folder->speller, &folder->name, key, (struct style){0});
    }
}

/* Valid until the next call. */
static const char *fold_row(struct folder *folder, const struct script_map *map,
                            const struct row *row)
{
    struct buffer *line = &folder->line;

    folder->name.size = line->size = folder->user_frames.size = folder->kernel_frames.size = 0;
    folder->name_parts = 0;
    folder->is_truncated = false;
    add_key(folder, (struct value){map->key, row->cells->key});
    append_name(line, folder->name.size ? buffer_string(&folder->name) : map->name);
    if (folder->is_truncated)
        buffer_printf(line, ";%s", TRUNCATED);
    buffer_append(line, folder->user_frames.data, folder->user_frames.size);
    buffer_append(line, folder->kernel_frames.data, folder->kernel_frames.size);
    return buffer_string(line);
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(((const struct folded_line *)left)->text,
                  ((const struct folded_line *)right)->text);
}

/* Stacks that differ only in their offsets have come to the same text, and share a line. */
static void append_lines(struct buffer *out, const struct folded_line *lines, size_t count,
                         uint64_t divisor)
{
    uint64_t weight = 0;

    for (size_t i = 0; i < count; i++) {
        weight += lines[i].weight;
        if (i + 1 < count && compare_lines(&lines[i], &lines[i + 1]) == 0)
            continue;
        buffer_append_string(out, lines[i].text);
        buffer_append_byte(out, ' ');
        append_integer(out, divide(weight, divisor, false), false);
        buffer_append_byte(out, '\n');
        weight = 0;
    }
}

void append_folded(struct speller *speller, struct buffer *out, const struct table *table,
                   uint64_t divisor)
{
    struct folder folder = {.speller = speller};
    SCOPED_VECTOR(struct folded_line) lines = {0};
    SCOPED_ARENA(arena);

    VECTOR_EACH (row, &table->rows) {
        const char *text = arena_strdup(&arena, fold_row(&folder, table->map, row));

        VECTOR_PUSH(&lines, (struct folded_line){text, row_weight(table->map, row)});
    }
    VECTOR_SORT(&lines, compare_lines);
    append_lines(out, lines.items, lines.count, divisor);
    buffer_deinit(&folder.name);
    buffer_deinit(&folder.line);
    buffer_deinit(&folder.user_frames);
    buffer_deinit(&folder.kernel_frames);
}
