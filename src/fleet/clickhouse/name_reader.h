/* From rows of the tables `stacks` and `frames` to a profile's threads, stacks and frames. */
#pragma once

#include "base/map.h"
#include "fleet/clickhouse/native.h"
#include "profile/profile.h"

#define MISSING_NAME "[names missing]"

/* All zeros but for `profile` at first. Its stacks come first, and then their frames. */
struct name_reader {
    struct profile *profile;
    struct map missing_stacks; /* from ids to places in the profile's `new_samples` */
    struct map missing_frames; /* from ids to the profile's frames, which are blank until found */
};

void name_reader_deinit(struct name_reader *names);

/* Adds a sum to the profile. Its stack and its thread are still to be found. */
void name_reader_add_sum(struct name_reader *names, uint64_t stack_id, struct sample sum);
/* These take rows with all of their table's columns, and ignore those that are not missing. */
void name_reader_take_stacks(struct name_reader *names, const struct native_rows *stacks);
void name_reader_take_frames(struct name_reader *names, const struct native_rows *frames);
/* Puts stand-ins, with a notice, for whatever is still missing. */
void name_reader_finish(struct name_reader *names);

/* Gives `sum` a thread and a frame of that name, which stand for something else. */
void give_stand_in(struct profile *profile, struct sample *sum, const char *name);
