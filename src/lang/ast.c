#include "lang/ast.h"

#include "base/text.h"
#include "lang/type.h"

#include <inttypes.h>

const char *operator_text(enum operator_kind operator)
{
    static const char *const texts[] = {
        [OPERATOR_NONE] = "",
        [OPERATOR_ADD] = "+",
        [OPERATOR_SUBTRACT] = "-",
        [OPERATOR_MULTIPLY] = "*",
        [OPERATOR_DIVIDE] = "/",
        [OPERATOR_REMAINDER] = "%",
        [OPERATOR_BIT_AND] = "&",
        [OPERATOR_BIT_OR] = "|",
        [OPERATOR_BIT_XOR] = "^",
        [OPERATOR_SHIFT_LEFT] = "<<",
        [OPERATOR_SHIFT_RIGHT] = ">>",
        [OPERATOR_EQUAL] = "==",
        [OPERATOR_NOT_EQUAL] = "!=",
        [OPERATOR_LESS] = "<",
        [OPERATOR_LESS_OR_EQUAL] = "<=",
        [OPERATOR_GREATER] = ">",
        [OPERATOR_GREATER_OR_EQUAL] = ">=",
        [OPERATOR_AND] = "&&",
        [OPERATOR_OR] = "||",
        [OPERATOR_NOT] = "!",
        [OPERATOR_BIT_NOT] = "~",
        [OPERATOR_NEGATE] = "-",
        [OPERATOR_DEREFERENCE] = "*",
        [OPERATOR_ADDRESS] = "&",
        [OPERATOR_PRE_INCREMENT] = "++",
        [OPERATOR_PRE_DECREMENT] = "--",
        [OPERATOR_POST_INCREMENT] = "++",
        [OPERATOR_POST_DECREMENT] = "--",
    };

    return texts[operator];
}

struct node *node_new(struct arena *arena, enum node_kind kind, struct span span,
                      struct node *const *children, size_t count)
{
    struct node *node = ARENA_NEW(arena, struct node, .kind = kind, .span = span, .height = 1);

    node->count = count;
    node->children = count ? arena_alloc(arena, count * sizeof(struct node *)) : NULL;
    for (size_t i = 0; i < count; i++) {
        node->children[i] = children[i];
        if (children[i] && children[i]->height >= node->height)
            node->height = children[i]->height + 1;
    }
    return node;
}

struct node *node_clone(struct arena *arena, const struct node *node)
{
    struct node *copy = arena_copy(arena, node, sizeof(*node));

    copy->type = NULL;
    copy->meaning = NULL;
    copy->children = node->count ? arena_alloc(arena, node->count * sizeof(struct node *)) : NULL;
    for (size_t i = 0; i < node->count; i++)
        copy->children[i] = node_clone(arena, node->children[i]);
    return copy;
}

static const char *const kind_names[] = {
    [NODE_INTEGER] = "integer",
    [NODE_BOOLEAN] = "boolean",
    [NODE_STRING] = "string",
    [NODE_PARAMETER] = "parameter",
    [NODE_PARAMETER_COUNT] = "parameter-count",
    [NODE_NAME] = "name",
    [NODE_CALL] = "call",
    [NODE_VARIABLE] = "variable",
    [NODE_MAP] = "map",
    [NODE_UNARY] = "unary",
    [NODE_BINARY] = "binary",
    [NODE_FIELD] = "field",
    [NODE_INDEX] = "index",
    [NODE_CAST] = "cast",
    [NODE_TUPLE] = "tuple",
    [NODE_RECORD] = "record",
    [NODE_NAMED] = "named",
    [NODE_IF] = "if",
    [NODE_OR_ELSE] = "or-else",
    [NODE_BLOCK] = "block",
    [NODE_COMPTIME] = "comptime",
    [NODE_SIZEOF] = "sizeof",
    [NODE_OFFSETOF] = "offsetof",
    [NODE_TYPEINFO] = "typeinfo",
    [NODE_ASSIGN] = "assign",
    [NODE_LET] = "let",
    [NODE_DISCARD] = "discard",
    [NODE_WHILE] = "while",
    [NODE_UNROLL] = "unroll",
    [NODE_FOR_RANGE] = "for-range",
    [NODE_FOR_MAP] = "for-map",
    [NODE_BREAK] = "break",
    [NODE_CONTINUE] = "continue",
    [NODE_RETURN] = "return",
    [NODE_TYPE_NAME] = "type",
    [NODE_TYPE_POINTER] = "pointer-to",
    [NODE_TYPE_ARRAY] = "array-of",
    [NODE_TYPE_OF] = "typeof",
};

static void append_details(const struct node *node, struct buffer *out)
{
    const char *quote = node->kind == NODE_STRING ? "\"" : "";

    if (node->kind == NODE_INTEGER || node->kind == NODE_PARAMETER || node->kind == NODE_TYPE_ARRAY)
        buffer_printf(out, node->is_negative ? " %" PRId64 : " %" PRIu64, node->number);
    if (node->kind == NODE_BOOLEAN)
        buffer_append_string(out, node->number ? " true" : " false");
    if (node->operator!= OPERATOR_NONE)
        buffer_printf(out, " %s%s", operator_text(node->operator),
                      node->operator>= OPERATOR_POST_INCREMENT ? " after" : "");
    if (node->text) {
        buffer_printf(out, " %s", quote);
        text_append_printable(out, node->text);
        buffer_append_string(out, quote);
    }
    if (node->has_value)
        buffer_append_string(out, " with value");
    if (node->type) {
        buffer_append_string(out, " :: ");
        type_append_name(out, node->type);
    }
}

static void dump_indented(const struct node *node, int indent, struct buffer *out)
{
    buffer_printf(out, "%*s%s", indent, "", kind_names[node->kind]);
    append_details(node, out);
    buffer_append_byte(out, '\n');
    for (size_t i = 0; i < node->count; i++)
        dump_indented(node->children[i], indent + 2, out);
}

void node_dump(const struct node *node, struct buffer *out)
{
    dump_indented(node, 0, out);
}
