#include "symbol/kallsyms.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/vector.h"

#include <stdio.h>

enum {
    LINE_LIMIT = 1024,
    NO_NAME = 0, /* marks where code ends */
    PAGE_BYTES = 4096,
};

/* The list has no sizes. A gap wider than this is not one function. */
static const uint64_t FUNCTION_LIMIT = 256 * KIB;
static const uint64_t FIRST_RETRY_NS = 250 * NS_PER_MS;
static const uint64_t STALE_NS = 16 * NS_PER_SECOND;

struct symbol {
    uint64_t address;
    uint32_t name; /* offsets into the table's text */
    uint32_t module;
};

struct table {
    VECTOR(struct symbol) symbols;
    struct buffer text;
};

struct line {
    uint64_t address;
    bool is_code;
    const char *name;
    const char *module;
    char text[LINE_LIMIT];
};

struct kallsyms {
    char *path;
    FILE *stream; /* while the first reading is under way */
    bool is_started;
    bool is_core_whole;
    struct table core;
    struct table loaded; /* modules and BPF programs */
    uint64_t loaded_at;
    uint64_t retry_ns;
};

static void table_deinit(struct table *table)
{
    VECTOR_FREE(&table->symbols);
    buffer_deinit(&table->text);
}

static const char *table_text(const struct table *table, uint32_t offset)
{
    return offset ? (const char *)table->text.data + offset : "";
}

/* Neighbours often share a text, so `previous` is used if it will do. */
static uint32_t table_store(struct table *table, const char *text, uint32_t previous)
{
    if (strcmp(text, table_text(table, previous)) == 0)
        return previous;
    if (!table->text.size)
        buffer_append_byte(&table->text, 0);

    uint32_t offset = (uint32_t)table->text.size;

    buffer_append(&table->text, text, strlen(text) + 1);
    return offset;
}

static void table_add(struct table *table, const struct line *line)
{
    struct symbol last = table->symbols.count ? VECTOR_LAST(&table->symbols) : (struct symbol){0};
    struct symbol symbol = {.address = line->address};

    symbol.name = line->is_code ? table_store(table, line->name, last.name) : NO_NAME;
    symbol.module = table_store(table, line->module, last.module);
    VECTOR_PUSH(&table->symbols, symbol);
}

/* "ffffffffc0001000 t name\t[module]" */
static bool read_line(FILE *stream, struct line *line)
{
    char *rest;

    do {
        if (!fgets_unlocked(line->text, sizeof(line->text), stream))
            return false;
        line->address = strtoull(line->text, &rest, 16);
    } while (rest[0] != ' ' || !rest[1] || rest[2] != ' ');

    char *name = rest + 3;
    char *module = strchr(name, '[');

    line->is_code = strchr("tTwW", rest[1]) != NULL;
    name[strcspn(name, " \t\n")] = '\0';
    if (module)
        module[strcspn(module, "]")] = '\0';
    line->module = module ? module + 1 : "";
    /* The padding before a function is listed apart, but runs as part of it. */
    line->name =
        text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") ? name + 6 : name;
    return true;
}

uint64_t kallsyms_address_of(const struct kallsyms *list, const char *name)
{
    FILE *stream = fopen(list->path, "re");
    uint64_t address = 0;

    if (!stream)
        return 0;
    for (struct line line; read_line(stream, &line);) {
        if (strcmp(line.name, name) == 0) {
            address = line.address;
            break;
        }
    }
    fclose(stream);
    return address;
}

/* Of names for one address the kernel lists the best first, unless that marks a section. */
static bool is_section_mark(const char *name)
{
    return text_ends_with(name, "text_start") || text_ends_with(name, "text_end") ||
           strcmp(name, "_stext") == 0 || strcmp(name, "_text") == 0;
}

static void add_core(struct kallsyms *list, struct line *line)
{
    struct table *core = &list->core;

    if (strcmp(line->name, "_etext") == 0) {
        list->is_core_whole = true;
        line->is_code = false;
    } else if (!line->is_code) {
        return;
    } else if (core->symbols.count) {
        const char *last_name = table_text(core, VECTOR_LAST(&core->symbols).name);
        bool is_alias = line->address <= VECTOR_LAST(&core->symbols).address;

        if (is_alias && is_section_mark(last_name))
            core->symbols.count--;
        else if (is_alias || strcmp(last_name, line->name) == 0)
            return;
    }
    table_add(core, line);
}

static int compare_symbols(const void *a, const void *b)
{
    const struct symbol *left = a;
    const struct symbol *right = b;

    return left->address != right->address ? COMPARE(left->address, right->address)
                                           : COMPARE(left->name, right->name);
}

static void finish_reading(struct kallsyms *list)
{
    fclose(TAKE(list->stream));
    VECTOR_SORT(&list->loaded.symbols, compare_symbols);
    list->is_core_whole = true;
    list->loaded_at = clock_now(CLOCK_MONOTONIC);
}

static void read_next(struct kallsyms *list)
{
    struct line line;

    if (!read_line(list->stream, &line))
        finish_reading(list);
    else if (line.module[0])
        table_add(&list->loaded, &line);
    else if (!list->is_core_whole)
        add_core(list, &line);
}

static void read_again(struct kallsyms *list)
{
    list->stream = fopen(list->path, "re");
    if (list->stream)
        table_deinit(&list->loaded);
    while (list->stream)
        read_next(list);
}

struct kallsyms *kallsyms_new(const char *path)
{
    struct kallsyms *list = xcalloc(1, sizeof(*list));

    list->path = xstrdup(path);
    return list;
}

void kallsyms_free(struct kallsyms *list)
{
    if (list->stream)
        fclose(list->stream);
    table_deinit(&list->core);
    table_deinit(&list->loaded);
    free(list->path);
    free(list);
}

bool kallsyms_is_hidden(struct kallsyms *list)
{
    if (!list->is_started)
        list->stream = fopen(list->path, "re");
    list->is_started = true;
    while (list->stream && !list->core.symbols.count)
        read_next(list);
    return !list->core.symbols.count || list->core.symbols.items[0].address == 0;
}

static bool give(const struct table *table, const struct symbol *found, uint64_t address,
                 struct kernel_symbol *symbol)
{
    symbol->name = table_text(table, found->name);
    symbol->module = found->module ? table_text(table, found->module) : NULL;
    symbol->offset = address - found->address;
    return found->name != NO_NAME;
}

/* A symbol reaches the next one of its module, or else only to the end of its page. */
static bool find_loaded(const struct table *table, uint64_t address, struct kernel_symbol *symbol)
{
    size_t end = VECTOR_UPPER_BOUND(&table->symbols, address, address);

    if (!end)
        return false;

    const struct symbol *found = &table->symbols.items[end - 1];
    const struct symbol *next = end < table->symbols.count ? found + 1 : NULL;
    bool is_bounded =
        next && next->address - found->address <= FUNCTION_LIMIT &&
        strcmp(table_text(table, next->module), table_text(table, found->module)) == 0;

    return (is_bounded || address / PAGE_BYTES == found->address / PAGE_BYTES) &&
           give(table, found, address, symbol);
}

/* Code comes and goes here, so the list is read again: soon after a miss, though less and less
 * often while that does not help, and after a hit only when it is old. */
static bool find_outside_core(struct kallsyms *list, uint64_t address, struct kernel_symbol *symbol)
{
    bool is_first_reading = list->stream != NULL;

    while (list->stream)
        read_next(list);

    bool is_found = find_loaded(&list->loaded, address, symbol);
    uint64_t age = clock_now(CLOCK_MONOTONIC) - list->loaded_at;

    if (is_first_reading || age < (is_found ? STALE_NS : list->retry_ns))
        return is_found;
    read_again(list);
    is_found = find_loaded(&list->loaded, address, symbol);
    if (is_found || !list->retry_ns)
        list->retry_ns = FIRST_RETRY_NS;
    else if (list->retry_ns < STALE_NS)
        list->retry_ns *= 2;
    return is_found;
}

bool kallsyms_find(struct kallsyms *list, uint64_t address, struct kernel_symbol *symbol)
{
    const struct table *core = &list->core;

    if (kallsyms_is_hidden(list))
        return false;
    while (!list->is_core_whole && VECTOR_LAST(&core->symbols).address <= address)
        read_next(list);

    size_t end = VECTOR_UPPER_BOUND(&core->symbols, address, address);

    if (end > 0 && end < core->symbols.count)
        return give(core, &core->symbols.items[end - 1], address, symbol);
    return find_outside_core(list, address, symbol);
}
