/* A capture as it arrives from a device: into a dataset for the views, and into a recording on disk
 * about once a second. It belongs to the thread of the device's link. */
#pragma once

#include "hub/devices.h"

struct intake;

/* `key` tells the capture from all others. If the archive has a part of it, that is carried on.
 * NULL when it has all of it. `target` may be NULL. */
struct intake *intake_open(struct hub *hub, struct device *device, const char *key,
                           const char *target);
/* Says that no more will come, so that the next commit finishes the recording. */
void intake_end(struct intake *intake);
bool intake_has_ended(const struct intake *intake);
/* Saves what it can. One that has not ended can be carried on later. */
void intake_close(struct intake *intake);

/* Adds rows to the profile, and samples to its `new_samples`. `*next` is the number that the next
 * sample has in the capture. */
typedef struct error *batch_reader(void *context, struct profile *profile, uint64_t *next);
/* After a failure, which becomes a notice, the capture should be ended. */
struct error *intake_read(struct intake *intake, batch_reader *read, void *context) MUST_CHECK;
void intake_add_health(struct intake *intake, const struct health_frame *frame);

/* On the monotonic clock. `intake` may be NULL. */
uint64_t intake_due_ns(const struct intake *intake);
/* Does what is due. Returns whether more is now on disk. */
bool intake_work(struct intake *intake);
/* The samples numbered below this are on disk. */
uint64_t intake_stored(const struct intake *intake);
