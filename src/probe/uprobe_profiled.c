/* `leaving` probes the instructions that leave a function. A uretprobe would change the return
 * address instead, which kills a program that throws an exception through it. */
#include "probe/uprobe_profiled.h"

#include "arch/code_scan.h"
#include "base/text.h"
#include "probe/pattern.h"
#include "symbol/demangle.h"
#include "unwind/cfi.h"

#include <inttypes.h>

/* Where the stack is as the caller left it, from `address` to the next row's. */
struct stack_row {
    uint64_t address;
    bool is_bare;
};

struct sighting {
    struct probe_search *search;
    bool is_leaving;
    uint64_t offset;
    const char *build; /* or NULL */

    struct binary *binary;
    struct frame_info *frames;
    const char *function_name;
    VECTOR(struct stack_row) rows; /* of the function; none if it has no table */
    struct map taken;              /* addresses of functions in the binary */
};

static void sighting_deinit(struct sighting *sighting)
{
    VECTOR_FREE(&sighting->rows);
    map_deinit(&sighting->taken);
}

bool uprobe_is_profiled(const struct probe_search *search)
{
    return search->count == 3 && !search->provider->is_return &&
           (strcmp(search->parts[1], "entering") == 0 || strcmp(search->parts[1], "leaving") == 0);
}

static void add_row(void *context, uint64_t address, const struct unwind_rule *rule)
{
    struct sighting *sighting = context;
    bool is_bare = rule->kind == RULE_PLAIN && rule->cfa_register == ARCH_SP &&
                   rule->cfa_offset == (ARCH_HAS_LINK_REGISTER ? 0 : ARCH_WORD);

    VECTOR_PUSH(&sighting->rows, (struct stack_row){address, is_bare});
}

static bool is_bare_at(const struct sighting *sighting, uint64_t address)
{
    size_t count = VECTOR_UPPER_BOUND(&sighting->rows, address, address);

    return count && sighting->rows.items[count - 1].is_bare;
}

static void add_point(struct sighting *sighting, uint64_t address)
{
    struct probe_search *search = sighting->search;
    struct user_site *site = user_site_new(search->arena, sighting->binary, address);

    site->is_inside_function = sighting->is_leaving;
    site->site.is_repeat = search->points.count > 0;

    struct attach_point *point =
        search_add(search, site, "%s:%" PRIu64, sighting->binary->name, address);

    point->binary = sighting->binary->name;
    point->function = sighting->function_name;
}

static void consider_exit(void *context, uint64_t address, bool is_return)
{
    struct sighting *sighting = context;

    if (is_return || is_bare_at(sighting, address))
        add_point(sighting, address);
}

static struct error *add_function(struct sighting *sighting, const struct binary_symbol *function)
{
    struct frame_entry entry;
    SCOPED_BUFFER(bytes);

    if (map_insert(&sighting->taken, function->address)->number++)
        return NULL;
    sighting->function_name = function->name;
    sighting->rows.count = 0;
    if (frame_info_find(sighting->frames, function->address, &entry))
        cfi_compile(&entry, add_row, sighting);
    if (sighting->rows.count && !is_bare_at(sighting, function->address))
        return error_hint(error_new("nothing calls the code at 0x%" PRIx64 " of %s: it is a piece "
                                    "of another function, or where a thread starts",
                                    function->address, sighting->binary->name),
                          "choose its caller");
    if (!sighting->is_leaving) {
        add_point(sighting, function->address);
        return NULL;
    }
    if (binary_read_code(sighting->binary, function, &bytes) &&
        code_each_exit(&(struct code){bytes.data, bytes.size, function->address, false},
                       consider_exit, sighting))
        return NULL;
    return error_new("the code at 0x%" PRIx64 " of %s cannot be decoded, so no probe is safe in it",
                     function->address, sighting->binary->name);
}

/* The name in the source, which its overloads and the compiler's copies of it share. */
static char *source_name(const char *symbol, struct buffer *room)
{
    static const char *const MARKS[] = {".cold", ".constprop.", ".isra.", ".lto_priv.", ".llvm."};
    SCOPED_FREE char *plain = xstrdup(symbol);

    for (size_t i = 0; i < COUNT_OF(MARKS); i++) {
        char *mark = strstr(plain, MARKS[i]);

        if (mark)
            *mark = '\0';
    }
    room->size = 0;
    if (strstr(plain, ".part."))
        buffer_append_string(room, plain);
    else
        demangle(plain, room);
    return buffer_string(room);
}

static struct error *add_namesakes(struct sighting *sighting, const char *symbol)
{
    SCOPED_BUFFER(wanted);
    SCOPED_BUFFER(other);
    const char *name = source_name(symbol, &wanted);
    size_t count;
    const struct binary_symbol *symbols = binary_symbols(sighting->binary, NULL, &count);

    for (const struct binary_symbol *each = symbols; each < symbols + count; each++)
        if (each->is_function && !each->is_indirect && each->size && *each->name == *symbol &&
            !strstr(each->name, ".cold") && strcmp(source_name(each->name, &other), name) == 0)
            TRY(add_function(sighting, each));
    return NULL;
}

static struct error *add_sighted(struct sighting *sighting)
{
    struct binary *binary = sighting->binary;
    struct frame_entry entry;
    uint64_t address;

    if (elf_file_section(binary->elf, ".go.buildinfo") ||
        elf_file_section(binary->elf, ".gopclntab"))
        return error_new("%s is written in Go, whose calls move between stacks and threads, and "
                         "cannot be followed to their return",
                         binary->name);
    if (!elf_file_address_of(binary->elf, sighting->offset, &address))
        return error_new("%s has no code at offset 0x%" PRIx64, binary->name, sighting->offset);

    const struct binary_symbol *symbol = binary_function_at(binary, address);

    if (symbol && symbol->size)
        return add_namesakes(sighting, symbol->name);
    if (!frame_info_find(sighting->frames, address, &entry))
        return error_new("%s has neither a symbol nor an unwind table that says where the function "
                         "at offset 0x%" PRIx64 " starts",
                         binary->name, sighting->offset);
    return add_function(
        sighting, &(struct binary_symbol){.address = entry.start, .size = entry.end - entry.start});
}

static struct error *add_in_binary(struct sighting *sighting, struct binary *binary)
{
    sighting->binary = binary;
    sighting->frames = frame_info_open(binary->elf);

    struct error *error = add_sighted(sighting);

    frame_info_close(TAKE(sighting->frames));
    map_deinit(&sighting->taken);
    sighting->taken = (struct map){0};
    return error;
}

static bool is_the_build(const struct sighting *sighting, const struct binary *binary)
{
    /* Without a build id, the whole file would have to be read. */
    if (!binary->elf || !sighting->build ||
        (!binary->elf->build_id_size && !text_starts_with(sighting->build, "loaded-")))
        return binary->elf && !sighting->build;

    SCOPED_FREE char *identity = elf_file_identity(binary->elf);

    return strcmp(identity, sighting->build) == 0;
}

static struct error *find_builds(const struct sighting *sighting, const char *name,
                                 struct binary_list *builds)
{
    SCOPED_BINARIES(found);

    TRY(binaries_find(sighting->search->machine, name, &found));
    VECTOR_EACH (binary, &found.list)
        if (is_the_build(sighting, *binary))
            VECTOR_PUSH(&builds->list, *binary);
    return NULL;
}

/* What is mapped comes first: it may be in a container, or have been replaced on disk. */
static struct error *find_binaries(const struct sighting *sighting, struct binary_list *builds)
{
    const char *name = sighting->search->parts[0];

    if (sighting->build)
        TRY(find_builds(sighting, "*", builds));
    if (!builds->list.count)
        TRY(find_builds(sighting, name, builds));
    if (builds->list.count)
        return NULL;
    return error_hint(error_new("the build of %s that was profiled is not on this machine", name),
                      "profile the program again, on the machine that is to trace it");
}

struct error *uprobe_expand_profiled(struct probe_search *search)
{
    char *place = arena_strdup(search->arena, search->parts[2]);
    const char *offset = strsep(&place, "@");
    CLEANUP(sighting_deinit)
    struct sighting sighting = {search, search->parts[1][0] == 'l', .build = place};
    SCOPED_BINARIES(binaries);

    if (!pattern_parse_number(offset, &sighting.offset))
        return search_wrong_form(search);
    TRY(find_binaries(&sighting, &binaries));
    VECTOR_EACH (binary, &binaries.list)
        TRY(add_in_binary(&sighting, *binary));
    if (search->points.count || !sighting.is_leaving)
        return NULL;
    return error_hint(error_new("the function never returns, so its calls cannot be timed"),
                      "choose one that it calls");
}
