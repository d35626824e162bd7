/* usdt: the probes that a program's authors put in it, which notes in the file describe. */
#include "base/reader.h"
#include "base/suggestion.h"
#include "probe/usdt_operand.h"
#include "probe/user_site.h"

enum {
    NOTE_TYPE = 3,
    NOTE_ALIGNMENT = 4
};

struct note {
    const char *group;
    const char *name;
    const char *operands;
    uint64_t address;
    uint64_t semaphore; /* its address, or 0 */
};

struct notes {
    VECTOR(struct note) list;
};

static struct reader read_padded(struct reader *reader, uint32_t size)
{
    struct reader content = reader_slice(reader, size);

    reader_bytes(reader, -size % NOTE_ALIGNMENT);
    return content;
}

/* Prelinking moves a file's code and leaves its notes, so each note says where one section was. */
static bool parse_note(struct arena *arena, const struct elf_file *elf, struct reader *content,
                       struct note *note)
{
    const struct elf_section *base = elf_file_section(elf, ".stapsdt.base");
    size_t word = elf->is_64_bit ? 8 : 4;
    uint64_t address = reader_uint(content, word);
    uint64_t old_base = reader_uint(content, word);
    uint64_t semaphore = reader_uint(content, word);
    uint64_t shift = base && old_base ? base->address - old_base : 0;

    note->address = address + shift;
    note->semaphore = semaphore ? semaphore + shift : 0;
    note->group = arena_strdup(arena, reader_string(content));
    note->name = arena_strdup(arena, reader_string(content));
    note->operands = arena_strdup(arena, reader_string(content));
    return !content->failed && address;
}

static int compare_probes(const struct note *a, const struct note *b)
{
    int order = strcmp(a->group, b->group);

    return order ? order : strcmp(a->name, b->name);
}

static int compare_notes(const void *left, const void *right)
{
    const struct note *a = left, *b = right;
    int order = compare_probes(a, b);

    return order ? order : COMPARE(a->address, b->address);
}

static struct notes read_notes(struct arena *arena, const struct elf_file *elf)
{
    const struct elf_section *section = elf ? elf_file_section(elf, ".note.stapsdt") : NULL;
    struct notes notes = {0};
    SCOPED_BUFFER(bytes);

    if (!section || !elf_file_load(elf, section->offset, section->size, &bytes))
        return notes;
    for (struct reader reader = reader_of(bytes.data, bytes.size, elf->big_endian);
         reader_left(&reader);) {
        uint32_t owner_size = reader_u32(&reader);
        uint32_t content_size = reader_u32(&reader);
        uint32_t type = reader_u32(&reader);
        struct reader owner = read_padded(&reader, owner_size);
        struct reader content = read_padded(&reader, content_size);
        struct note note;

        if (type == NOTE_TYPE && strcmp(reader_string(&owner), "stapsdt") == 0 &&
            parse_note(arena, elf, &content, &note))
            VECTOR_PUSH(&notes.list, note);
    }
    VECTOR_SORT(&notes.list, compare_notes);
    return notes;
}

static void add_note(struct probe_search *search, struct binary *binary, const struct note *note,
                     bool is_repeat)
{
    struct user_site *site = user_site_new(search->arena, binary, note->address);
    struct attach_point *point =
        search_add(search, site, "%s:%s:%s", binary->name, note->group, note->name);

    point->binary = binary->name;
    point->function = note->name;
    site->site.is_repeat = is_repeat;
    site->operands = note->operands;
    if (note->semaphore && !binary_offset_of(binary, note->semaphore, &site->semaphore))
        site->refusal = "The probe's semaphore is not in the file, so it cannot be raised";
}

static void add_notes(struct probe_search *search, struct binary *binary, const char *group,
                      struct suggestion *name)
{
    struct notes notes = read_notes(search->arena, binary->elf);

    VECTOR_EACH (note, &notes.list) {
        if (!pattern_matches(group, note->group))
            continue;
        if (pattern_matches(name->typed, note->name))
            add_note(search, binary, note,
                     note > notes.list.items && compare_probes(note, note - 1) == 0);
        else
            suggestion_consider(name, note->name);
    }
    VECTOR_FREE(&notes.list);
}

static struct error *expand_usdt(struct probe_search *search)
{
    bool has_process = search->machine->options->pid;
    const char *file = search->count > 1 ? search->parts[0] : "*";
    const char *group = search->count == 3 && *search->parts[1] ? search->parts[1] : "*";
    struct suggestion name = {.typed = search->parts[search->count - 1]};
    SCOPED_BINARIES(binaries);

    if (search->count == 1 && !has_process && !search->is_listing)
        return search_wrong_form(search);
    if (!*name.typed)
        return error_new("usdt probe must have a target function or wildcard");
    TRY(user_site_find_binaries(search, !*file && has_process ? "*" : file, &binaries));
    VECTOR_EACH (binary, &binaries.list)
        add_notes(search, *binary, group, &name);
    search->suggestion = name.best;
    return NULL;
}

static bool find_symbol(void *context, const char *name, uint64_t *address)
{
    size_t count;
    const struct binary_symbol *symbols = binary_symbols(context, name, &count);

    if (count)
        *address = symbols->address;
    return count;
}

static struct error *find_argument(struct machine *machine, const struct attach_point *point,
                                   unsigned number, struct argument *argument)
{
    const struct user_site *site = point->detail;
    const struct operand_scope scope = {site->address, find_symbol, site->binary};
    struct error *error =
        usdt_parse_operand(machine->arena, site->operands, number, &scope, argument);

    return error ? error_context(error, "%s", point->name) : NULL;
}

const struct provider provider_usdt = {
    .kind = PROBE_USDT,
    .short_name = "U",
    .forms = "usdt:BINARY[:GROUP]:NAME",
    .help = "At a probe that was built into a program or library",
    .least_parts = 2,
    .most_parts = 3,
    .is_listed_by_default = true,
    .is_in_user_space = true,
    .order = NEWEST_RUNS_FIRST,
    .expand = expand_usdt,
    .numbered_argument = find_argument,
    .program_type = BPF_PROG_TYPE_KPROBE,
    .load = user_site_load,
    .attach_program = user_site_attach,
};
