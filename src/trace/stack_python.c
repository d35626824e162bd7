#include "trace/stack_python.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <bpf/bpf.h>
#include <errno.h>

static const char READER[] = "read_python";

static void keep_notice(void *context, const char *text)
{
    struct buffer *notices = context;
    SCOPED_BUFFER(line);

    buffer_append_string(&line, "WARNING: ");
    text_append_printable(&line, text);
    if (!strstr(buffer_string(notices), buffer_string(&line)))
        buffer_printf(notices, "%s\n", buffer_string(&line));
}

static bool takes_user_stacks(const struct ebpf_code *code)
{
    for (size_t i = 0; i < code->library_call_count; i++)
        if (strcmp(code->library_calls[i].name, "trace_user_stack") == 0)
            return true;
    return false;
}

/* The kernel allows no tail call below 256 bytes of stack, or from a loop's callback. */
static bool can_call_reader(const struct ebpf_load_request *request)
{
    const uint32_t stack_limit = 160;

    return request->code->function_count == 1 && request->code->stack_size <= stack_limit &&
           !request->hook.attach_fd;
}

/* Has the next program call the reader of its kind of hook. */
static struct error *choose_reader(struct stack_python *frames, const struct ebpf_hook *hook,
                                   struct python_reader **chosen)
{
    struct python_reader added = {.hook = *hook};

    VECTOR_EACH (reader, &frames->readers) {
        if (memcmp(&reader->hook, hook, sizeof(*hook)) == 0) {
            ebpf_library_bind_map(frames->library->code, "reader_map", reader->map);
            *chosen = reader;
            return NULL;
        }
    }
    TRY(stack_library_add_reader_map(frames->library, &added.map));
    VECTOR_PUSH(&frames->readers, added);
    *chosen = &VECTOR_LAST(&frames->readers);
    return NULL;
}

struct error *stack_python_load(struct stack_python *frames, struct ebpf_load_request request,
                                struct ebpf_verdict *verdict, int *fd)
{
    struct python_reader *reader = NULL;

    if (!takes_user_stacks(request.code))
        return ebpf_load(&request, verdict, fd);
    if (!can_call_reader(&request)) {
        request.replaced = "call_reader";
        request.replacement = READER;
        TRY(stack_library_add_python_maps(frames->library));
        return ebpf_load(&request, verdict, fd);
    }
    TRY(choose_reader(frames, &request.hook, &reader));
    TRY(ebpf_load(&request, verdict, fd));
    reader->is_used = true;
    return NULL;
}

static struct error *load_reader(struct ebpf_library *library, const struct python_reader *reader)
{
    const uint32_t first = 0;
    SCOPED_FD program = -1;

    TRY(ebpf_load_function(library, READER, &reader->hook, &program));
    if (bpf_map_update_elem(reader->map, &first, &program, BPF_ANY) != 0)
        return error_system(errno, "the kernel refused the program that reads them");
    return NULL;
}

static struct error *add_readers(void *context, struct python_maps *maps)
{
    struct stack_python *frames = context;

    TRY(stack_library_add_python_maps(frames->library));
    VECTOR_EACH (reader, &frames->readers)
        if (reader->is_used)
            TRY(load_reader(frames->library->code, reader));
    *maps = frames->library->python;
    return NULL;
}

void stack_python_start(struct stack_python *frames, struct tracker *tracker)
{
    frames->host = (struct runtime_host){
        .tracker = tracker, .notice = keep_notice, .context = &frames->notices};
    frames->python = runtime_python.open(&frames->host);
    python_enable(frames->python, (struct python_connector){add_readers, frames});
}

void stack_python_deinit(struct stack_python *frames)
{
    if (frames->python)
        runtime_python.close(frames->python);
    VECTOR_FREE(&frames->readers);
    buffer_deinit(&frames->notices);
}

void stack_python_meet(struct stack_python *frames, struct process *process)
{
    if (frames->python && process)
        VECTOR_EACH (mapping, &process->space.mappings)
            if (mapping->object)
                runtime_python.recognise(frames->python, process, mapping);
}

void stack_python_forget(struct stack_python *frames, const struct process *process)
{
    if (frames->python)
        runtime_python.forget(frames->python, process);
}

enum cut_reason stack_python_weave(struct stack_python *frames, struct process *process,
                                   const struct stack_message *message, const uint64_t *words,
                                   enum cut_reason cut, struct user_stack *stack)
{
    if (process->space.wanted_changed)
        stack_python_meet(frames, process);
    if (!frames->python)
        return cut;

    /* A walk that stopped at its limit lacks its root. */
    bool is_at_limit = stack->frames.count >= message->limit;

    stack->return_mark = FRAME_RETURN_MARK;
    cut = python_weave(frames->python, process,
                       (struct python_frames){words, message->python_count, 0},
                       is_at_limit ? CUT_DEPTH_LIMIT : cut, stack);
    if (stack->frames.count >= message->asked_limit) {
        stack->frames.count = message->asked_limit;
        return CUT_NONE;
    }
    return cut;
}

/* In one block with its texts. */
static struct source_location *copy_position(const struct python_position *position)
{
    size_t function_size = strlen(position->function) + 1;
    size_t file_size = strlen(position->file) + 1;
    struct source_location *location = xmalloc(sizeof(*location) + function_size + file_size);
    char *function = memcpy(location + 1, position->function, function_size);
    char *file = memcpy(function + function_size, position->file, file_size);

    *location = (struct source_location){function, *file ? file : NULL, position->line, 0};
    return location;
}

void stack_python_name(const struct stack_python *frames, struct known_stack *stack)
{
    for (size_t i = 0; frames->python && i < stack->count; i++) {
        struct known_frame *frame = &stack->frames[i];
        struct python_position position;

        if (frame->is_return || !python_is_frame(frame->address))
            continue;
        python_locate(frames->python, frame->address, &position);
        frame->interpreted = copy_position(&position);
        /* So that stacks which differ only within a line are merged. */
        frame->address =
            hash_bytes(position.function, strlen(position.function),
                       hash_bytes(position.file, strlen(position.file), position.line));
    }
}

void stack_python_append_notices(struct stack_python *frames, struct buffer *out)
{
    if (frames->python)
        runtime_python.tick(frames->python, true);
    buffer_append_string(out, buffer_string(&frames->notices));
}
