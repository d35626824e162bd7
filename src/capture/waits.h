/* Turns what the samplers say of waits into samples. Each thread's time is counted up to some
 * moment and never again, so a wait can be counted as it grows and once more when it ends. */
#pragma once

#include "profile/profile.h"
#include "sample/record.h"

struct capture;
struct waits;

struct waits *waits_new(struct capture *capture, const struct procfs *procfs);
void waits_free(struct waits *waits);

/* Starts the sampler, and meets the threads that are blocked already. */
void waits_start(struct waits *waits);
/* Call as the sampler is stopped. The next count is the last. */
void waits_stop(struct waits *waits);

/* Takes every record, after the tracker has. */
void waits_apply(struct waits *waits, const struct record_batch *batch,
                 const struct record *record);
/* Makes a timer's sample stand for the running time since its thread's last, in microseconds. */
void waits_weigh_running(struct waits *waits, const struct record *record, struct sample *sample);
/* After a batch: reads the stacks that the sampler could not take. */
void waits_look(struct waits *waits);

/* Counting the waits that go on takes two steps, between which every record is to be applied. */
void waits_prepare_count(struct waits *waits);
void waits_count(struct waits *waits);

/* For when the capture goes on in another profile. */
void waits_forget_stacks(struct waits *waits);
