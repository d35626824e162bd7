#include "service/linker_map_syntax.h"

#include "base/text.h"
#include "symbol/demangle.h"

#include <ctype.h>

static const uint64_t PAGE_MASK = 0xfff;
/* How far lld indents the names of input sections; those of symbols go twice as far. */
static const size_t LLD_INDENT = 8;

struct map_parser {
    struct link_layout *layout;
    bool is_lld;
    const char *section; /* a name that was too long to share its line with its numbers */
    bool is_output_section;
    bool has_base;
    bool has_reached_code;
    uint64_t output_end;
    uint64_t code_end; /* of the input section at hand; 0 when that is not code */
};

static char *skip_blanks(char *text)
{
    return text + strspn(text, " \t");
}

static bool take_hex(char **rest, bool needs_prefix, uint64_t *value)
{
    char *start = skip_blanks(*rest), *end;

    if (needs_prefix ? !text_starts_with(start, "0x") : !isxdigit((unsigned char)*start))
        return false;
    *value = strtoull(start, &end, 16);
    if (*end && !isblank((unsigned char)*end))
        return false;
    *rest = end;
    return true;
}

/* Linkers demangle names in full, and profiles have them without parameters. */
static void drop_parameters(char *name)
{
    size_t depth = 0;

    for (char *at = strrchr(name, ')'); at && at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0) {
            *at = '\0';
            return;
        }
    }
}

static void add_code(struct map_parser *parser, uint64_t address, uint64_t end, const char *symbol)
{
    struct link_layout *layout = parser->layout;
    struct linked_code code = {address, end, NULL};
    SCOPED_BUFFER(name);

    if (symbol && !demangle(symbol, &name))
        drop_parameters(buffer_string(&name));
    if (symbol)
        code.name = arena_strdup(&layout->names, buffer_string(&name));
    if (layout->code.count == 0 || VECTOR_LAST(&layout->code).address != address)
        VECTOR_PUSH(&layout->code, code);
    else if (!VECTOR_LAST(&layout->code).name)
        VECTOR_LAST(&layout->code) = code;
}

/* With -ffunction-sections, even a static function has its name in its section's. */
static const char *function_of_section(const char *section)
{
    static const char *const GROUPS[] = {".text.startup", ".text.unlikely", ".text.hot",
                                         ".text.exit", ".text"};

    for (size_t i = 0; i < COUNT_OF(GROUPS); i++) {
        const char *rest = text_starts_with(section, GROUPS[i]) ? section + strlen(GROUPS[i]) : "?";

        if (!*rest || *rest == '.')
            return *rest && rest[1] ? rest + 1 : NULL;
    }
    return NULL;
}

static bool is_code_section(const char *name)
{
    return text_starts_with(name, ".text") || strcmp(name, ".init") == 0 ||
           strcmp(name, ".fini") == 0;
}

/* The first section lies in the file's first page. Where lld starts a segment, it skips a page in
 * memory and none in the file. */
static void add_output_section(struct map_parser *parser, const char *name, uint64_t address,
                               uint64_t size)
{
    parser->code_end = 0;
    if (!address || parser->has_reached_code)
        return;
    if (!parser->has_base)
        parser->layout->bias = address & ~PAGE_MASK;
    else if (parser->is_lld && address > parser->output_end)
        parser->layout->bias += (address - parser->output_end) & ~PAGE_MASK;
    parser->has_base = true;
    parser->has_reached_code = is_code_section(name);
    parser->output_end = address + size;
}

static void add_input_section(struct map_parser *parser, const char *name, uint64_t address,
                              uint64_t size)
{
    parser->code_end = address && size && is_code_section(name) ? address + size : 0;
    if (parser->code_end)
        add_code(parser, address, parser->code_end, function_of_section(name));
}

static void add_symbol(struct map_parser *parser, const char *name, uint64_t address, uint64_t size)
{
    bool is_assignment = strstr(name, " = ") || *name == '.' || *name == '(';

    parser->layout->is_arm |= text_starts_with(name, "$a") || text_starts_with(name, "$t");
    if (parser->layout->is_arm)
        address &= ~(uint64_t)1; /* the mark of Thumb code */
    if (*name && *name != '$' && !is_assignment && address < parser->code_end)
        add_code(parser, address, size ? address + size : parser->code_end, name);
}

/* ".text 0xADDRESS 0xSIZE", " .text.NAME 0xADDRESS 0xSIZE FILE", or "     0xADDRESS SYMBOL" */
static void parse_gnu_line(struct map_parser *parser, char *line)
{
    const char *section = TAKE(parser->section);
    uint64_t address, size;
    char *rest = line;

    if (text_starts_with(line, "OUTPUT(")) {
        rest += strlen("OUTPUT(");
        parser->layout->output = arena_strdup(&parser->layout->names, strsep(&rest, " "));
        parser->layout->is_arm |= rest && strstr(rest, "arm");
        return;
    }
    if (line[0] == '.' || text_starts_with(line, " .")) {
        parser->is_output_section = line[0] == '.';
        rest = skip_blanks(line);
        section = strsep(&rest, " \t");
    }
    if (!rest)
        parser->section = section;
    else if (!take_hex(&rest, true, &address))
        return;
    else if (!take_hex(&rest, true, &size))
        add_symbol(parser, skip_blanks(rest), address, 0);
    else if (section && parser->is_output_section)
        add_output_section(parser, section, address, size);
    else if (section)
        add_input_section(parser, section, address, size);
}

/* "ADDRESS LOAD_ADDRESS SIZE ALIGNMENT", and then a section, "FILE:(SECTION)" or a symbol */
static void parse_lld_line(struct map_parser *parser, char *line)
{
    uint64_t address, size, ignored;

    if (!take_hex(&line, false, &address) || !take_hex(&line, false, &ignored) ||
        !take_hex(&line, false, &size) || !take_hex(&line, false, &ignored))
        return;

    size_t level = strspn(line, " ") / LLD_INDENT;
    char *name = skip_blanks(line);
    char *section = strrchr(name, '(');

    if (level == 0) {
        add_output_section(parser, name, address, size);
    } else if (level > 1) {
        add_symbol(parser, name, address, size);
    } else if (section) {
        section[strcspn(section, ")")] = '\0';
        add_input_section(parser, section + 1, address, size);
    }
}

static int compare_code(const void *a, const void *b)
{
    const struct linked_code *first = a, *second = b;

    if (first->address != second->address)
        return COMPARE(first->address, second->address);
    return COMPARE(first->name != NULL, second->name != NULL);
}

void link_layout_parse(struct link_layout *layout, char *text)
{
    struct map_parser parser = {.layout = layout};

    for (char *line; (line = strsep(&text, "\n"));) {
        for (size_t end = strlen(line); end > 0 && isspace((unsigned char)line[end - 1]); end--)
            line[end - 1] = '\0';
        if (!*line)
            continue;
        if (parser.is_lld)
            parse_lld_line(&parser, line);
        else if (text_ends_with(line, "Out     In      Symbol"))
            parser.is_lld = true;
        else
            parse_gnu_line(&parser, line);
    }
    VECTOR_SORT(&layout->code, compare_code);
}

void link_layout_deinit(struct link_layout *layout)
{
    VECTOR_FREE(&layout->code);
    arena_deinit(&layout->names);
}
