/* The JVM writes its perf map only when it is asked to, as a snapshot of its code cache. */
#include "runtime/jvm.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/jvm_attach.h"
#include "symbol/perf_map.h"

static const uint64_t SHORTEST_PAUSE_NS = 200 * NS_PER_MS;
static const uint64_t LONGEST_PAUSE_NS = 10 * NS_PER_SECOND;
static const uint64_t PATIENCE_NS = 30 * NS_PER_SECOND;
static const uint64_t PARTING_PATIENCE_NS = NS_PER_SECOND;
/* Code that has a name may have been replaced, so it is asked about too, but this much less. */
static const uint64_t CHECK_FACTOR = 10;

static const char FLAGS_FOR_EXIT[] =
    "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit has it write them as it exits";

struct jvm {
    struct jvm_request request;
    uint64_t met_ns;
    uint64_t asked_ns;
    bool has_checked_options;
    bool has_asked_at_end;
    bool has_given_up;
};

static bool is_in_file(const char *file_name)
{
    return text_starts_with(file_name, "libjvm.so");
}

/* "long pkg.Class.method(int, java.lang.String)" */
static bool read_own_label(char *text, struct source_location *location)
{
    char *name = text + strcspn(text, " (");
    char *end = name[0] == ' ' ? name + 1 + strcspn(name + 1, " (:") : name;

    if (name[0] != ' ' || end[0] != '(' || !text_ends_with(end, ")") ||
        !memchr(name, '.', (size_t)(end - name)))
        return false;
    *end = 0;
    location->function = name + 1;
    return true;
}

/* "Lpkg/Class;method(I)J" or "Lpkg/Class;::method", from a JVMTI agent. */
static bool read_agent_label(const char *text, struct buffer *scratch,
                             struct source_location *location)
{
    const char *end = text + strcspn(text, "; ");
    const char *method = end[0] == ';' ? end + 1 + strspn(end + 1, ":.") : "";

    if (text[0] != 'L' || !method[0])
        return false;
    for (const char *at = text + 1; at < end; at++)
        buffer_append_byte(scratch, *at == '/' ? '.' : (uint8_t)*at);
    buffer_printf(scratch, ".%.*s", (int)strcspn(method, "("), method);
    location->function = buffer_string(scratch);
    return true;
}

static bool read_label(char *text, struct buffer *scratch, struct source_location *location)
{
    return read_own_label(text, location) || read_agent_label(text, scratch, location);
}

static void check_options(struct generated_code *code)
{
    SCOPED_FREE char *options = jvm_read_options(code);

    if (code->options[0] && !strstr(options, "+PreserveFramePointer") && !strstr(options, "-Xint"))
        runtime_notice(&code->host, "stacks through compiled Java are cut short or lack callers; "
                                    "start java with -XX:+PreserveFramePointer");
}

/* Most code is compiled early, and a large map takes the JVM longer to write. */
static bool is_time_to_ask(const struct generated_code *code, const struct jvm *jvm, uint64_t now)
{
    uint64_t pause = SHORTEST_PAUSE_NS + (now - jvm->met_ns) / 20;

    if (pause > LONGEST_PAUSE_NS)
        pause = LONGEST_PAUSE_NS;
    pause += perf_map_size(code->map) * NS_PER_SECOND / MIB;
    if (code->is_ending)
        return code->was_sampled && !jvm->has_asked_at_end;
    return code->was_sampled &&
           now - jvm->asked_ns >= (code->lacked_name ? pause : pause * CHECK_FACTOR);
}

static void give_up(struct generated_code *code, struct jvm *jvm, struct error *error)
{
    if (generated_code_is_running(code))
        runtime_notice(&code->host, "cannot ask the JVM %u for names: %s; %s", code->home.pid,
                       error->message, error->hint ? error->hint : FLAGS_FOR_EXIT);
    error_free(error);
    jvm_request_deinit(&jvm->request, code);
    jvm->has_given_up = true;
    code->has_snapshots = code->is_writing = false;
}

static void ask(struct generated_code *code, struct jvm *jvm, uint64_t now)
{
    enum jvm_progress progress = JVM_NOT_READY;

    if (jvm->request.socket < 0 && !code->is_writing)
        jvm->asked_ns = now;

    struct error *error = jvm_request_map(&jvm->request, code, &progress);

    if (!error && progress == JVM_UNDER_WAY && now - jvm->asked_ns > PATIENCE_NS)
        error = error_new("it does not answer");
    code->is_writing = progress == JVM_UNDER_WAY;
    if (error) {
        give_up(code, jvm, error);
    } else if (progress == JVM_DONE) {
        code->snapshot_ns = jvm->asked_ns;
        code->was_sampled = code->lacked_name = false;
    }
}

static void tend(struct generated_code *code)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    struct jvm *jvm = code->state;

    if (!jvm) {
        code->state = jvm = xcalloc(1, sizeof(*jvm));
        *jvm = (struct jvm){.request.socket = -1, .met_ns = now};
        /* An agent keeps a dump or a map up to date, and a snapshot would overwrite the map. */
        jvm->has_given_up = code->access != CODE_MAY_BE_ASKED_FOR || !code->folder || code->dump ||
                            strstr(code->options, "libperfmap");
        code->has_snapshots = !jvm->has_given_up;
    }
    /* By then a JVM that was starting has published its options. */
    if (!jvm->has_checked_options && (code->snapshot_ns || jvm->has_given_up || code->is_ending)) {
        jvm->has_checked_options = true;
        check_options(code);
    }
    if (code->lacked_name && !generated_code_has_names(code) && code->has_ended)
        runtime_notice(&code->host, "a JVM ended with no names for its code; %s", FLAGS_FOR_EXIT);
    if (jvm->has_given_up || code->access != CODE_MAY_BE_ASKED_FOR ||
        (!code->is_writing && !is_time_to_ask(code, jvm, now)))
        return;
    jvm->has_asked_at_end |= code->is_ending && !code->is_writing;
    ask(code, jvm, now);
}

static void leave(struct generated_code *code)
{
    struct jvm *jvm = code->state;

    if (!jvm)
        return;
    /* Without the file, a signal that it has yet to handle would make it print its threads. */
    if (jvm->request.has_knocked && generated_code_is_running(code))
        generated_code_await(code, clock_now(CLOCK_MONOTONIC) + PARTING_PATIENCE_NS);
    jvm_request_deinit(&jvm->request, code);
    free(jvm);
}

const struct runtime runtime_jvm = {
    .is_in_file = is_in_file,
    .read_label = read_label,
    .tend = tend,
    .leave = leave,
};
