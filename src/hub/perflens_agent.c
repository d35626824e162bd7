/* PerfLens's own agents. Each frame is a 32-bit big-endian length, a kind and a payload, and
 * nothing is encrypted. They have no notion of a capture, so one lasts from `start`, or from the
 * first data, until `stop` or the end of the link. */
#include "base/clock.h"
#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"
#include "format/json_values.h"
#include "hub/peer.h"
#include "import/session_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

enum frame_flag {
    FLAG_TEXT,
    FLAG_PACKED_TEXT,
    FLAG_COMMAND,
    FLAG_REPLY,
    FLAG_HEALTH,
};

enum {
    HEADER_SIZE = 5,
    GREETING_SIZE_LIMIT = 64 << 10,
    DATA_SIZE_LIMIT = 64 << 20,
    READ_SIZE = 64 << 10,
    REMEMBERED_COMMAND_LIMIT = 256,
};

/* Its agent says nothing when the target exits, so after this long with no data it is asked. */
static const uint64_t QUIET_NS = 20 * NS_PER_SECOND;

struct plain_link {
    struct peer *peer;
    int fd;
    struct buffer input;
    struct buffer output;
    json_t *hello;
    json_t *asked; /* the names of the commands that have no reply yet, by id */

    struct chunk_series chunks;
    struct reader chunk;
    uint64_t ask_ns; /* UINT64_MAX unless a capture was started by a command */
};

static void send_command(struct plain_link *link, const json_t *command)
{
    SCOPED_FREE char *text = json_dumps(command, JSON_COMPACT);
    uint32_t length = htonl((uint32_t)strlen(text));

    buffer_append(&link->output, &length, sizeof(length));
    buffer_append_byte(&link->output, FLAG_COMMAND);
    buffer_append_string(&link->output, text);
    if (json_object_size(link->asked) >= REMEMBERED_COMMAND_LIMIT)
        json_object_clear(link->asked);
    json_object_set(link->asked, member_text(command, "id"), json_object_get(command, "cmd"));
}

/* Takes `arguments`. */
static void send_own_command(struct plain_link *link, const char *name, json_t *arguments)
{
    json_auto_t *command = json_pack("{ss ss so}", "id", name, "cmd", name, "args", arguments);

    send_command(link, command);
}

/* It copies command lines into its JSON as they are. NULL for what is no object. */
static json_t *parse_leniently(struct reader payload)
{
    SCOPED_BUFFER(raw);
    SCOPED_BUFFER(clean);
    uint32_t character;

    if (reader_left(&payload) > MESSAGE_SIZE_LIMIT)
        return NULL;
    buffer_append(&raw, payload.start, reader_left(&payload));
    for (const char *at = buffer_string(&raw); *at;) {
        size_t length = utf8_decode(at, &character);

        if (length && character >= ' ')
            buffer_append(&clean, at, length);
        else
            buffer_append_string(&clean, length ? " " : "\xef\xbf\xbd");
        at += length ? length : 1;
    }

    json_auto_t *value = json_loads(buffer_string(&clean), 0, NULL);

    return json_is_object(value) ? json_incref(value) : NULL;
}

static struct error *adopt(struct plain_link *link)
{
    struct peer *peer = link->peer;
    SCOPED_FREE char *host = NULL;
    uint16_t port;

    TRY(socket_split_address(peer->address, &host, &port));
    return peer_adopt(peer,
                      (struct agent_identity){
                          .kind = "perflens",
                          .key = peer->origin == ORIGIN_DIALLED ? peer->address : host,
                          .name = host,
                      },
                      link->hello);
}

static struct error *take_greeting(struct plain_link *link, json_t *message)
{
    const char *code = link->peer->pairing_code;
    const char *refusal = member_text(message, "error");

    if (!link->hello) {
        if (!member_is(message, "type", "hello"))
            return error_new("it did not begin with a hello");
        link->hello = json_incref(message);
        if (!code)
            return adopt(link);
        send_own_command(link, "auth", json_pack("{ss?}", "token", code));
        return NULL;
    }
    /* Before 0.10 an agent had no such command, and put its code in its hello. */
    if (json_is_true(json_object_get(message, "ok")) ||
        (refusal && strstr(refusal, "unknown command") && member_is(link->hello, "token", code)))
        return adopt(link);
    return error_hint(
        error_new("agent rejected the pairing code: %.200s", refusal ? refusal : "auth failed"),
        "give the code that the agent printed");
}

static void set_state(struct plain_link *link, const char *state)
{
    json_auto_t *changes = json_pack("{ss}", "state", state);

    device_update_state(link->peer->hub, link->peer->device, changes);
}

static void end_capture(struct plain_link *link)
{
    peer_end_capture(link->peer, true);
    link->ask_ns = UINT64_MAX;
    set_state(link, "idle");
}

static void begin_capture(struct plain_link *link, const char *target)
{
    struct peer *peer = link->peer;
    SCOPED_FREE char *key = xasprintf("%s/%" PRIu64, peer->device->id, clock_now(CLOCK_REALTIME));
    json_auto_t *state = json_pack("{ss ss?}", "state", "profiling", "target", target);

    peer_end_capture(peer, true);
    link->chunks = (struct chunk_series){0};
    peer->intake = intake_open(peer->hub, peer->device, key, target);
    device_update_state(peer->hub, peer->device, state);
}

static void follow_command(struct plain_link *link, const char *name, json_t *reply)
{
    if (strcmp(name, "start") == 0) {
        SCOPED_FREE char *target = xasprintf("process %lld", member_integer(reply, "pid"));

        begin_capture(link, target);
        link->ask_ns = clock_now(CLOCK_MONOTONIC) + QUIET_NS;
    }
    if (strcmp(name, "start") == 0 || strcmp(name, "configure") == 0 || strcmp(name, "status") == 0)
        device_update_state(link->peer->hub, link->peer->device, reply);
    if (strcmp(name, "pause") == 0 || strcmp(name, "resume") == 0)
        set_state(link, strcmp(name, "pause") == 0 ? "paused" : "profiling");
    if (strcmp(name, "stop") == 0 ||
        (link->ask_ns != UINT64_MAX && member_is(reply, "state", "idle")))
        end_capture(link);
}

static void take_reply(struct plain_link *link, json_t *reply)
{
    const char *id = member_text(reply, "id");
    const char *name = id ? member_text(link->asked, id) : NULL;

    if (name && json_is_true(json_object_get(reply, "ok")))
        follow_command(link, name, reply);
    if (name)
        json_object_del(link->asked, id);
    peer_take_reply(link->peer, reply);
}

static struct error *read_chunk(void *context, struct profile *profile, uint64_t *next)
{
    struct plain_link *link = context;
    size_t before = profile->new_samples.count;
    struct error *error =
        import_chunk(&link->chunks, link->chunk.start, reader_left(&link->chunk), profile);
    uint64_t latest_start_ns = clock_now(CLOCK_REALTIME) - profile->duration_ns;

    *next += profile->new_samples.count - before;
    /* Its times are the device's since boot, and no sample was taken after it got here. */
    if (before == profile->new_samples.count)
        return error;
    if (*next == profile->new_samples.count - before || latest_start_ns < profile->started_unix_ns)
        profile->started_unix_ns = latest_start_ns;
    return error;
}

static struct error *take_data(struct plain_link *link, struct reader payload)
{
    if (!link->peer->intake)
        begin_capture(link, NULL);
    if (link->ask_ns != UINT64_MAX)
        link->ask_ns = clock_now(CLOCK_MONOTONIC) + QUIET_NS;
    link->chunk = payload;
    return link->peer->intake ? intake_read(link->peer->intake, read_chunk, link) : NULL;
}

static struct error *take_frame(struct plain_link *link, unsigned flag, struct reader payload)
{
    struct peer *peer = link->peer;
    bool is_json = flag == FLAG_REPLY || flag == FLAG_HEALTH;
    json_auto_t *value = is_json ? parse_leniently(payload) : NULL;

    if (!peer->is_linked && flag != FLAG_HEALTH)
        return value ? take_greeting(link, value) : error_new("it did not greet us as an agent");
    if (!peer->is_linked || reader_left(&payload) == 0)
        return NULL;
    if (flag == FLAG_TEXT || flag == FLAG_PACKED_TEXT)
        return take_data(link, payload);
    if (value && flag == FLAG_REPLY)
        take_reply(link, value);
    else if (value)
        peer_take_health(peer, value);
    return NULL;
}

static void drop_front(struct buffer *buffer, size_t size)
{
    if (size == 0)
        return;
    memmove(buffer->data, buffer->data + size, buffer->size - size);
    buffer->size -= size;
}

static struct error *take_frames(struct plain_link *link)
{
    struct buffer *input = &link->input;
    size_t done = 0;

    while (input->size - done >= HEADER_SIZE) {
        struct reader header = reader_of(input->data + done, HEADER_SIZE, true);
        size_t size = reader_u32(&header);
        size_t limit = link->peer->is_linked ? DATA_SIZE_LIMIT : GREETING_SIZE_LIMIT;

        if (size > limit)
            return error_new("it sent a frame of %zu bytes, and the limit is %zu", size, limit);
        if (input->size - done - HEADER_SIZE < size)
            break;
        TRY(take_frame(link, reader_u8(&header),
                       reader_of(input->data + done + HEADER_SIZE, size, true)));
        done += HEADER_SIZE + size;
    }
    drop_front(input, done);
    if (input->size == 0 && input->capacity > MIB)
        buffer_deinit(input);
    return NULL;
}

static struct error *exchange(struct plain_link *link)
{
    size_t done;

    TRY(socket_read(link->fd, buffer_reserve(&link->input, READ_SIZE), READ_SIZE, &done));
    link->input.size += done;
    TRY(take_frames(link));
    if (link->peer->intake)
        intake_work(link->peer->intake);
    if (clock_now(CLOCK_MONOTONIC) >= link->ask_ns) {
        send_own_command(link, "status", json_object());
        link->ask_ns += QUIET_NS;
    }
    for (json_t *command; (command = peer_next_command(link->peer)); json_decref(command))
        send_command(link, command);
    if (link->output.size == 0)
        return NULL;
    TRY(socket_write(link->fd, link->output.data, link->output.size, &done));
    drop_front(&link->output, done);
    return link->output.size > MESSAGE_SIZE_LIMIT ? error_new("it does not read") : NULL;
}

/* The protocol has no heartbeat, so the kernel is asked to find a dead link. */
static void keep_alive(int fd)
{
    const int yes = 1, idle_seconds = 15, interval_seconds = 5, probes = 3;

    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &yes, sizeof(yes));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof(idle_seconds));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval_seconds, sizeof(interval_seconds));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &probes, sizeof(probes));
}

static struct error *converse(struct plain_link *link)
{
    for (;;) {
        TRY(exchange(link));
        TRY(peer_wait(link->peer, link->fd, link->output.size ? POLLIN | POLLOUT : POLLIN,
                      link->ask_ns));
    }
}

struct error *serve_perflens_agent(struct peer *peer, int fd)
{
    struct plain_link link = {.peer = peer, .fd = fd, .asked = json_object(), .ask_ns = UINT64_MAX};

    keep_alive(fd);

    struct error *error = converse(&link);

    fd_close(&link.fd);
    if (peer->is_linked)
        end_capture(&link);
    buffer_deinit(&link.input);
    buffer_deinit(&link.output);
    json_decref(link.hello);
    json_decref(link.asked);
    return error;
}
