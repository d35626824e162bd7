/* stream_check FILE   Writes a small profile as an agent would, with numbers that need all their
 * bytes. An emulator has no perf events, so a real capture cannot be had there. */
#include "base/file.h"
#include "wire/protocol.h"
#include "wire/stream.h"

#include <fcntl.h>

static const char CAPTURE[] = "{\"capture\":\"0123456789abcdef0123456789abcdef\"}";

static uint32_t push(struct profile *profile, uint32_t caller, uint64_t offset, const char *name)
{
    uint32_t object = profile_object(profile, "/nowhere/program", "0a1b2c3d");
    uint32_t frame = profile_frame(
        profile, (struct frame){.address = offset, .object = object, .kind = FRAME_NATIVE});
    struct location location = {.function =
                                    name ? profile_function(profile, name, object)
                                         : profile_unnamed_function(profile, object, offset)};

    profile_name_frame(profile, frame, profile_location(profile, location));
    return profile_stack(profile, caller, frame);
}

static void encode(struct buffer *batch)
{
    struct profile profile;

    profile_init(&profile);

    uint32_t event = profile_event(&profile, "cycles", "cycles");
    uint32_t thread = profile_thread(&profile, 70000, 70001, "worker");
    uint32_t outer = push(&profile, 0, 0x1234, "outer");
    uint32_t inner = push(&profile, outer, 0x123456789a, NULL);
    const struct sample samples[] = {
        {.time_ns = 1000, .period = 258, .stack = outer, .thread = thread, .event = event},
        {.time_ns = 2000, .period = 5000000001, .stack = inner, .thread = thread, .event = event},
    };
    struct stream_encoder *encoder = stream_encoder_new(&profile);

    stream_encode(encoder, samples, COUNT_OF(samples), 0, batch);
    stream_encoder_free(encoder);
    profile_deinit(&profile);
}

int main(int argc, char **argv)
{
    SCOPED_FD fd = argc == 2 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0644) : -1;
    SCOPED_BUFFER(batch);
    SCOPED_BUFFER(file);

    encode(&batch);
    stream_file_append_header(&file);
    stream_file_append_message(&file, MESSAGE_CAPTURE, CAPTURE, strlen(CAPTURE));
    stream_file_append_message(&file, MESSAGE_SAMPLES, batch.data, batch.size);
    stream_file_append_message(&file, MESSAGE_END, CAPTURE, strlen(CAPTURE));
    return !fd_write_all(fd, file.data, file.size);
}
