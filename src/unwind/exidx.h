/* Runs 32-bit Arm's unwinding instructions. They describe a function's body, and are wrong in its
 * prologue and epilogue. */
#pragma once

#include "arch/code.h"
#include "obj/exception_index.h"

/* False for instructions that refuse to unwind, are not valid, or load the stack pointer. */
bool exidx_frame_shape(const struct exception_code *code, struct frame_shape *shape);
