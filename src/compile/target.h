/* All that the compiler knows of the machine. It asks through this table and opens nothing itself.
 */
#pragma once

#include "lang/ast.h"
#include "lang/kernel_types.h"

enum probe_kind {
    PROBE_BEGIN,
    PROBE_END,
    PROBE_SELF,
    PROBE_TEST,
    PROBE_BENCH,
    PROBE_INTERVAL,
    PROBE_PROFILE,
    PROBE_SOFTWARE,
    PROBE_HARDWARE,
    PROBE_WATCHPOINT,
    PROBE_TRACEPOINT,
    PROBE_RAW_TRACEPOINT,
    PROBE_KPROBE,
    PROBE_KRETPROBE,
    PROBE_FENTRY,
    PROBE_FEXIT,
    PROBE_UPROBE,
    PROBE_URETPROBE,
    PROBE_USDT,
    PROBE_ITERATOR,
    PROBE_KIND_COUNT
};

/* One place where a program runs. A USDT probe has one for each of its sites. */
struct attach_point {
    enum probe_kind kind;
    const char *name;     /* in full, as `probe` gives it */
    const char *binary;   /* the file of a probe in user space, or NULL */
    const char *function; /* or the event, signal, test or benchmark; may be NULL */
    bool is_pinned;       /* an iterator that others will read, as a file */
    struct span span;     /* of its pattern */
    const void *detail;   /* its provider's own */
};

struct attach_points {
    const struct attach_point *items;
    size_t count;
};

/* Where an argument is. The program's context is a tracepoint's record, an array of words, or saved
 * registers, so a register goes by its offset there. */
enum operand_kind {
    OPERAND_CONTEXT,  /* at `offset` in the context */
    OPERAND_RELATIVE, /* a pointer: the context plus the low 16 bits at `offset` (__data_loc) */
    OPERAND_CONSTANT, /* `displacement` itself */
    OPERAND_MEMORY,   /* at register `offset` + register `index` * `scale` + `displacement` */
    OPERAND_PAIR,     /* its first 8 bytes at `offset` in the context, and the rest at `index` */
    OPERAND_MISSING,  /* nowhere that a probe can read, such as a vector register */
};

struct argument {
    const char *name;
    const struct type *type;
    enum operand_kind kind;
    int32_t offset; /* for OPERAND_MEMORY, -1 means no register */
    int32_t index;
    const struct type *index_type; /* NULL for the whole register */
    uint8_t scale;                 /* 0 means no index */
    int64_t displacement;
};

struct arguments {
    const struct argument *items;
    size_t count;
};

struct user_symbol {
    uint64_t address; /* as linked */
    uint64_t size;
    bool is_relocated;      /* the file may be loaded anywhere */
    uint64_t probe_address; /* of the attach point, as linked */
};

enum target_feature {
    FEATURE_ATTACH_COOKIE, /* kprobes, uprobes and tracepoints are told their index in a program */
    FEATURE_UPROBE_FUNCTION, /* bpf_get_func_ip works in uprobes */
    FEATURE_TAI_CLOCK,
    FEATURE_KPROBE_MULTI, /* one link takes a program to any number of functions */
    FEATURE_UPROBE_MULTI,
};

/* Errors from here have no position: the compiler adds it. What is returned lives as long as the
 * target. */
struct target {
    void *self;
    struct kernel_types *kernel;
    uint32_t possible_cpus;
    uint32_t online_cpus;
    uint32_t register_arguments; /* how many there can be before the first on the stack */
    /* Of our own PID namespace, as the kernel numbers them, or 0 in the machine's first. */
    uint64_t pid_namespace_device;
    uint64_t pid_namespace_inode;
    int64_t tai_minus_boot; /* nanoseconds */

    /* No match is an error with ENOENT, as is a provider that this kernel lacks. */
    struct error *(*expand)(void *self, const struct probe_pattern *pattern,
                            struct attach_points *points);
    /* `args`; for an iterator, the fields of `ctx`. */
    struct error *(*named_arguments)(void *self, const struct attach_point *point,
                                     struct arguments *arguments);
    /* `argN`. Only with USDT does it differ between points of one kind. */
    struct error *(*numbered_argument)(void *self, const struct attach_point *point,
                                       unsigned number, struct argument *argument);
    /* `retval`. Only with fexit does it differ between points of one kind. */
    struct error *(*result)(void *self, const struct attach_point *point,
                            struct argument *argument);
    /* Its offset among saved registers. Every architecture has "ip" and "sp". */
    bool (*find_register)(void *self, const char *name, int32_t *offset);
    /* From the debug information of the point's binary, or NULL. */
    const struct type *(*find_user_type)(void *self, const struct attach_point *point,
                                         const char *name);
    struct error *(*find_user_symbol)(void *self, const struct attach_point *point,
                                      const char *name, struct user_symbol *symbol);
    struct error *(*find_kernel_symbol)(void *self, const char *name, uint64_t *address);
    struct error *(*find_cgroup)(void *self, const char *path, uint64_t *id);
    bool (*has_feature)(void *self, enum target_feature feature);
    bool (*allows_kernel_function)(void *self, const struct attach_point *point, uint32_t btf_id);
};

/* The provider's full name. */
const char *probe_kind_name(enum probe_kind kind);
