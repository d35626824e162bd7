/* Hygienic macros. They expand one call at a time, as the checker meets it, so that a branch which
 * `comptime` discards is never expanded. */
#pragma once

#include "lang/ast.h"

/* Whether the macro can take these arguments. */
bool macro_fits(const struct macro *macro, struct node *const *arguments, size_t count);

/* `call` is a NODE_CALL or a NODE_NAME. Sets `*macro` to the closest fit, or to NULL if none has
 * that name. If some have the name but none fits, that is an error. */
struct error *macro_choose(const struct macro *macros, size_t count, const struct node *call,
                           const struct macro **macro) MUST_CHECK;

/* A fresh NODE_BLOCK with the arguments in place. The macro's own variables get names that end in
 * '#' and `serial`, and its nodes' spans say that they were expanded from the call. The
 * error's number is ELOOP if calls are nested too deep. */
struct error *macro_expand(struct arena *arena, const struct macro *macro, const struct node *call,
                           unsigned serial, struct node **block) MUST_CHECK;
