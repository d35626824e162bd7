#include "unwind/source.h"

#include "arch/code.h"
#include "unwind/exidx.h"
#include "unwind/state.h"

enum {
    CODE_RADIUS = 16 * 1024,
    WIDE_RADIUS = 128 * 1024,
    EXPORTS_LIMIT = 16 * 1024 * 1024,
    LONGEST_CALL = 16,
    SIGNAL_RETURN_SIZE = 8,
    X86_CALL = 0xe8,
    X86_CALL_SIZE = 5,
};

void unwind_source_init(struct unwind_source *source, uint32_t number, struct elf_file *file)
{
    *source = (struct unwind_source){
        .number = number, .file = elf_file_retain(file), .frames = frame_info_open(file)};
    if (!ARCH_HAS_THUMB && go_table_is_expected(file)) {
        source->go_cache = section_cache_new();
        source->go = go_table_open(source->go_cache, file);
    }
}

void unwind_source_deinit(struct unwind_source *source)
{
    go_table_close(source->go);
    if (source->go_cache)
        section_cache_free(source->go_cache);
    frame_info_close(source->frames);
    exception_index_deinit(&source->exceptions);
    elf_file_release(source->file);
    *source = (struct unwind_source){0};
}

/* Here, code is addressed by its file offsets. It is empty if it cannot be read. */
static struct code load_code(const struct elf_file *file, uint64_t start, uint64_t end,
                             struct buffer *bytes)
{
    elf_file_load(file, start, (end < file->size ? end : file->size) - start, bytes);
    return (struct code){bytes->data, bytes->size, start, file->big_endian};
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

/* musl has no padding before its signal trampoline on Arm, so a handler seems to return to the last
 * byte of the function before. No instruction starts there, so that byte can do without a rule. */
static uint64_t end_of_rules(struct unwind_source *source, const struct frame_entry *entry)
{
    SCOPED_BUFFER(bytes);
    uint64_t offset;

    if (!ARCH_HAS_LINK_REGISTER || !elf_file_offset_of(source->file, entry->end, &offset))
        return entry->end;

    struct code code = load_code(source->file, offset, offset + SIGNAL_RETURN_SIZE, &bytes);

    return entry->end - code_is_signal_return(&code, offset);
}

static void compile_range(struct unwind_source *source, struct clip *clip, uint64_t start,
                          const struct unwind_rule *between_entries)
{
    struct frame_entry entry;

    for (uint64_t address = start;
         address < clip->end && frame_info_find_from(source->frames, address, &entry);
         address = entry.end) {
        cfi_compile(&entry, pass_clipped, clip);
        pass_clipped(clip, end_of_rules(source, &entry), between_entries);
    }
}

/* Go's own functions are all together, with any that were written in C before and after them. */
static void compile_with_go(struct unwind_source *source, struct clip *clip,
                            const struct unwind_rule *between_entries)
{
    uint64_t end = clip->end;
    uint64_t go_start;
    uint64_t go_end;

    go_table_range(source->go, &go_start, &go_end);
    clip->end = go_start < end ? go_start : end;
    compile_range(source, clip, clip->start, between_entries);
    clip->end = go_end < end ? go_end : end;
    go_rules_compile(source->go, source->file, go_start > clip->start ? go_start : clip->start,
                     clip->end, pass_clipped, clip);
    clip->end = end;
    pass_clipped(clip, go_end, between_entries);
    compile_range(source, clip, go_end > clip->start ? go_end : clip->start, between_entries);
}

void unwind_source_compile(struct unwind_source *source, uint64_t start, uint64_t end,
                           rule_sink *sink, void *context)
{
    struct unwind_rule between_entries = {
        .kind = unwind_source_lacks_go_table(source) ? RULE_FRAME_LIST : RULE_NO_INFO};
    uint64_t done = start;

    sink(context, start, &between_entries);
    if (ARCH_HAS_THUMB)
        return;
    VECTOR_EACH (segment, &source->file->segments) {
        uint64_t segment_end = segment->offset + segment->file_size;
        uint64_t from = segment->offset > done ? segment->offset : done;
        uint64_t to = segment_end < end ? segment_end : end;
        uint64_t address = from - segment->offset + segment->address;

        if (segment->type != PT_LOAD || !(segment->flags & PF_X) || from >= to)
            continue;

        struct clip clip = {address, address + (to - from), from, address, sink, context};

        if (source->go)
            compile_with_go(source, &clip, &between_entries);
        else
            compile_range(source, &clip, address, &between_entries);
        done = to;
    }
}

static bool is_entry_code(const struct elf_file *file, const struct code *code, uint64_t offset)
{
    uint64_t entry;

    if (!file->entry || !elf_file_offset_of(file, file->entry, &entry) || offset < entry)
        return false;
    /* Old linkers point a library's entry at whatever comes first, so the code has to agree. */
    return (offset == entry && elf_file_segment(file, PT_INTERP)) ||
           offset - entry < code_entry_size(code, entry);
}

static struct saved_location location_of_slot(const struct frame_shape *shape, int32_t slot)
{
    if (slot == FRAME_SHAPE_NOT_SAVED)
        return (struct saved_location){.kind = LOCATION_SAME};
    if (slot == FRAME_SHAPE_LOST)
        return (struct saved_location){.kind = LOCATION_UNKNOWN};
    return location_in_frame(slot, shape->base_register, shape->offset);
}

/* The start-up code that follows an entry point with tables of its own is ordinary functions. */
static bool entry_has_tables(struct unwind_source *source)
{
    struct frame_entry entry;

    return !ARCH_HAS_THUMB && frame_info_find(source->frames, source->file->entry, &entry);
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

static struct unwind_rule rule_of_shape(const struct frame_shape *shape)
{
    struct unwind_rule rule = {
        .kind = RULE_PLAIN,
        .cfa_register = shape->base_register,
        .is_inferred = true,
        .cfa_offset = shape->offset,
        .saved[SAVED_PC] = location_of_slot(shape, shape->return_address_slot),
        .saved[SAVED_FP] = location_of_slot(shape, shape->fp_slot),
        .saved[SAVED_SPARE] = location_of_slot(shape, shape->spare_slot),
    };

    if (shape->return_address_slot == FRAME_SHAPE_NOT_SAVED)
        rule.saved[SAVED_PC] = (struct saved_location){LOCATION_IN_REGISTER, ARCH_LINK, 0};
    return rule;
}

struct wanted_rule {
    uint64_t address;
    struct unwind_rule *rule;
};

static void keep_if_wanted(void *context, uint64_t address, const struct unwind_rule *rule)
{
    const struct wanted_rule *wanted = context;

    if (address <= wanted->address)
        *wanted->rule = *rule;
}

static bool find_in_frame_info(struct unwind_source *source, uint64_t address,
                               bool is_return_address, struct unwind_rule *rule)
{
    struct frame_entry entry;

    if (!frame_info_find(source->frames, address, &entry))
        return false;
    cfi_compile(&entry, keep_if_wanted, &(struct wanted_rule){address, rule});

    const struct saved_location *pc = &rule->saved[SAVED_PC];

    /* A call has overwritten the link register, whatever the table says. */
    return rule->kind != RULE_UNSUPPORTED &&
           !(is_return_address && pc->kind == LOCATION_IN_REGISTER && pc->base == ARCH_LINK);
}

static bool find_in_exception_index(struct unwind_source *source, uint64_t address,
                                    bool is_return_address, struct unwind_rule *rule)
{
    struct exception_code code;
    struct frame_shape shape;

    if (!exception_index_find(&source->exceptions, source->file, address, &code) ||
        !exidx_frame_shape(&code, &shape))
        return false;
    *rule = rule_of_shape(&shape);
    /* Assembly often has an empty entry, whatever it pushes. */
    return !is_return_address || shape.return_address_slot != FRAME_SHAPE_NOT_SAVED;
}

/* 32-bit Arm's tables are made for exceptions, so they are exact at calls. Between calls they may
 * leave out epilogues, and the exception index has no prologues either. */
static bool find_in_arm_tables(struct unwind_source *source, uint64_t offset,
                               bool is_return_address, enum shape_trust rival,
                               struct unwind_rule *rule)
{
    uint64_t address;

    if (!ARCH_HAS_THUMB || rival == SHAPE_CERTAIN ||
        !elf_file_address_of(source->file, offset, &address))
        return false;
    return find_in_frame_info(source, address, is_return_address, rule) ||
           (rival == SHAPE_DOUBTFUL &&
            find_in_exception_index(source, address, is_return_address, rule));
}

static struct code load_around(const struct elf_file *file, uint64_t offset, uint64_t radius,
                               struct buffer *bytes)
{
    return load_code(file, offset > radius ? (offset - radius) & ~UINT64_C(3) : 0, offset + radius,
                     bytes);
}

static bool infer_shape(const struct elf_file *file, const struct code *code, uint64_t pc,
                        bool is_return_address, struct frame_shape *shape)
{
    SCOPED_BUFFER(bytes);
    bool has_shape = code_infer_frame(code, pc, is_return_address, shape);

    if (!ARCH_HAS_LINK_REGISTER || (has_shape && shape->trust != SHAPE_DOUBTFUL))
        return has_shape;

    /* The prologue of a very long function may be out of sight. */
    struct code more = load_around(file, pc, WIDE_RADIUS, &bytes);

    return code_infer_frame(&more, pc, is_return_address, shape);
}

/* `inside` is within the instruction that the frame is at. */
static struct unwind_rule infer_ordinary(struct unwind_source *source, const struct code *code,
                                         uint64_t pc, uint64_t inside, bool is_return_address)
{
    struct unwind_rule rule = {0};
    struct frame_shape shape;

    if (is_return_address && find_in_arm_tables(source, inside, true, SHAPE_DOUBTFUL, &rule))
        return rule;

    bool has_shape = infer_shape(source->file, code, pc, is_return_address, &shape);

    if (is_return_address && (!has_shape || shape.trust == SHAPE_DOUBTFUL) &&
        code_exits_with_result(code, pc))
        return (struct unwind_rule){.kind = RULE_ROOT};
    if (is_return_address ||
        !find_in_arm_tables(source, inside, false, has_shape ? shape.trust : SHAPE_DOUBTFUL, &rule))
        rule = has_shape ? rule_of_shape(&shape) : (struct unwind_rule){.kind = RULE_GUESSED};
    if (rule.kind == RULE_PLAIN && code_is_at_clone(code, pc))
        rule.kind = RULE_CLONE;
    return rule;
}

static bool has_v8(struct unwind_source *source)
{
    static const char prefix[] = "_ZN2v87Isolate";
    const struct elf_section *names = elf_file_section(source->file, ".dynstr");
    SCOPED_BUFFER(bytes);

    if (!source->has_sought_v8)
        source->has_v8 = names && names->size && names->size < EXPORTS_LIMIT &&
                         elf_file_load(source->file, names->offset, names->size, &bytes) &&
                         memmem(bytes.data, bytes.size, prefix, sizeof(prefix) - 1);
    source->has_sought_v8 = true;
    return source->has_v8;
}

/* V8's built-in functions are generated code that was linked in: one long stretch with no tables.
 * They jump through registers and pop their callers' arguments, which misleads inference. */
static bool is_built_into_v8(struct unwind_source *source, uint64_t offset)
{
    struct frame_entry next;
    uint64_t address;

    if (ARCH_HAS_THUMB || !elf_file_address_of(source->file, offset, &address) ||
        address < WIDE_RADIUS || !frame_info_find_from(source->frames, address, &next))
        return false;
    return (next.start > address + WIDE_RADIUS ||
            (frame_info_find_from(source->frames, address - WIDE_RADIUS, &next) &&
             next.start > address)) &&
           has_v8(source);
}

struct unwind_rule unwind_source_infer(struct unwind_source *source, uint64_t offset,
                                       bool is_return_address)
{
    SCOPED_BUFFER(bytes);
    struct code code = load_around(source->file, offset, CODE_RADIUS, &bytes);
    uint64_t pc = is_return_address ? offset : code_with_mode(&code, offset);
    uint64_t inside = is_return_address && ARCH_HAS_LINK_REGISTER ? pc - RETURN_STEP : pc;
    uint64_t target;

    if (is_built_into_v8(source, offset))
        return (struct unwind_rule){.kind = RULE_GUESSED};
    if (code_is_signal_return(&code, pc))
        return (struct unwind_rule){.kind = RULE_SIGNAL};
    if (is_return_address && ARCH_HAS_LINK_REGISTER && !code_follows_call(&code, pc, &target) &&
        !is_planted_return(source, &code, pc))
        return (struct unwind_rule){.kind = RULE_FALSE_RETURN};
    if ((is_entry_code(source->file, &code, inside) && !entry_has_tables(source)) ||
        code_is_thread_start(&code, pc))
        return (struct unwind_rule){.kind = RULE_ROOT};
    if (is_return_address && is_planted_return(source, &code, pc))
        return (struct unwind_rule){.kind = RULE_ROOT, .is_inferred = true};
    return infer_ordinary(source, &code, pc, inside, is_return_address);
}

/* Gives file offsets. */
static bool find_go_function(const struct unwind_source *source, uint64_t offset, uint64_t *start,
                             uint64_t *end)
{
    struct go_function function;
    uint64_t address;

    if (!source->go || !elf_file_address_of(source->file, offset, &address) ||
        !go_table_find(source->go, address, &function) || !function.frame_sizes)
        return false;
    *start = offset - (address - function.start);
    *end = offset + (function.next - address);
    return true;
}

bool unwind_source_is_go(const struct unwind_source *source, uint64_t offset)
{
    uint64_t start;
    uint64_t end;

    return find_go_function(source, offset, &start, &end);
}

uint64_t unwind_source_find_go_between(const struct unwind_source *source, uint64_t return_offset,
                                       uint64_t callee_offset)
{
    SCOPED_BUFFER(bytes);
    struct code code = load_code(source->file, return_offset - LONGEST_CALL, return_offset, &bytes);
    uint64_t found = 0;
    uint64_t callee;
    uint64_t target;
    uint64_t start;
    uint64_t end;

    if (!find_go_function(source, callee_offset, &callee, &end) ||
        !code_follows_call(&code, return_offset, &target) ||
        !find_go_function(source, target, &start, &end) || end - start > CODE_RADIUS)
        return 0;
    code = load_code(source->file, start, end, &bytes);
    for (uint64_t pc = start + X86_CALL_SIZE; pc <= start + code.size; pc++)
        if (code.bytes[pc - start - X86_CALL_SIZE] == X86_CALL &&
            code_follows_call(&code, pc, &target) && target == callee)
            found = found ? start : pc - 1;
    return found;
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
    if (!callee_offset)
        return true;
    if (!target || !find_function(source, callee_offset, &callee_start, &callee_end) ||
        !find_function(source, target, &target_start, &target_end) || target != target_start)
        return false;
    if (target == callee_start)
        return true;
    code = load_code(source->file, target_start,
                     target_end - target_start < CODE_RADIUS ? target_end : target + CODE_RADIUS,
                     &bytes);
    return code_jumps_into(&code, callee_start, callee_end);
}
