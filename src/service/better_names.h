/* Names a recording's raw frames again, from files that were not at hand when it was made.
 *
 * Only a file with the recorded identity is used, and a frame changes only if it gains a name or a
 * line. Files of another build become notices in the profile. */
#pragma once

#include "import/import.h"
#include "symbol/debug_source.h"

/* In each notice of a file that was refused. */
#define WAS_NOT_USED " was not used: "

/* Fails only when one of the places is no folder that can be read. */
struct error *improve_names(struct profile *profile, const struct symbol_places *places) MUST_CHECK;

/* The same for the objects that have no lines at all, if there is a debuginfod client. Returns how
 * many frames changed. */
size_t improve_names_by_download(struct profile *profile, const struct symbol_places *places,
                                 enum patience patience);

struct name_sources {
    struct symbol_places places;
    const char *binary;     /* the absolute path of a file to try for every object, or NULL */
    bool looks_here_too;    /* at an object's own path, even when there is a sysroot */
    enum patience patience; /* with debuginfod */
    bool only_lineless;     /* leaves alone an object that has lines for any of its frames */
};

/* The same for many profiles, keeping what it has read. For one thread at a time. */
struct name_search;

struct error *name_search_new(const struct name_sources *sources,
                              struct name_search **search) MUST_CHECK;
/* Accepts NULL. */
void name_search_free(struct name_search *search);
/* Returns how many frames changed. */
size_t name_search_improve(struct name_search *search, struct profile *profile);
