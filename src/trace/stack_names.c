#include "trace/stack_names.h"

#include "base/clock.h"
#include "base/hash.h"
#include "runtime/generated_code.h"
#include "symbol/demangle.h"

static const size_t ANSWERS_MEMORY_LIMIT = 2 * MIB;
static const size_t GENERATED_LIMIT = 16;
static const uint64_t REQUEST_WAIT_NS = 2 * NS_PER_SECOND;

static void forget_generated(struct stack_names *names)
{
    MAP_EACH (entry, &names->generated)
        generated_code_free(entry->pointer);
    map_deinit(&names->generated);
}

void stack_names_deinit(struct stack_names *names)
{
    kernel_symbols_free(names->kernel);
    native_symbols_free(names->native);
    map_deinit(&names->answers);
    arena_deinit(&names->texts);
    forget_generated(names);
    buffer_deinit(&names->warnings);
}

static struct frame_name *new_answer(struct stack_names *names)
{
    if (names->texts.size > ANSWERS_MEMORY_LIMIT) {
        map_deinit(&names->answers);
        arena_deinit(&names->texts);
    }
    return arena_alloc(&names->texts, sizeof(struct frame_name));
}

static void set_plain_name(struct stack_names *names, struct frame_name *answer, const char *name,
                           uint64_t offset)
{
    const char *kept = arena_strdup(&names->texts, name);

    *answer = (struct frame_name){
        ARENA_NEW(&names->texts, struct source_location, .function = kept), 1, kept, offset};
}

struct frame_name stack_names_of_kernel(struct stack_names *names, uint64_t address)
{
    uint64_t key = hash_combine(0, address) >> 1;
    struct frame_name *answer = map_get_pointer(&names->answers, key);
    struct kernel_symbol symbol;

    if (answer)
        return *answer;
    if (!names->kernel)
        names->kernel = kernel_symbols_new();
    answer = new_answer(names);
    if (kernel_symbols_find(names->kernel, address, &symbol))
        set_plain_name(names, answer, symbol.name, symbol.offset);
    map_insert(&names->answers, key)->pointer = answer;
    return *answer;
}

static void keep_notice(void *context, const char *text)
{
    struct stack_names *names = context;

    if (!strstr(buffer_string(&names->warnings), text))
        buffer_printf(&names->warnings, "WARNING: %s\n", text);
}

static struct generated_code *code_of(struct stack_names *names, const struct known_stack *stack)
{
    struct generated_code *code = map_get_pointer(&names->generated, stack->process);

    if (code)
        return code;
    if (names->generated.count == GENERATED_LIMIT)
        forget_generated(names);
    code = generated_code_new(stack->home, CODE_MAY_BE_ASKED_FOR,
                              (struct runtime_host){.notice = keep_notice, .context = names});
    map_insert(&names->generated, stack->process)->pointer = code;
    return code;
}

static struct frame_name name_generated(struct stack_names *names, const struct known_stack *stack,
                                        uint64_t address, enum name_detail detail)
{
    struct generated_code *code = code_of(names, stack);
    struct frame_name *answer = new_answer(names);
    struct code_description found;

    /* A runtime that has to be asked for names learns from this that they are wanted. */
    generated_code_find(code, address, stack->met_ns);

    bool was_writing = code->is_writing;

    generated_code_update_home(code, stack->home);
    generated_code_refresh(code);
    if (!was_writing)
        generated_code_await(code, clock_now(CLOCK_MONOTONIC) + REQUEST_WAIT_NS);
    if (!generated_code_describe(code, generated_code_find(code, address, stack->met_ns), address,
                                 &found))
        return *answer;
    set_plain_name(names, answer, found.location.function, address - found.start);
    if (detail == NAMES_AND_LINES && found.location.file)
        answer->locations = ARENA_NEW(
            &names->texts, struct source_location, .function = answer->in_full,
            .file = arena_strdup(&names->texts, found.location.file), .line = found.location.line);
    return *answer;
}

static struct native_symbols *open_native(const char *debug_folders)
{
    SCOPED_FREE char *copy = xstrdup(debug_folders ? debug_folders : "");
    SCOPED_VECTOR(const char *) folders = {0};
    char *rest;

    for (char *folder = strtok_r(copy, ":", &rest); folder; folder = strtok_r(NULL, ":", &rest))
        VECTOR_PUSH(&folders, folder);
    return native_symbols_new(folders.items, folders.count);
}

struct question {
    struct stack_names *names;
    uint64_t offset;
    struct frame_name *answer;
};

static void keep_resolution(void *context, size_t index, const struct resolution *resolution)
{
    const struct question *question = context;
    struct arena *texts = &question->names->texts;
    const char *function = resolution->locations[resolution->count - 1].function;
    SCOPED_BUFFER(in_full);

    (void)index;
    if (!function)
        return;

    struct source_location *locations =
        arena_copy(texts, resolution->locations, resolution->count * sizeof(*locations));

    for (size_t i = 0; i < resolution->count; i++) {
        locations[i].function = arena_strdup(texts, locations[i].function);
        locations[i].file = locations[i].file ? arena_strdup(texts, locations[i].file) : NULL;
    }
    if (resolution->symbol && !question->names->demangles)
        function = resolution->symbol;
    else if (resolution->symbol && !strchr(resolution->symbol, '@') &&
             demangle_in_full(resolution->symbol, &in_full))
        function = buffer_string(&in_full);
    *question->answer =
        (struct frame_name){locations, resolution->count, arena_strdup(texts, function),
                            question->offset - resolution->function_start};
}

struct frame_name stack_names_of_frame(struct stack_names *names, const struct known_stack *stack,
                                       const struct known_frame *frame, enum name_detail detail)
{
    const struct code_object *object = frame->object;

    if (frame->interpreted)
        return (struct frame_name){frame->interpreted, 1, frame->interpreted->function, 0};
    if (!stack->process)
        return stack_names_of_kernel(names, frame->address);
    if (frame->is_generated && stack->home.view)
        return name_generated(names, stack, frame->address, detail);
    if (!object || !object->file)
        return (struct frame_name){0};

    uint64_t offset = frame->address - frame->bias;
    uint64_t key = hash_combine((uint64_t)object->number << 1 | detail, offset) >> 1;
    struct frame_name *answer = map_get_pointer(&names->answers, key);

    if (answer)
        return *answer;
    if (!names->native)
        names->native = open_native(names->debug_folders);
    native_symbols_use_source(names->native, names->debug_source,
                              names->may_wait ? WAIT_BRIEFLY : WAIT_NEVER, detail);
    answer = new_answer(names);
    native_symbols_resolve(
        names->native,
        &(struct native_object){object->file, object->path, object->identity, object->view},
        &offset, 1, detail, keep_resolution, &(struct question){names, offset, answer});
    if (!native_symbols_ticket(names->native))
        map_insert(&names->answers, key)->pointer = answer;
    return *answer;
}
