/* A libFuzzer target for unwinding. An ELF file's tables are compiled to rules, and a step is taken
 * by each, with the file's bytes as the stack. Any other input is machine code, of the instruction
 * set that its first letter names. */
#include "in_place.h"
#include "support.h"

#include "arch/aarch32.h"
#include "arch/code_scan.h"
#include "arch/flow_frame.h"
#include "arch/landmarks.h"
#include "arch/plt_stub.h"
#include "unwind/exidx.h"
#include "unwind/source.h"
#include "unwind/step.h"

enum {
    ADDRESS_COUNT = 6,
    CODE_ADDRESS = 0x1000,
};

struct subject {
    struct unwind_source source;
    const uint8_t *data;
    size_t size;
};

static int unwind_read(void *memory, __u64 address, __u64 *word)
{
    const struct subject *subject = memory;

    if (address > subject->size - sizeof(*word))
        return false;
    memcpy(word, subject->data + address, sizeof(*word));
    return true;
}

static void step_by(void *subject, uint64_t address, const struct unwind_rule *rule)
{
    struct unwind_state state = {.pc = address};

    for (size_t i = 0; i < COUNT_OF(state.registers); i++)
        state.registers[i] = 256 + 8 * i;
    unwind_begin(&state);
    if (unwind_step(&state, subject, rule) == STEP_MOVED)
        unwind_step(&state, subject, rule);
}

static void unwind_at(void *context, uint64_t address)
{
    struct subject *subject = context;
    struct unwind_source *source = &subject->source;
    struct exception_code code;
    struct frame_shape shape;
    uint64_t offset;

    if (exception_index_find(&source->exceptions, source->file, address, &code))
        exidx_frame_shape(&code, &shape);
    if (!elf_file_offset_of(source->file, address, &offset))
        return;

    struct unwind_rule rule = unwind_source_infer(source, offset, address % 2);

    step_by(subject, offset, &rule);
    unwind_source_has_call(source, offset, offset / 2);
    unwind_source_find_go_between(source, offset, offset / 2);
}

static void read_tables(const uint8_t *data, size_t size)
{
    struct subject subject = {.data = data, .size = size};
    struct elf_file *file;

    if (failed(elf_file_from_memory(data, size, &file)))
        return;
    unwind_source_init(&subject.source, 1, file);
    unwind_source_compile(&subject.source, 0, size, step_by, &subject);
    each_code_address(file, ADDRESS_COUNT, unwind_at, &subject);
    unwind_source_deinit(&subject.source);
    elf_file_release(file);
}

static void ignore_address(void *context, uint64_t address)
{
    (void)context;
    (void)address;
}

static void ignore_exit(void *context, uint64_t address, bool is_return)
{
    (void)is_return;
    ignore_address(context, address);
}

static void read_own_code(const uint8_t *data, size_t size)
{
    struct code code = {data, size, CODE_ADDRESS, false};
    uint64_t middle = CODE_ADDRESS + size / 2, target;
    struct frame_shape shape;

    code_infer_frame(&code, CODE_ADDRESS, false, &shape);
    code_infer_frame(&code, middle, true, &shape);
    code_entry_size(&code, CODE_ADDRESS);
    code_is_signal_return(&code, middle);
    code_is_at_clone(&code, middle);
    code_is_thread_start(&code, middle);
    code_follows_call(&code, middle, &target);
    code_jumps_into(&code, 0, CODE_ADDRESS);
    code_check_boundary(&code, middle);
    code_each_address_taken(&code, size % 2, ignore_address, NULL);
    code_each_exit(&code, ignore_exit, NULL);
}

static void read_arm_code(const struct instruction_set *set, const uint8_t *data, size_t size)
{
    struct code code = {data, size, CODE_ADDRESS, size % 2};
    uint64_t middle = CODE_ADDRESS + size / 2 / set->alignment * set->alignment, target;
    struct frame_shape shape;

    flow_infer_frame(set, &code, CODE_ADDRESS, false, &shape);
    flow_infer_frame(set, &code, middle, size % 2, &shape);
    landmark_entry_size(set, &code, CODE_ADDRESS);
    landmark_is_signal_return(set, &code, middle);
    landmark_is_at_clone(set, &code, middle);
    landmark_is_thread_start(set, &code, middle);
    landmark_follows_call(set, &code, middle, &target);
    landmark_jumps_into(set, &code, 0, CODE_ADDRESS);
    aarch32_guess_set(&code, middle);
}

static void read_a64(const uint8_t *data, size_t size)
{
    read_arm_code(&a64_instructions, data, size);
}

static void read_a32(const uint8_t *data, size_t size)
{
    read_arm_code(&a32_instructions, data, size);
}

static void read_thumb(const uint8_t *data, size_t size)
{
    read_arm_code(&thumb_instructions, data, size);
}

static void read_stub(const uint8_t *data, size_t size)
{
    static const uint16_t MACHINES[] = {EM_X86_64, EM_386, EM_AARCH64, EM_ARM};
    struct plt_stub stub;

    for (size_t i = 0; i < COUNT_OF(MACHINES); i++)
        plt_stub_decode(MACHINES[i], &(struct code){data, size, CODE_ADDRESS, size % 2}, &stub);
}

static void read_exception_code(const uint8_t *data, size_t size)
{
    struct exception_code code = {.size = MIN(size, sizeof(code.bytes))};
    struct frame_shape shape;

    memcpy(code.bytes, data, code.size);
    exidx_frame_shape(&code, &shape);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzzed_reader READERS[] = {
        {'x', read_own_code}, {'A', read_a64},  {'a', read_a32},
        {'t', read_thumb},    {'p', read_stub}, {'e', read_exception_code},
    };

    if (size && data[0] == ELFMAG0)
        read_tables(data, size);
    run_chosen_reader(READERS, COUNT_OF(READERS), data, size);
    return 0;
}
