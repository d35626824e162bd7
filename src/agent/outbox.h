/* Samples that have been taken and that the other end has yet to store.
 *
 * They are held raw, with the tables that they refer to, so that a new stream can begin at any of
 * them. A capture is one part or more, each with tables of its own: a part is freed once it is
 * closed and stored, which bounds the memory of a long run. */
#pragma once

#include "profile/profile.h"
#include "profile/table_bytes.h"
#include "wire/protocol.h"

#include <jansson.h>

/* A link or a file. */
struct outlet {
    void (*send)(void *context, enum message_kind kind, const void *data, size_t size);
    bool (*is_full)(void *context);
    void *context;
    bool answers; /* with MESSAGE_STORED; or else what is sent counts as stored */
};

void outlet_send_json(const struct outlet *outlet, enum message_kind kind, const json_t *value);

struct capture_part;

/* All zeros is empty, and has no outlet. */
struct outbox {
    VECTOR(struct capture_part *) parts; /* oldest first */
    struct outlet outlet;
    size_t sending;                 /* the index of the first part that is not wholly sent */
    struct stream_encoder *encoder; /* for that part, once it is announced */
    const json_t *agreed;           /* the capture whose start the other end has given */
    bool awaits_start;
};

void outbox_deinit(struct outbox *outbox);

/* Starts again from the oldest sample, at another outlet or, for NULL, at none. */
void outbox_connect(struct outbox *outbox, const struct outlet *outlet);

/* Adds a part, and takes over `profile`, whose `new_samples` it will send. `header` is the payload
 * of MESSAGE_CAPTURE; if it is that of the newest part, this one carries on from there. */
void outbox_add_part(struct outbox *outbox, json_t *header, struct profile *profile);
/* The newest part's samples up to now may go. */
void outbox_release(struct outbox *outbox);
/* How many of those that it still holds may go already. */
size_t outbox_count_released(const struct outbox *outbox);
/* Closes the newest part, as the last of its capture. `reason` is a literal. */
void outbox_end_capture(struct outbox *outbox, const char *reason);

/* Sends as much as the outlet will take. */
void outbox_flush(struct outbox *outbox);
/* Takes the payload of MESSAGE_STORED. */
void outbox_note_stored(struct outbox *outbox, const json_t *stored);

struct outbox_load {
    size_t samples;
    size_t table_bytes;
};

struct outbox_load outbox_measure(const struct outbox *outbox);
