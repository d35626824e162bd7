#include "symbol/kernel_symbols.h"

#include "symbol/demangle.h"
#include "symbol/kallsyms.h"
#include "symbol/kernel_lookup.h"

struct kernel_symbols {
    struct kallsyms *list;
    struct kernel_lookup *lookup;
    bool has_tried_lookup;
    struct buffer name;
};

struct kernel_symbols *kernel_symbols_new(void)
{
    struct kernel_symbols *symbols = xcalloc(1, sizeof(*symbols));

    symbols->list = kallsyms_new("/proc/kallsyms");
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    kallsyms_free(symbols->list);
    kernel_lookup_close(symbols->lookup);
    buffer_deinit(&symbols->name);
    free(symbols);
}

bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
                         struct kernel_symbol *symbol)
{
    /* The quick way must tell us nothing that the list would not. */
    if (kallsyms_is_hidden(symbols->list))
        return false;
    if (!symbols->has_tried_lookup)
        symbols->lookup = kernel_lookup_open();
    symbols->has_tried_lookup = true;
    if (!(symbols->lookup ? kernel_lookup_find(symbols->lookup, address, symbol)
                          : kallsyms_find(symbols->list, address, symbol)))
        return false;
    symbols->name.size = 0;
    demangle(symbol->name, &symbols->name); /* some drivers are in Rust */
    symbol->name = buffer_string(&symbols->name);
    return true;
}

bool kernel_symbols_are_hidden(const struct kernel_symbols *symbols)
{
    return kallsyms_is_hidden(symbols->list);
}
