#include "names_support.h"

#include "symbol/kallsyms.h"

static void assert_found(struct kallsyms *list, uint64_t address, const char *name,
                         const char *module)
{
    struct kernel_symbol symbol;

    assert_true(kallsyms_find(list, address, &symbol));
    assert_string_equal(symbol.name, name);
    assert_string_equal(symbol.module ? symbol.module : "", module);
}

static void symbols_reach_only_as_far_as_the_list_shows(void **state)
{
    struct kallsyms *list = kallsyms_new("list");
    struct kernel_symbol symbol;

    (void)state;
    shell("printf '0 A per_cpu\\n1000 T _stext\\n1000 T first\\n1100 T __pfx_second\\n1110 T "
          "second\\n"
          "2000 T _etext\\n3000 D data\\n9100 t late\\t[fs]\\n9000 t early\\t[fs]\\n9200 d "
          "table\\t[fs]\\n"
          "20000 t bpf_prog_1\\t[bpf]\\n' >list");
    assert_found(list, 0x10ff, "first", "");
    assert_found(list, 0x1104, "second", "");
    assert_found(list, 0x90ff, "early", "fs");
    assert_found(list, 0x20010, "bpf_prog_1", "bpf");
    shell("printf '50000 t newer\\t[net]\\n' >>list");
    assert_found(list, 0x50001, "newer", "net");
    assert_false(kallsyms_find(list, 0xfff, &symbol));
    assert_false(kallsyms_find(list, 0x2000, &symbol));
    assert_false(kallsyms_find(list, 0x9200, &symbol));
    assert_false(kallsyms_find(list, 0x90000, &symbol));
    kallsyms_free(list);
}

static void zeroed_addresses_name_nothing(void **state)
{
    struct kallsyms *list = kallsyms_new("list");
    struct kernel_symbol symbol;

    (void)state;
    shell("printf '0 T _stext\\n0 T first\\n' >list");
    assert_true(kallsyms_is_hidden(list));
    assert_false(kallsyms_find(list, 0x1000, &symbol));
    kallsyms_free(list);
}

static void running_kernel_is_named_both_ways(void **state)
{
    SCOPED_FREE char *line = output_of("grep -m1 ' vfs_read$' /proc/kallsyms || true");
    uint64_t address = strtoull(line, NULL, 16);
    struct kernel_symbol symbol;

    (void)state;
    if (!address) {
        print_message("skipped: the kernel hides its addresses from this user\n");
        free(TAKE(line));
        skip();
    }

    struct kernel_symbols *symbols = kernel_symbols_new();
    struct kallsyms *list = kallsyms_new("/proc/kallsyms");

    assert_found(list, address + 9, "vfs_read", "");
    assert_true(kernel_symbols_find(symbols, address + 9, &symbol));
    assert_string_equal(symbol.name, "vfs_read");
    assert_null(symbol.module);
    assert_false(kernel_symbols_find(symbols, 0x1000, &symbol));
    kallsyms_free(list);
    kernel_symbols_free(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(symbols_reach_only_as_far_as_the_list_shows),
        SCRATCH_TEST(zeroed_addresses_name_nothing),
        cmocka_unit_test(running_kernel_is_named_both_ways),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
