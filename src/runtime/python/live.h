/* Reads the Python frames of a thread from outside. They hold still only while it is blocked. */
#pragma once

#include "process/walk.h"
#include "runtime/python/codes.h"

/* Appends their words, and describes their code in `codes`. */
void python_read_live(const struct python_interpreter *interpreter, uint32_t tid,
                      struct python_codes *codes, struct user_stack *words);
