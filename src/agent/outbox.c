#include "agent/outbox.h"

#include "format/json_values.h"
#include "wire/stream.h"

enum {
    /* Enough for the milliseconds of a Unix time, and too few to show a double's rounding. */
    REAL_DIGITS = 13,
};

struct capture_part {
    json_t *header;
    struct profile *profile;
    uint64_t first; /* the number of the first sample that is held */
    size_t ready;   /* how many of those that are held may be sent */
    size_t sent;    /* to the present outlet */
    bool is_closed;
    const char *end_reason; /* of a capture's last part */
};

void outlet_send_json(const struct outlet *outlet, enum message_kind kind, const json_t *value)
{
    SCOPED_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS));

    if (text)
        outlet->send(outlet->context, kind, text, strlen(text));
}

static void end_stream(struct outbox *outbox)
{
    stream_encoder_free(TAKE(outbox->encoder));
    outbox->awaits_start = false;
}

static void remove_part(struct outbox *outbox, size_t index)
{
    struct capture_part **place = &outbox->parts.items[index];
    struct capture_part *part = *place;

    if (index == outbox->sending)
        end_stream(outbox);
    if (part->end_reason && outbox->agreed == part->header)
        outbox->agreed = NULL;
    outbox->sending -= index < outbox->sending;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression) */
    memmove(place, place + 1, (--outbox->parts.count - index) * sizeof(*place));
    json_decref(part->header);
    profile_deinit(part->profile);
    free(part->profile);
    free(part);
}

void outbox_deinit(struct outbox *outbox)
{
    while (outbox->parts.count)
        remove_part(outbox, 0);
    VECTOR_FREE(&outbox->parts);
}

void outbox_connect(struct outbox *outbox, const struct outlet *outlet)
{
    end_stream(outbox);
    outbox->outlet = outlet ? *outlet : (struct outlet){0};
    outbox->sending = 0;
    outbox->agreed = NULL;
    VECTOR_EACH (part, &outbox->parts)
        (*part)->sent = 0;
}

static uint64_t number_after(const struct capture_part *part)
{
    return part->first + part->profile->new_samples.count;
}

void outbox_release(struct outbox *outbox)
{
    struct capture_part *part = VECTOR_LAST(&outbox->parts);
    struct profile *profile = part->profile;

    part->ready = profile->new_samples.count;
    /* A stream that has yet to begin will carry the names as they are then. */
    if (outbox->encoder && outbox->sending + 1 == outbox->parts.count)
        stream_encoder_note_names(outbox->encoder, profile->newly_named.items,
                                  profile->newly_named.count);
    profile->newly_named.count = 0;
}

size_t outbox_count_released(const struct outbox *outbox)
{
    return VECTOR_LAST(&outbox->parts)->ready;
}

static struct capture_part *close_newest(struct outbox *outbox)
{
    outbox_release(outbox);
    VECTOR_LAST(&outbox->parts)->is_closed = true;
    return VECTOR_LAST(&outbox->parts);
}

void outbox_add_part(struct outbox *outbox, json_t *header, struct profile *profile)
{
    struct capture_part *part = xmalloc(sizeof(*part));
    bool carries_on = outbox->parts.count && VECTOR_LAST(&outbox->parts)->header == header;

    *part = (struct capture_part){
        .header = json_incref(header),
        .profile = profile,
        .first = carries_on ? number_after(close_newest(outbox)) : 0,
    };
    VECTOR_PUSH(&outbox->parts, part);
}

void outbox_end_capture(struct outbox *outbox, const char *reason)
{
    close_newest(outbox)->end_reason = reason;
}

static void forget_samples(struct capture_part *part, uint64_t stored)
{
    struct profile *profile = part->profile;
    uint64_t newly_stored = stored > part->first ? stored - part->first : 0;
    size_t count = newly_stored < part->ready ? (size_t)newly_stored : part->ready;

    if (count == 0 || !profile->new_samples.items)
        return;
    profile->new_samples.count -= count;
    memmove(profile->new_samples.items, profile->new_samples.items + count,
            profile->new_samples.count * sizeof(struct sample));
    part->first += count;
    part->ready -= count;
    part->sent = part->sent > count ? part->sent - count : 0;
}

/* A capture's last part stays until its end is stored too. */
static void remove_spent_parts(struct outbox *outbox)
{
    for (size_t i = outbox->sending; i-- > 0;) {
        const struct capture_part *part = outbox->parts.items[i];

        if (part->ready == 0 && (!part->end_reason || !outbox->outlet.answers))
            remove_part(outbox, i);
    }
}

static void begin_stream(struct outbox *outbox, struct capture_part *part)
{
    set_member(part->header, "oldest", count_value(part->first));
    outlet_send_json(&outbox->outlet, MESSAGE_CAPTURE, part->header);
    outbox->encoder = stream_encoder_new(part->profile);
    outbox->awaits_start = outbox->outlet.answers && outbox->agreed != part->header;
}

/* Returns whether all that is ready has gone. */
static bool send_samples(struct outbox *outbox, struct capture_part *part)
{
    const struct outlet *outlet = &outbox->outlet;
    SCOPED_BUFFER(batch);

    do {
        const struct sample *samples = part->profile->new_samples.items;

        if (outlet->is_full(outlet->context))
            return false;
        batch.size = 0;
        part->sent += stream_encode(outbox->encoder, samples ? samples + part->sent : NULL,
                                    part->ready - part->sent, part->first + part->sent, &batch);
        if (batch.size)
            outlet->send(outlet->context, MESSAGE_SAMPLES, batch.data, batch.size);
    } while (batch.size);
    if (!outlet->answers)
        forget_samples(part, part->first + part->sent);
    return true;
}

static void send_end(const struct outbox *outbox, const struct capture_part *part)
{
    json_auto_t *end =
        json_pack("{sO so ss}", "capture", json_object_get(part->header, "capture"), "samples",
                  count_value(number_after(part)), "reason", part->end_reason);

    outlet_send_json(&outbox->outlet, MESSAGE_END, end);
}

void outbox_flush(struct outbox *outbox)
{
    while (outbox->outlet.send && outbox->sending < outbox->parts.count) {
        struct capture_part *part = outbox->parts.items[outbox->sending];

        if (!outbox->encoder)
            begin_stream(outbox, part);
        if (outbox->awaits_start || !send_samples(outbox, part) || !part->is_closed)
            break;
        if (part->end_reason)
            send_end(outbox, part);
        end_stream(outbox);
        outbox->sending++;
    }
    remove_spent_parts(outbox);
}

static bool is_about(const json_t *stored, const struct capture_part *part)
{
    return json_equal(json_object_get(stored, "capture"), json_object_get(part->header, "capture"));
}

void outbox_note_stored(struct outbox *outbox, const json_t *stored)
{
    json_int_t samples = json_integer_value(json_object_get(stored, "samples"));
    bool says_ended = json_is_true(json_object_get(stored, "ended"));
    bool is_over = false;

    if (outbox->awaits_start && is_about(stored, outbox->parts.items[outbox->sending])) {
        outbox->awaits_start = false;
        outbox->agreed = outbox->parts.items[outbox->sending]->header;
    }
    for (size_t i = outbox->parts.count; i-- > 0;) {
        struct capture_part *part = outbox->parts.items[i];

        if (!is_about(stored, part))
            continue;
        is_over |= says_ended && part->end_reason;
        if (is_over)
            remove_part(outbox, i);
        else if (samples > 0)
            forget_samples(part, (uint64_t)samples);
    }
    remove_spent_parts(outbox);
}

struct outbox_load outbox_measure(const struct outbox *outbox)
{
    struct outbox_load load = {0};

    VECTOR_EACH (part, &outbox->parts) {
        load.samples += (*part)->profile->new_samples.count;
        load.table_bytes += profile_table_bytes((*part)->profile);
    }
    return load;
}
