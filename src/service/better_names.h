/* Names a recording's raw frames again, from files that were not at hand when it was made.
 *
 * Only a file with the recorded identity is used, and a frame changes only if it gains a name or a
 * line. Files of another build become notices in the profile. */
#pragma once

#include "import/import.h"

/* Fails only when one of the places is no folder that can be read. */
struct error *improve_names(struct profile *profile, const struct symbol_places *places) MUST_CHECK;
