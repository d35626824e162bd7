#include "arch/code_scan.h"
#include "probe/pattern.h"
#include "probe/registers.h"
#include "probe/tracepoint_format.h"
#include "probe/usdt_operand.h"

/* clang-format off */
#include <setjmp.h>
#include <cmocka.h>
/* clang-format on */
#include <sys/user.h>

#define REGISTER(name) ((int32_t)offsetof(struct user_regs_struct, name))

static void a_star_matches_any_run_and_nothing_else_is_special(void **state)
{
    (void)state;
    assert_true(pattern_matches("vfs_*", "vfs_"));
    assert_true(pattern_matches("*read*", "read"));
    assert_true(pattern_matches("sys_*_open", "sys_enter_mq_open"));
    assert_true(pattern_matches("*ab", "aab"));
    assert_true(pattern_matches("operator[]", "operator[]"));
    assert_false(pattern_matches("sys_*_open", "sys_enter_openat"));
    assert_false(pattern_matches("rea?", "read"));
    assert_false(pattern_matches("ab*ba", "aba"));
    assert_false(pattern_matches("", "a"));
}

static void numbers_take_bases_exponents_and_units(void **state)
{
    const struct {
        const char *text;
        uint64_t value;
    } cases[] = {
        {"0", 0},
        {"99", 99},
        {"0x1e6", 0x1e6},
        {"010", 8},
        {"1e6", 1000000},
        {"1_000", 1000},
        {"250us", 250000},
        {"5ms", 5000000},
        {"2s", 2000000000},
        {"1m", 60000000000},
        {"0xffffffffffffffff", UINT64_MAX},
    };
    const char *refused[] = {
        "", "s", "0x", "-1", "1x", "1e", "2e19", "99999999999d", "18446744073709551616"};
    uint64_t value;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(pattern_parse_number(cases[i].text, &value));
        assert_int_equal(value, cases[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(pattern_parse_number(refused[i], &value));
}

static void a_plus_is_an_offset_only_before_a_number(void **state)
{
    SCOPED_ARENA(arena);
    struct function_place place = pattern_parse_place(&arena, "Sum::operator++0x10");

    (void)state;
    assert_string_equal(place.function, "Sum::operator+");
    assert_int_equal(place.offset, 16);
    place = pattern_parse_place(&arena, "Sum::operator+=");
    assert_string_equal(place.function, "Sum::operator+=");
    assert_false(place.has_offset);
    place = pattern_parse_place(&arena, "0x401000");
    assert_null(place.function);
    assert_int_equal(place.offset, 0x401000);
}

static const char FORMAT[] =
    "name: example\nID: 371\nformat:\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
    "\tfield:char comm[TASK_COMM_LEN];\toffset:8;\tsize:16;\tsigned:0;\n"
    "\tfield:pid_t pid;\toffset:24;\tsize:4;\tsigned:1;\n"
    "\tfield:__data_loc char[] path;\toffset:28;\tsize:4;\tsigned:0;\n"
    "\tfield:int dfd;\toffset:32;\tsize:8;\tsigned:0;\n"
    "\tfield:const char *const * argv;\toffset:40;\tsize:8;\tsigned:0;\n"
    "\tfield:__u8 saddr[sizeof(struct sockaddr_in6)];\toffset:48;\tsize:28;\tsigned:0;\n"
    "\tfield:unsigned long args[6];\toffset:80;\tsize:48;\tsigned:0;\n"
    "\tfield:struct unheard_of * thing;\toffset:128;\tsize:8;\tsigned:0;\n"
    "\nprint fmt: \"field:%d\", REC->pid\n";

static void a_format_file_gives_typed_fields_without_btf(void **state)
{
    SCOPED_ARENA(arena);
    struct tracepoint_format format;
    struct argument fields[8];

    (void)state;
    assert_true(tracepoint_format_parse(&arena, FORMAT, &format));
    assert_int_equal(format.id, 371);
    assert_int_equal(format.count, COUNT_OF(fields));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = format_field_argument(&arena, &format.fields[i], NULL, SPACE_USER);

    assert_string_equal(fields[0].name, "comm");
    assert_true(fields[0].type->kind == TYPE_STRING && fields[0].type->size == 16);
    assert_true(fields[1].offset == 24 && type_equal(fields[1].type, type_integer(4, true)));
    assert_string_equal(fields[2].name, "path");
    assert_true(fields[2].kind == OPERAND_RELATIVE && fields[2].type->space == SPACE_KERNEL);
    assert_int_equal(fields[2].type->element->size, 1);
    assert_int_equal(fields[3].type->size, 8);
    assert_string_equal(format.fields[4].declaration, "const char *const * argv");
    assert_int_equal(fields[4].type->element->element->size, 1);
    assert_int_equal(fields[4].type->element->space, SPACE_USER);
    assert_string_equal(fields[5].name, "saddr");
    assert_int_equal(fields[5].type->length, 28);
    assert_true(fields[6].type->length == 6 && fields[6].type->element->size == 8);
    assert_int_equal(fields[7].type->element->kind, TYPE_VOID);
}

static void a_damaged_format_file_is_refused(void **state)
{
    SCOPED_ARENA(arena);
    struct tracepoint_format format;

    (void)state;
    assert_false(tracepoint_format_parse(&arena, "", &format));
    assert_false(tracepoint_format_parse(&arena, "ID: 1\n\n\tfield:int a", &format));
    assert_false(tracepoint_format_parse(&arena, "ID: 1\n\n\tfield:int a;\tsize:4;", &format));
}

enum {
    PROBE_ADDRESS = 0x1100,
    TABLE_ADDRESS = 0x4020
};

static bool find_table(void *context, const char *name, uint64_t *address)
{
    (void)context;
    *address = TABLE_ADDRESS;
    return strcmp(name, "table.0") == 0;
}

static const struct operand_scope SCOPE = {PROBE_ADDRESS, find_table, NULL};

static void every_usdt_operand_form_is_located(void **state)
{
    const struct {
        const char *text;
        uint32_t size;
        bool is_signed;
        struct argument place;
    } cases[] = {
        {"8@%rdi", 8, false, {.offset = REGISTER(rdi)}},
        {"-4@%r13d", 4, true, {.offset = REGISTER(r13)}},
        {"2@%si", 2, false, {.offset = REGISTER(rsi)}},
        {"-1@%bpl", 1, true, {.offset = REGISTER(rbp)}},
        {"1@%ah", 1, false, {.offset = REGISTER(rax) + 1}},
        {"%rbx", 8, false, {.offset = REGISTER(rbx)}},
        {"8f@%rax", 8, false, {.offset = REGISTER(rax)}},
        {"-4@$-7", 4, true, {.kind = OPERAND_CONSTANT, .displacement = -7}},
        {"1@$-16", 1, false, {.kind = OPERAND_CONSTANT, .displacement = 240}},
        {"8@$table.0+8", 8, false, {.kind = OPERAND_CONSTANT, .displacement = TABLE_ADDRESS + 8}},
        {"8@(%rax)", 8, false, {.kind = OPERAND_MEMORY, .offset = REGISTER(rax)}},
        {"-2@-0x14(%rbp)",
         2,
         true,
         {.kind = OPERAND_MEMORY, .offset = REGISTER(rbp), .displacement = -20}},
        {"1@(%rax,%r9)",
         1,
         false,
         {.kind = OPERAND_MEMORY, .offset = REGISTER(rax), .index = REGISTER(r9), .scale = 1}},
        {"4f@8(%rsp,%rdx,4)",
         4,
         false,
         {.kind = OPERAND_MEMORY,
          .offset = REGISTER(rsp),
          .index = REGISTER(rdx),
          .scale = 4,
          .displacement = 8}},
        {"8@table.0(,%rcx,8)",
         8,
         false,
         {.kind = OPERAND_MEMORY,
          .offset = -1,
          .index = REGISTER(rcx),
          .scale = 8,
          .displacement = TABLE_ADDRESS}},
        {"8@4+table.0(%rip)",
         8,
         false,
         {.kind = OPERAND_MEMORY,
          .offset = REGISTER(rip),
          .displacement = TABLE_ADDRESS + 4 - PROBE_ADDRESS}},
        {"8@table.0-4(%rip)",
         8,
         false,
         {.kind = OPERAND_MEMORY,
          .offset = REGISTER(rip),
          .displacement = TABLE_ADDRESS - 4 - PROBE_ADDRESS}},
        {"8f@%xmm0", 8, false, {.kind = OPERAND_MISSING}},
    };
    SCOPED_ARENA(arena);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct argument *wanted = &cases[i].place;
        const char *operands = arena_printf(&arena, "8@%%rax %s 8@$1", cases[i].text);
        struct argument found;

        if (failed(usdt_parse_operand(&arena, operands, 1, &SCOPE, &found)) ||
            found.kind != wanted->kind || found.type->size != cases[i].size ||
            found.type->is_signed != cases[i].is_signed)
            fail_msg("wrong kind or type for %s", cases[i].text);
        if (found.kind != OPERAND_MISSING &&
            (found.offset != wanted->offset || found.index != wanted->index ||
             found.scale != wanted->scale || found.displacement != wanted->displacement))
            fail_msg("wrong place for %s", cases[i].text);
    }
}

static void a_usdt_operand_that_cannot_be_read_says_why(void **state)
{
    const char *cases[][2] = {
        {"8@%rax", "the probe has 1 argument"}, {"8@%rax 8@gone(%rip)", "the symbol gone"},
        {"8@%rax 3@%rax", "Cannot understand"}, {"8@%rax 8@(%rax", "Cannot understand"},
        {"8@%rax 8@", "Cannot understand"},
    };
    SCOPED_ARENA(arena);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct argument found;
        struct error *error = usdt_parse_operand(&arena, cases[i][0], 1, &SCOPE, &found);

        assert_non_null(error);
        assert_non_null(strstr(error->message, cases[i][1]));
        error_free(error);
    }
}

static void words_past_the_sixth_argument_are_on_the_stack(void **state)
{
    SCOPED_ARENA(arena);
    struct argument eighth = registers_argument(&arena, 7, SPACE_USER);

    (void)state;
    assert_int_equal(registers_argument(&arena, 3, SPACE_USER).offset, REGISTER(rcx));
    assert_true(eighth.kind == OPERAND_MEMORY && eighth.offset == REGISTER(rsp));
    assert_int_equal(eighth.displacement, 16);
}

static void an_offset_inside_an_instruction_is_told_from_one_between(void **state)
{
    /* push %rbp; mov %rsp,%rbp; ret */
    const uint8_t bytes[] = {0x55, 0x48, 0x89, 0xe5, 0xc3};
    const struct code code = {bytes, sizeof(bytes), 0x1000, false};

    (void)state;
    assert_int_equal(code_check_boundary(&code, 0x1001), AT_BOUNDARY);
    assert_int_equal(code_check_boundary(&code, 0x1002), INSIDE_INSTRUCTION);
    assert_int_equal(code_check_boundary(&code, 0x1004), AT_BOUNDARY);
    assert_int_equal(code_check_boundary(&code, 0x1009), BOUNDARY_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_star_matches_any_run_and_nothing_else_is_special),
        cmocka_unit_test(numbers_take_bases_exponents_and_units),
        cmocka_unit_test(a_plus_is_an_offset_only_before_a_number),
        cmocka_unit_test(a_format_file_gives_typed_fields_without_btf),
        cmocka_unit_test(a_damaged_format_file_is_refused),
        cmocka_unit_test(every_usdt_operand_form_is_located),
        cmocka_unit_test(a_usdt_operand_that_cannot_be_read_says_why),
        cmocka_unit_test(words_past_the_sixth_argument_are_on_the_stack),
        cmocka_unit_test(an_offset_inside_an_instruction_is_told_from_one_between),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
