/* The text of `perf script`: for each sample a header, then its frames, innermost first. */
#include "import/lines.h"
#include "import/perf_script/counters.h"
#include "import/perf_script/frame_cache.h"
#include "import/perf_script/syntax.h"

#include <inttypes.h>

static const char NOT_UNDERSTOOD[] = "is neither a sample's header nor one of its frames";

/* What the start of a file shows about all of it. */
struct layout {
    enum header_evidence evidence;
    bool lacks_ids;
    bool has_frames;
    bool has_other_text;
};

struct script_reader {
    struct import *import;
    struct layout layout;
    struct lines lines;
    struct frame_cache frames;
    struct named_stack stack;
    struct buffer text;
    bool is_in_counters;

    /* The sample being read. Frames on lines of their own replace one on the header's. */
    bool is_open;
    bool has_chain;
    bool followed_chain; /* the one before had one */
    bool had_object;     /* its last frame that was not inlined */
    uint64_t header_line;
    struct sample sample;
    VECTOR(uint64_t) addresses; /* of its calls */

    /* A line that is a header only if a frame comes next. */
    struct buffer doubtful;
    uint64_t doubtful_line; /* 0 for none */

    struct buffer last_event;
    uint32_t last_event_id;
};

static void reader_deinit(struct script_reader *reader)
{
    lines_deinit(&reader->lines);
    frame_cache_deinit(&reader->frames);
    named_stack_deinit(&reader->stack);
    buffer_deinit(&reader->text);
    buffer_deinit(&reader->doubtful);
    buffer_deinit(&reader->last_event);
    VECTOR_FREE(&reader->addresses);
}

static bool is_frame(struct slice line)
{
    struct script_frame frame;

    return line.size > 0 && is_blank(*line.text) && script_frame_parse(line, &frame);
}

/* A thread's name may start with the mark too. */
static bool is_comment(struct slice line, const struct script_header *header)
{
    return *line.text == '#' && (header->ids.size == 0 || (header->evidence < HEADER_TIMED &&
                                                           slice_starts_with(line, "# ")));
}

static void learn_from_line(struct layout *layout, struct slice line)
{
    struct script_header header = script_header_parse(line);

    if (is_comment(line, &header))
        return;
    layout->has_other_text = true;
    if (header.evidence > layout->evidence) {
        layout->evidence = header.evidence;
        layout->lacks_ids = false;
    }
    layout->lacks_ids |= header.evidence == layout->evidence && header.ids.size == 0;
}

static struct layout find_layout(struct slice start)
{
    struct slice preview = lines_preview(start);
    struct layout layout = {0};

    for (struct slice line; lines_preview_next(&preview, &line);) {
        if (slice_is(line, COUNTERS_MARK))
            break;
        if (slice_starts_with(line, "\t") && is_frame(line)) {
            layout.has_frames |= line.size > 16;
        } else if (line.size > 0) {
            learn_from_line(&layout, line);
        }
    }
    return layout;
}

/* perf names no object for an inlined call. It is that of the frame with the same address. */
static void place_inlined_calls(struct script_reader *reader)
{
    struct profile *profile = reader->import->profile;
    struct named_call *calls = reader->stack.calls.items;

    for (size_t i = reader->stack.calls.count; i-- > 1;) {
        struct named_call *call = &calls[i - 1];

        if (!call->is_inlined || call->object || !calls[i].object ||
            reader->addresses.items[i - 1] != reader->addresses.items[i])
            continue;

        const char *name = profile_text(profile, profile->functions.items[call->function].name);

        call->object = calls[i].object;
        call->kind = calls[i].kind;
        call->function = named_call_of(profile, name, call->object, call->kind).function;
    }
}

static void forget_calls(struct script_reader *reader)
{
    reader->stack.calls.count = reader->addresses.count = 0;
}

static struct error *close_sample(struct script_reader *reader)
{
    if (!reader->is_open)
        return NULL;
    if (reader->stack.calls.count == 0)
        named_stack_add(&reader->stack,
                        named_call_of(reader->import->profile, "", 0, FRAME_UNKNOWN));
    place_inlined_calls(reader);
    reader->sample.stack = named_stack_finish(&reader->stack);
    reader->followed_chain = reader->has_chain;
    reader->is_open = reader->has_chain = false;
    forget_calls(reader);
    return import_add(reader->import, reader->sample);
}

static void add_call(struct script_reader *reader, const struct script_call *call)
{
    named_stack_add(&reader->stack, call->call);
    if (reader->addresses.count < reader->stack.calls.count)
        VECTOR_PUSH(&reader->addresses, call->address);
}

static struct error *find_event(struct script_reader *reader, struct slice name, uint32_t *id)
{
    struct buffer *last = &reader->last_event;

    if (name.size == 0)
        name = slice_of("samples");
    if (last->size != name.size || memcmp(last->data, name.text, name.size) != 0)
        TRY(import_event(reader->import, slice_string(name, last), &reader->last_event_id));
    *id = reader->last_event_id;
    return NULL;
}

/* The options --show-*-events print records that are no samples. */
static bool take_other_record(struct script_reader *reader, const struct script_header *header)
{
    struct profile *profile = reader->import->profile;
    struct slice rest = slice_trim(header->event.size ? header->event : header->rest);
    uint64_t lost;

    if (!slice_starts_with(rest, "PERF_RECORD_"))
        return false;
    if (slice_cut_prefix(&rest, "PERF_RECORD_LOST lost ") && slice_to_decimal(rest, &lost) &&
        profile->events.count > 0)
        profile->events.items[reader->last_event_id].lost += lost;
    return true;
}

static struct error *open_sample(struct script_reader *reader, struct script_header *header,
                                 uint64_t line_number)
{
    struct import *import = reader->import;

    TRY(close_sample(reader));
    reader->is_in_counters = false;
    if (take_other_record(reader, header))
        return NULL;
    if (reader->layout.lacks_ids)
        script_header_keep_number_in_name(header);
    reader->is_open = true;
    reader->header_line = line_number;
    reader->sample = (struct sample){
        .time_ns = header->evidence == HEADER_TIMED ? import_time(import, header->time_ns) : 0,
        .period = header->period,
        .thread = profile_thread(import->profile, header->pid, header->tid,
                                 slice_string(header->name, &reader->text)),
    };

    struct slice frame = script_header_frame(header);
    const struct script_call *call = frame.size ? frame_cache_get(&reader->frames, frame) : NULL;

    if (call)
        add_call(reader, call);
    return find_event(reader, header->event, &reader->sample.event);
}

static void reject_doubtful(struct script_reader *reader)
{
    if (reader->doubtful_line && reader->doubtful.data[0] != '#')
        lines_reject(&reader->lines, reader->doubtful_line, NOT_UNDERSTOOD);
    reader->doubtful_line = 0;
}

static void reject(struct script_reader *reader, const char *reason)
{
    reject_doubtful(reader);
    lines_reject(&reader->lines, reader->lines.number, reason);
}

/* For a frame that comes when no sample is open. */
static struct error *open_for_frame(struct script_reader *reader)
{
    if (!reader->doubtful_line && reader->layout.evidence > HEADER_BARE)
        return NULL;

    uint64_t number = reader->doubtful_line ? reader->doubtful_line : reader->lines.number;
    struct script_header header = script_header_parse(
        slice_of(reader->doubtful_line ? buffer_string(&reader->doubtful) : ""));

    reader->doubtful_line = 0;
    return open_sample(reader, &header, number);
}

static struct error *take_frame(struct script_reader *reader, const struct script_call *call)
{
    if (!reader->is_open)
        TRY(open_for_frame(reader));
    if (!reader->is_open) {
        reject(reader, "is a frame with no sample's header before it");
        return NULL;
    }
    if (!reader->has_chain)
        forget_calls(reader);
    reader->has_chain = true;
    if (!reader->lines.is_unterminated || call->has_object)
        reader->had_object = call->has_object;
    add_call(reader, call);
    return NULL;
}

static bool take_source(struct script_reader *reader, struct slice line)
{
    struct script_source source;

    if (!reader->is_open || !is_blank(*line.text) || !script_source_parse(line, &source))
        return false;
    if (reader->stack.calls.count > 0) {
        struct named_call *call = &VECTOR_LAST(&reader->stack.calls);

        call->is_inlined |= source.is_inlined;
        call->line = source.line;
        if (source.line)
            call->file =
                profile_string(reader->import->profile, slice_string(source.file, &reader->text));
    }
    return true;
}

static void take_leftover(struct script_reader *reader, struct slice line,
                          enum header_evidence evidence)
{
    /* From -F srccode, and --show-round-events. */
    if ((*line.text == '|' && line.size > 1 && is_digit(line.text[1])) ||
        slice_starts_with(line, "PERF_RECORD_"))
        return;
    if (!reader->is_open && (evidence > HEADER_BARE || reader->layout.evidence == HEADER_BARE)) {
        reject_doubtful(reader);
        slice_string(line, &reader->doubtful);
        reader->doubtful_line = reader->lines.number;
    } else if (*line.text != '#') {
        reject(reader, NOT_UNDERSTOOD);
    }
}

static bool is_certain_header(const struct script_reader *reader, struct slice line,
                              const struct script_header *header)
{
    if (is_comment(line, header) || memchr(line.text, '\0', line.size))
        return false;
    if (header->evidence == HEADER_TIMED)
        return true;
    return header->evidence == HEADER_LABELLED && reader->layout.evidence == HEADER_LABELLED &&
           !reader->is_in_counters;
}

static struct error *take_line(struct script_reader *reader, struct slice line)
{
    const struct script_call *call;

    if (line.size == 0 || slice_is(line, COUNTERS_MARK)) {
        reject_doubtful(reader);
        reader->is_in_counters |= line.size > 0;
        return close_sample(reader);
    }
    if (*line.text == '\t' && (call = frame_cache_get(&reader->frames, line)))
        return take_frame(reader, call);

    struct script_header header = script_header_parse(line);

    if (is_certain_header(reader, line, &header)) {
        reject_doubtful(reader);
        return open_sample(reader, &header, reader->lines.number);
    }
    if (reader->is_in_counters ? script_counter_add(reader->import->profile, line)
                               : take_source(reader, line))
        return NULL;
    /* Pasting turns tabs into spaces. */
    if (*line.text == ' ' && (call = frame_cache_get(&reader->frames, line)))
        return take_frame(reader, call);
    take_leftover(reader, line, header.evidence);
    return NULL;
}

/* Whether the last line, which has no line end, shows that there was more of the sample. */
static bool ends_inside_sample(struct script_reader *reader, struct slice line)
{
    const struct script_call *call = is_frame(line) ? frame_cache_get(&reader->frames, line) : NULL;

    if (reader->header_line == reader->lines.number)
        return reader->followed_chain;
    if (call)
        return reader->had_object && !call->has_object && !call->call.is_inlined;
    return !script_source_parse(line, &(struct script_source){0});
}

static struct error *read_script(struct import *import)
{
    const struct input *input = import->input;
    CLEANUP(reader_deinit)
    struct script_reader reader = {
        .import = import,
        .layout = find_layout((struct slice){(const char *)input->at, input_left(input)}),
        .lines.import = import,
        .frames.profile = import->profile,
        .stack.import = import,
    };
    struct slice line = {"", 0};

    while (lines_next(&reader.lines, &line)) {
        if (reader.lines.is_unterminated && line.size == 0)
            continue;
        TRY(take_line(&reader, line));
    }
    reject_doubtful(&reader);
    if (reader.is_open &&
        (input->fault || (reader.lines.is_unterminated && ends_inside_sample(&reader, line))))
        import_ends_early(
            import, "it ends in line %" PRIu64 ", and the sample from line %" PRIu64 " is left out",
            reader.lines.number, reader.header_line);
    else
        TRY(close_sample(&reader));
    lines_finish(&reader.lines);
    return NULL;
}

static enum fit recognise(struct slice start)
{
    struct layout layout = find_layout(start);

    if (layout.evidence == HEADER_TIMED || layout.has_frames)
        return FIT_LIKELY;
    /* A run with no samples leaves comments, or counters. */
    if (layout.evidence == HEADER_LABELLED || (!layout.has_other_text && lines_preview(start).size))
        return FIT_POSSIBLE;
    return FIT_NONE;
}

const struct importer importer_perf_script = {"perf script", recognise, read_script};
