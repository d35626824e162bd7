/* A builtin is one descriptor: its name and help, what it takes, its type, and its code. */
#pragma once

#include "compile/checker.h"
#include "compile/emitter.h"

enum parameter_kind {
    PARAMETER_END,
    PARAMETER_ANY,
    PARAMETER_NUMBER,  /* an integer, bool or pointer */
    PARAMETER_ADDRESS, /* a number, or a string or array that stands for its address */
    PARAMETER_STRING,
    PARAMETER_TEXT,  /* a string literal */
    PARAMETER_COUNT, /* an integer literal that is not negative */
    PARAMETER_OWN,   /* left to the builtin's own check, such as a map or a keyword */
};

enum result_kind {
    RESULT_VOID,
    RESULT_BOOL,
    RESULT_UINT32,
    RESULT_UINT64,
    RESULT_INT64
};

#define PROBES(kind) (1U << PROBE_##kind)
#define USER_PROBES (PROBES(UPROBE) | PROBES(URETPROBE) | PROBES(USDT))
#define SAMPLING_PROBES \
    (PROBES(INTERVAL) | PROBES(PROFILE) | PROBES(SOFTWARE) | PROBES(HARDWARE) | PROBES(WATCHPOINT))
#define REGISTER_PROBES (PROBES(KPROBE) | PROBES(KRETPROBE) | USER_PROBES | SAMPLING_PROBES)

struct builtin {
    const char *name; /* NULL ends a table */
    const char *usage;
    const char *help;

    /* Either it is macros of its own name, in the script language... */
    const char *script;

    /* ...or it is the rest. */
    enum parameter_kind parameters[5];
    unsigned optional; /* how many of the last parameters may be left out */
    bool is_variadic;  /* any values may follow */
    bool is_numbered;  /* its name ends in a number */
    bool is_unsafe;
    bool acts;       /* so its result may be ignored */
    unsigned probes; /* where it may be used; 0 is anywhere */
    enum result_kind result;
    /* Runs once the arguments' types are known, and takes the place of `result`. */
    const struct type *(*check)(struct checker *checker, struct node *call);
    /* At most one of these. One that always folds to a literal has none. */
    uint32_t helper; /* the BPF helper that it is */
    ir_value (*compute)(struct emitter *emitter, const struct node *call);
    struct value (*emit)(struct emitter *emitter, const struct node *call);
    void (*perform)(struct emitter *emitter, const struct node *call);

    /* An aggregation sets up its map, and puts a value in the entry for its bucket. */
    void (*shape)(const struct node *call, struct script_map *map);
    void (*aggregate)(struct emitter *emitter, const struct node *call, struct map_write *write);
};

struct builtin_group {
    const char *title;
    const struct builtin *builtins;
};

extern const struct builtin_group task_builtins, probe_builtins, string_builtins, name_builtins,
    map_builtins, aggregation_builtins, output_builtins, symbol_builtins, network_builtins,
    time_builtins, compile_time_builtins, unsafe_builtins;

const struct builtin *find_builtin(const char *name);
/* The closest name, or NULL. */
const char *suggest_builtin(const char *name);
const struct type *check_builtin(struct checker *checker, struct node *call,
                                 const struct builtin *builtin);
struct value emit_builtin(struct emitter *emitter, const struct node *call);
bool is_call_of(const struct node *node, const char *name);

/* Arguments that are known to be literals. */
const char *text_argument(const struct node *call, size_t index);
uint64_t number_argument(const struct node *call, size_t index, uint64_t otherwise);
/* Checks that an argument is one of `words`, which end with NULL. Returns its index, or -1. */
int check_keyword(struct checker *checker, struct node *argument, const char *const *words);
/* A whole map as an argument. Both return NULL while it is not known to be one. */
struct map_use *check_whole_map(struct checker *checker, struct node *argument, const char *user);
struct map_use *check_keyed_map(struct checker *checker, struct node *argument, const char *user);
void shape_map(struct checker *checker, const struct node *call, struct map_use *map);
/* A format that suits the arguments after it. */
const struct type *check_format(struct checker *checker, struct node *call);
/* Sends those arguments. */
void emit_formatted(struct emitter *emitter, const struct node *call, enum action_kind kind);
/* The saved register of this name, which the target is known to have. */
ir_value emit_register(struct emitter *emitter, const char *name);
/* The current process's or thread's id, in our PID namespace or in the machine's first. */
ir_value emit_task_id(struct emitter *emitter, bool of_process, bool is_global);
/* Where the probed function is, even in its return probe. */
ir_value emit_probe_address(struct emitter *emitter);
/* The ksym or usym, as the call's type says, of an address. */
struct value emit_symbol(struct emitter *emitter, const struct node *call, ir_value address);
/* Lets the verifier follow pointers in this probe, and checks that it can follow this one. */
bool check_kernel_object(struct checker *checker, const struct node *argument, const char *name);
/* The pointer to that object. Jumps to `missing` if it is null. */
ir_value emit_kernel_object(struct emitter *emitter, const struct node *argument, ir_label missing);
ir_value emit_wall_time(struct emitter *emitter);
/* A script may opt out of what bpftrace calls unstable. Here it is stable, so none is warned of. */
bool check_unstable(struct checker *checker, const struct node *call, enum tolerance tolerance);
