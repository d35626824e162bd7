/* speedscope's JSON: a sampled profile for each thread, over one list of functions. */
#include "base/map.h"
#include "format/export.h"
#include "format/wording.h"

struct writer {
    struct profile *profile;
    const char *unit;
    bool weighs_periods;
    uint32_t decimals;
    struct map index_of_function; /* plus one */
    VECTOR(uint32_t) frames;      /* a location in each function */
    VECTOR(uint32_t) path;
    struct buffer pending;
    FILE *out;
};

/* speedscope shows times and sizes in their own units, and anything else as a plain number. */
static void choose_unit(struct writer *writer, const struct tally *tally)
{
    const char *unit = profile_text(writer->profile, tally_event(tally).unit);
    bool has_unit = tally->selection.weighting != WEIGHT_SAMPLES &&
                    (strcmp(unit, "nanoseconds") == 0 || strcmp(unit, "microseconds") == 0 ||
                     strcmp(unit, "bytes") == 0);

    writer->unit = has_unit ? unit : "none";
    writer->weighs_periods = has_unit || tally_sums_periods(tally);
    writer->decimals = writer->weighs_periods ? tally_event(tally).decimals : 0;
}

static uint32_t index_of(struct writer *writer, uint32_t location)
{
    uint32_t function = writer->profile->locations.items[location].function;
    struct map_entry *known = map_insert(&writer->index_of_function, function);

    if (!known->number) {
        VECTOR_PUSH(&writer->frames, location);
        known->number = writer->frames.count;
    }
    return (uint32_t)known->number - 1;
}

static void append_stack(struct writer *writer, uint32_t stack)
{
    struct profile *profile = writer->profile;

    do {
        for (uint32_t at = exported_location(profile, profile->stacks.items[stack].frame); at;
             at = profile->locations.items[at].inlined_into)
            VECTOR_PUSH(&writer->path, index_of(writer, at));
    } while ((stack = profile->stacks.items[stack].caller));
    for (uint8_t lead = '['; writer->path.count > 0; lead = ',') {
        buffer_append_byte(&writer->pending, lead);
        append_number(&writer->pending, writer->path.items[--writer->path.count]);
    }
    buffer_append_byte(&writer->pending, ']');
}

static void append_thread_name(struct writer *writer, const struct thread *thread)
{
    SCOPED_BUFFER(name);

    buffer_append_string(&name, thread_name(writer->profile, thread));
    if ((int32_t)thread->tid > 0)
        buffer_printf(&name, " (%u)", thread->tid);
    append_json_text(&writer->pending, buffer_string(&name));
}

/* Neighbours with one stack become one sample, which looks the same and is smaller. */
static void append_thread(struct writer *writer, const struct thread_run *run)
{
    struct buffer *out = &writer->pending;
    SCOPED_BUFFER(weights);
    uint64_t weight = 0;
    uint64_t total = 0;

    buffer_printf(out, "{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":", writer->unit);
    append_thread_name(writer, &writer->profile->threads.items[run->thread]);
    buffer_append_string(out, ",\"samples\":[");
    for (size_t i = 0; i < run->count; i++) {
        const struct sample *sample = &run->samples[i];

        weight += writer->weighs_periods ? sample->period : sample->repeats + 1;
        if (i + 1 < run->count && sample[1].stack == sample->stack)
            continue;
        buffer_append_string(out, weights.size ? "," : "");
        buffer_append_string(&weights, weights.size ? "," : "");
        append_stack(writer, sample->stack);
        append_decimal(&weights, weight, writer->decimals);
        total += weight;
        weight = 0;
        write_when_full(out, writer->out);
    }
    buffer_printf(out,
                  "],\n\"weights\":[%s],\"startValue\":0,\"endValue\":", buffer_string(&weights));
    append_decimal(out, total, writer->decimals);
    buffer_append_byte(out, '}');
}

static void append_frames(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct buffer *out = &writer->pending;

    for (size_t i = 0; i < writer->frames.count; i++) {
        const struct location *location = &profile->locations.items[writer->frames.items[i]];

        buffer_printf(out, "%s\n{\"name\":", i ? "," : "");
        append_json_text(out, function_name(profile, location->function));
        if (location->file) {
            buffer_append_string(out, ",\"file\":");
            append_json_text(out, profile_text(profile, location->file));
        }
        buffer_append_byte(out, '}');
        write_when_full(out, writer->out);
    }
}

static void write_speedscope(const struct report *report, FILE *out)
{
    CLEANUP(thread_runs_deinit) struct thread_runs threads = thread_runs_of(report);
    struct writer writer = {report->profile, .out = out};
    const char *target = property_value(report->profile, "target");

    choose_unit(&writer, report->tally);
    buffer_append_string(&writer.pending,
                         "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                         "\"exporter\":\"hotline@" HOTLINE_VERSION "\",\"name\":");
    append_json_text(&writer.pending, target ? target : "Profile");
    buffer_append_string(&writer.pending, ",\"activeProfileIndex\":0,\"profiles\":[");
    for (size_t i = 0; i < threads.runs.count; i++) {
        buffer_append_string(&writer.pending, i ? ",\n" : "\n");
        append_thread(&writer, &threads.runs.items[i]);
    }
    /* speedscope takes a file with no profile for one in another format. */
    if (threads.runs.count == 0)
        append_thread(&writer, &(struct thread_run){0});
    buffer_append_string(&writer.pending, "],\n\"shared\":{\"frames\":[");
    append_frames(&writer);
    buffer_append_string(&writer.pending, "]}}\n");
    fwrite(writer.pending.data, 1, writer.pending.size, out);

    map_deinit(&writer.index_of_function);
    VECTOR_FREE(&writer.frames);
    VECTOR_FREE(&writer.path);
    buffer_deinit(&writer.pending);
}

const struct format format_speedscope = {.wants_samples = true, .write = write_speedscope};
