/* name_check FILE   Prints the file's identity, and then the function and line at each address on
 * standard input. */
#include "symbol/native_symbols.h"

#include <fcntl.h>
#include <stdio.h>

static void print_name(void *context, size_t index, const struct resolution *resolution)
{
    const char *function = resolution->locations[resolution->count - 1].function;

    (void)context;
    (void)index;
    printf("%s %u\n", function ? function : "?", resolution->locations[0].line);
}

int main(int argc, char **argv)
{
    struct elf_file *file;
    char line[64];

    if (argc != 2 || failed(elf_file_open(open(argv[1], O_RDONLY), &file)))
        return 2;

    SCOPED_FREE char *identity = elf_file_identity(file);
    struct native_symbols *symbols = native_symbols_new(NULL, 0);
    struct native_object object = {file, argv[1], identity, NULL};

    puts(identity);
    while (fgets(line, sizeof(line), stdin)) {
        uint64_t offset = 0;

        elf_file_offset_of(file, strtoull(line, NULL, 16), &offset);
        native_symbols_resolve(symbols, &object, &offset, 1, NAMES_AND_LINES, print_name, NULL);
    }
    native_symbols_free(symbols);
    elf_file_release(file);
    return 0;
}
