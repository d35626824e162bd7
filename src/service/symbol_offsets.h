/* `perf script` gives a frame as a symbol and an offset in it, with no build id. This finds such
 * frames in a file that is likely to be theirs, so that its lines can be read. */
#pragma once

#include "base/file_view.h"
#include "profile/profile.h"
#include "service/symbol_files.h"

/* All zeros may be released. For one thread at a time. */
struct symbol_offsets {
    char *binary;
    struct file_view *sysroot;
    struct symbol_files files;
};

/* Both may be NULL. */
void symbol_offsets_init(struct symbol_offsets *offsets, const char *binary, const char *sysroot);
void symbol_offsets_deinit(struct symbol_offsets *offsets);

/* Changes frames in place, so is only for a scratch profile: each that has an object with no
 * identity gets, if it is found, that of its file and its offset there. */
void symbol_offsets_place_frames(struct symbol_offsets *offsets, struct profile *profile);
