/* A store's URL and credentials, against a server on loopback that answers as it is told. */
#include "report_support.h"

#include "base/file.h"
#include "fleet/destination.h"
#include "net/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

static const char OK[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

/* Answers one request as soon as its head is there. */
struct stub {
    int listener;
    const char *answer;
    bool stays_open;
    int fd;
    struct buffer request;
    struct endpoint *endpoint;
    struct buffer reply;
    int status;
};

static void *answer_once(void *context)
{
    struct stub *stub = context;
    char byte;

    poll(&(struct pollfd){stub->listener, POLLIN, 0}, 1, -1);
    stub->fd = socket_accept(stub->listener);
    fcntl(stub->fd, F_SETFL, 0);
    stub->request.size = 0;
    while (!strstr(buffer_string(&stub->request), "\r\n\r\n") && read(stub->fd, &byte, 1) == 1)
        buffer_append_byte(&stub->request, (uint8_t)byte);
    fd_write_all(stub->fd, stub->answer, strlen(stub->answer));
    if (!stub->stays_open)
        fd_close(&stub->fd);
    return NULL;
}

static void stub_init(struct stub *stub, const char *user_info, const char *file)
{
    *stub = (struct stub){.answer = OK, .fd = -1};
    assert_null(socket_listen("127.0.0.1", 0, &stub->listener));

    SCOPED_FREE char *url =
        xasprintf("store://%s127.0.0.1:%u", user_info, socket_own_port(stub->listener));

    assert_null(
        endpoint_open(&(struct endpoint_options){url, file, NULL, -1}, 1, 2, &stub->endpoint));
}

static void stub_deinit(struct stub *stub)
{
    endpoint_close(stub->endpoint);
    fd_close(&stub->listener);
    buffer_deinit(&stub->request);
    buffer_deinit(&stub->reply);
}

static struct error *post(struct stub *stub, size_t size)
{
    SCOPED_FREE char *body = xcalloc(size + 1, 1);
    struct endpoint_request request = {"/to?x=1", NULL, body, size, MIB, .silence_seconds = 120};
    pthread_t thread;

    stub->reply.size = 0;
    pthread_create(&thread, NULL, answer_once, stub);

    struct error *error = endpoint_post(stub->endpoint, &request, &stub->status, &stub->reply);

    pthread_join(thread, NULL);
    fd_close(&stub->fd);
    return error;
}

static void assert_sends(struct stub *stub, const char *authorization)
{
    SCOPED_FREE char *line = xasprintf("\r\nAuthorization: %s\r\n", authorization);

    assert_null(post(stub, 0));
    assert_non_null(strstr(buffer_string(&stub->request), line));
}

static void a_url_is_taken_apart(void **state)
{
    struct endpoint_options options = {.url =
                                           "store+https://me:p@ss@[::1]:8443/a/b/?tenant=x%26y&z="};
    struct endpoint *endpoint;

    (void)state;
    assert_null(endpoint_open(&options, 1, 2, &endpoint));
    assert_string_equal(endpoint_shown(endpoint), "store+https://[::1]:8443/a/b?tenant=x%26y&z=");
    assert_string_equal(endpoint_path(endpoint), "/a/b");
    assert_string_equal(endpoint_parameter(endpoint, "tenant"), "x&y");
    assert_null(endpoint_parameter(endpoint, "other"));
    assert_null(endpoint_check_parameters(endpoint, (const char *[]){"z", "tenant", NULL}));
    assert_true(failed(endpoint_check_parameters(endpoint, (const char *[]){"tenant", NULL})));
    endpoint_close(endpoint);
}

static void a_malformed_url_is_refused_without_its_text(void **state)
{
    static const char *const URLS[] = {
        "me:hunter2@host",        "s://me:hunter2/x@host",   "s://me:12/hunter2@host",
        "s://me:hunter2?@host",   "s://me:hunter2#@host",    "s://me:hunter2",
        "s://me:hunter2:1",       "s://me:hunter2@",         "s://me:hunter2@host:0",
        "s://me:hunter2@[::1",    "s+ftp://me:hunter2@host", "s://host?password=hunter2",
        "s://host?hunter2",       "s://me:hunter2%0A@host",  "s://me:hunter2@host/a b",
        "s://host?a=1&a=hunter2",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(URLS); i++) {
        struct endpoint *endpoint;
        struct error *error =
            endpoint_open(&(struct endpoint_options){.url = URLS[i]}, 1, 2, &endpoint);

        assert_true(error && error->is_usage && !strstr(error->message, "hunter2"));
        error_free(error);
    }
}

static void credentials_in_the_url_are_decoded(void **state)
{
    CLEANUP(stub_deinit) struct stub stub;

    (void)state;
    stub_init(&stub, "Aladdin:open%20sesame@", NULL);
    assert_sends(&stub, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="); /* RFC 7617's example */
}

static void rewrite(int fd, const char *text)
{
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
}

static void the_credentials_file_is_read_for_each_request(void **state)
{
    SCOPED_FD fd = open_memory_file("credentials");
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    CLEANUP(stub_deinit) struct stub stub;
    CLEANUP(stub_deinit) struct stub named;

    (void)state;
    rewrite(fd, "\xef\xbb\xbf"
                "Aladdin:open sesame\r\n\r\n");
    stub_init(&stub, "", path);
    stub_init(&named, "Aladdin@", path);
    assert_sends(&stub, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
    assert_sends(&named, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
    rewrite(fd, "open sesame\n");
    assert_sends(&named, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
    rewrite(fd, "abc");
    assert_sends(&stub, "Bearer abc");
    rewrite(fd, "bearer a:b\n");
    assert_sends(&stub, "Bearer a:b");
    rewrite(fd, "abc\r\nHost: other\r\n");
    assert_true(failed(endpoint_post(stub.endpoint, &(struct endpoint_request){.target = "/"},
                                     &stub.status, &stub.reply)));
}

static void echoed_credentials_are_hidden(void **state)
{
    CLEANUP(stub_deinit) struct stub stub;

    (void)state;
    stub_init(&stub, "Aladdin:open%20sesame@", NULL);
    stub.answer = "HTTP/1.1 401 No\r\n\r\nnot open sesame,\r\n\topen%20sesame, open sesa or "
                  "QWxhZGRpbjpvcGVuIHNlc2FtZQ== \x9b\n";
    assert_null(post(&stub, 0));

    struct error *error = endpoint_failure(stub.endpoint, stub.status, &stub.reply);

    assert_string_equal(error->message, "the server answered 401: not ***, ***, *** or *** \\x9b");
    error_free(error);
}

static void an_early_refusal_is_heard(void **state)
{
    CLEANUP(stub_deinit) struct stub stub;

    (void)state;
    stub_init(&stub, "", NULL);
    stub.answer = "HTTP/1.1 413 Too large\r\nContent-Length: 4\r\n\r\nless";
    for (int stays_open = 0; stays_open < 2; stays_open++) {
        stub.stays_open = stays_open;
        assert_null(post(&stub, 64 * MIB));
        assert_int_equal(stub.status, 413);
        assert_string_equal(buffer_string(&stub.reply), "less");
    }
    stub.stays_open = false;
    stub.answer = OK;
    assert_true(failed(post(&stub, 64 * MIB)));
}

static void a_chunked_reply_ends_with_its_last_chunk(void **state)
{
    CLEANUP(stub_deinit) struct stub stub;

    (void)state;
    stub_init(&stub, "", NULL);
    stub.stays_open = true;
    stub.answer = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
                  "\r\n2;x\r\nab\r\n1\r\nc\r\n0\r\n\r\n";
    assert_null(post(&stub, 0));
    assert_string_equal(buffer_string(&stub.reply), "abc");
    stub.stays_open = false;
    stub.answer = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n";
    assert_true(failed(post(&stub, 0)));
}

/* Takes the first part of a batch, and is out of order for the second. */
static void *answer_twice(void *context)
{
    struct stub *stub = context;

    answer_once(stub);

    int first_fd = stub->fd;

    stub->answer = "HTTP/1.1 503 Later\r\nContent-Length: 0\r\n\r\n";
    answer_once(stub);
    fd_close(&first_fd);
    return NULL;
}

static struct error *send_anew(struct stub *stub, const struct batch *batch, const char *folder,
                               void *(*answer)(void *))
{
    const struct destination_kind *kind = &destination_pyroscope;
    bool is_refused;
    pthread_t thread;
    void *state;

    stub->answer = OK;
    assert_null(kind->open(stub->endpoint, &state));
    assert_null(kind->keep_notes_in(state, folder));
    if (answer)
        pthread_create(&thread, NULL, answer, stub);

    struct error *error = kind->send(state, batch, &is_refused);

    if (answer)
        pthread_join(thread, NULL);
    fd_close(&stub->fd);
    kind->close(state);
    assert_false(is_refused);
    return error;
}

static void a_large_series_goes_to_pyroscope_in_parts_that_are_noted(void **state)
{
    char folder[] = "/tmp/hotline-test-XXXXXX";
    SCOPED_FREE char *note = xasprintf("%s/pyroscope.progress", mkdtemp(folder));
    CLEANUP(stub_deinit) struct stub stub;
    CLEANUP(batch_deinit) struct batch batch;

    (void)state;
    stub_init(&stub, "", NULL);
    stub.stays_open = true;
    batch_init(&batch);
    memcpy(batch.id, "\x01\x23\x45\x67\x89\xab\xcd\xef", 8);
    batch.period_ns = 1000;
    VECTOR_RESIZE(&batch.series, 1);
    for (uint64_t address = 1; address <= 5000; address++) {
        uint32_t frame = profile_frame(&batch.profile, (struct frame){.address = address});

        VECTOR_PUSH(&batch.counts,
                    (struct batch_count){0, 0, profile_stack(&batch.profile, 0, frame), 1});
    }
    assert_true(failed(send_anew(&stub, &batch, folder, answer_twice)));

    SCOPED_FREE char *written = file_read_text("%s", note);
    SCOPED_FREE char *version1 = file_read_text(TESTS_DIR "/data/version1.pyroscope-progress");

    assert_string_equal(written, version1);
    assert_null(send_anew(&stub, &batch, folder, answer_once));
    fd_close(&stub.listener);
    assert_null(send_anew(&stub, &batch, folder, NULL));
    unlink(note);
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_taken_apart),
        cmocka_unit_test(a_malformed_url_is_refused_without_its_text),
        cmocka_unit_test(credentials_in_the_url_are_decoded),
        cmocka_unit_test(the_credentials_file_is_read_for_each_request),
        cmocka_unit_test(echoed_credentials_are_hidden),
        cmocka_unit_test(an_early_refusal_is_heard),
        cmocka_unit_test(a_chunked_reply_ends_with_its_last_chunk),
        cmocka_unit_test(a_large_series_goes_to_pyroscope_in_parts_that_are_noted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
