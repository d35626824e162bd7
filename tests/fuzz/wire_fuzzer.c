/* A libFuzzer target for what a peer can send. The input is given to a link as it is, and to a
 * stream's decoder with plain text, since a fuzzer would never get past its compression. */
#include "base/file.h"
#include "profile/profile_check.h"
#include "wire/link.h"
#include "wire/packing.h"
#include "wire/stream.h"

#include <sys/socket.h>

static const uint8_t PART_END = 0xfe;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void feed_link(const uint8_t *data, size_t size)
{
    struct wire_link *link;
    struct message message;
    json_t *value;
    int fds[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) != 0 ||
        failed(wire_link_open(fds[0], &(struct link_options){0}, &link)))
        abort();
    fd_write_all(fds[1], data, size);
    fd_close(&fds[1]);
    for (bool has_ended = false; !has_ended;) {
        has_ended = failed(wire_link_work(link));
        while (wire_link_receive(link, &message))
            if (!failed(message_parse(&message, &value)))
                json_decref(value);
    }
    wire_link_close(link);
}

/* Returns where the next part starts. */
static const uint8_t *take_part(const uint8_t *at, const uint8_t *end, struct buffer *part)
{
    while (at < end && *at++ != PART_END)
        buffer_append_byte(part, at[-1]);
    return at;
}

static const uint8_t *make_batch(const uint8_t *at, const uint8_t *end, struct packer *packer,
                                 struct buffer *batch)
{
    SCOPED_BUFFER(text);
    SCOPED_BUFFER(packed);

    at = take_part(at, end, &text);
    if (text.size > 0)
        packer_append(packer, text.data, text.size, true, &packed);
    buffer_append_uleb(batch, packed.size);
    buffer_append(batch, buffer_string(&packed), packed.size);
    return take_part(at, end, batch);
}

static void feed_stream(const uint8_t *data, size_t size, struct profile *profile, uint64_t *next)
{
    CLEANUP(packer_deinit) struct packer packer = {0};
    struct stream_decoder *decoder = stream_decoder_new(profile);

    for (const uint8_t *at = data; at < data + size;) {
        SCOPED_BUFFER(batch);

        at = make_batch(at, data + size, &packer, &batch);
        if (failed(stream_decode(decoder, batch.data, batch.size, next)))
            break;
    }
    stream_decoder_free(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(profile_deinit) struct profile profile;
    uint64_t next = 0;

    profile_init(&profile);
    feed_link(data, size);
    feed_stream(data, size, &profile, &next);

    size_t count = profile.new_samples.count;

    feed_stream(data, size, &profile, &next);
    if (profile.new_samples.count != count || failed(profile_check(&profile)))
        abort();
    VECTOR_EACH (sample, &profile.new_samples)
        if (sample->stack >= profile.stacks.count || sample->thread >= profile.threads.count ||
            sample->event >= profile.events.count)
            abort();
    return 0;
}
