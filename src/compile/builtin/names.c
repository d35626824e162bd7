/* Builtins that name a number: errors, signals and system calls. */
#include "compile/builtin/builtin.h"

#include <asm/unistd.h>
#include <signal.h>
#include <stdio.h>

enum {
    NAME_SIZE = 64
};

/* Its last entry stands for every number from there on. */
struct name_table {
    unsigned count;
    const char *(*name)(unsigned number);
    const char *unknown;
};

static const char *error_text(unsigned number)
{
    return strerrordesc_np((int)number);
}

static const char *signal_text(unsigned number)
{
    return strsignal((int)number);
}

static const char *syscall_text(unsigned number)
{
    static const char *const names[] = {
#include "syscall_names.inc"
    };
    /* Newer than the oldest headers that we build with. They have one number on every architecture.
     */
    static const char *const newer[] = {
        "cachestat",         "fchmodat2",         "map_shadow_stack", "futex_wake",
        "futex_wait",        "futex_requeue",     "statmount",        "listmount",
        "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
        "setxattrat",        "getxattrat",        "listxattrat",      "removexattrat",
        "open_tree_attr",    "file_getattr",      "file_setattr",
    };
    unsigned index = number - 451;

    return number < COUNT_OF(names) ? names[number] : index < COUNT_OF(newer) ? newer[index] : NULL;
}

static void fill_names(const void *owner, uint8_t *table)
{
    const struct name_table *names = owner;

    for (unsigned i = 0; i < names->count; i++) {
        const char *name = i + 1 < names->count ? names->name(i) : NULL;

        snprintf((char *)table + (size_t)i * NAME_SIZE, NAME_SIZE, "%s",
                 name ? name : names->unknown);
    }
}

static struct value look_up(struct emitter *emitter, const struct node *call,
                            const struct name_table *names, ir_value number)
{
    return table_entry(emitter,
                       constant_table(emitter, names, (size_t)names->count * NAME_SIZE, fill_names),
                       call->type, at_most(emitter, number, names->count - 1));
}

static ir_value int_argument(struct emitter *emitter, const struct node *call)
{
    return ir_extend(emitter->function, emit_word(emitter, call->children[0]), 4, true);
}

static struct value emit_strerror(struct emitter *emitter, const struct node *call)
{
    static const struct name_table errors = {160, error_text, "Unknown error"};
    ir_value number = int_argument(emitter, call),
             sign = COMPUTE(SIGNED_SHIFT_RIGHT, number, NUMBER(63));

    return look_up(emitter, call, &errors, COMPUTE(SUBTRACT, COMPUTE(XOR, number, sign), sign));
}

static struct value emit_signal_name(struct emitter *emitter, const struct node *call)
{
    static const struct name_table signals = {NSIG + 1, signal_text, "N/A"};

    return look_up(emitter, call, &signals, int_argument(emitter, call));
}

static struct value emit_syscall_name(struct emitter *emitter, const struct node *call)
{
    static const struct name_table syscalls = {513, syscall_text, "Unknown syscall"};

    return look_up(emitter, call, &syscalls, int_argument(emitter, call));
}

static const struct type *check_number_name(struct checker *checker, struct node *call)
{
    (void)call;
    return type_string(checker->arena, NAME_SIZE);
}

#define NAMES_A_NUMBER .parameters = {PARAMETER_NUMBER}, .check = check_number_name

static const struct builtin builtins[] = {
    {.name = "strerror",
     .usage = "strerror(number)",
     .help = "What an error number of either sign means",
     NAMES_A_NUMBER,
     .emit = emit_strerror},
    {.name = "signal_name",
     .usage = "signal_name(number)",
     .help = "What a signal means",
     NAMES_A_NUMBER,
     .emit = emit_signal_name},
    {.name = "syscall_name",
     .usage = "syscall_name(number)",
     .help = "A system call's name",
     NAMES_A_NUMBER,
     .emit = emit_syscall_name},
    {0},
};

const struct builtin_group name_builtins = {"Names of numbers", builtins};
