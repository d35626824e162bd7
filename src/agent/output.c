/* The agent with no server: its stream goes to a file. */
#include "agent/feed.h"
#include "base/clock.h"
#include "base/file.h"
#include "profile/staged_file.h"
#include "wire/stream.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

struct stream_output {
    struct staged_file file;
    struct buffer pending;
    struct outbox outbox;
};

static void stream_output_deinit(struct stream_output *output)
{
    outbox_deinit(&output->outbox);
    buffer_deinit(&output->pending);
    staged_file_close(&output->file);
}

static void append_message(void *pending, enum message_kind kind, const void *data, size_t size)
{
    stream_file_append_message(pending, kind, data, size);
}

static bool is_never_full(void *pending)
{
    (void)pending;
    return false;
}

static struct error *write_pending(struct stream_output *output)
{
    outbox_flush(&output->outbox);
    if (!fd_write_all(output->file.fd, output->pending.data, output->pending.size))
        return staged_file_error(&output->file, errno);
    output->pending.size = 0;
    return staged_file_publish(&output->file);
}

static struct error *follow_feed(struct stream_output *output, struct feed *feed, int stop_fd,
                                 uint64_t end_ns, const char **reason)
{
    for (;;) {
        struct pollfd fds[] = {{feed_fd(feed), POLLIN, 0}, {stop_fd, POLLIN, 0}};
        uint64_t due_ns = feed_due_ns(feed);

        TRY(write_pending(output));
        poll(fds, COUNT_OF(fds), clock_timeout_ms(due_ns < end_ns ? due_ns : end_ns));
        if (fds[1].revents || clock_now(CLOCK_MONOTONIC) >= end_ns)
            *reason = "stopped";
        else if (!feed_work(feed))
            *reason = "target exited";
        else
            continue;
        return NULL;
    }
}

struct error *agent_write_file(const struct agent_options *options, const char *path,
                               uint64_t rounds)
{
    CLEANUP(stream_output_deinit) struct stream_output output = {0};
    const char *reason = "error";
    struct feed *feed;
    uint64_t end_ns;

    TRY(staged_file_open(&output.file, path, 0600));
    if (isatty(output.file.fd))
        return error_hint(error_usage("the stream is binary, and the output is a terminal"),
                          "--output FILE, or a pipe");
    stream_file_append_header(&output.pending);
    outbox_connect(&output.outbox,
                   &(struct outlet){append_message, is_never_full, &output.pending, false});
    TRY(feed_start(&options->order, options, &output.outbox, &feed));
    if (__builtin_mul_overflow(options->round_ns, rounds, &end_ns) ||
        __builtin_add_overflow(end_ns, clock_now(CLOCK_MONOTONIC), &end_ns))
        end_ns = UINT64_MAX;

    struct error *error = follow_feed(&output, feed, options->stop_fd, end_ns, &reason);

    feed_end(feed, reason);
    return error ? error : write_pending(&output);
}
