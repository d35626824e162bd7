#include "names_support.h"

#include "symbol/demangle.h"

static void each_language_is_demangled_by_its_own_rules(void **state)
{
    const char *cases[][2] = {
        {"_ZNK2ns4GridIiLi2EEclEi", "ns::Grid<int, 2>::operator()"},
        {"_ZZ4mainENKUliE_clEi.isra.0", "main::{lambda(int)#1}::operator()"},
        {"_Z4emitIJiiEEvDpT_", "emit<int, int>"},
        {"_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.123", "core::ptr::drop_in_place"},
        {"_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
         "app::main::{{closure}}"},
        {"_RINvCs1234_3app4workmE", "app::work::<u32>"},
        {"_RNvCsFGabcdef_3app12CFGBuild_run", "app::CFGBuild_run"},
        {"_Znot_mangled", "_Znot_mangled"},
        {"main.cold", "main.cold"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BUFFER(name);

        demangle(cases[i][0], &name);
        assert_string_equal(buffer_string(&name), cases[i][1]);
    }
}

static void assert_stays_small(const char *symbol)
{
    SCOPED_BUFFER(name);

    demangle(symbol, &name);
    assert_in_range(name.size, 1, 5000);
}

/* Each level is a pair of the one before: 2 to the 34th in all. */
static void explosive_names_end_quickly(void **state)
{
    (void)state;
    for (int is_pack = 0; is_pack < 2; is_pack++) {
        SCOPED_BUFFER(symbol);

        buffer_append_string(&symbol, is_pack ? "_Z1fIDp1pI" : "_Z1fI1pI");
        for (int level = 0; level < 34; level++)
            buffer_append_string(&symbol, "S0_I");
        buffer_append_string(&symbol, "iiE");
        for (int level = 0; level < 34; level++)
            buffer_printf(&symbol, "S%c_E", "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[level]);
        buffer_append_string(&symbol, "Evv");
        assert_stays_small(buffer_string(&symbol));
    }
    assert_stays_small("_RMINvC1a1bFGzzzzzzzzzz_EuEu");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_language_is_demangled_by_its_own_rules),
        cmocka_unit_test(explosive_names_end_quickly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
