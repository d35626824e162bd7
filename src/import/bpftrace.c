/* The maps that bpftrace prints, where their keys hold stacks:
 *
 *     @name[key,
 *         innermost+12
 *         outermost+40
 *     , key]: 7
 */
#include "import/lines.h"
#include "import/named_frames.h"
#include "import/perf_script/syntax.h"

#include <inttypes.h>

struct key_stack {
    size_t start; /* in `calls` */
    size_t end;
    bool is_kernel;
};

struct map_reader {
    struct import *import;
    struct lines lines;
    struct named_stack stack;
    struct buffer text;
    bool has_seen_stack;

    /* The entry being read. */
    uint64_t first_line; /* 0 for none */
    struct buffer map;
    struct buffer keys; /* those that are no stacks, joined by dashes */
    VECTOR(struct named_call) calls;
    VECTOR(struct key_stack) stacks;
    bool is_in_stack;
};

static void reader_deinit(struct map_reader *reader)
{
    lines_deinit(&reader->lines);
    named_stack_deinit(&reader->stack);
    buffer_deinit(&reader->text);
    buffer_deinit(&reader->map);
    buffer_deinit(&reader->keys);
    VECTOR_FREE(&reader->calls);
    VECTOR_FREE(&reader->stacks);
}

/* Takes "@name[". */
static bool cut_opening(struct slice *line, struct slice *map)
{
    if (!slice_starts_with(*line, "@"))
        return false;
    for (size_t i = 1; i < line->size; i++) {
        char c = line->text[i];

        if (c == '[') {
            *map = slice_take_until(line, '[');
            return true;
        }
        if (c != '_' && !is_digit(c) && ((c | ' ') < 'a' || (c | ' ') > 'z'))
            break;
    }
    return false;
}

/* Takes "]: COUNT". */
static bool cut_closing(struct slice *line, uint64_t *count)
{
    struct slice rest = *line;

    if (!slice_to_decimal(slice_take_last_word(&rest), count) || !slice_cut_suffix(&rest, "]: "))
        return false;
    *line = rest;
    return true;
}

/* In the mode `raw` it is a bare address. */
static bool is_frame(struct slice line)
{
    uint64_t address;

    return is_blank(*line.text) || slice_to_hex(line, &address);
}

/* bpftrace does not say whose stack it is, but the kernel has only a few ways in. */
static bool is_kernel_root(struct slice name)
{
    static const char *const prefixes[] = {"entry_SYS",
                                           "entry_INT80",
                                           "asm_",
                                           "ret_from_",
                                           "secondary_start",
                                           "common_startup",
                                           "el0t_",
                                           "el0_",
                                           "el1h_",
                                           "el1_",
                                           "do_syscall_",
                                           "__secondary_switched",
                                           "__primary_switched",
                                           "start_kernel",
                                           "system_call",
                                           "0xffff",
                                           "ffff"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (slice_starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* "NAME+12", or in the mode `perf`, "ADDRESS NAME+12 (OBJECT)". */
static struct script_frame parse_frame(struct slice line)
{
    struct script_frame frame;
    uint64_t offset;

    if (*line.text != '\t' || !script_frame_parse(line, &frame) || frame.symbol.size == 0)
        frame = (struct script_frame){.symbol = slice_trim(line), .object = {"", 0}};
    frame.is_inlined |= slice_cut_prefix(&frame.symbol, "[inlined] ");

    const char *plus = memrchr(frame.symbol.text, '+', frame.symbol.size);

    if (plus && slice_to_decimal(slice_between(plus + 1, slice_end(frame.symbol)), &offset))
        frame.symbol = slice_between(frame.symbol.text, plus);
    return frame;
}

static void add_frame(struct map_reader *reader, struct slice line)
{
    struct profile *profile = reader->import->profile;
    struct script_frame frame = parse_frame(line);
    uint32_t object = named_object(profile, slice_string(frame.object, &reader->text), "");
    bool is_kernel = frame.is_kernel_address || is_kernel_root(frame.symbol);
    struct slice digits = frame.symbol;
    uint64_t address;

    if ((slice_cut_prefix(&digits, "0x") || !is_blank(*line.text)) &&
        slice_to_hex(digits, &address))
        frame.symbol.size = 0;

    struct named_call call =
        named_call_of(profile, slice_string(frame.symbol, &reader->text), object, FRAME_NATIVE);

    call.is_inlined = frame.is_inlined;
    if (reader->calls.count > STACK_DEPTH_LIMIT)
        return;
    if (!reader->is_in_stack)
        VECTOR_PUSH(&reader->stacks, (struct key_stack){.start = reader->calls.count});
    reader->is_in_stack = true;
    VECTOR_PUSH(&reader->calls, call);
    VECTOR_LAST(&reader->stacks).end = reader->calls.count;
    VECTOR_LAST(&reader->stacks).is_kernel = is_kernel;
}

static void add_keys(struct map_reader *reader, struct slice text)
{
    reader->is_in_stack = false;
    while (text.size > 0 && reader->keys.size < LINE_SIZE_LIMIT) {
        struct slice key = slice_trim(slice_take_until(&text, ','));

        if (key.size > 0 && reader->keys.size > 0)
            buffer_append_byte(&reader->keys, '-');
        buffer_append(&reader->keys, key.text, key.size);
    }
}

/* Returns whether one of them is marked as truncated. */
static bool add_stacks(struct map_reader *reader, bool is_kernel)
{
    bool is_truncated = false;

    VECTOR_EACH (stack, &reader->stacks) {
        for (size_t i = stack->start; i < stack->end && stack->is_kernel == is_kernel; i++) {
            struct named_call call = reader->calls.items[i];

            is_truncated |= call.kind == FRAME_CUT;
            if (call.kind == FRAME_CUT)
                continue;
            call.kind = is_kernel ? FRAME_KERNEL : FRAME_NATIVE;
            named_stack_add(&reader->stack, call);
        }
    }
    return is_truncated;
}

static struct error *close_entry(struct map_reader *reader, uint64_t count)
{
    struct profile *profile = reader->import->profile;
    struct sample sample = {.period = count, .repeats = count - 1};

    reader->first_line = 0;
    if (count == 0)
        return NULL;

    bool is_truncated = add_stacks(reader, true);

    is_truncated |= add_stacks(reader, false);
    if (is_truncated)
        named_stack_add(&reader->stack, (struct named_call){.kind = FRAME_CUT});
    sample.stack = named_stack_finish(&reader->stack);
    sample.thread = profile_thread(profile, 0, 0,
                                   buffer_string(reader->keys.size ? &reader->keys : &reader->map));
    TRY(import_event(reader->import, buffer_string(&reader->map), &sample.event));
    /* A script may print other maps too. */
    if (!reader->has_seen_stack && sample.stack)
        reader->import->outcome.default_event = sample.event;
    reader->has_seen_stack |= sample.stack != 0;
    return import_add(reader->import, sample);
}

static void abandon_entry(struct map_reader *reader)
{
    if (reader->first_line)
        lines_reject(&reader->lines, reader->first_line, "starts an entry that ends in no count");
    reader->first_line = 0;
}

static struct error *take_line(struct map_reader *reader, struct slice line)
{
    struct slice map;
    uint64_t count;

    if (cut_opening(&line, &map)) {
        abandon_entry(reader);
        reader->first_line = reader->lines.number;
        reader->keys.size = reader->calls.count = reader->stacks.count = 0;
        slice_string(map, &reader->map);
    } else if (!reader->first_line) {
        if (!slice_starts_with(line, "Attaching ") && !slice_starts_with(line, "Attached "))
            lines_reject(&reader->lines, reader->lines.number, "is not part of a map of stacks");
        return NULL;
    } else if (is_frame(line)) {
        add_frame(reader, line);
        return NULL;
    }

    bool is_last = cut_closing(&line, &count);

    add_keys(reader, line);
    if (is_last)
        return close_entry(reader, count);
    if (slice_find(line, "]:"))
        abandon_entry(reader);
    return NULL;
}

static struct error *read_maps(struct import *import)
{
    CLEANUP(reader_deinit)
    struct map_reader reader = {import, .lines.import = import, .stack.import = import};

    for (struct slice line; lines_next(&reader.lines, &line);)
        if (line.size > 0)
            TRY(take_line(&reader, line));
    if (reader.first_line)
        import_ends_early(
            import, "it ends in line %" PRIu64 ", and the entry from line %" PRIu64 " is left out",
            reader.lines.number, reader.first_line);
    lines_finish(&reader.lines);
    return NULL;
}

static enum fit recognise(struct slice start)
{
    struct slice preview = lines_preview(start);
    bool is_in_entry = false;
    enum fit fit = FIT_NONE;
    struct slice map;
    uint64_t count;

    for (struct slice line; lines_preview_next(&preview, &line);) {
        if (line.size == 0)
            continue;
        if (is_in_entry && is_frame(line))
            return FIT_CERTAIN;
        is_in_entry = cut_opening(&line, &map) || (is_in_entry && *line.text == ',');
        if (is_in_entry && cut_closing(&line, &count))
            fit = FIT_LIKELY;
        is_in_entry &= line.size == 0 || slice_ends_with(line, ",");
    }
    return fit;
}

const struct importer importer_bpftrace = {"bpftrace maps", recognise, read_maps};
