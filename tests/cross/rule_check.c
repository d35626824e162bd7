/* rule_check FILE   Prints the unwind rule that the code of FILE implies at each address on
 * standard input. Those of return addresses are followed by "r". */
#include "base/memory.h"
#include "unwind/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

static void print_location(const struct unwind_rule *rule, const struct saved_location *location)
{
    if (location->kind == LOCATION_AT_CFA)
        printf(" c%+d", location->offset);
    else if (location->kind == LOCATION_AT_REGISTER)
        printf(" c%+d", location->offset - rule->cfa_offset);
    else
        printf(location->kind == LOCATION_UNKNOWN ? " lost" : " u");
}

static void print_rule(const struct unwind_rule *rule)
{
    if (rule->kind != RULE_PLAIN && rule->kind != RULE_CLONE) {
        puts(rule->kind == RULE_ROOT ? "root" : "none");
        return;
    }
    printf("%d %d", rule->cfa_register, rule->cfa_offset);
    print_location(rule, &rule->saved[SAVED_PC]);
    putchar('\n');
}

int main(int argc, char **argv)
{
    struct unwind_source source;
    struct elf_file *file;
    char line[64];

    if (argc != 2 || failed(elf_file_open(open(argv[1], O_RDONLY), &file)))
        return 2;
    unwind_source_init(&source, 1, file);
    while (fgets(line, sizeof(line), stdin)) {
        char *rest;
        uint64_t offset = 0;

        elf_file_offset_of(file, strtoull(line, &rest, 16), &offset);

        struct unwind_rule rule = unwind_source_infer(&source, offset, *rest == 'r');

        print_rule(&rule);
    }
    unwind_source_deinit(&source);
    elf_file_release(file);
    return 0;
}
