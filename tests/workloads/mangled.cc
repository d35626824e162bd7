/* mangled MILLISECONDS: burns in C++ functions, and in functions with the symbols that rustc gives.
 */
#include "workload.h"

static double milliseconds;

namespace geometry
{
template <typename Cell, int Rank> struct Grid {
    FRAME void operator()(int) const
    {
        BURN(milliseconds);
    }
};

FRAME void with_lambda()
{
    [](long) FRAME { BURN(milliseconds); }(1);
}
} // namespace geometry

namespace
{
FRAME void unexported()
{
    BURN(milliseconds);
}
} // namespace

#define RUST_FUNCTION(name, symbol) \
    void name() __asm__(symbol);    \
    FRAME void name()               \
    {                               \
        BURN(milliseconds);         \
    }

RUST_FUNCTION(legacy_path, "_ZN4demo6parser5parse17h5f3a9c1e7b2d4086E")
RUST_FUNCTION(legacy_escapes,
              "_ZN4core3ptr42drop_in_place$LT$alloc..string..String$GT$17h8d2b61f04ac9e735E")
RUST_FUNCTION(v0_path, "_RNvNtCs15kBYyAo9fc_4demo5lexer4scan")
RUST_FUNCTION(v0_generic, "_RINvCs15kBYyAo9fc_4demo7largestlEB2_")

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    milliseconds = number(argv[1]);
    geometry::Grid<int, 2>()(0);
    geometry::with_lambda();
    unexported();
    legacy_path();
    legacy_escapes();
    v0_path();
    v0_generic();
    return 0;
}
