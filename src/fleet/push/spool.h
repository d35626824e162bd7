/* The folder in which batches wait to be sent. Every sample that enters it leaves in a batch: in
 * its counts, or in the `lost` of a later one. That holds whenever the process is killed.
 *
 * One thread may add batches while another takes them. */
#pragma once

#include "base/error.h"
#include "fleet/batch.h"

struct spool_options {
    const char *path;
    const char *destination; /* with no credentials in it */
    uint64_t limit;          /* in bytes, with each file rounded up to whole blocks */
    bool adopts;             /* batches that were meant for another destination */
};

struct spool;

/* Makes the folder if it is missing, and locks it. */
struct error *spool_open(const struct spool_options *options, struct spool **spool) MUST_CHECK;
/* Accepts NULL. */
void spool_close(struct spool *spool);

const char *spool_path(const struct spool *spool);

struct spool_load {
    uint64_t batches;
    uint64_t samples;
};

struct spool_load spool_measure(struct spool *spool);
bool spool_is_half_empty(struct spool *spool);

/* Returns once the batch is on disk, with earlier losses added to its own; or else it is lost
 * itself. `dropped` tells what made room for it. One with nothing to tell is left out. */
struct error *spool_add(struct spool *spool, struct batch *batch,
                        struct spool_load *dropped) MUST_CHECK;

enum spool_outcome {
    SPOOL_SENT,
    SPOOL_KEPT,
    SPOOL_LOST,
};

/* Holds the oldest batch, which is not dropped until `spool_release`. False if there is none. */
bool spool_hold(struct spool *spool, uint64_t *samples);
/* Fills an empty batch with that one. `*is_damaged` says that another try would fail too. */
struct error *spool_read(struct spool *spool, struct batch *batch, bool *is_damaged) MUST_CHECK;
/* `taken` is how many samples of a lost batch reached the store all the same. */
void spool_release(struct spool *spool, enum spool_outcome outcome, uint64_t taken);
