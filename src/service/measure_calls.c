#include "service/measure_calls.h"

#include "base/text.h"

#include <inttypes.h>

/* How a function shows in a profile. */
struct sightings {
    /* The last in the file of the frames that are its own, as its cold piece comes first. */
    const struct frame *own;
    uint32_t host; /* a function that it is inlined into, or 0 */
};

/* The one that has the frame. */
static uint32_t outermost_function(const struct profile *profile, uint32_t location)
{
    while (profile->locations.items[location].inlined_into)
        location = profile->locations.items[location].inlined_into;
    return profile->locations.items[location].function;
}

static bool is_in_frame(const struct profile *profile, const struct frame *frame, uint32_t function)
{
    for (uint32_t id = frame->location; id; id = profile->locations.items[id].inlined_into)
        if (profile->locations.items[id].function == function)
            return true;
    return false;
}

static struct sightings find_sightings(const struct profile *profile, uint32_t function)
{
    struct sightings found = {0};

    VECTOR_EACH (frame, &profile->frames) {
        if (!is_in_frame(profile, frame, function))
            continue;

        uint32_t outermost = outermost_function(profile, frame->location);

        if (outermost != function)
            found.host = outermost;
        else if (!found.own || frame->address > found.own->address)
            found.own = frame;
    }
    return found;
}

int call_measure_find_pid(const struct tally *tally, uint32_t function)
{
    const struct profile *profile = tally->profile;
    SCOPED_FREE bool *has_it = xcalloc(profile->stacks.count, sizeof(bool));
    uint32_t pid = 0;

    for (size_t i = 1; i < profile->stacks.count; i++) {
        struct stack stack = profile->stacks.items[i];

        has_it[i] = has_it[stack.caller] ||
                    is_in_frame(profile, &profile->frames.items[stack.frame], function);
    }
    VECTOR_EACH (entry, &tally->entries) {
        uint32_t other = profile->threads.items[entry->thread].pid;

        if (!has_it[entry->stack])
            continue;
        if (!other || (pid && pid != other))
            return 0;
        pid = other;
    }
    return pid <= INT32_MAX ? (int)pid : 0;
}

static const char *name_of(const struct profile *profile, uint32_t function)
{
    return profile_text(profile, profile->functions.items[function].name);
}

static bool is_written_in_go(const struct profile *profile, uint32_t object)
{
    VECTOR_EACH (function, &profile->functions) {
        const char *name = profile_text(profile, function->name);

        if (function->object == object &&
            (text_starts_with(name, "runtime.goexit") || strcmp(name, "runtime.main") == 0))
            return true;
    }
    return false;
}

/* Why no probe can be made for a function that has a frame; or NULL. */
static const char *find_obstacle(const struct profile *profile, const struct frame *frame,
                                 const char *name)
{
    const struct object *object = &profile->objects.items[frame->object];

    if (frame->kind == FRAME_JIT || frame->kind == FRAME_INTERPRETED)
        return "it is interpreted or compiled as it runs, and a probe needs code in a file";
    if (frame->kind == FRAME_KERNEL)
        return *name == '[' ? "the kernel's code is probed by name, and this has none" : NULL;
    if (frame->kind != FRAME_NATIVE || *profile_text(profile, object->path) != '/')
        return "it is in no file, and a probe needs code in a file";
    if (object->problem == OBJECT_NAMED_ELSEWHERE || object->problem == OBJECT_NOT_FOUND)
        return "the profile was imported, and does not say where in its file the function is";
    if (text_ends_with(name, "@plt"))
        return "it is only a stub on the way to a library's function; choose that one";
    if (is_written_in_go(profile, frame->object))
        return "Go moves calls between stacks and threads, so a probe on their return would "
               "mistime them or crash the program";
    return NULL;
}

/* As a part of a probe's name. A byte that a script cannot hold becomes a wildcard. */
static void append_quoted(struct buffer *out, const char *text, size_t length)
{
    buffer_append_byte(out, '"');
    for (const char *at = text; at < text + length; at++) {
        if (*at == '"' || *at == '\\')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, *at >= ' ' && *at <= '~' ? (uint8_t)*at : '*');
    }
    buffer_append_byte(out, '"');
}

static char *user_probe(const struct profile *profile, const struct frame *frame,
                        const char *moment)
{
    const struct object *object = &profile->objects.items[frame->object];
    const char *path = profile_text(profile, object->path);
    const char *build = profile_text(profile, object->identity);
    SCOPED_FREE char *place =
        xasprintf("0x%" PRIx64 "%s%s", frame->address, *build ? "@" : "", build);
    SCOPED_BUFFER(probe);

    buffer_append_string(&probe, "uprobe:");
    append_quoted(&probe, path, strlen(path));
    buffer_printf(&probe, ":%s:", moment);
    append_quoted(&probe, place, strlen(place));
    return buffer_take_string(&probe);
}

static char *kernel_probe(const char *provider, const char *name)
{
    const char *cold = strstr(name, ".cold");
    SCOPED_BUFFER(probe);

    buffer_printf(&probe, "%s:", provider);
    append_quoted(&probe, name, cold ? (size_t)(cold - name) : strlen(name));
    return buffer_take_string(&probe);
}

/* A call is known by its place on the stack, so one that an exception ends confuses no other. */
static const char USER_CLAUSES[] = "%s\n"
                                   "{\n"
                                   "  @calls = count();\n"
                                   "  @total_calls = count();\n"
                                   "  @began[tid, reg(\"sp\")] = nsecs;\n"
                                   "}\n\n"
                                   "// A call ends at its return, or at a tail call.\n"
                                   "%s\n"
                                   "{\n"
                                   "  $call = (tid, reg(\"sp\"));\n"
                                   "  if (has_key(@began, $call)) {\n"
                                   "    @latency_ns = hist(nsecs - @began[$call]);\n"
                                   "    _ = delete(@began, $call);\n"
                                   "  }\n"
                                   "}\n\n";

/* Every CPU's idle task has the id 0. */
static const char KERNEL_CLAUSES[] = "%s\n"
                                     "{\n"
                                     "  $task = (uint64)curtask;\n"
                                     "  @calls = count();\n"
                                     "  @total_calls = count();\n"
                                     "  @depth[$task]++;\n"
                                     "  @began[$task, @depth[$task]] = nsecs;\n"
                                     "}\n\n"
                                     "%s /@depth[(uint64)curtask]/\n"
                                     "{\n"
                                     "  $task = (uint64)curtask;\n"
                                     "  $depth = @depth[$task];\n"
                                     "  @latency_ns = hist(nsecs - @began[$task, $depth]);\n"
                                     "  _ = delete(@began, ($task, $depth));\n"
                                     "  if ($depth > 1) {\n"
                                     "    @depth[$task]--;\n"
                                     "  } else {\n"
                                     "    _ = delete(@depth, $task);\n"
                                     "  }\n"
                                     "}\n\n";

static const char LAST_CLAUSES[] = "interval:s:1\n"
                                   "{\n"
                                   "  print(@calls);\n"
                                   "  clear(@calls);\n"
                                   "  print(@latency_ns);\n"
                                   "}\n\n"
                                   "end\n"
                                   "{\n"
                                   "  clear(@calls);\n"
                                   "  clear(@began);\n"
                                   "%s"
                                   "}\n";

struct error *call_measure_make(const struct profile *profile, uint32_t function, int pid,
                                struct call_measure *measure)
{
    struct sightings seen = find_sightings(profile, function);
    const char *name = name_of(profile, function);

    if (!seen.own && seen.host)
        return error_hint(error_new("%s is inlined, so nothing calls it", name), "measure %s",
                          name_of(profile, seen.host));

    const char *obstacle =
        seen.own ? find_obstacle(profile, seen.own, name) : "the profile has no code of it";

    if (obstacle)
        return error_new("cannot measure %s: %s", name, obstacle);

    bool is_kernel = seen.own->kind == FRAME_KERNEL;
    char *entry =
        is_kernel ? kernel_probe("kprobe", name) : user_probe(profile, seen.own, "entering");
    SCOPED_FREE char *end =
        is_kernel ? kernel_probe("kretprobe", name) : user_probe(profile, seen.own, "leaving");
    SCOPED_BUFFER(script);

    buffer_append_string(&script, "// Calls of ");
    text_append_printable(&script, name);
    buffer_append_string(&script, ": how many each second, and how long they take.\n");
    if (seen.host)
        buffer_append_string(&script, "// Where it is inlined, it is not counted.\n");
    buffer_append_byte(&script, '\n');
    buffer_printf(&script, is_kernel ? KERNEL_CLAUSES : USER_CLAUSES, entry, end);
    buffer_printf(&script, LAST_CLAUSES, is_kernel ? "  clear(@depth);\n" : "");
    *measure = (struct call_measure){buffer_take_string(&script), entry, pid};
    return NULL;
}

void call_measure_deinit(struct call_measure *measure)
{
    free(measure->script);
    free(measure->probe);
}
