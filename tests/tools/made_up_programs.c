#include "made_up_programs.h"

#include <inttypes.h>

enum {
    FUNCTION_COUNT = 1500,
    KERNEL_FUNCTION_COUNT = 60,
    ROOT_DEPTH = 8,
    DEPTH_LIMIT = 40,
};

static const char *const MODULES[] = {"http", "json", "cache", "db",
                                      "auth", "rpc",  "codec", "queue"};
static const char *const VERBS[] = {"parse", "encode", "find",  "update", "flush",
                                    "check", "merge",  "write", "read",   "dispatch"};
static const char *const NOUNS[] = {"request", "header", "row",  "token",
                                    "buffer",  "entry",  "reply"};
static const char *const THREADS[] = {"worker", "worker", "worker", "io"};

struct maker {
    const struct program_recipe *recipe;
    struct profile *profile;
    uint32_t object;
    uint64_t random;
};

static uint32_t own_location(struct maker *maker, uint64_t number, uint32_t line, uint32_t outer)
{
    const char *module = MODULES[number % COUNT_OF(MODULES)];
    const char *noun = NOUNS[number % COUNT_OF(NOUNS)];
    SCOPED_FREE char *name = xasprintf("%s::%s::%s_%s_%" PRIu64, maker->recipe->name, module,
                                       VERBS[number / 8 % COUNT_OF(VERBS)], noun, number / 80);
    SCOPED_FREE char *file = xasprintf("/src/%s/%s/%s.cc", maker->recipe->name, module, noun);

    return profile_location(
        maker->profile,
        (struct location){.function = profile_function(maker->profile, name, maker->object),
                          .file = profile_string(maker->profile, file),
                          .line = (uint32_t)(number / 56 * 40 + line + 1),
                          .inlined_into = outer});
}

static uint32_t call(struct maker *maker, uint32_t caller, struct frame frame)
{
    return profile_stack(maker->profile, caller, profile_frame(maker->profile, frame));
}

static uint32_t call_own_code(struct maker *maker, uint32_t caller)
{
    uint64_t number = next_random(&maker->random) % FUNCTION_COUNT;
    uint32_t line = next_random(&maker->random) % 3;
    uint32_t location = own_location(maker, number, line, 0);

    if ((number + line) % 5 == 0)
        location = own_location(maker, number * 7 % FUNCTION_COUNT, line, location);
    return call(maker, caller,
                (struct frame){number * 0x100 + line, maker->object, FRAME_NATIVE, 0, location});
}

static uint32_t call_named(struct maker *maker, uint32_t caller, const char *name,
                           struct frame frame)
{
    struct location location = {.function = profile_function(maker->profile, name, frame.object)};

    frame.location = profile_location(maker->profile, location);
    return call(maker, caller, frame);
}

static uint32_t call_kernel(struct maker *maker, uint32_t stack)
{
    uint32_t kernel = profile_object(maker->profile, "[kernel]", "");
    uint64_t first = next_random(&maker->random) % KERNEL_FUNCTION_COUNT;

    for (uint64_t i = first; i < first + 5; i++) {
        SCOPED_FREE char *name = xasprintf("sys_%s_%" PRIu64, VERBS[i % COUNT_OF(VERBS)], i);
        struct frame frame = {maker->recipe->kernel_base + i * 0x40, kernel, FRAME_KERNEL, 0, 0};

        stack = call_named(maker, stack, name, frame);
    }
    return stack;
}

static uint32_t call_stripped_library(struct maker *maker, uint32_t caller)
{
    uint32_t object = profile_object(maker->profile, "/usr/lib/libz.so.1", "1f95d5498d283b79");
    uint64_t start = 0x3000 + next_random(&maker->random) % 20 * 0x200;
    struct location location = {.function =
                                    profile_unnamed_function(maker->profile, object, start)};

    return call(maker, caller,
                (struct frame){start + 0x1c, object, FRAME_NATIVE, 0,
                               profile_location(maker->profile, location)});
}

static size_t depth_of(const struct profile *profile, uint32_t stack)
{
    size_t depth = 0;

    for (; stack; stack = profile->stacks.items[stack].caller)
        depth++;
    return depth;
}

/* Leaves the path of an earlier stack near its end. */
static uint32_t branch_from(struct maker *maker, uint32_t stack)
{
    const struct profile *profile = maker->profile;
    size_t depth = depth_of(profile, stack);

    for (uint64_t up = next_random(&maker->random) % 4; depth > ROOT_DEPTH; depth--) {
        if (up == 0 && depth < DEPTH_LIMIT - 6)
            break;
        up -= up > 0;
        stack = profile->stacks.items[stack].caller;
    }
    for (uint64_t down = 1 + next_random(&maker->random) % 6; down > 0; down--)
        stack = call_own_code(maker, stack);
    return stack;
}

static uint32_t finish_stack(struct maker *maker, size_t number, uint32_t stack)
{
    if (number % 101 == 7)
        return call_own_code(
            maker,
            call(maker, 0, (struct frame){.address = CUT_NO_UNWIND_INFO, .kind = FRAME_CUT}));
    if (number % 6 == 2)
        return call_kernel(maker, stack);
    return number % 17 == 3 ? call_stripped_library(maker, stack) : stack;
}

void program_make(struct program *program, const struct program_recipe *recipe,
                  struct profile *profile)
{
    uint64_t seed = hash_bytes(recipe->name, strlen(recipe->name), 0);
    SCOPED_FREE char *path = xasprintf("/usr/bin/%s", recipe->name);
    SCOPED_FREE char *build_id =
        xasprintf("%016" PRIx64 "%016" PRIx64 "00c0ffee", hash_combine(seed, recipe->build), seed);
    struct maker maker = {recipe, profile, profile_object(profile, path, build_id), seed};
    struct frame far = {0x1000000, maker.object, FRAME_NATIVE, 0, 0};
    SCOPED_VECTOR(uint32_t) paths = {0};
    uint32_t root = call_named(&maker, 0, "main", far);

    for (size_t i = 1; i < ROOT_DEPTH; i++)
        root = call_own_code(&maker, root);
    VECTOR_PUSH(&paths, root);
    for (size_t i = 0; i < recipe->stack_count; i++) {
        uint32_t stack = branch_from(&maker, paths.items[next_random(&maker.random) % paths.count]);

        VECTOR_PUSH(&paths, stack);
        VECTOR_PUSH(&program->stacks,
                    (struct program_stack){profile_string(profile, THREADS[i % COUNT_OF(THREADS)]),
                                           finish_stack(&maker, i, stack)});
    }
    far.address += 0x100;
    if (recipe->hot_function)
        VECTOR_PUSH(&program->stacks,
                    (struct program_stack){profile_string(profile, THREADS[0]),
                                           call_named(&maker, root, recipe->hot_function, far)});
}
