/* Each call of the interpreter's loop runs a group of Python frames, the outermost of which has the
 * entry mark. So the groups and the loop's native frames pair off, from the inside out.
 *
 * The interpreter's other frames are hidden where they only lead to Python code or to an extension
 * module. Those that remain are work that it does itself, such as sorting or collecting garbage. */
#include "runtime/python/weave.h"

#include "base/text.h"

enum native_role {
    ROLE_OTHER,
    ROLE_LOOP,
    ROLE_INTERPRETER,
    ROLE_EXTENSION
};

static bool is_extension(const struct code_object *object)
{
    return strstr(object->path, ".cpython-") || text_ends_with(object->path, ".abi3.so");
}

static enum native_role role_of(const struct python_weaving *weaving, uint64_t address)
{
    const struct mapping *mapping = address_space_find(weaving->space, address);

    if (!mapping || !mapping->object)
        return ROLE_OTHER;
    if (mapping->object != weaving->interpreter)
        return is_extension(mapping->object) ? ROLE_EXTENSION : ROLE_OTHER;
    return python_build_is_loop(weaving->build, address - mapping->bias) ? ROLE_LOOP
                                                                         : ROLE_INTERPRETER;
}

bool python_runs_loop(const struct python_weaving *weaving, const struct user_stack *stack)
{
    VECTOR_EACH (frame, &stack->frames)
        if (role_of(weaving, *frame & ~stack->return_mark) == ROLE_LOOP)
            return true;
    return false;
}

/* Appends the group that starts at `next`, and returns where the one after it does. */
static size_t take_group(const struct python_weaving *weaving, size_t next,
                         struct user_stack *woven)
{
    while (next < weaving->word_count) {
        uint64_t word = weaving->words[next++];
        uint64_t id = python_frame_id(word);

        if (id != PYTHON_ID_NONE && id != PYTHON_ID_TOO_DEEP)
            VECTOR_PUSH(&woven->frames, word & ~PYTHON_ENTRY_MARK);
        if (word & PYTHON_ENTRY_MARK)
            break;
    }
    return next;
}

static size_t count_groups(const struct python_weaving *weaving)
{
    size_t count = 0;

    for (size_t i = 0; i < weaving->word_count; i++)
        count += (weaving->words[i] & PYTHON_ENTRY_MARK) != 0;
    return count;
}

enum weaving_outcome python_weave_frames(const struct python_weaving *weaving,
                                         struct user_stack *stack)
{
    uint64_t last_id = python_frame_id(weaving->words[weaving->word_count - 1]);
    bool is_too_deep = last_id == PYTHON_ID_TOO_DEEP;
    SCOPED_VECTOR(uint8_t) roles = {0};
    size_t loops = 0;

    VECTOR_EACH (frame, &stack->frames) {
        VECTOR_PUSH(&roles, role_of(weaving, *frame & ~stack->return_mark));
        loops += VECTOR_LAST(&roles) == ROLE_LOOP;
    }
    if (last_id == PYTHON_ID_BROKEN || (!loops && !weaving->is_cut))
        return WEAVING_FAILED;

    /* At its very start and end, the loop has no frames. */
    bool is_between = weaving->shares_root && !is_too_deep && loops == count_groups(weaving) + 1;
    struct user_stack woven = {.return_mark = stack->return_mark};
    bool hides = false;
    size_t next = 0;

    for (size_t i = 0; i < roles.count && !(is_too_deep && next == weaving->word_count); i++) {
        enum native_role role = roles.items[i];

        if (role == ROLE_LOOP) {
            loops--;
            next = is_between ? next : take_group(weaving, next, &woven);
            is_between = false;
            /* Throwing into a generator links its frame with no call of the loop. */
            while (!loops && !weaving->is_cut && next < weaving->word_count)
                next = take_group(weaving, next, &woven);
        } else if (role != ROLE_INTERPRETER || !hides) {
            VECTOR_PUSH(&woven.frames, stack->frames.items[i]);
        }
        if (role != ROLE_INTERPRETER)
            hides = role != ROLE_OTHER;
    }
    while (next < weaving->word_count)
        next = take_group(weaving, next, &woven);
    VECTOR_FREE(&stack->frames);
    *stack = woven;
    return is_too_deep ? WEAVING_TOO_DEEP : WEAVING_DONE;
}
