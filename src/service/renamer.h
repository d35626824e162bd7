/* Names frames that came from another machine, from the files that this one has. One renamer serves
 * many profiles on many threads, and reads each file once. */
#pragma once

#include "service/binary_index.h"
#include "service/dataset.h"

/* All may be NULL. */
struct naming_options {
    struct symbol_places places;
    const char *binary; /* an unstripped build of the program */
    const char *map;    /* its linker's map file */
    bool omits_inlining;
};

struct renamer;

/* Copies the options. Fails when one names a file or folder that cannot be used. */
struct error *renamer_new(const struct naming_options *options,
                          struct renamer **renamer) MUST_CHECK;
struct renamer *renamer_retain(struct renamer *renamer);
/* Accepts NULL. */
void renamer_release(struct renamer *renamer);

/* Of `binary`, and empty without one. The first call starts to read it, and all give NULL until
 * that is done. It lasts as long as the renamer. */
const struct binary_index *renamer_binary_index(struct renamer *renamer);

/* Improves the frames from `*next_frame` on, and moves that on. It takes the dataset's lock, but
 * does not hold it while it reads files. Files of another build become notices. */
void renamer_apply(struct renamer *renamer, struct dataset *dataset, size_t *next_frame);
