/* The reading end of the ring buffer through which programs send events. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct plan;

struct event_ring {
    uint64_t *consumer_position;
    const uint64_t *producer_position; /* the data follows its page */
    const uint8_t *data;
    size_t size;
    size_t mapped_size;
    uint64_t position; /* of the next event; the kernel is told by `event_ring_release` */
    uint64_t end;
};

/* A power of two that suits what the plan can send: a large ring takes milliseconds to make. */
size_t event_ring_choose_size(const struct plan *plan);

/* A ring that is all zeros stays empty. */
struct error *event_ring_open(struct event_ring *ring, int fd, size_t size,
                              const struct plan *plan) MUST_CHECK;
/* The same for a ring of other messages. */
struct error *event_ring_map(struct event_ring *ring, int fd, size_t size,
                             size_t largest_event) MUST_CHECK;
void event_ring_close(struct event_ring *ring);

/* Looks for what has been sent since the last call, and returns how many bytes wait. */
size_t event_ring_refresh(struct event_ring *ring);
/* The next event, which is valid until it is released. NULL at the end, and also while the next one
 * is still being written. */
const uint8_t *event_ring_next(struct event_ring *ring);
/* Lets the kernel overwrite the events that were read. */
void event_ring_release(struct event_ring *ring);
