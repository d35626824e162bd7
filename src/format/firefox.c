/* The Firefox Profiler's processed format, version 56. The viewer upgrades older versions itself.
 */
#include "base/clock.h"
#include "base/file.h"
#include "format/export.h"
#include "format/firefox_tables.h"
#include "format/wording.h"

#include <inttypes.h>

/* The viewer's default category is the first grey one. */
static const struct {
    const char *name;
    const char *colour;
} categories[LABEL_STYLE_COUNT] = {
    [LABEL_THREAD] = {"Other", "grey"},        [LABEL_NATIVE] = {"User", "yellow"},
    [LABEL_UNNAMED] = {"No symbol", "brown"},  [LABEL_INLINED] = {"Inlined", "lightblue"},
    [LABEL_KERNEL] = {"Kernel", "purple"},     [LABEL_GENERATED] = {"JIT", "green"},
    [LABEL_CUT] = {"Truncated", "red"},        [LABEL_SLEEP] = {"Sleep", "blue"},
    [LABEL_IO_WAIT] = {"I/O wait", "magenta"}, [LABEL_CPU_WAIT] = {"Waiting for CPU", "orange"},
};

struct writer {
    const struct report *report;
    struct profile *profile;
    uint64_t interval_ns;
    uint64_t unit_ns; /* of the event's periods; 0 if they are not times */
    struct string_table strings;
    struct map rows_of_tid;
    struct map main_threads; /* by pid */
    struct buffer pending;
    FILE *out;
};

static void append_milliseconds(struct buffer *out, uint64_t ns)
{
    append_decimal(out, ns, 6);
}

static void append_member(struct buffer *out, const char *key, const char *text)
{
    buffer_printf(out, ",\"%s\":", key);
    append_json_text(out, text);
}

static void append_note(void *out, const char *sentence)
{
    buffer_append_string(out, ",{\"label\":\"Note\",\"format\":\"string\"");
    append_member(out, "value", sentence);
    buffer_append_byte(out, '}');
}

/* These show under "Profile Info", "Show more". */
static void append_notes(const struct report *report, struct buffer *out)
{
    SCOPED_BUFFER(summary);

    describe_summary(report, &summary);
    buffer_append_string(out, ",\"extra\":[{\"label\":\"hotline\",\"entries\":["
                              "{\"label\":\"Samples\",\"format\":\"string\"");
    append_member(out, "value", buffer_string(&summary));
    buffer_append_byte(out, '}');
    describe_caveats(report, append_note, out);
    buffer_append_string(out, "]}]");
}

static void append_meta(struct writer *writer)
{
    struct buffer *out = &writer->pending;
    const char *target = property_value(writer->profile, "target");

    buffer_append_string(out, "\"meta\":{\"version\":31,\"preprocessedProfileVersion\":56,"
                              "\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
                              "\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
                              "\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[],"
                              "\"importedFrom\":\"hotline\",\"interval\":");
    append_milliseconds(out, writer->interval_ns);
    buffer_append_string(out, ",\"startTime\":");
    append_milliseconds(out, writer->profile->started_unix_ns);
    append_member(out, "product", target ? target : "Profile");
    append_notes(writer->report, out);
    buffer_append_string(out, ",\"categories\":[");
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        buffer_printf(out, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                      i ? "," : "", categories[i].name, categories[i].colour);
    buffer_append_string(out, "]}");
}

static void append_libraries(struct writer *writer)
{
    struct buffer *out = &writer->pending;

    buffer_append_string(out, ",\n\"libs\":[");
    for (uint32_t object = 1; object < writer->profile->objects.count; object++) {
        const char *path = object_path(writer->profile, object);

        buffer_printf(out, "%s{\"arch\":\"\",\"breakpadId\":\"\"", object > 1 ? "," : "");
        append_member(out, "name", path_basename(path));
        append_member(out, "path", path);
        append_member(out, "debugName", path_basename(path));
        append_member(out, "debugPath", path);
        append_member(out, "codeId", object_build_id(writer->profile, object));
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void append_weights(struct writer *writer, const struct thread_run *run)
{
    const struct tally *tally = writer->report->tally;
    struct buffer *out = &writer->pending;
    bool is_period = tally_sums_periods(tally);

    buffer_printf(out, ",\"weightType\":\"%s\",\"weight\":[",
                  is_period && writer->unit_ns              ? "tracing-ms"
                  : strcmp(tally_unit(tally), "bytes") == 0 ? "bytes"
                                                            : "samples");
    for (size_t i = 0; i < run->count; i++) {
        buffer_append_string(out, i ? "," : "");
        if (!is_period)
            append_number(out, run->samples[i].repeats + 1);
        else if (writer->unit_ns)
            append_milliseconds(out, run->samples[i].period * writer->unit_ns);
        else
            append_decimal(out, run->samples[i].period, tally_event(tally).decimals);
        write_when_full(out, writer->out);
    }
    buffer_append_byte(out, ']');
}

/* Samples that have no times are laid side by side, since the viewer must have some. */
static void append_samples(struct writer *writer, const struct thread_run *run,
                           struct firefox_tables *tables)
{
    struct buffer *out = &writer->pending;

    buffer_printf(out, ",\n\"samples\":{\"length\":%zu,\"stack\":[", run->count);
    for (size_t i = 0; i < run->count; i++) {
        buffer_append_string(out, i ? "," : "");
        append_number(out, firefox_tables_add_stack(tables, run->samples[i].stack));
        write_when_full(out, writer->out);
    }
    buffer_append_string(out, "],\"time\":[");
    for (size_t i = 0; i < run->count; i++) {
        buffer_append_string(out, i ? "," : "");
        append_milliseconds(out, writer->report->sample_count ? run->samples[i].time_ns
                                                              : i * writer->interval_ns);
        write_when_full(out, writer->out);
    }
    buffer_append_byte(out, ']');
    append_weights(writer, run);
    buffer_append_byte(out, '}');
}

/* The viewer needs a different id for each, and a thread has a row for each name that it had. */
static void append_identity(struct writer *writer, const struct thread *thread)
{
    struct buffer *out = &writer->pending;
    uint64_t earlier = map_insert(&writer->rows_of_tid, thread->tid)->number++;
    bool is_main = thread->tid == thread->pid && !earlier;
    const struct thread *leader = map_get_pointer(&writer->main_threads, thread->pid);

    buffer_printf(out, "\"pid\":\"%d\",\"tid\":\"%d", (int)thread->pid, (int)thread->tid);
    if (earlier)
        buffer_printf(out, ".%" PRIu64, earlier);
    buffer_printf(out, "\",\"isMainThread\":%s", is_main ? "true" : "false");
    append_member(out, "name", thread_name(writer->profile, thread));
    append_member(out, "processName", thread_name(writer->profile, leader ? leader : thread));
}

static void append_thread(struct writer *writer, const struct thread_run *run)
{
    CLEANUP(firefox_tables_deinit)
    struct firefox_tables tables = {writer->profile, .strings = &writer->strings};
    struct buffer *out = &writer->pending;

    buffer_append_string(out, "{\"processType\":\"default\",\"processStartupTime\":0,"
                              "\"processShutdownTime\":null,\"registerTime\":0,"
                              "\"unregisterTime\":null,\"pausedRanges\":[],");
    append_identity(writer, &writer->profile->threads.items[run->thread]);
    append_samples(writer, run, &tables);
    firefox_tables_append(&tables, out);
    buffer_append_byte(out, '}');
}

static void append_strings(struct writer *writer)
{
    buffer_append_string(&writer->pending, ",\n\"shared\":{\"stringArray\":[\"\"");
    for (uint32_t id = 1; id < writer->strings.texts.count; id++) {
        buffer_append_byte(&writer->pending, ',');
        append_json_text(&writer->pending, string_table_text(&writer->strings, id));
        write_when_full(&writer->pending, writer->out);
    }
    buffer_append_string(&writer->pending, "]}");
}

static void write_firefox(const struct report *report, FILE *out)
{
    const struct tally *tally = report->tally;
    CLEANUP(thread_runs_deinit) struct thread_runs threads = thread_runs_of(report);
    struct writer writer = {report, report->profile, NS_PER_MS, .out = out};

    writer.unit_ns = tally_unit_ns(tally);
    if (writer.unit_ns && tally->samples && tally->period >= tally->samples)
        writer.interval_ns = tally->period / tally->samples * writer.unit_ns;
    VECTOR_EACH (thread, &report->profile->threads)
        if (thread->tid && thread->tid == thread->pid)
            map_insert(&writer.main_threads, thread->pid)->pointer = thread;
    buffer_append_byte(&writer.pending, '{');
    append_meta(&writer);
    append_libraries(&writer);
    buffer_append_string(&writer.pending, ",\"pages\":[],\"threads\":[");
    for (size_t i = 0; i < threads.runs.count; i++) {
        buffer_append_string(&writer.pending, i ? ",\n" : "\n");
        append_thread(&writer, &threads.runs.items[i]);
    }
    /* The viewer refuses a profile with no thread. */
    if (threads.runs.count == 0)
        append_thread(&writer, &(struct thread_run){0});
    buffer_append_byte(&writer.pending, ']');
    append_strings(&writer);
    buffer_append_string(&writer.pending, "}\n");
    fwrite(writer.pending.data, 1, writer.pending.size, out);

    string_table_deinit(&writer.strings);
    map_deinit(&writer.rows_of_tid);
    map_deinit(&writer.main_threads);
    buffer_deinit(&writer.pending);
}

const struct format format_firefox = {.wants_samples = true, .write = write_firefox};
