/* The back end, the linker and the loader against the running kernel. */
#include "ebpf_random.h"
#include "ebpf_support.h"

#include "ebpf/load.h"

#include <bpf/bpf.h>
#include <unistd.h>

extern const char test_library[], test_library_end[];

struct kernel {
    struct ebpf_library *library;
    int map_fd; /* an array with one value, of MEMORY_SIZE bytes */
};

static int set_up(void **state)
{
    struct kernel *kernel = xcalloc(1, sizeof(*kernel));

    *state = kernel;
    kernel->map_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, MEMORY_SIZE, 1, NULL);
    return failed(
        ebpf_library_open(test_library, test_library_end - test_library, &kernel->library));
}

static int tear_down(void **state)
{
    struct kernel *kernel = *state;

    if (kernel->map_fd >= 0)
        close(kernel->map_fd);
    ebpf_library_close(kernel->library);
    free(kernel);
    return 0;
}

static const struct kernel *require_bpf(void **state)
{
    const struct kernel *kernel = *state;

    if (geteuid() != 0 || kernel->map_fd < 0) {
        print_message("loading BPF programs needs root\n");
        skip();
    }
    return kernel;
}

static struct error *load(const struct kernel *kernel, struct build *build, uint32_t *origin,
                          int *fd)
{
    struct ebpf_load_request request = {.code = &build->code,
                                        .name = "test:program",
                                        .license = "GPL",
                                        .hook.type = BPF_PROG_TYPE_RAW_TRACEPOINT,
                                        .map_fds = &kernel->map_fd,
                                        .library = kernel->library};
    struct ebpf_verdict verdict;

    assemble(build);

    struct error *error = ebpf_load(&request, &verdict, fd);

    *origin = verdict.origin;
    buffer_deinit(&verdict.log);
    return error;
}

static uint32_t run(const struct kernel *kernel, struct build *build, void *memory)
{
    const uint64_t context = 0;
    struct bpf_test_run_opts options = {
        .sz = sizeof(options), .ctx_in = &context, .ctx_size_in = sizeof(context)};
    const uint32_t key = 0;
    uint32_t origin;
    int fd;

    assert_no_error(load(kernel, build, &origin, &fd));
    assert_int_equal(bpf_map_update_elem(kernel->map_fd, &key, memory, 0), 0);
    assert_int_equal(bpf_prog_test_run_opts(fd, &options), 0);
    assert_int_equal(bpf_map_lookup_elem(kernel->map_fd, &key, memory), 0);
    close(fd);
    return options.retval;
}

static void check_random_program(const struct kernel *kernel, uint64_t seed, unsigned length,
                                 unsigned depth)
{
    CLEANUP(random_program_deinit) struct random_program program;
    SCOPED_BUILD(build);
    uint8_t expected[MEMORY_SIZE], actual[MEMORY_SIZE];

    generate_program(&program, seed, length, depth);
    build_steps(&program, build.entry);
    fill_memory(seed, expected);
    fill_memory(seed, actual);
    run_steps(&program, expected);
    run(kernel, &build, actual);
    if (memcmp(expected, actual, MEMORY_SIZE) != 0)
        fail_msg("seed %llu gives a wrong result", (unsigned long long)seed);
}

static void random_programs_verify_and_compute_what_their_steps_say(void **state)
{
    const struct kernel *kernel = require_bpf(state);

    for (uint64_t seed = 0; seed < seed_count(100); seed++)
        check_random_program(kernel, seed, 1 + seed % 30, 1);
}

static void loop_longer_than_16_bits_verifies(void **state)
{
    const struct kernel *kernel = require_bpf(state);
    SCOPED_BUILD(build);
    struct ir_function *f = build.entry;
    ir_value round = ir_variable(f), one = ir_constant(f, 1), memory = ir_map_value(f, 0, 0);
    ir_label top = ir_label_new(f), end = ir_label_new(f);
    uint64_t words[MEMORY_SIZE / 8] = {0};

    ir_place(f, top);
    ir_branch(f, IR_EQUAL, round, ir_constant(f, 2), end);
    for (int i = 0; i < 12000; i++)
        ir_store(f, 8, memory, 0, ir_binary(f, IR_ADD, ir_load(f, 8, memory, 0), one));
    ir_assign(f, round, ir_binary(f, IR_ADD, round, one));
    ir_jump(f, top);
    ir_place(f, end);
    run(kernel, &build, words);
    assert_int_equal(words[0], 24000);
}

static void pointer_as_a_number_allows_any_arithmetic(void **state)
{
    const struct kernel *kernel = require_bpf(state);
    SCOPED_BUILD(build);
    struct ir_function *f = build.entry;
    ir_value odd = ir_as_number(f, ir_map_value(f, 0, 3));
    uint8_t memory[MEMORY_SIZE] = {0};

    ir_return(f, ir_binary(f, IR_AND, odd, ir_constant(f, 7)));
    assert_int_equal(run(kernel, &build, memory), 3);
}

static void bounds_checked_while_spilled_are_not_forgotten(void **state)
{
    const struct kernel *kernel = require_bpf(state);
    SCOPED_BUILD(build);
    struct ir_function *f = build.entry;
    ir_value memory = ir_map_value(f, 0, 0), sum = ir_constant(f, 0), indexes[16];
    ir_label end = ir_label_new(f);
    uint64_t words[MEMORY_SIZE / 8] = {0};

    for (int i = 0; i < 16; i++) {
        words[i] = 8 * (uint64_t)i;
        indexes[i] = ir_load(f, 8, memory, 8 * i);
    }
    for (int i = 0; i < 16; i++)
        ir_branch(f, IR_ABOVE, indexes[i], ir_constant(f, 200), end);
    for (int i = 0; i < 16; i++)
        sum = ir_binary(f, IR_ADD, sum, ir_load(f, 1, ir_binary(f, IR_ADD, memory, indexes[i]), 0));
    ir_return(f, sum);
    ir_place(f, end);
    assert_int_equal(run(kernel, &build, words), 8 * 120);
}

static void callback_shares_its_callers_frame(void **state)
{
    const struct kernel *kernel = require_bpf(state);
    SCOPED_BUILD(build);
    struct ir_function *f = build.entry, *body = ir_function_new(build.program, "loop body");
    ir_value sum = ir_binary(f, IR_ADD, ir_frame(f), ir_constant(f, -8));
    uint8_t memory[MEMORY_SIZE] = {0};

    ir_store(body, 8, ir_parameter(body, 1), 0,
             ir_binary(body, IR_ADD, ir_load(body, 8, ir_parameter(body, 1), 0),
                       ir_extend(body, ir_parameter(body, 0), 4, false)));
    ir_reserve_frame(f, 8);
    ir_store(f, 8, sum, 0, ir_load(f, 8, ir_map_value(f, 0, 0), 0));
    IR_HELPER(f, loop, ir_constant(f, 10), ir_callback(f, body), sum, ir_constant(f, 0));
    ir_return(f, ir_load(f, 8, sum, 0));
    assert_int_equal(run(kernel, &build, memory), 45);
}

static void library_brings_its_callees_maps_and_data(void **state)
{
    const struct kernel *kernel = require_bpf(state);
    SCOPED_BUILD(build);
    struct ir_function *f = build.entry;
    struct ir_arguments arguments = {{ir_parameter(f, 0), ir_constant(f, 10)}};
    uint64_t words[MEMORY_SIZE / 8] = {1000, 7};

    ebpf_library_bind_map(kernel->library, "totals", kernel->map_fd);
    ebpf_library_bind_map(kernel->library, ".data", kernel->map_fd);
    ir_return(f, ir_call_library(f, "use_everything", arguments));
    assert_int_equal(run(kernel, &build, words), 45 + 1000 - 7);
}

/* Returns the origin. */
static uint32_t assert_refused(const struct kernel *kernel, struct build *build, const char *words)
{
    uint32_t origin;
    int fd;
    struct error *error = load(kernel, build, &origin, &fd);

    if (!error || !strstr(error->message, words) || strchr(error->message, '\n'))
        fail_msg("expected \"%s\", not \"%s\"", words, error ? error->message : "");
    error_free(error);
    return origin;
}

static void missing_function_or_map_is_named(void **state)
{
    SCOPED_BUILD(function);
    SCOPED_BUILD(map);

    ir_call_library(function.entry, "absent", (struct ir_arguments){0});
    assert_refused(*state, &function, "no function absent");
    ir_call_library(map.entry, "use_unbound_map", (struct ir_arguments){0});
    assert_refused(*state, &map, "map unbound");
}

static void rejection_gives_its_reason_and_origin(void **state)
{
    const struct kernel *kernel = require_bpf(state);
    SCOPED_BUILD(build);
    struct ir_function *f = build.entry;

    ir_set_origin(f, 11);

    ir_value number = ir_load(f, 8, ir_map_value(f, 0, 0), 0);

    ir_set_origin(f, 22);
    ir_store(f, 8, number, 0, number);
    ir_set_origin(f, 33);
    assert_int_equal(assert_refused(kernel, &build, "invalid mem access"), 22);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_verify_and_compute_what_their_steps_say),
        cmocka_unit_test(loop_longer_than_16_bits_verifies),
        cmocka_unit_test(pointer_as_a_number_allows_any_arithmetic),
        cmocka_unit_test(bounds_checked_while_spilled_are_not_forgotten),
        cmocka_unit_test(callback_shares_its_callers_frame),
        cmocka_unit_test(library_brings_its_callees_maps_and_data),
        cmocka_unit_test(missing_function_or_map_is_named),
        cmocka_unit_test(rejection_gives_its_reason_and_origin),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
