#include "import/input.h"

#include "base/file.h"
#include "import/decoder.h"
#include "profile/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WRAPPING_LIMIT = 2,
    DECODER_LOOKAHEAD = 8,
};

/* Small enough to stay in the processor's cache. */
static const size_t READ_SIZE = 128 * KIB;

bool exceeds_expansion_limit(uint64_t packed, uint64_t unpacked)
{
    return unpacked > 256 * MIB + 2000 * packed;
}

static const struct input *innermost(const struct input *input)
{
    while (input->inner)
        input = input->inner;
    return input;
}

static void end_input(struct input *input, char *fault)
{
    input->is_ended = true;
    if (!input->fault)
        input->fault = TAKE(fault);
    free(fault);
}

static size_t read_descriptor(struct input *input, uint8_t *room, size_t size)
{
    ssize_t got = read(input->fd, room, size);

    if (got < 0 && errno == EINTR)
        return 0;
    if (got <= 0) {
        end_input(input, got == 0 ? NULL
                                  : xasprintf("reading failed after %" PRIu64 " bytes: %s",
                                              input->produced, strerror(errno)));
        return 0;
    }
    if (input->progress.report)
        input->progress.report(input->progress.context, input->produced + (size_t)got,
                               input->file_size);
    return (size_t)got;
}

static void end_decoding(struct input *input, enum decoding result)
{
    const struct input *inner = input->inner;

    if (result != DECODING_FAILED && inner->fault)
        end_input(input, xstrdup(inner->fault));
    else if (result != DECODING_FAILED && input->is_at_boundary && input_left(inner) == 0)
        end_input(input, NULL);
    else
        end_input(input,
                  xasprintf("its %s data is %s after %" PRIu64 " bytes", input->decoder->name,
                            result == DECODING_FAILED ? "damaged" : "cut short",
                            input_offset(inner)));
}

static size_t read_decoded(struct input *input, uint8_t *room, size_t size)
{
    struct input *inner = input->inner;
    size_t available = input_fill(inner, DECODER_LOOKAHEAD);
    struct reader from = reader_of(inner->at, available, false);
    struct decoder_room to = {room, size};
    enum decoding result = input->decoder->step(input->decoder_state, &from, &to);
    size_t given = size - to.size;

    inner->at += reader_position(&from);
    if (result == DECODING_FAILED || (given == 0 && reader_position(&from) == 0))
        end_decoding(input, result);
    else if (exceeds_expansion_limit(input_offset(innermost(input)), input->produced + given))
        end_input(input, xstrdup(EXPANSION_LIMIT_TEXT));
    else if (input->size_limit && input->produced + given > input->size_limit)
        end_input(input, xasprintf("it decompresses to more than the limit of %" PRIu64 " MiB",
                                   input->size_limit / MIB));
    input->is_at_boundary = result == DECODING_AT_BOUNDARY;
    return given;
}

size_t input_fill(struct input *input, size_t size)
{
    struct buffer *window = &input->window;

    if (input_left(input) >= size || input->is_ended)
        return input_left(input);
    window->size = input_left(input);
    if (input->at != window->data)
        memmove(window->data, input->at, window->size);
    while (window->size < size && !input->is_ended) {
        uint8_t *room = buffer_reserve(window, READ_SIZE);
        size_t got = (input->inner ? read_decoded : read_descriptor)(input, room, READ_SIZE);

        window->size += got;
        input->produced += got;
    }
    input->at = window->data;
    input->end = window->data + window->size;
    return window->size;
}

bool input_skip(struct input *input, uint64_t size)
{
    while (size > 0 && input_fill(input, 1) > 0) {
        size_t step = size < input_left(input) ? (size_t)size : input_left(input);

        input->at += step;
        size -= step;
    }
    return size == 0;
}

static struct error *cannot_open(const char *name, int number)
{
    struct error *error = error_system(number, "cannot read %s", name);

    if (number == ENOENT)
        return error_hint(error, "name a recording, or make one with: hotline record -- COMMAND");
    if (number == EISDIR)
        return error_hint(error, "name a recording inside it");
    if (number == EACCES)
        return error_hint(error, "run as the user who recorded it, or with sudo");
    return error;
}

static struct input *new_input(struct input fields)
{
    struct input *input = memcpy(xmalloc(sizeof(fields)), &fields, sizeof(fields));

    input->at = input->end = buffer_reserve(&input->window, READ_SIZE);
    return input;
}

static struct input *unwrap(struct input *input)
{
    for (int depth = 0; depth < WRAPPING_LIMIT; depth++) {
        size_t size = input_fill(input, DECODER_LOOKAHEAD);
        const struct decoder *decoder = decoder_recognise(reader_of(input->at, size, false));

        if (!decoder)
            break;
        input = new_input((struct input){
            .fd = -1, .inner = input, .decoder = decoder, .decoder_state = decoder->open()});
    }
    return input;
}

struct error *input_open(const char *path, const char *name, struct import_progress progress,
                         struct input **input)
{
    SCOPED_FD fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return cannot_open(name, errno);
    if (S_ISDIR(status.st_mode))
        return cannot_open(name, EISDIR);
    if (isatty(fd))
        return error_hint(error_new("%s is a terminal", name), "name a recording, or pipe one in");

    bool is_whole_file = S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0;

    *input = unwrap(new_input((struct input){
        .fd = fd_take(&fd),
        .file_size = is_whole_file ? (uint64_t)status.st_size : 0,
        .progress = progress,
    }));
    return NULL;
}

struct input *input_of_memory(const void *data, size_t size, uint64_t size_limit)
{
    struct input *input = new_input((struct input){.fd = -1, .produced = size, .is_ended = true});

    input->at = data;
    input->end = input->at + size;
    input = unwrap(input);
    input->size_limit = size_limit;
    return input;
}

static void close_source(struct input *input)
{
    if (input->inner) {
        input->decoder->close(input->decoder_state);
        input_close(TAKE(input->inner));
    }
    fd_close(&input->fd);
}

void input_close(struct input *input)
{
    close_source(input);
    buffer_deinit(&input->window);
    free(input->fault);
    free(input);
}

static struct error *cannot_copy(const char *name)
{
    return error_hint(error_system(errno, "cannot make a temporary copy of %s", name),
                      "set TMPDIR to a folder with more room");
}

struct error *input_as_file(struct input *input, const char *name, int *fd)
{
    *fd = input->fd;
    if (input->file_size)
        return NULL;

    SCOPED_FD copy = open_scratch_file();

    if (copy < 0)
        return cannot_copy(name);
    for (; input_fill(input, 1) > 0; input->at = input->end)
        if (!fd_write_all(copy, input->at, input_left(input)))
            return cannot_copy(name);
    if (lseek(copy, 0, SEEK_SET) != 0)
        return cannot_copy(name);
    input->progress = innermost(input)->progress;
    close_source(input);
    *fd = input->fd = fd_take(&copy);
    input->file_size = input->produced;
    input->produced = 0;
    input->is_ended = false;
    return NULL;
}
