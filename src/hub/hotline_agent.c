/* The server's side of docs/protocol.md. */
#include "base/clock.h"
#include "format/json_values.h"
#include "hub/trace_runs.h"
#include "wire/keeper.h"
#include "wire/stream.h"

#include <errno.h>

enum {
    ID_LENGTH_LIMIT = 64,
    TARGET_LENGTH_LIMIT = 1024,
    BACKLOG_LIMIT = 8 << 20,
    UNSAVED_LIMIT = 32, /* as many as an agent holds */
};

/* It has ended and another has begun, and the disk still refuses it. */
struct unsaved_capture {
    char *id;
    struct intake *intake;
};

struct conversation {
    struct peer *peer;
    struct wire_link *link;
    char *capture;                  /* the id of the one that samples now belong to */
    struct stream_decoder *decoder; /* NULL until a stream's first batch */
    VECTOR(struct unsaved_capture) unsaved;
    const struct message *batch;
    size_t unconfirmed_size; /* of the batches since the last STORED */
    uint64_t confirmed_ns;
};

/* A word after every commit would be a tenth of a quiet agent's bytes, and wake it as often. */
static const uint64_t CONFIRMING_INTERVAL_NS = 2500 * NS_PER_MS;
static const size_t CONFIRMING_SIZE = 4 * KIB;

static struct error *read_id(const json_t *message, const char *key, const char **id)
{
    *id = member_text(message, key);
    if (!*id || !**id || strlen(*id) > ID_LENGTH_LIMIT)
        return error_new("its message has no valid \"%s\"", key);
    return NULL;
}

static struct error *take_hello(struct conversation *talk, json_t *hello)
{
    const char *hostname = member_text(hello, "hostname");
    struct agent_identity agent = {
        .kind = "hotline", .name = hostname && *hostname ? hostname : "agent", .is_unique = true};

    TRY(read_id(hello, "id", &agent.key));
    if (talk->peer->origin == ORIGIN_LOCAL)
        agent.kind = agent.key = LOCAL_DEVICE;
    return peer_adopt(talk->peer, agent, hello);
}

static json_t *stored_value(const char *capture, uint64_t samples, bool is_ended)
{
    json_t *answer = json_pack("{ss so}", "capture", capture, "samples", count_value(samples));

    if (is_ended)
        set_member(answer, "ended", json_true());
    return answer;
}

static void send_stored(struct conversation *talk, uint64_t samples, bool is_ended)
{
    wire_link_send_json(talk->link, MESSAGE_STORED, stored_value(talk->capture, samples, is_ended));
    talk->unconfirmed_size = 0;
    talk->confirmed_ns = clock_now(CLOCK_MONOTONIC);
}

static bool should_confirm(const struct conversation *talk)
{
    return talk->unconfirmed_size >= CONFIRMING_SIZE ||
           clock_now(CLOCK_MONOTONIC) - talk->confirmed_ns >= CONFIRMING_INTERVAL_NS;
}

static void end_capture(struct conversation *talk, bool is_complete)
{
    stream_decoder_free(TAKE(talk->decoder));
    peer_end_capture(talk->peer, is_complete);
}

/* The agent offers a capture once on each link, and its samples fill the buffer until stored. */
static void keep_if_unsaved(struct conversation *talk)
{
    struct peer *peer = talk->peer;

    if (peer->intake && intake_has_ended(peer->intake) && talk->unsaved.count < UNSAVED_LIMIT)
        VECTOR_PUSH(&talk->unsaved,
                    (struct unsaved_capture){TAKE(talk->capture), TAKE(peer->intake)});
}

static void close_unsaved(struct unsaved_capture *capture)
{
    intake_close(capture->intake);
    free(capture->id);
}

static void store_unsaved(struct conversation *talk)
{
    size_t kept = 0;

    VECTOR_EACH (capture, &talk->unsaved) {
        if (intake_work(capture->intake)) {
            wire_link_send_json(talk->link, MESSAGE_STORED,
                                stored_value(capture->id, intake_stored(capture->intake), true));
            close_unsaved(capture);
        } else {
            talk->unsaved.items[kept++] = *capture;
        }
    }
    talk->unsaved.count = kept;
}

static struct error *take_capture(struct conversation *talk, const json_t *offer)
{
    struct peer *peer = talk->peer;
    const char *target = member_text(offer, "target");
    const char *id;

    TRY(read_id(offer, "capture", &id));
    if (!talk->capture || strcmp(talk->capture, id) != 0) {
        SCOPED_FREE char *key = xasprintf("%s/%s", peer->device->key, id);
        /* A capture that is carried on is written anew. If the agent gave up on a large one, it
         * would do so on every link. */
        struct link_keeper *keeper = link_keeper_start(talk->link);

        keep_if_unsaved(talk);
        end_capture(talk, false);
        replace_text(&talk->capture, id);
        peer->intake = intake_open(peer->hub, peer->device, key,
                                   target && strlen(target) <= TARGET_LENGTH_LIMIT ? target : NULL);
        link_keeper_stop(keeper);
    }
    stream_decoder_free(TAKE(talk->decoder));
    send_stored(talk, peer->intake ? intake_stored(peer->intake) : 0, !peer->intake);
    return NULL;
}

/* A capture that has ended stays open for as long as the disk refuses it. */
static void store_what_is_due(struct conversation *talk)
{
    struct intake *intake = talk->peer->intake;

    if (!intake || !intake_work(intake) || !(intake_has_ended(intake) || should_confirm(talk)))
        return;
    send_stored(talk, intake_stored(intake), intake_has_ended(intake));
    if (intake_has_ended(intake))
        end_capture(talk, false);
}

static void take_end(struct conversation *talk, const json_t *end)
{
    if (!talk->capture || !member_is(end, "capture", talk->capture))
        return;
    if (talk->peer->intake)
        intake_end(talk->peer->intake);
    else
        send_stored(talk, 0, true);
}

static struct error *decode_batch(void *context, struct profile *profile, uint64_t *next)
{
    struct conversation *talk = context;

    /* Not before, as it reads the profile, which a view may be naming. */
    if (!talk->decoder)
        talk->decoder = stream_decoder_new(profile);
    return stream_decode(talk->decoder, talk->batch->data, talk->batch->size, next);
}

static struct error *take_samples(struct conversation *talk, const struct message *batch)
{
    if (!talk->peer->intake)
        return NULL;
    talk->batch = batch;
    talk->unconfirmed_size += batch->size;

    struct error *error = intake_read(talk->peer->intake, decode_batch, talk);

    talk->batch = NULL;
    /* The agent would send the same again on each new link. */
    if (error)
        end_capture(talk, true);
    return error;
}

static struct error *give_way(const char *address)
{
    return error_numbered(EALREADY,
                          error_new("the server at %.*s has taken it over", ID_LENGTH_LIMIT,
                                    address ? address : "another address"));
}

static struct error *take_message(struct conversation *talk, const struct message *message)
{
    struct peer *peer = talk->peer;
    json_auto_t *value = NULL;

    if (message->kind < MESSAGE_HELLO || message->kind > MESSAGE_REPLACED ||
        message->kind == MESSAGE_TRACE_REQUEST)
        return NULL;
    if (peer->is_linked == (message->kind == MESSAGE_HELLO))
        return error_new("it must say hello first, and once");
    if (message->kind == MESSAGE_SAMPLES)
        return take_samples(talk, message);
    if (message->kind == MESSAGE_TRACE_NEWS)
        return runs_take_news(peer, talk->link, message);
    TRY(message_parse(message, &value));
    switch (message->kind) {
    case MESSAGE_HELLO:
        return take_hello(talk, value);
    case MESSAGE_CAPTURE:
        return take_capture(talk, value);
    case MESSAGE_END:
        take_end(talk, value);
        break;
    case MESSAGE_REPLY:
        peer_take_reply(peer, value);
        break;
    case MESSAGE_HEALTH:
        peer_take_health(peer, value);
        break;
    case MESSAGE_STATE:
        device_update_state(peer->hub, peer->device, value);
        break;
    case MESSAGE_REPLACED:
        return give_way(member_text(value, "address"));
    default:
        break;
    }
    return NULL;
}

static struct error *take_messages(struct conversation *talk)
{
    store_unsaved(talk);
    store_what_is_due(talk);
    for (struct message message; wire_link_receive(talk->link, &message);) {
        TRY(take_message(talk, &message));
        store_what_is_due(talk);
    }
    return NULL;
}

static struct error *exchange(struct conversation *talk)
{
    for (json_t *command; (command = peer_next_command(talk->peer));)
        wire_link_send_json(talk->link, MESSAGE_COMMAND, command);
    runs_send_requests(talk->peer, talk->link);

    struct error *link_error = wire_link_work(talk->link);
    struct error *error = take_messages(talk);

    if (error) {
        error_free(link_error);
        return error;
    }
    TRY(link_error);
    return wire_link_backlog(talk->link) > BACKLOG_LIMIT ? error_new("it does not read") : NULL;
}

static struct error *converse(struct conversation *talk)
{
    for (;;) {
        TRY(exchange(talk));

        uint64_t due_ns = wire_link_due_ns(talk->link);

        VECTOR_EACH (capture, &talk->unsaved)
            clock_keep_earlier(&due_ns, intake_due_ns(capture->intake));
        TRY(peer_wait(talk->peer, wire_link_fd(talk->link), wire_link_events(talk->link), due_ns));
    }
}

struct error *serve_hotline_agent(struct peer *peer, int fd)
{
    struct link_options options = {.pairing_code = peer->pairing_code,
                                   .has_dialled = peer->origin != ORIGIN_ACCEPTED};
    struct conversation talk = {.peer = peer};

    TRY(wire_link_open(fd, &options, &talk.link));

    struct error *error = converse(&talk);

    /* The last STORED may still be queued. */
    if (error->number == ECANCELED)
        error_free(wire_link_work(talk.link));
    wire_link_close(talk.link);
    end_capture(&talk, false);
    VECTOR_EACH (capture, &talk.unsaved)
        close_unsaved(capture);
    VECTOR_FREE(&talk.unsaved);
    free(talk.capture);
    return error;
}
