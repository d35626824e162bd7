/* C++ functions that share a name. */
#include "workload.h"

namespace shop
{
FRAME int price(int item)
{
    return item + 1;
}

FRAME int price(const char *item)
{
    return *item;
}
} // namespace shop

int main()
{
    return shop::price(-1) + shop::price("");
}
