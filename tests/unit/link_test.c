/* The link, over real sockets on loopback, with a relay in the middle that sees every byte. */
#include "report_support.h"

#include "base/hash.h"
#include "net/socket.h"
#include "wire/link.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

static const char CODE[] = "00112233445566778899aabbccddeeff";
static const uint64_t PATIENCE_NS = 120 * NS_PER_SECOND;

struct end {
    struct wire_link *link;
    int relay_fd;
    struct buffer spoken;   /* all that it put on the wire */
    size_t relayed;         /* of that, to the other end */
    struct buffer received; /* a kind and a payload for each message */
    struct error *error;
};

struct pair {
    struct end ends[2];
    bool is_cut;
};
#define AGENT(pair) ((pair).ends[0])
#define SERVER(pair) ((pair).ends[1])

static void connect_sockets(int *dialler, int *listener)
{
    SCOPED_FD door = -1;

    assert_ok(socket_listen("127.0.0.1", 0, &door));
    assert_ok(socket_connect("127.0.0.1", socket_own_port(door), PATIENCE_NS, -1, dialler));
    poll(&(struct pollfd){.fd = door, .events = POLLIN}, 1, -1);
    *listener = socket_accept(door);
}

static void open_end(struct end *end, struct link_options options)
{
    int fd;

    connect_sockets(&fd, &end->relay_fd);
    assert_ok(wire_link_open(fd, &options, &end->link));
}

static struct pair pair_open(const char *agents_code, const char *servers_code, bool agent_dials)
{
    struct pair pair = {0};

    open_end(&AGENT(pair), (struct link_options){agents_code, true, .has_dialled = agent_dials});
    open_end(&SERVER(pair),
             (struct link_options){servers_code, false, .has_dialled = !agent_dials});
    return pair;
}

static void pair_close(struct pair *pair)
{
    for (struct end *end = pair->ends; end < pair->ends + 2; end++) {
        wire_link_close(end->link);
        fd_close(&end->relay_fd);
        buffer_deinit(&end->spoken);
        buffer_deinit(&end->received);
        error_free(end->error);
    }
}
#define SCOPED_PAIR(name, ...) CLEANUP(pair_close) struct pair name = pair_open(__VA_ARGS__)

/* Works only when the link has asked for it, as its owners do. */
static bool tend(struct end *end)
{
    struct pollfd watched = {wire_link_fd(end->link), wire_link_events(end->link), 0};
    struct message message;

    if (end->error ||
        (poll(&watched, 1, 0) == 0 && clock_timeout_ms(wire_link_due_ns(end->link)) > 0))
        return false;
    end->error = wire_link_work(end->link);
    while (wire_link_receive(end->link, &message)) {
        buffer_append_byte(&end->received, message.kind);
        buffer_append(&end->received, message.data, message.size);
    }
    return true;
}

static bool relay(struct end *from, const struct end *to)
{
    size_t got, sent;

    error_free(socket_read(from->relay_fd, buffer_reserve(&from->spoken, 5000), 5000, &got));
    from->spoken.size += got;
    error_free(socket_write(to->relay_fd, from->spoken.data + from->relayed,
                            from->spoken.size - from->relayed, &sent));
    from->relayed += sent;
    return got || sent;
}

static bool step(struct pair *pair)
{
    bool is_busy = false;

    for (int i = 0; i < 2; i++) {
        is_busy |= tend(&pair->ends[i]);
        is_busy |= !pair->is_cut && relay(&pair->ends[i], &pair->ends[1 - i]);
    }
    return is_busy;
}

#define RUN_UNTIL(condition, is_busy)                                                   \
    for (uint64_t deadline = clock_now(CLOCK_MONOTONIC) + PATIENCE_NS; !(condition);) { \
        assert_true(clock_now(CLOCK_MONOTONIC) < deadline);                             \
        poll(NULL, 0, (is_busy) ? 0 : 2);                                               \
    }

static bool holds(const struct buffer *bytes, const char *text)
{
    return memmem(bytes->data, bytes->size, text, strlen(text));
}

static void test_ends_with_one_code_talk_in_secret_whoever_dials(void **state)
{
    (void)state;
    for (int agent_dials = 0; agent_dials < 2; agent_dials++) {
        SCOPED_FREE char *typed = xasprintf(" %s\r\n", CODE);
        SCOPED_PAIR(pair, CODE, typed, agent_dials);

        wire_link_send_json(AGENT(pair).link, MESSAGE_HELLO, json_pack("{ss}", "a", "private"));
        wire_link_send(SERVER(pair).link, MESSAGE_COMMAND, "confidential", 12);
        RUN_UNTIL(AGENT(pair).received.size && SERVER(pair).received.size, step(&pair));
        assert_string_equal(buffer_string(&SERVER(pair).received), "\1{\"a\":\"private\"}");
        assert_string_equal(buffer_string(&AGENT(pair).received), "\2confidential");
        assert_false(holds(&AGENT(pair).spoken, "private") || holds(&AGENT(pair).spoken, CODE));
        assert_false(holds(&SERVER(pair).spoken, "confidential") ||
                     holds(&SERVER(pair).spoken, CODE));
        /* RFC 7905's number for TLS_ECDHE_PSK_WITH_CHACHA20_POLY1305_SHA256. */
        assert_true(holds(&pair.ends[agent_dials].spoken, "\xcc\xac"));
    }
}

static void test_a_wrong_code_is_refused_at_both_ends(void **state)
{
    (void)state;
    for (int agent_dials = 0; agent_dials < 2; agent_dials++) {
        SCOPED_PAIR(pair, CODE, "another", agent_dials);

        wire_link_send(AGENT(pair).link, MESSAGE_HELLO, "{}", 2);
        wire_link_send(SERVER(pair).link, MESSAGE_COMMAND, "{}", 2);
        RUN_UNTIL(AGENT(pair).error && SERVER(pair).error, step(&pair));
        for (int i = 0; i < 2; i++) {
            assert_int_equal(pair.ends[i].error->number, EACCES);
            assert_int_equal(pair.ends[i].received.size, 0);
        }
    }
}

static void test_messages_of_any_size_arrive_whole_through_a_slow_relay(void **state)
{
    static const size_t SIZES[] = {
        0, 1, 16379, 65536, 65537, MESSAGE_SIZE_LIMIT, 3, MESSAGE_SIZE_LIMIT};
    SCOPED_PAIR(pair, CODE, CODE, true);
    SCOPED_BUFFER(expected);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        buffer_append_byte(&expected, MESSAGE_REPLY);
        for (size_t done = 0; done < SIZES[i]; done++)
            buffer_append_byte(&expected, (uint8_t)hash_u64(expected.size));
        wire_link_send(AGENT(pair).link, MESSAGE_REPLY, expected.data + expected.size - SIZES[i],
                       SIZES[i]);
    }
    RUN_UNTIL(SERVER(pair).received.size >= expected.size, step(&pair));
    assert_memory_equal(SERVER(pair).received.data, expected.data, expected.size);
    assert_int_equal(wire_link_backlog(AGENT(pair).link), 0);
}

static void test_an_oversized_message_is_refused_at_its_header(void **state)
{
    SCOPED_PAIR(pair, NULL, NULL, true);
    size_t sent;

    (void)state;
    assert_ok(socket_write(SERVER(pair).relay_fd, "\1\0\0\0\2{}\1\0\x40\0\1", 12, &sent));
    RUN_UNTIL(SERVER(pair).error, step(&pair));
    assert_string_equal(buffer_string(&SERVER(pair).received), "\1{}");
    assert_error_says(TAKE(SERVER(pair).error), "4194305 bytes is over the limit of 4 MiB");
}

static void test_writing_to_a_peer_that_left_is_an_error_and_no_signal(void **state)
{
    SCOPED_PAIR(pair, CODE, CODE, true);

    (void)state;
    RUN_UNTIL(wire_link_is_ready(AGENT(pair).link), step(&pair));
    shutdown(wire_link_fd(AGENT(pair).link), SHUT_WR);
    wire_link_send(AGENT(pair).link, MESSAGE_HELLO, "{}", 2);
    RUN_UNTIL(AGENT(pair).error, step(&pair));
    assert_int_equal(AGENT(pair).error->number, EPIPE);
}

/* All at once, as each takes its time. */
static void test_cut_and_mute_peers_are_dropped_and_idle_ones_kept(void **state)
{
    SCOPED_PAIR(idle, CODE, CODE, true);
    SCOPED_PAIR(cut, CODE, CODE, true);
    SCOPED_PAIR(mute, CODE, CODE, true);

    (void)state;
    RUN_UNTIL(wire_link_is_ready(AGENT(idle).link), step(&idle));
    RUN_UNTIL(wire_link_is_ready(AGENT(cut).link), step(&idle) + step(&cut));
    cut.is_cut = mute.is_cut = true;
    RUN_UNTIL(AGENT(cut).error && SERVER(cut).error && SERVER(mute).error,
              step(&idle) + step(&cut) + step(&mute));
    assert_int_equal(AGENT(cut).error->number, ETIMEDOUT);
    assert_int_equal(SERVER(cut).error->number, ETIMEDOUT);
    assert_int_equal(SERVER(mute).error->number, ETIMEDOUT);
    assert_true(!AGENT(idle).error && !SERVER(idle).error);
}

static enum peer_kind kind_of(const void *bytes, size_t size)
{
    SCOPED_FD speaker = -1;
    SCOPED_FD hearer = -1;

    connect_sockets(&speaker, &hearer);
    assert_int_equal(wire_peek_at_agent(hearer), PEER_UNDECIDED);
    assert_ok(socket_write(speaker, bytes, size, &size));
    fd_close(&speaker);
    poll(&(struct pollfd){.fd = hearer, .events = POLLIN}, 1, -1);
    return wire_peek_at_agent(hearer);
}

static void test_agents_are_told_apart_by_their_first_bytes(void **state)
{
    (void)state;
    for (int agent_dials = 0; agent_dials < 2; agent_dials++) {
        SCOPED_PAIR(pair, CODE, CODE, agent_dials);

        RUN_UNTIL(AGENT(pair).spoken.size, step(&pair));
        assert_int_equal(kind_of(AGENT(pair).spoken.data, AGENT(pair).spoken.size), PEER_HOTLINE);
    }
    assert_int_equal(kind_of("\0\0\0\x10\3{\"type\":\"hello\"}", 21), PEER_PERFLENS);
    assert_int_equal(kind_of("GET / HTTP/1.1\r\n", 16), PEER_OTHER);
    assert_int_equal(kind_of("", 0), PEER_OTHER);
}

static void test_addresses_split_into_host_and_port(void **state)
{
    static const struct {
        const char *text, *host;
        uint16_t port;
    } CASES[] = {
        {"box", "box", 9},   {"box:80", "box", 80},     {"[::1]:65535", "::1", 65535},
        {"[::1]", "::1", 9}, {"fe80::1", "fe80::1", 9}, {"", NULL, 0},
        {":80", NULL, 0},    {"box:", NULL, 0},         {"box:65536", NULL, 0},
        {"box:-1", NULL, 0}, {"[::1", NULL, 0},         {"[::1]80", NULL, 0},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        SCOPED_FREE char *host = NULL;
        uint16_t port = 9;

        assert_int_equal(failed(socket_split_address(CASES[i].text, &host, &port)), !CASES[i].host);
        if (host) {
            assert_string_equal(host, CASES[i].host);
            assert_int_equal(port, CASES[i].port);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ends_with_one_code_talk_in_secret_whoever_dials),
        cmocka_unit_test(test_a_wrong_code_is_refused_at_both_ends),
        cmocka_unit_test(test_messages_of_any_size_arrive_whole_through_a_slow_relay),
        cmocka_unit_test(test_an_oversized_message_is_refused_at_its_header),
        cmocka_unit_test(test_writing_to_a_peer_that_left_is_an_error_and_no_signal),
        cmocka_unit_test(test_agents_are_told_apart_by_their_first_bytes),
        cmocka_unit_test(test_addresses_split_into_host_and_port),
        cmocka_unit_test(test_cut_and_mute_peers_are_dropped_and_idle_ones_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
