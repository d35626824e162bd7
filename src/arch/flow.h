/* Runs Arm code on paper, down every branch, keeping each register as an offset from what some
 * register held at the start. */
#pragma once

#include "arch/instruction.h"
#include "base/map.h"
#include "base/vector.h"

enum {
    FLOW_REGISTER_LIMIT = 32,
    FLOW_STORE_LIMIT = 4,
    /* Bases that are no register. */
    BASE_CONSTANT = 0xfe,
    BASE_UNKNOWN = 0xff,
};

struct flow_value {
    int32_t offset;
    uint8_t base;
    bool is_loaded; /* it is the word that was at that address at the start */
};

/* The first value of the link register or of a frame pointer, put on the stack. */
struct flow_store {
    struct flow_value address;
    int number;
};

/* One way through the code. */
struct flow_path {
    uint64_t pc;
    struct flow_value registers[FLOW_REGISTER_LIMIT];
    struct flow_store stores[FLOW_STORE_LIMIT];
    uint8_t store_count;
    uint8_t it_state;
    uint8_t true_condition; /* assumed since the last unconditional instruction */
    bool has_called;
    bool has_saved_link;
};

/* Code, and where its functions start as far as its own calls show. */
struct flow_code {
    const struct instruction_set *set;
    const struct code *code;
    bool has_starts;
    struct map starts;
};

void flow_code_deinit(struct flow_code *code);
bool flow_is_function_start(struct flow_code *code, uint64_t address);

enum flow_event {
    EVENT_ARRIVES,  /* at an instruction, which has not run */
    EVENT_RESUMES,  /* after a call, which may not return */
    EVENT_JUMPS,    /* to code that is at hand */
    EVENT_SWITCHES, /* through a table */
    EVENT_LEAVES,   /* through the register `via`, or to code that is not at hand */
    EVENT_FAILS,    /* at something that cannot run */
};

/* Returns whether to go on. */
typedef bool flow_visitor(void *context, enum flow_event event, const struct flow_path *path,
                          int via);

/* Paths through fewer calls come first, as a call may not return and be followed by anything. */
void flow_explore(struct flow_code *code, uint64_t start, bool follows_call, flow_visitor *visit,
                  void *context);

static inline bool flow_is_first_value(struct flow_value value, int number)
{
    return value.base == number && !value.offset && !value.is_loaded;
}
