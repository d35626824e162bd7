/* A printer with a plan of one action, and stacks that need no kernel. */
#pragma once

#include "trace/printer.h"

#include <inttypes.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

/* Ids that differ only above their low byte are the same stack. */
uint64_t stacks_canonical_id(struct stacks *stacks, uint64_t id)
{
    (void)stacks;
    return id & 0xff;
}

struct stack_lines stacks_describe(struct stacks *stacks, const struct type *type, uint64_t id)
{
    static const char *const frames[] = {"leaf+1", "middle+2", "root+3"};

    (void)stacks, (void)type;
    return (struct stack_lines){frames, id & 3};
}

struct stack_lines stacks_fold(struct stacks *stacks, const struct type *type, uint64_t id)
{
    static const char *const user[] = {"le;af", "main", "[truncated]"};
    static const char *const kernel[] = {"vfs_read_[k]", "sys_read_[k]", "entry_[k]"};

    (void)stacks;
    return (struct stack_lines){type->kind == TYPE_USTACK ? user : kernel, id & 3};
}

void stacks_append_kernel_symbol(struct stacks *stacks, uint64_t address, struct buffer *out)
{
    (void)stacks;
    buffer_printf(out, "kernel_%" PRIu64, address);
}

void stacks_append_user_symbol(struct stacks *stacks, struct usym_value value, struct buffer *out)
{
    (void)stacks;
    buffer_printf(out, "user\033%" PRIu64, value.address);
}

struct rig {
    struct arena arena;
    struct action action;
    struct printer_options options;
    struct buffer out;
    struct buffer errors;
    struct plan plan;
};

static int make_rig(void **state)
{
    static const char *const texts[] = {"%Y-%m-%d %H:%M:%S.%f %l %k %%f"};
    struct rig *rig = xcalloc(1, sizeof(*rig));

    rig->action.kind = ACTION_EXIT;
    rig->options = (struct printer_options){.out = &rig->out, .errors = &rig->errors};
    rig->plan = (struct plan){.config.str_trunc_trailer = "..",
                              .actions = &rig->action,
                              .action_count = 1,
                              .texts = texts,
                              .text_count = COUNT_OF(texts)};
    *state = rig;
    return setenv("TZ", "UTC", 1);
}

static int free_rig(void **state)
{
    struct rig *rig = *state;

    arena_deinit(&rig->arena);
    buffer_deinit(&rig->out);
    buffer_deinit(&rig->errors);
    free(rig);
    return 0;
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, make_rig, free_rig)

static struct printer *fresh_printer(struct rig *rig)
{
    rig->out.size = rig->errors.size = 0;
    return printer_new(&rig->plan, NULL, &rig->options);
}

#define TUPLE(rig, ...)                                                     \
    type_compound(&(rig)->arena, TYPE_TUPLE, (struct field[]){__VA_ARGS__}, \
                  sizeof((struct field[]){__VA_ARGS__}) / sizeof(struct field))
