#include "unwind/source.h"

#include "arch/code.h"

enum {
    CODE_RADIUS = 16 * 1024,
    LONGEST_CALL = 16,
    /* How far past the entry point its code may reach. */
    ENTRY_CODE_SIZE = 128,
};

void unwind_source_init(struct unwind_source *source, uint32_t number, struct elf_file *file)
{
    *source = (struct unwind_source){number, elf_file_retain(file), frame_info_open(file)};
}

void unwind_source_deinit(struct unwind_source *source)
{
    frame_info_close(source->frames);
    elf_file_release(source->file);
    *source = (struct unwind_source){0};
}

/* Passes on the rules for one range of addresses, as file offsets. */
struct clip {
    uint64_t start;
    uint64_t end;
    uint64_t start_offset;
    uint64_t floor; /* entries of a damaged file may overlap */
    rule_sink *sink;
    void *context;
};

static void pass_clipped(void *context, uint64_t address, const struct unwind_rule *rule)
{
    struct clip *clip = context;

    if (address >= clip->end)
        return;
    if (address > clip->floor)
        clip->floor = address;
    clip->sink(clip->context, clip->floor - clip->start + clip->start_offset, rule);
}

static void compile_range(struct unwind_source *source, struct clip *clip,
                          const struct unwind_rule *between_entries)
{
    struct frame_entry entry;

    for (uint64_t address = clip->start;
         address < clip->end && frame_info_find_from(source->frames, address, &entry);
         address = entry.end) {
        cfi_compile(&entry, pass_clipped, clip);
        pass_clipped(clip, entry.end, between_entries);
    }
}

void unwind_source_compile(struct unwind_source *source, uint64_t start, uint64_t end,
                           rule_sink *sink, void *context)
{
    bool is_go = elf_file_section(source->file, ".note.go.buildid") ||
                 elf_file_section(source->file, ".go.buildinfo");
    struct unwind_rule between_entries = {.kind = is_go ? RULE_FRAME_LIST : RULE_NO_INFO};
    uint64_t done = start;

    sink(context, start, &between_entries);
    VECTOR_EACH (segment, &source->file->segments) {
        uint64_t segment_end = segment->offset + segment->file_size;
        uint64_t from = segment->offset > done ? segment->offset : done;
        uint64_t to = segment_end < end ? segment_end : end;
        uint64_t address = from - segment->offset + segment->address;

        if (segment->type != PT_LOAD || !(segment->flags & PF_X) || from >= to)
            continue;
        compile_range(source,
                      &(struct clip){address, address + (to - from), from, address, sink, context},
                      &between_entries);
        done = to;
    }
}

/* Here, code is addressed by its file offsets. It is empty if it cannot be read. */
static struct code load_code(const struct elf_file *file, uint64_t start, uint64_t end,
                             struct buffer *bytes)
{
    elf_file_load(file, start, (end < file->size ? end : file->size) - start, bytes);
    return (struct code){bytes->data, bytes->size, start};
}

static bool is_entry_code(const struct elf_file *file, const struct code *code, uint64_t offset)
{
    uint64_t entry;

    if (!file->entry || !elf_file_offset_of(file, file->entry, &entry) ||
        offset - entry >= ENTRY_CODE_SIZE)
        return false;
    /* Old linkers point a library's entry at whatever comes first, so the code has to agree. */
    return offset == entry && elf_file_segment(file, PT_INTERP) ? true
                                                                : code_is_entry_point(code, entry);
}

static struct saved_location location_of_slot(int32_t slot)
{
    if (slot == FRAME_SHAPE_NOT_SAVED)
        return (struct saved_location){.kind = LOCATION_SAME};
    if (slot != (int16_t)slot)
        return (struct saved_location){.kind = LOCATION_UNKNOWN};
    return (struct saved_location){.kind = LOCATION_AT_CFA, .offset = (int16_t)slot};
}

/* The start-up code that follows an entry point with tables of its own is ordinary functions. */
static bool entry_has_tables(struct unwind_source *source)
{
    struct frame_entry entry;

    return frame_info_find(source->frames, source->file->entry, &entry);
}

/* The file offsets of the function around `offset`. */
static bool find_function(struct unwind_source *source, uint64_t offset, uint64_t *start,
                          uint64_t *end)
{
    struct frame_entry entry;
    uint64_t address;

    if (!elf_file_address_of(source->file, offset, &address) ||
        !frame_info_find(source->frames, address, &entry))
        return false;
    *start = offset - (address - entry.start);
    *end = offset + (entry.end - address);
    return true;
}

/* makecontext has a coroutine return to the start of a function that never called it. */
static bool is_planted_return(struct unwind_source *source, const struct code *code,
                              uint64_t offset)
{
    uint64_t start;
    uint64_t end;

    return find_function(source, offset, &start, &end) && start == offset &&
           !code_follows_call(code, offset, &end);
}

struct unwind_rule unwind_source_infer(struct unwind_source *source, uint64_t offset,
                                       bool is_return_address)
{
    SCOPED_BUFFER(bytes);
    struct code code = load_code(source->file, offset > CODE_RADIUS ? offset - CODE_RADIUS : 0,
                                 offset + CODE_RADIUS, &bytes);
    struct frame_shape shape;

    if (code_is_signal_return(&code, offset))
        return (struct unwind_rule){.kind = RULE_SIGNAL};
    if (is_entry_code(source->file, &code, offset) && !entry_has_tables(source))
        return (struct unwind_rule){.kind = RULE_ROOT};
    if (is_return_address && is_planted_return(source, &code, offset))
        return (struct unwind_rule){.kind = RULE_ROOT, .is_inferred = true};
    if (!code_infer_frame(&code, offset, &shape))
        return (struct unwind_rule){.kind = RULE_GUESSED};
    return (struct unwind_rule){
        .kind = code_is_at_clone(&code, offset) ? RULE_CLONE : RULE_PLAIN,
        .cfa_register = shape.base_register,
        .is_inferred = true,
        .cfa_offset = shape.offset,
        .saved[SAVED_PC] = location_of_slot(shape.return_address_slot),
        .saved[SAVED_FP] = location_of_slot(shape.fp_slot),
        .saved[SAVED_SPARE] = location_of_slot(shape.spare_slot),
    };
}

bool unwind_source_has_call(struct unwind_source *source, uint64_t return_offset,
                            uint64_t callee_offset)
{
    SCOPED_BUFFER(bytes);
    struct code code = load_code(source->file, return_offset - LONGEST_CALL, return_offset, &bytes);
    uint64_t target;
    uint64_t callee_start;
    uint64_t callee_end;
    uint64_t target_start;
    uint64_t target_end;

    if (!code_follows_call(&code, return_offset, &target))
        return false;
    if (!target || !callee_offset ||
        !find_function(source, callee_offset, &callee_start, &callee_end) ||
        !find_function(source, target, &target_start, &target_end) || target != target_start ||
        target == callee_start)
        return true;
    code = load_code(source->file, target_start,
                     target_end - target_start < CODE_RADIUS ? target_end : target + CODE_RADIUS,
                     &bytes);
    return code_jumps_into(&code, callee_start, callee_end);
}
