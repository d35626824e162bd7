/* Folded stacks: "THREAD;outermost;...;innermost WEIGHT". */
#include "import/lines.h"
#include "import/named_frames.h"

typedef unsigned __int128 billionths;

static const uint64_t BILLION = 1000000000;

struct folded_sum {
    uint32_t stack;
    uint32_t thread;
    billionths weight;
};

/* A frame of the line before, and where its name ended. */
struct earlier_call {
    struct named_call call;
    size_t end;
};

struct folded_reader {
    struct import *import;
    struct lines lines;
    struct named_stack stack;
    struct buffer name;
    /* Files are mostly sorted, so a line begins as the one before did. */
    struct buffer earlier_names;
    VECTOR(struct earlier_call) earlier_calls; /* outermost first */
    /* Weights are added up first, as only the sums show whether fractions are needed. */
    VECTOR(struct folded_sum) sums;
    struct row_index index;
    billionths total;
};

static void reader_deinit(struct folded_reader *reader)
{
    lines_deinit(&reader->lines);
    named_stack_deinit(&reader->stack);
    buffer_deinit(&reader->name);
    buffer_deinit(&reader->earlier_names);
    VECTOR_FREE(&reader->earlier_calls);
    VECTOR_FREE(&reader->sums);
    row_index_deinit(&reader->index);
}

static bool split_line(struct slice line, struct slice *names, billionths *weight)
{
    if (!slice_to_billionths(slice_take_last_word(&line), weight))
        return false;
    *names = slice_trim_end(line);
    return names->size > 0 && !memchr(names->text, '\0', names->size);
}

/* A thread's name may start with the mark too. */
static bool is_comment(struct slice line)
{
    struct slice names;
    billionths weight;

    return slice_starts_with(line, "#") &&
           !(split_line(line, &names, &weight) &&
             (slice_find(names, ";") || !slice_starts_with(line, "# ")));
}

static struct named_call call_of(struct folded_reader *reader, struct slice name)
{
    struct profile *profile = reader->import->profile;
    bool is_inlined = slice_cut_suffix(&name, "_[i]");
    enum frame_kind kind = slice_cut_suffix(&name, "_[k]")   ? FRAME_KERNEL
                           : slice_cut_suffix(&name, "_[j]") ? FRAME_JIT
                                                             : FRAME_NATIVE;
    uint32_t object = kind == FRAME_KERNEL ? named_object(profile, "[kernel]", "") : 0;
    struct named_call call =
        named_call_of(profile, slice_string(name, &reader->name), object, kind);

    call.is_inlined = is_inlined;
    return call;
}

/* Keeps the calls that this line shares with the one before. */
static void forget_other_calls(struct folded_reader *reader, struct slice names)
{
    struct buffer *earlier = &reader->earlier_names;
    size_t shared = 0;

    while (shared < names.size && shared < earlier->size &&
           (uint8_t)names.text[shared] == earlier->data[shared])
        shared++;
    while (reader->earlier_calls.count && VECTOR_LAST(&reader->earlier_calls).end >= shared)
        reader->earlier_calls.count--;
    earlier->size = shared;
    buffer_append(earlier, names.text + shared, names.size - shared);
}

/* Returns the first name, which is the thread's. */
static struct slice add_calls(struct folded_reader *reader, struct slice names)
{
    const char *first_mark = memchr(names.text, ';', names.size);
    const char *end = slice_end(names);
    const char *mark = first_mark ? first_mark : end;

    forget_other_calls(reader, names);
    if (reader->earlier_calls.count)
        mark = names.text + VECTOR_LAST(&reader->earlier_calls).end;
    while (mark < end) {
        const char *next = memchr(mark + 1, ';', (size_t)(end - mark - 1));
        struct slice name = slice_between(mark + 1, next ? next : end);

        mark = slice_end(name);
        VECTOR_PUSH(&reader->earlier_calls,
                    (struct earlier_call){call_of(reader, name), (size_t)(mark - names.text)});
    }
    for (size_t i = reader->earlier_calls.count; i > 0; i--)
        named_stack_add(&reader->stack, reader->earlier_calls.items[i - 1].call);
    return first_mark ? slice_between(names.text, first_mark) : names;
}

static void add_line(struct folded_reader *reader, struct slice names, billionths weight)
{
    struct slice thread = add_calls(reader, names);
    struct folded_sum key = {0};

    key.stack = named_stack_finish(&reader->stack);
    key.thread = profile_thread(reader->import->profile, 0, 0, slice_string(thread, &reader->name));

    uint32_t id = INTERN_ROW(&reader->index, &reader->sums, 2 * sizeof(uint32_t), &key);

    reader->sums.items[id].weight += weight;
    reader->total += weight;
}

/* The largest power of ten, in billionths, that all sums are multiples of. */
static uint64_t choose_step(const struct folded_reader *reader, uint32_t *decimals)
{
    uint64_t step = BILLION;

    VECTOR_EACH (sum, &reader->sums)
        for (; sum->weight % step != 0 && reader->total / (step / 10) <= INT64_MAX; step /= 10)
            ++*decimals;
    return step;
}

static struct error *add_sums(struct folded_reader *reader)
{
    struct profile *profile = reader->import->profile;
    uint32_t decimals = 0;
    uint64_t step = choose_step(reader, &decimals);
    SCOPED_FREE char *unit = decimals ? xasprintf("x 1e-%u", decimals) : xstrdup("samples");
    uint32_t event = profile_event(profile, "samples", unit);

    profile->events.items[event].decimals = decimals;
    profile->events.items[event].is_weighed = decimals > 0;
    VECTOR_EACH (sum, &reader->sums) {
        uint64_t count = (uint64_t)((sum->weight + BILLION / 2) / BILLION);

        if (sum->weight % step != 0)
            profile_add_noticef(reader->import->profile,
                                "weights were rounded, to keep their sum within 63 bits");
        if (sum->weight >= step)
            TRY(import_add(reader->import, (struct sample){.period = (uint64_t)(sum->weight / step),
                                                           .repeats = count ? count - 1 : 0,
                                                           .stack = sum->stack,
                                                           .thread = sum->thread,
                                                           .event = event}));
    }
    return NULL;
}

static struct error *read_folded(struct import *import)
{
    CLEANUP(reader_deinit)
    struct folded_reader reader = {import, .lines.import = import, .stack.import = import};
    struct slice line;
    struct slice names;
    billionths weight;

    while (lines_next(&reader.lines, &line)) {
        if (line.size == 0 || is_comment(line))
            continue;
        if (!split_line(line, &names, &weight))
            lines_reject(&reader.lines, reader.lines.number, "is not a stack and then a count");
        else if ((reader.total + weight) / BILLION > INT64_MAX)
            lines_reject(&reader.lines, reader.lines.number, "takes the total beyond 63 bits");
        else
            add_line(&reader, names, weight);
    }
    lines_finish(&reader.lines);
    return add_sums(&reader);
}

static enum fit recognise(struct slice start)
{
    struct slice preview = lines_preview(start);
    struct slice line = {0};
    struct slice names;
    billionths weight;
    size_t stacks = 0;
    size_t others = 0;
    bool has_frames = false;

    while (lines_preview_next(&preview, &line)) {
        if (line.size == 0 || is_comment(line))
            continue;
        if (split_line(line, &names, &weight)) {
            stacks++;
            has_frames |= slice_find(names, ";") != NULL;
        } else {
            others++;
        }
    }
    if (stacks > 0 && (others == 0 || (has_frames && stacks * 4 >= others)))
        return FIT_LIKELY;
    /* The first line may be longer than all that we are shown. */
    return others == 1 && line.size > 64 * KIB && slice_find(line, ";") ? FIT_POSSIBLE : FIT_NONE;
}

const struct importer importer_folded = {"folded stacks", recognise, read_folded};
