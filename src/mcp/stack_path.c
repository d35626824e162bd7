#include "mcp/stack_path.h"

#include "mcp/values.h"

enum {
    KEPT_INNERMOST = 3
};

static bool is_of_kind(const json_t *stack, size_t index, const char *kind)
{
    const char *own = json_string_value(json_array_get(json_object_get(stack, "kinds"), index));

    return own && strcmp(own, kind) == 0;
}

static bool is_kernel(const json_t *stack, size_t index)
{
    return is_of_kind(stack, index, "kernel");
}

static bool is_native(const json_t *stack, size_t index)
{
    return is_of_kind(stack, index, "native") || is_of_kind(stack, index, "unnamed") ||
           is_of_kind(stack, index, "inlined");
}

/* Past the innermost frame of a script, or 0 without one. */
static size_t end_of_script(const json_t *stack)
{
    size_t end = 0;

    EACH_ITEM (frame, json_object_get(stack, "frames"))
        if (is_of_kind(stack, frame_index, "generated"))
            end = frame_index + 1;
    return end;
}

/* How many frames from `start` on are only the way through an interpreter or into the kernel. */
static size_t dull_run(const json_t *stack, size_t start, size_t script_end)
{
    bool is_in_kernel = is_kernel(stack, start);
    size_t kept = start < script_end ? 0 : KEPT_INNERMOST;
    size_t length = 0;

    while (is_in_kernel ? is_kernel(stack, start + length)
                        : script_end && is_native(stack, start + length))
        length++;
    return length > kept ? length - kept : 0;
}

json_t *stack_path(const json_t *stack, size_t depth)
{
    const json_t *frames = json_object_get(stack, "frames");
    size_t count = json_array_size(frames);
    size_t script_end = end_of_script(stack);
    json_auto_t *path = json_array();

    for (size_t at = 0; at < count;) {
        size_t run = count > depth ? dull_run(stack, at, script_end) : 0;

        if (run > 1) {
            json_array_append_new(
                path, json_sprintf("[%zu %s]", run, is_kernel(stack, at) ? "kernel" : "native"));
            at += run;
        } else {
            json_array_append(path, json_array_get(frames, at++));
        }
    }
    return elided_copy(path, depth);
}
