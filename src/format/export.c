#include "format/export.h"

#include "base/text.h"
#include "profile/shown_location.h"

static const size_t WRITE_SIZE = 64 * KIB;

uint32_t exported_location(struct profile *profile, uint32_t frame)
{
    if (profile->frames.items[frame].kind != FRAME_CUT)
        return shown_location(profile, frame);
    return profile_location(
        profile, (struct location){.function = profile_function(profile, "[truncated]", 0)});
}

static int compare_samples(const void *left, const void *right)
{
    const struct sample *a = left;
    const struct sample *b = right;

    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->stack, b->stack);
}

static int compare_runs(const void *left, const void *right)
{
    const struct thread_run *a = left;
    const struct thread_run *b = right;

    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->thread, b->thread);
}

static void gather_samples(struct thread_runs *runs, const struct report *report)
{
    if (report->sample_count) {
        VECTOR_RESIZE(&runs->samples, report->sample_count);
        memcpy(runs->samples.items, report->samples, report->sample_count * sizeof(struct sample));
        return;
    }
    VECTOR_EACH (entry, &report->tally->entries)
        VECTOR_PUSH(&runs->samples, (struct sample){.period = entry->period,
                                                    .stack = entry->stack,
                                                    .thread = entry->thread,
                                                    .repeats = entry->samples - 1});
}

struct thread_runs thread_runs_of(const struct report *report)
{
    struct thread_runs runs = {0};

    gather_samples(&runs, report);
    VECTOR_SORT(&runs.samples, compare_samples);
    VECTOR_EACH (sample, &runs.samples) {
        if (runs.runs.count == 0 || VECTOR_LAST(&runs.runs).thread != sample->thread)
            VECTOR_PUSH(&runs.runs, (struct thread_run){sample->thread, .samples = sample});
        VECTOR_LAST(&runs.runs).count++;
        VECTOR_LAST(&runs.runs).weight +=
            tally_sums_periods(report->tally) ? sample->period : sample->repeats + 1;
    }
    VECTOR_SORT(&runs.runs, compare_runs);
    return runs;
}

void thread_runs_deinit(struct thread_runs *runs)
{
    VECTOR_FREE(&runs->runs);
    VECTOR_FREE(&runs->samples);
}

void append_json_text(struct buffer *out, const char *text)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < printable.size; i++) {
        if (printable.data[i] == '"' || printable.data[i] == '\\')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, printable.data[i]);
    }
    buffer_append_byte(out, '"');
}

void write_when_full(struct buffer *pending, FILE *out)
{
    if (pending->size < WRITE_SIZE)
        return;
    fwrite(pending->data, 1, pending->size, out);
    pending->size = 0;
}
