/* A script as a tree. Every node has one shape, so copying and walking need no case for each kind.
 */
#pragma once

#include "lang/config.h"
#include "lang/source.h"

/* Beside each kind: its children in order, and the fields that it uses. One in brackets may be
 * absent. Parentheses that only group leave no node. */
enum node_kind {
    NODE_INTEGER,         /* `number`, in two's complement if `is_negative` */
    NODE_BOOLEAN,         /* `number` */
    NODE_STRING,          /* `text` of `number` bytes, with escapes decoded */
    NODE_PARAMETER,       /* $1: `number` */
    NODE_PARAMETER_COUNT, /* $# */
    NODE_NAME,            /* `text`: a builtin, macro, C constant or keyword argument */
    NODE_CALL,            /* arguments; `text` */
    NODE_VARIABLE,        /* `text`, with its $ */
    NODE_MAP,             /* [key]; `text`, with its @. Several keys are one tuple. */
    NODE_UNARY,           /* operand; `operator` */
    NODE_BINARY,          /* left, right; `operator` */
    NODE_FIELD,           /* object; `text`. Both . and -> */
    NODE_INDEX,           /* object, index. A tuple's `.0` too. */
    NODE_CAST,            /* type, operand */
    NODE_TUPLE,           /* elements */
    NODE_RECORD,          /* NODE_NAMED elements */
    NODE_NAMED,           /* value; `text` */
    NODE_IF,              /* condition, then, [else]. The ternary too. */
    NODE_OR_ELSE,         /* `a ?: b`: a, b */
    NODE_BLOCK,           /* statements; with `has_value`, the last gives the block's value */
    NODE_COMPTIME,        /* operand */
    NODE_SIZEOF,          /* type or expression */
    NODE_OFFSETOF,        /* type or expression, then a NODE_NAME for each field */
    NODE_TYPEINFO,        /* type or expression */

    /* Any expression is a statement too. */
    NODE_ASSIGN,    /* variable or map, value; `operator` is OPERATOR_NONE for a plain = */
    NODE_LET,       /* variable, [type], [value]; `has_value` says whether the last is a value */
    NODE_DISCARD,   /* `_ = a`: a */
    NODE_WHILE,     /* condition, block */
    NODE_UNROLL,    /* count, block */
    NODE_FOR_RANGE, /* variable, start, end, block */
    NODE_FOR_MAP,   /* variable, map, block */
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_RETURN, /* [value] */

    /* `text`: "uint8", "string", "struct task_struct", "unsigned long" or "pid_t". Where a type or
     * an expression may stand, a lone identifier that is no builtin type is a NODE_NAME. */
    NODE_TYPE_NAME,
    NODE_TYPE_POINTER, /* type */
    NODE_TYPE_ARRAY,   /* type; `number`, 0 for [] */
    NODE_TYPE_OF,      /* type or expression */
};

enum operator_kind {
    OPERATOR_NONE,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_BIT_AND,
    OPERATOR_BIT_OR,
    OPERATOR_BIT_XOR,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_LESS,
    OPERATOR_LESS_OR_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_OR_EQUAL,
    OPERATOR_AND,
    OPERATOR_OR,
    OPERATOR_NOT,
    OPERATOR_BIT_NOT,
    OPERATOR_NEGATE,
    OPERATOR_DEREFERENCE,
    OPERATOR_ADDRESS,
    OPERATOR_PRE_INCREMENT,
    OPERATOR_PRE_DECREMENT,
    OPERATOR_POST_INCREMENT,
    OPERATOR_POST_DECREMENT,
};

enum {
    /* No tree is deeper, so every pass may recurse. */
    NESTING_LIMIT = 1000
};

struct node {
    enum node_kind kind;
    enum operator_kind operator;
    struct span span;
    const char *text;
    uint64_t number;
    bool is_negative;
    bool has_value;
    struct node **children;
    size_t count;
    unsigned height; /* of the tree below it when it was made; 1 for a leaf */

    /* What the checker finds. Copies start without them. */
    const struct type *type;
    void *meaning;
};

const char *operator_text(enum operator_kind operator);
/* `children` is copied. */
struct node *node_new(struct arena *arena, enum node_kind kind, struct span span,
                      struct node *const *children, size_t count);
struct node *node_clone(struct arena *arena, const struct node *node);
/* An indented tree, with types where they are known. */
void node_dump(const struct node *node, struct buffer *out);

/* One of a clause's comma-separated probes, such as `u:"/opt/my app":main+4`. */
struct probe_pattern {
    struct span span;
    const char *label; /* before an =, or NULL */
    /* Split at colons outside quotes, without the quotes, and with $1 replaced. */
    const char *const *parts;
    size_t part_count;
};

struct clause {
    struct span span;
    const struct probe_pattern *patterns;
    size_t pattern_count;
    const struct node *predicate; /* or NULL */
    const struct node *body;
};

struct macro {
    struct span span;
    const char *name;
    struct node *const *parameters; /* each a NODE_VARIABLE, NODE_MAP or NODE_NAME */
    size_t parameter_count;
    const struct node *body;
};

/* `let @name = kind(capacity);` */
struct map_declaration {
    struct span span;
    const char *name;
    const char *kind;
    uint64_t capacity;
};

/* A script with all that it imports. */
struct script {
    struct config config;
    const struct span *c_text; /* directives, definitions and imported headers, in order */
    size_t c_text_count;
    const struct clause *clauses;
    size_t clause_count;
    const struct macro *macros;
    size_t macro_count;
    const struct map_declaration *maps;
    size_t map_count;
};
