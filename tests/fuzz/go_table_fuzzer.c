/* A libFuzzer target for Go's function table. The input is an ELF file, whose first functions are
 * named and compiled to unwind rules. */
#include "unwind/go_rules.h"

enum {
    FUNCTION_LIMIT = 16,
    PLACES_IN_FUNCTION = 4,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void take_location(void *context, const char *function, const char *file, uint32_t line)
{
    (void)line;
    *(size_t *)context += strlen(function) + strlen(file);
}

static void take_rule(void *context, uint64_t address, const struct unwind_rule *rule)
{
    (void)address;
    *(size_t *)context += rule->kind;
}

static void read_functions(struct go_table *table, const struct elf_file *file)
{
    struct go_function function;
    uint64_t address;
    uint64_t end;
    size_t sum = 0;

    go_table_range(table, &address, &end);
    for (int i = 0; i < FUNCTION_LIMIT && go_table_find(table, address, &function); i++) {
        uint64_t step = (function.next - function.start) / PLACES_IN_FUNCTION;

        if (address < function.start || address >= function.next)
            abort();
        for (uint64_t place = 0; place < PLACES_IN_FUNCTION; place++)
            go_table_locate(table, &function, function.start + place * step, take_location, &sum);
        go_rules_compile(table, file, address, address, take_rule, &sum);
        address = function.next;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file *file;

    if (failed(elf_file_from_memory(data, size, &file)))
        return 0;

    struct section_cache *cache = section_cache_new();
    struct go_table *table = go_table_open(cache, file);

    if (table)
        read_functions(table, file);
    go_table_close(table);
    section_cache_free(cache);
    elf_file_release(file);
    return 0;
}
