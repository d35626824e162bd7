/* Gives every node a type and a meaning.
 *
 * A variable or map takes the widest type that is stored in it anywhere, so the whole script is
 * checked again and again until nothing changes. A round only annotates: it never rewrites the
 * tree, and its errors count only if it is the last. A check returns NULL while a type is unknown,
 * and after an error. */
#pragma once

#include "base/vector.h"
#include "compile/compile.h"
#include "compile/value.h"

enum {
    VALUE_SIZE_LIMIT = 4 * 1024 * 1024,
    NODE_LIMIT = 2000000, /* in all programs, with macros expanded and loops unrolled */
    UNROLL_LIMIT = 100,
};

/* What one round stores somewhere. Earlier rounds may have stored types that were not final. */
struct stores {
    const struct type *type;
    bool disagree;
};

struct variable {
    const char *name;
    const struct type *type;
    struct stores stores;
    struct span span;
    unsigned loop_depth;
    bool is_declared; /* by `let` or `for` */
    bool is_counter;  /* of a loop */
    bool has_fixed_type;
    bool is_captured; /* by a loop, which is a function of its own */
    bool is_addressed;
    struct variable *next; /* in its block */
    struct value home;     /* while code is emitted */
};

struct map_use {
    struct script_map map;
    const struct script_map *planned; /* its copy in the plan */
    struct span span;                 /* of its first use */
    const struct map_declaration *declaration;
    const struct node *shaping_call; /* the aggregation that gave it its buckets */
    struct stores keys, values;
    bool has_key;
    bool is_used_bare;
    bool is_accessed; /* and not just printed or cleared */
    bool is_read;     /* in the kernel */
    bool is_drained;  /* printed and then cleared */
};

enum decision {
    UNDECIDED,
    DECIDED_FALSE,
    DECIDED_TRUE
};

struct meaning {
    struct node *replacement; /* stands for the node: a folded literal, an expansion, a branch */
    struct node *expansion;   /* kept between rounds */
    struct node *operand;     /* one that a builtin adds of its own */
    const struct builtin *builtin;
    struct variable *variable; /* a block's is the first of its own */
    struct variable *declared; /* kept between rounds */
    struct map_use *map;
    const struct field *field;
    const struct argument *argument;
    struct arguments arguments;
    const struct type *operand_type; /* in which a comparison or an update is done */
    uint64_t number;                 /* a builtin's own */
    enum decision decision;          /* of a comptime `if` */
    bool skips_macros;               /* a name */
    bool is_from_c;
    bool is_context;       /* `ctx`, cast or not */
    bool is_relative;      /* a uaddr(): `number` counts from the probed address */
    bool is_unused;        /* a statement */
    bool also_clears;      /* a print() */
    bool is_done_by_print; /* a clear() */
};

/* A clause, for those of its attach points that can share a program. */
struct instance {
    uint32_t clause;
    struct attach_points points;
    struct node *predicate;
    struct node *body;
    struct variable *hoisted; /* used after their block ended, as old scripts do */
    bool needs_own_point;
    bool needs_trusted_pointers;
};

struct builtin_script {
    const struct builtin *builtin;
    struct script script;
};

struct checker {
    struct arena *arena;
    const struct script *script;
    const struct config *config;
    struct c_definitions *definitions;
    const struct target *target;
    const struct compile_options *options;

    VECTOR(struct instance) instances;
    VECTOR(struct map_use *) maps;
    VECTOR(struct variable *) variables;
    VECTOR(struct named_parameter) named_parameters;
    VECTOR(struct builtin_script) builtin_scripts;
    unsigned expansion_count;
    bool has_dropped_clause; /* none of whose probes is attached */

    /* Of this round. */
    struct error *error;
    struct buffer warnings;
    const struct node *unresolved;
    size_t node_count;
    bool has_changed;
    bool has_undecided;
    bool may_decide;
    bool has_hit_limit;

    /* Of the place being checked. */
    struct instance *instance;
    struct node *block;
    VECTOR(struct variable *) visible;
    VECTOR(struct variable *) ended;
    unsigned depth;
    unsigned loop_depth;
    unsigned comptime_depth;
    size_t weight;         /* how many copies `unroll` makes */
    size_t inferred_reads; /* grows when a type that may still widen is used */
    bool is_dead;          /* under a condition that is plainly false */
};

static inline struct meaning *meaning(const struct node *node)
{
    return node->meaning;
}

static inline const struct attach_point *current_point(const struct checker *checker)
{
    return checker->instance->points.items;
}

/* instances.c */
struct error *expand_clauses(struct checker *checker) MUST_CHECK;
/* Gives each attach point its own instance where one was found to be needed. */
struct error *split_instances(struct checker *checker) MUST_CHECK;

/* check.c */
struct error *check_script(struct checker *checker) MUST_CHECK;
const struct type *check(struct checker *checker, struct node *node);
/* The same, where there must be a value. */
const struct type *check_value(struct checker *checker, struct node *node);
struct meaning *annotate(struct checker *checker, struct node *node);
/* What stands for the node. */
struct node *resolved(const struct node *node);
/* The same, or for a block what gives its value. */
const struct node *final_value(const struct node *node);
/* Where the user wrote it, or wrote the call to the builtin that it is part of. */
struct span user_span(const struct node *node);
const struct type *reject(struct checker *checker, const struct node *node, const char *format, ...)
    PRINTF_LIKE(3, 4);
const struct type *reject_with(struct checker *checker, const struct node *node,
                               struct error *error);
void warn(struct checker *checker, const struct node *node, const char *format, ...)
    PRINTF_LIKE(3, 4);
#define NAME_OF(type) type_name(checker->arena, type)

/* literal.c. Each `fold_` makes a literal stand for the node, and returns its type. */
const struct type *fold_integer(struct checker *checker, struct node *node, uint64_t number,
                                bool is_negative);
const struct type *fold_typed(struct checker *checker, struct node *node, uint64_t number,
                              const struct type *type);
const struct type *fold_boolean(struct checker *checker, struct node *node, bool truth);
const struct type *fold_string(struct checker *checker, struct node *node, const char *text);
const struct type *fold_to(struct checker *checker, struct node *node, struct node *replacement);
const struct type *fold_to_nothing(struct checker *checker, struct node *node);
const struct type *literal_type(struct checker *checker, const struct node *literal);
/* NULL unless the node stands for a literal of that kind. */
const struct node *literal_of(const struct node *node, enum node_kind kind);
bool is_literal(const struct node *node);
bool literal_truth(const struct node *node);
/* These return NULL if the operands do not fold. */
const struct type *fold_unary(struct checker *checker, struct node *node, const struct type *type);
const struct type *fold_binary(struct checker *checker, struct node *node, const struct type *type);
const struct type *check_parameter(struct checker *checker, struct node *node);
/* The text of $N, if the node stands for one; else NULL. */
const char *parameter_text(const struct checker *checker, const struct node *node);

/* check_name.c */
const struct type *check_name(struct checker *checker, struct node *node);
bool is_builtin_source(const struct source *source);

/* check_type.c */
const struct type *find_type(struct checker *checker, const char *name);
const struct type *check_type(struct checker *checker, struct node *node);
const struct type *check_cast(struct checker *checker, struct node *node);
const struct type *check_introspection(struct checker *checker, struct node *node);
/* A struct that is only declared where it was found may be defined elsewhere. */
const struct type *complete_type(struct checker *checker, const struct type *type);

/* check_operator.c */
const struct type *check_unary(struct checker *checker, struct node *node);
const struct type *check_binary(struct checker *checker, struct node *node);
const struct type *check_condition(struct checker *checker, struct node *node);
const struct type *arithmetic_type(struct checker *checker, const struct node *node,
                                   enum operator_kind operator, const struct type * left,
                                   const struct type *right);
enum ir_operation operation_of(enum operator_kind operator, bool is_signed);
enum ir_condition condition_of(enum operator_kind operator, bool is_signed);
bool is_comparison(enum operator_kind operator);
bool is_number(const struct type *type);

/* check_access.c */
const struct type *check_field(struct checker *checker, struct node *node);
const struct type *check_index(struct checker *checker, struct node *node);
const struct type *check_dereference(struct checker *checker, struct node *node);
const struct type *check_compound(struct checker *checker, struct node *node);
const struct type *reject_field(struct checker *checker, const struct node *node,
                                const struct type *type, const char *name);

/* check_variable.c */
enum storage {
    STORAGE_REGISTER,
    STORAGE_MEMORY,
    STORAGE_KEY
};

/* The type that a value has once it is stored. */
const struct type *stored_type(struct checker *checker, const struct type *type,
                               enum storage storage);
/* Widens `*held` so that it can hold `type` too. Returns false if nothing can. */
bool widen(struct checker *checker, const struct type **held, const struct type *type);
/* The same, for one of the script's own stores. */
bool note_store(struct checker *checker, struct stores *stores, const struct type **held,
                const struct type *type);
struct variable *declare_variable(struct checker *checker, struct node *node, bool is_explicit);
const struct type *check_variable(struct checker *checker, struct node *node);
void store_in_variable(struct checker *checker, struct node *target, const struct type *type,
                       const struct node *source);
const struct type *check_let(struct checker *checker, struct node *node);
const struct type *check_assignment(struct checker *checker, struct node *node);
const struct type *check_step(struct checker *checker, struct node *node);
const struct type *check_address(struct checker *checker, struct node *node);

/* check_map.c */
struct error *declare_maps(struct checker *checker) MUST_CHECK;
/* The map that the node names, whatever its key. */
struct map_use *use_map(struct checker *checker, struct node *node);
/* Checks the key too, or that the map has none. */
struct map_use *access_map(struct checker *checker, struct node *node);
void check_key(struct checker *checker, struct map_use *map, struct node *key);
/* What reading an entry gives. */
const struct type *map_entry_type(struct checker *checker, const struct node *node,
                                  struct map_use *map);
const struct type *check_map(struct checker *checker, struct node *node);
void store_in_map(struct checker *checker, const struct node *node, struct map_use *map,
                  const struct type *type);
void pair_prints_with_clears(struct node *block);

/* check_control.c */
const struct type *check_block(struct checker *checker, struct node *node);
const struct type *check_if(struct checker *checker, struct node *node);
const struct type *check_or_else(struct checker *checker, struct node *node);
const struct type *check_comptime(struct checker *checker, struct node *node);
const struct type *check_loop(struct checker *checker, struct node *node);
const struct type *check_unroll(struct checker *checker, struct node *node);
const struct type *check_jump(struct checker *checker, struct node *node);
