/* Codes stacks frame by frame, from the outermost in, by what has followed before: on this very
 * path, or else at this call, or else in this function. Both ends of a stream keep one.
 *
 * It knows frames by their numbers in the stream, and functions as groups of frames. */
#pragma once

#include "base/vector.h"
#include "wire/range_coder.h"

/* The values that were seen in one situation. */
struct choices {
    uint32_t first; /* the latest */
    uint16_t length;
    uint16_t total;
};

struct choice {
    uint32_t value;
    uint32_t next;
    uint32_t count;
    struct choices followers; /* for a step of a path */
};

struct modelled_frame {
    uint32_t group;
    struct choices callees; /* groups */
};

struct frame_group {
    uint32_t first_frame;
    struct choices steps;
    struct choices leaves;
};

enum situation {
    ON_PATH,
    AT_CALL,
    IN_GROUP,
    AT_LEAF,
    SITUATION_COUNT
};

enum {
    SIZE_CLASS_COUNT = 12
};

struct stack_model {
    VECTOR(struct choice) choices;        /* 0 is the start of every path */
    VECTOR(struct modelled_frame) frames; /* 0 is the caller of outermost frames */
    VECTOR(struct frame_group) groups;    /* from 1 */

    struct odds is_known[SITUATION_COUNT][SIZE_CLASS_COUNT][SIZE_CLASS_COUNT];
    struct odds is_last, is_new_group, is_new_frame[2];
    struct number_model group_numbers, frame_numbers;
};

void stack_model_init(struct stack_model *model);
void stack_model_deinit(struct stack_model *model);
size_t stack_model_memory(const struct stack_model *model);

/* A new frame or group has the first number that is unused. */
struct stack_step {
    uint32_t frame;
    uint32_t group;
    bool is_last;
};

/* All zeros is before the outermost frame. */
struct stack_walk {
    uint32_t caller;
    uint32_t path;
    bool has_left_paths;
};

/* Both return false when a decoder meets a number that is out of range. */
bool stack_model_step(struct stack_model *model, struct range_coder *coder, struct stack_walk *walk,
                      struct stack_step *step);
/* Adds a frame outside any stack. */
bool stack_model_add_frame(struct stack_model *model, struct range_coder *coder, uint32_t group);

/* The frame that a new one is told apart from: the first of its group, or else its caller. */
uint32_t stack_model_relative(const struct stack_model *model, uint32_t frame, uint32_t caller,
                              bool *is_in_group);
