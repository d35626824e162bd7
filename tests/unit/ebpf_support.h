/* What the tests of the eBPF back end share. */
#pragma once

#include "ebpf/code.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

struct build {
    struct ir_program *program;
    struct ir_function *entry;
    struct arena arena;
    struct ebpf_code code;
};

static inline struct build build_new(void)
{
    struct build build = {.program = ir_program_new()};

    build.entry = ir_function_new(build.program, "entry");
    return build;
}

static inline void build_deinit(struct build *build)
{
    ir_program_free(build->program);
    arena_deinit(&build->arena);
}

#define SCOPED_BUILD(name) CLEANUP(build_deinit) struct build name = build_new()

static inline void assert_no_error(struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

static inline void assemble(struct build *build)
{
    assert_no_error(ebpf_assemble(build->program, &build->arena, NULL, &build->code));
}

/* HOTLINE_SEEDS asks for a longer search. */
static inline uint64_t seed_count(uint64_t usual)
{
    const char *text = getenv("HOTLINE_SEEDS");

    return text ? strtoull(text, NULL, 10) : usual;
}
