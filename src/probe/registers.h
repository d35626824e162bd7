/* Where a program finds registers and a function's arguments, on the architecture we run on. */
#pragma once

#include "compile/target.h"
#include "lang/debug_types.h"

/* As `reg()` names it. */
bool registers_find(const char *name, int32_t *offset);
/* A register or a part of one, as the assembler names it. */
bool registers_find_part(const char *name, int32_t *offset, uint32_t *size);

/* How many words a call passes in registers, before it uses the stack. */
unsigned registers_argument_count(void);
/* At a function's entry, if every argument is a word. `space` is that of the stack. */
struct argument registers_argument(struct arena *arena, unsigned number, enum address_space space);
struct argument registers_result(struct arena *arena, enum address_space space);
/* At a function's entry, by the calling convention. */
struct arguments registers_place_arguments(struct arena *arena,
                                           const struct debug_function *function);

/* An unsigned word that, as an address, is in `space`. */
const struct type *type_of_word(struct arena *arena, enum address_space space);
