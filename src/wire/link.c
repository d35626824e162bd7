#include "wire/link.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "base/reader.h"
#include "net/socket.h"
#include "net/tls.h"
#include "wire/framing.h"
#include "wire/packing.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

static const char BANNER[] = "hotline-agent\n";
#define BANNER_SIZE (sizeof(BANNER) - 1)
/* A guest says it before the handshake, and the agent says it back. An agent that knows no guests
 * takes it for a bad record and hangs up, so it keeps its server. */
static const char GUEST_WORD[] = "guest\n";

static const uint64_t HANDSHAKE_LIMIT_NS = 15 * NS_PER_SECOND;
static const uint64_t KEEP_ALIVE_NS = 3 * NS_PER_SECOND;
static const uint64_t SILENCE_LIMIT_NS = 12 * NS_PER_SECOND;
/* A device that is slow to shake hands is slow at everything, and may be silent for longer. */
static const uint64_t PATIENCE_PER_HANDSHAKE = 5;
static const uint64_t PATIENCE_LIMIT_NS = 48 * NS_PER_SECOND;

static const size_t WORK_SIZE = 256 * KIB; /* read, unpacked and written by one call */
static const size_t BACKLOG_LIMIT = 32 * MIB;
static const size_t PACKED_SIZE_LIMIT = 64 * KIB; /* before packing */

enum {
    KEEP_ALIVE = 0,
    IS_PACKED = 0x80, /* added to a kind */
};

/* Bytes that are taken from the front. */
struct queue {
    struct buffer bytes;
    size_t taken;
};

struct wire_link {
    int fd;
    struct tls_identity *identity;
    struct tls_stream *tls; /* NULL within one process */
    bool is_agent;
    bool is_ready;
    bool has_ended;
    bool is_guest;
    bool may_be_guest; /* the caller has said nothing yet */
    const char *banner_awaited, *guest_word_awaited;
    struct error *failure; /* of sending, for the next `wire_link_work` */

    struct queue input;
    struct queue messages; /* whole and unpacked */
    bool has_spare_input;  /* whole messages that wait for room there */
    struct queue output;
    struct packer packer;
    struct unpacker unpacker;

    uint64_t opened_ns;
    uint64_t worked_ns;
    uint64_t spoke_ns;
    uint64_t deadline_ns; /* for the handshake, and then for the peer's next byte */
    uint64_t silence_limit_ns;
};

static size_t queue_size(const struct queue *queue)
{
    return queue->bytes.size - queue->taken;
}

static const uint8_t *queue_front(const struct queue *queue)
{
    return queue->bytes.data + queue->taken;
}

static void queue_compact(struct queue *queue)
{
    size_t size = queue_size(queue);

    if (size == 0 && queue->bytes.capacity > WORK_SIZE)
        buffer_deinit(&queue->bytes);
    else if (size > queue->taken)
        return;
    else if (size > 0)
        memmove(queue->bytes.data, queue_front(queue), size);
    queue->bytes.size = size;
    queue->taken = 0;
}

/* The direction is part of the key, so that two agents or two servers never pair. */
static struct error *start_tls(struct wire_link *link, const struct link_options *options)
{
    const char *code = options->pairing_code;
    size_t length = strlen(code);
    bool agent_dials = options->is_agent == options->has_dialled;

    while (length > 0 && isspace((unsigned char)code[length - 1]))
        length--;
    for (; length > 0 && isspace((unsigned char)*code); length--)
        code++;
    if (length == 0)
        return error_usage("the pairing code is empty");

    SCOPED_FREE char *secret =
        xasprintf("hotline %s dials:%.*s", agent_dials ? "agent" : "server", (int)length, code);

    TRY(tls_identity_from_secret(secret, !options->has_dialled, &link->identity));
    TRY(tls_stream_open(link->identity, link->fd, NULL, &link->tls));
    link->banner_awaited = !agent_dials && !options->is_agent ? BANNER : "";
    link->guest_word_awaited = options->is_guest ? GUEST_WORD : "";
    link->is_guest = options->is_guest;
    link->may_be_guest = !agent_dials && options->is_agent;
    /* A new socket has room for it. */
    if (!agent_dials && options->is_agent)
        TRY(socket_write(link->fd, BANNER, BANNER_SIZE, &length));
    if (options->is_guest)
        TRY(socket_write(link->fd, GUEST_WORD, strlen(GUEST_WORD), &length));
    return NULL;
}

struct error *wire_link_open(int fd, const struct link_options *options, struct wire_link **opened)
{
    struct wire_link *link = xcalloc(1, sizeof(*link));

    link->fd = fd;
    link->is_agent = options->is_agent;
    link->is_ready = !options->pairing_code;
    link->opened_ns = clock_now(CLOCK_MONOTONIC);
    link->deadline_ns = link->opened_ns + HANDSHAKE_LIMIT_NS;

    struct error *error = options->pairing_code ? start_tls(link, options) : NULL;

    if (error)
        wire_link_close(TAKE(link));
    *opened = link;
    return error;
}

static struct error *write_output(struct wire_link *link, uint64_t now)
{
    const size_t size =
        queue_size(&link->output) < WORK_SIZE ? queue_size(&link->output) : WORK_SIZE;
    size_t done;

    if (size == 0)
        return NULL;
    TRY(link->tls ? tls_stream_write(link->tls, queue_front(&link->output), size, &done)
                  : socket_write(link->fd, queue_front(&link->output), size, &done));
    link->output.taken += done;
    link->spoke_ns = now;
    queue_compact(&link->output);
    return NULL;
}

void wire_link_close(struct wire_link *link)
{
    if (!link)
        return;
    if (link->is_ready && !link->has_ended)
        error_free(write_output(link, 0));
    tls_stream_close(link->tls);
    tls_identity_free(link->identity);
    fd_close(&link->fd);
    error_free(link->failure);
    buffer_deinit(&link->input.bytes);
    buffer_deinit(&link->messages.bytes);
    buffer_deinit(&link->output.bytes);
    packer_deinit(&link->packer);
    unpacker_deinit(&link->unpacker);
    free(link);
}

int wire_link_fd(const struct wire_link *link)
{
    return link->fd;
}

short wire_link_events(const struct wire_link *link)
{
    if (!link->is_ready)
        return tls_stream_events(link->tls);
    return queue_size(&link->output) ? POLLIN | POLLOUT : POLLIN;
}

uint64_t wire_link_due_ns(const struct wire_link *link)
{
    uint64_t keep_alive_ns = link->spoke_ns + KEEP_ALIVE_NS;

    if (!link->worked_ns || link->failure || link->has_spare_input)
        return link->opened_ns;
    if (!link->tls)
        return UINT64_MAX;
    return link->is_ready && keep_alive_ns < link->deadline_ns ? keep_alive_ns : link->deadline_ns;
}

bool wire_link_is_ready(const struct wire_link *link)
{
    return link->is_ready;
}

bool wire_link_is_guest(const struct wire_link *link)
{
    return link->is_guest;
}

/* Reads what has come of `*awaited`, and moves that on. */
static struct error *read_word(const struct wire_link *link, const char **awaited)
{
    char text[BANNER_SIZE];
    size_t done;

    TRY(socket_read(link->fd, text, strlen(*awaited), &done));
    if (memcmp(text, *awaited, done) != 0)
        return error_hint(error_new("what answers there is not a hotline agent"),
                          "run `hotline-agent --listen` on the device, and check the port");
    *awaited += done;
    return NULL;
}

static struct error *read_guest_word(struct wire_link *link)
{
    bool has_failed = failed(read_word(link, &link->guest_word_awaited));

    if (has_failed && link->is_agent)
        return error_new("it speaks neither as a server nor as a guest");
    if (has_failed)
        return error_hint(error_new("the agent there is too old to trace"),
                          "install the current one, with `hotline push-agent`");
    if (link->is_agent && !*link->guest_word_awaited)
        return socket_write(link->fd, GUEST_WORD, strlen(GUEST_WORD), &(size_t){0});
    return NULL;
}

static void look_for_guest(struct wire_link *link)
{
    char first = 0;

    if (recv(link->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN)
        return;
    link->may_be_guest = false;
    link->is_guest = first == GUEST_WORD[0];
    link->guest_word_awaited = link->is_guest ? GUEST_WORD : "";
}

static struct error *shake_hands(struct wire_link *link)
{
    if (link->may_be_guest)
        look_for_guest(link);
    if (*link->banner_awaited)
        TRY(read_word(link, &link->banner_awaited));
    if (!*link->banner_awaited && *link->guest_word_awaited)
        TRY(read_guest_word(link));
    if (!link->may_be_guest && !*link->banner_awaited && !*link->guest_word_awaited)
        TRY(tls_stream_shake_hands(link->tls, &link->is_ready));
    if (!link->is_ready)
        return NULL;

    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t patience_ns = (now - link->opened_ns) * PATIENCE_PER_HANDSHAKE;

    link->silence_limit_ns =
        SILENCE_LIMIT_NS + (patience_ns < PATIENCE_LIMIT_NS ? patience_ns : PATIENCE_LIMIT_NS);
    link->deadline_ns = now + link->silence_limit_ns;
    link->spoke_ns = now;
    return NULL;
}

static struct error *accept_message(struct wire_link *link, struct message_header header,
                                    const uint8_t *payload)
{
    SCOPED_BUFFER(content);

    if (header.kind & IS_PACKED) {
        struct error *error =
            unpacker_append(&link->unpacker, payload, header.size, PACKED_SIZE_LIMIT, &content);

        if (error)
            return error_context(error, "a message is damaged");
        framing_append(&link->messages.bytes, header.kind - IS_PACKED, content.data, content.size);
    } else {
        framing_append(&link->messages.bytes, header.kind, payload, header.size);
    }
    return NULL;
}

static struct error *split_input(struct wire_link *link)
{
    struct queue *input = &link->input;
    struct message_header header;

    link->has_spare_input = false;
    while (queue_size(input) >= MESSAGE_HEADER_SIZE) {
        TRY(framing_read_header(queue_front(input), &header));
        if (queue_size(input) < MESSAGE_HEADER_SIZE + header.size)
            break;
        link->has_spare_input = queue_size(&link->messages) >= WORK_SIZE;
        if (link->has_spare_input)
            break;
        TRY(accept_message(link, header, queue_front(input) + MESSAGE_HEADER_SIZE));
        input->taken += MESSAGE_HEADER_SIZE + header.size;
    }
    queue_compact(input);
    return NULL;
}

static struct error *read_input(struct wire_link *link)
{
    size_t done = 1;

    queue_compact(&link->messages);
    TRY(split_input(link));
    for (size_t total = 0; done && total < WORK_SIZE && !link->has_spare_input; total += done) {
        uint8_t *room = buffer_reserve(&link->input.bytes, TLS_RECORD_SIZE);

        TRY(link->tls ? tls_stream_read(link->tls, room, TLS_RECORD_SIZE, &done)
                      : socket_read(link->fd, room, TLS_RECORD_SIZE, &done));
        link->input.bytes.size += done;
        TRY(split_input(link));
    }
    return NULL;
}

static struct error *speak(struct wire_link *link, uint64_t now)
{
    if (link->tls && !queue_size(&link->output) && now >= link->spoke_ns + KEEP_ALIVE_NS)
        framing_append(&link->output.bytes, KEEP_ALIVE, NULL, 0);
    return write_output(link, now);
}

void wire_link_keep_alive(struct wire_link *link)
{
    if (link->is_ready && !link->has_ended && !link->failure)
        link->failure = speak(link, clock_now(CLOCK_MONOTONIC));
}

static struct error *exchange(struct wire_link *link, uint64_t now)
{
    uint64_t received = link->tls ? tls_stream_bytes_received(link->tls) : 0;

    TRY(read_input(link));
    if (link->tls && (link->has_spare_input || tls_stream_bytes_received(link->tls) > received))
        link->deadline_ns = now + link->silence_limit_ns;

    struct error *error = speak(link, now);

    /* What the peer sent before it left is still to be read, and then its leaving shows there. */
    if (error && error->number == EPIPE && queue_size(&link->messages))
        error_free(TAKE(error));
    return error;
}

static struct error *time_out(const struct wire_link *link)
{
    struct error *error =
        link->is_ready
            ? error_new("the other end has been silent for %u s",
                        (unsigned)(link->silence_limit_ns / NS_PER_SECOND))
            : error_new("the other end did not prove within %u s that it knows the pairing code",
                        (unsigned)(HANDSHAKE_LIMIT_NS / NS_PER_SECOND));

    error->number = ETIMEDOUT;
    return error;
}

static struct error *work(struct wire_link *link)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (link->failure)
        return TAKE(link->failure);
    /* When we were stopped ourselves, the peer may have been too: it gets time to speak. */
    if (link->is_ready && now > link->worked_ns + 2 * KEEP_ALIVE_NS &&
        link->deadline_ns < now + KEEP_ALIVE_NS)
        link->deadline_ns = now + KEEP_ALIVE_NS;
    link->worked_ns = now;
    if (!link->is_ready)
        TRY(shake_hands(link));
    if (link->is_ready)
        TRY(exchange(link, now));
    return link->tls && now >= link->deadline_ns ? time_out(link) : NULL;
}

struct error *wire_link_work(struct wire_link *link)
{
    struct error *error = link->has_ended ? socket_failure(EPIPE) : work(link);

    link->has_ended = error != NULL;
    return error;
}

bool wire_link_receive(struct wire_link *link, struct message *message)
{
    struct message_header header;

    while (queue_size(&link->messages)) {
        const uint8_t *start = queue_front(&link->messages);

        error_free(framing_read_header(start, &header));
        link->messages.taken += MESSAGE_HEADER_SIZE + header.size;
        if (header.kind != KEEP_ALIVE) {
            *message = (struct message){header.kind, start + MESSAGE_HEADER_SIZE, header.size};
            return true;
        }
    }
    return false;
}

void wire_link_send(struct wire_link *link, enum message_kind kind, const void *data, size_t size)
{
    SCOPED_BUFFER(packed);

    if (link->failure)
        return;
    if (size > MESSAGE_SIZE_LIMIT) {
        link->failure = error_new("cannot send a message of %zu bytes: the limit is %zu MiB", size,
                                  MESSAGE_SIZE_LIMIT / MIB);
    } else if (queue_size(&link->output) + size > BACKLOG_LIMIT) {
        link->failure = error_new("the other end has left %zu MiB unread", BACKLOG_LIMIT / MIB);
    } else if (link->is_agent && link->tls && kind != MESSAGE_SAMPLES &&
               size <= PACKED_SIZE_LIMIT) {
        /* Reports of health differ little, and would outweigh the samples. */
        packer_append(&link->packer, data, size, true, &packed);
        framing_append(&link->output.bytes, kind | IS_PACKED, packed.data, packed.size);
    } else {
        framing_append(&link->output.bytes, kind, data, size);
    }
}

void wire_link_send_json(struct wire_link *link, enum message_kind kind, json_t *value)
{
    SCOPED_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));

    json_decref(value);
    if (text)
        wire_link_send(link, kind, text, strlen(text));
    else if (!link->failure)
        link->failure = error_new("cannot write a message of kind %d as JSON", (int)kind);
}

size_t wire_link_backlog(const struct wire_link *link)
{
    return queue_size(&link->output);
}

struct error *message_parse(const struct message *message, json_t **value)
{
    *value = json_loadb((const char *)message->data, message->size, 0, NULL);
    if (json_is_object(*value))
        return NULL;
    json_decref(TAKE(*value));
    return error_new("a message of kind %d is not a JSON object", (int)message->kind);
}

static bool could_be(const uint8_t *bytes, size_t size, const void *start, size_t start_size)
{
    return memcmp(bytes, start, size < start_size ? size : start_size) == 0;
}

enum peer_kind wire_peek_at_agent(int fd)
{
    static const uint8_t TLS_HANDSHAKE[] = {22, 3};
    /* After a size of four bytes, which is well below 16 MB: a response, in JSON. */
    static const uint8_t PERFLENS_HELLO[] = {3, '{'};
    uint8_t bytes[6];
    ssize_t got = recv(fd, bytes, sizeof(bytes), MSG_PEEK | MSG_DONTWAIT);

    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR) ? PEER_UNDECIDED : PEER_OTHER;

    /* What is peeked at keeps the socket readable, so a peer that left it undecided would make the
     * caller spin. The first byte decides, and the rest can only refute it. */
    size_t size = (size_t)got;

    if (could_be(bytes, size, TLS_HANDSHAKE, sizeof(TLS_HANDSHAKE)) ||
        could_be(bytes, size, BANNER, BANNER_SIZE))
        return PEER_HOTLINE;
    if (bytes[0] == 0 &&
        (size <= 4 || could_be(bytes + 4, size - 4, PERFLENS_HELLO, sizeof(PERFLENS_HELLO))))
        return PEER_PERFLENS;
    return PEER_OTHER;
}

struct error *pairing_code_generate(char **code)
{
    return random_token(code);
}
