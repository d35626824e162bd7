/* uprobe and uretprobe: any instruction of a program or library, and a function's return. */
#include "base/suggestion.h"
#include "probe/registers.h"
#include "probe/uprobe_profiled.h"
#include "probe/uprobe_site.h"
#include "symbol/demangle.h"

#include <inttypes.h>
#include <libiberty/demangle.h>

/* A pattern, taken apart, and the binary that it is being tried on. */
struct request {
    struct probe_search *search;
    struct binary *binary;
    struct function_place place;
    bool is_cpp;
    const char *previous; /* the symbol last added, whose namesakes are the same probe */
};

static void add_at_address(const struct request *request, struct user_site *site,
                           const struct binary_symbol *function)
{
    struct attach_point *point =
        search_add(request->search, site, "%s:%" PRIu64, request->binary->name, site->address);

    point->binary = request->binary->name;
    point->function = function ? function->name : NULL;
}

static void add_address(const struct request *request, uint64_t address)
{
    const struct binary_symbol *function = binary_function_at(request->binary, address);

    add_at_address(request,
                   function
                       ? uprobe_site_in(request->search, request->binary, function,
                                        address - function->address)
                       : uprobe_site_outside_functions(request->search, request->binary, address),
                   function);
}

/* For the caller to free. NULL if the symbol is not mangled. */
static char *source_name(const char *symbol, bool has_parameters)
{
    SCOPED_BUFFER(name);

    if (!demangle(symbol, &name))
        return NULL;
    return has_parameters ? cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI)
                          : buffer_take_string(&name);
}

static void add_site(struct request *request, const char *symbol, struct user_site *site)
{
    struct probe_search *search = request->search;
    SCOPED_FREE char *listed =
        request->is_cpp && search->is_listing ? source_name(symbol, true) : NULL;
    SCOPED_BUFFER(name);

    buffer_printf(&name, "%s:%s", request->binary->name, request->is_cpp ? "cpp:" : "");
    buffer_printf(&name, listed ? "\"%s\"" : "%s", listed ? listed : symbol);
    if (request->place.offset)
        buffer_printf(&name, "+%" PRIu64, request->place.offset);
    site->site.is_repeat = request->previous && strcmp(request->previous, symbol) == 0;
    site->site.is_optional |= pattern_has_wildcard(request->place.function);
    request->previous = symbol;

    struct attach_point *point = search_add(search, site, "%s", buffer_string(&name));

    point->binary = request->binary->name;
    point->function = symbol;
}

/* An indirect function's symbol is code that runs once, to choose an implementation for the
 * processor. We probe all that it chooses from. */
static bool add_implementations(struct request *request, const struct binary_symbol *resolver)
{
    SCOPED_MAP(addresses);

    uprobe_find_implementations(request->binary, resolver, &addresses);
    MAP_EACH (entry, &addresses) {
        struct user_site *site = user_site_new(request->search->arena, request->binary, entry->key);

        site->site.is_optional = true;
        add_site(request, resolver->name, site);
    }
    return addresses.count;
}

static void add_function(struct request *request, const struct binary_symbol *function)
{
    struct probe_search *search = request->search;
    bool is_exact = !pattern_has_wildcard(request->place.function) && !search->is_listing;

    if (function->is_indirect && !search->is_listing) {
        if (!request->place.offset && add_implementations(request, function))
            return;
        if (is_exact)
            machine_warn(search->machine,
                         "%s is an indirect function, and only its resolver is being probed",
                         function->name);
    }

    struct user_site *site =
        uprobe_site_in(search, request->binary, function, request->place.offset);

    if (is_exact && !function->size && !site->refusal && !search->machine->options->allows_unsafe)
        uprobe_site_object(search, site,
                           arena_printf(search->arena,
                                        "Could not determine boundary for %s (symbol has size 0).",
                                        function->name));
    add_site(request, function->name, site);
}

static bool is_wanted(const struct request *request, const char *symbol)
{
    const char *pattern = request->place.function;

    /* A piece that the compiler split off is not where its function is entered. */
    if (pattern_has_wildcard(pattern) &&
        (strstr(symbol, ".part.") || (!request->search->is_listing && strstr(symbol, ".cold"))))
        return false;
    if (pattern_matches(pattern, symbol))
        return true;

    SCOPED_FREE char *name = request->is_cpp && !strchr(symbol, '.')
                                 ? source_name(symbol, strchr(pattern, '(') != NULL)
                                 : NULL;

    return name && pattern_matches(pattern, name);
}

static void suggest(const struct request *request)
{
    struct suggestion suggestion = {.typed = request->place.function};
    size_t count;
    const struct binary_symbol *symbols = binary_symbols(request->binary, NULL, &count);

    for (size_t i = 0; i < count; i++) {
        if (symbols[i].is_function)
            suggestion_consider(&suggestion, symbols[i].name);
    }
    request->search->suggestion = suggestion.best;
}

static void add_functions(struct request *request)
{
    const char *pattern = request->place.function;
    bool is_exact = !request->is_cpp && !pattern_has_wildcard(pattern);
    size_t count;
    const struct binary_symbol *symbols =
        binary_symbols(request->binary, is_exact ? pattern : NULL, &count);

    request->previous = NULL;
    for (size_t i = 0; i < count; i++) {
        if (symbols[i].is_function && is_wanted(request, symbols[i].name))
            add_function(request, &symbols[i]);
    }
}

static struct error *add_line(const struct request *request, const char *file, uint64_t line,
                              uint64_t column)
{
    struct debug_types *types = binary_types(request->binary);
    const uint64_t *addresses;
    size_t count;

    if (!types)
        return error_hint(error_new("No DWARF debug info found for '%s', cannot attach by source "
                                    "code location.",
                                    request->binary->name),
                          "build it with -g, or give its debug file's folder with --debuginfo");
    TRY(debug_types_find_line(types, file, (uint32_t)line, (uint32_t)column, &addresses, &count));
    for (size_t i = 0; i < count; i++) {
        const struct binary_symbol *function = binary_function_at(request->binary, addresses[i]);
        struct user_site *site =
            user_site_new(request->search->arena, request->binary, addresses[i]);

        site->site.is_repeat = i > 0;
        site->is_inside_function = !function || function->address != addresses[i];
        add_at_address(request, site, function);
    }
    return NULL;
}

/* BINARY@FILE:LINE[:COLUMN] */
static struct error *expand_line(struct probe_search *search, const char *at)
{
    const char *name =
        arena_strndup(search->arena, search->parts[0], (size_t)(at - search->parts[0]));
    uint64_t line, column = 0;
    SCOPED_BINARIES(binaries);

    if (search->provider->is_return)
        return error_new("Source code location not allowed");
    if (pattern_has_wildcard(name))
        return error_new("Cannot use wildcards with source code location");
    if (!at[1] || search->count < 2 || !pattern_parse_number(search->parts[1], &line) ||
        (search->count == 3 && !pattern_parse_number(search->parts[2], &column)) ||
        (line | column) > UINT32_MAX)
        return error_new(
            "Invalid uprobe arguments, expected format: uprobe:TARGET@FILE:LINE[:COL]");
    TRY(user_site_find_binaries(search, name, &binaries));
    return add_line(&(struct request){search, .binary = binaries.list.items[0]}, at + 1, line,
                    column);
}

/* The @ that comes before a source file, as opposed to one in the binary's path. */
static const char *find_line_mark(const struct probe_search *search)
{
    uint64_t line;

    return search->count == 1 || pattern_parse_number(search->parts[1], &line)
               ? strrchr(search->parts[0], '@')
               : NULL;
}

/* [BINARY:][cpp:]PLACE, where only -p or -c lets the binary be left out. */
static struct error *parse_request(struct request *request, const char **binary)
{
    struct probe_search *search = request->search;
    bool has_process = search->machine->options->pid;
    size_t count = search->count;

    request->place = pattern_parse_place(search->arena, search->parts[count - 1]);
    request->is_cpp =
        count > 1 && strcmp(search->parts[count - 2], "cpp") == 0 && (count == 3 || has_process);
    *binary = count - request->is_cpp > 1 ? search->parts[0] : search->is_listing ? "*" : "";
    if (count == 1 && !has_process && !search->is_listing)
        return search_wrong_form(search);
    if (count == 3 && !request->is_cpp)
        return error_hint(error_new("unsupported language type: %s", search->parts[1]),
                          "put a name that has colons in quotes, after cpp:");
    if (request->place.has_offset && search->provider->is_return)
        return error_new("Offset not allowed");
    if (!request->place.function && pattern_has_wildcard(*binary))
        return error_new("Cannot use wildcards with absolute address");
    return NULL;
}

static struct error *expand_uprobe(struct probe_search *search)
{
    struct request request = {.search = search};
    const char *line_mark = find_line_mark(search);
    const char *name;
    SCOPED_BINARIES(binaries);

    if (uprobe_is_profiled(search))
        return uprobe_expand_profiled(search);
    if (line_mark)
        return expand_line(search, line_mark);
    TRY(parse_request(&request, &name));
    TRY(user_site_find_binaries(search, name, &binaries));
    VECTOR_EACH (binary, &binaries.list) {
        request.binary = *binary;
        if (request.place.function)
            add_functions(&request);
        else
            add_address(&request, request.place.offset);
    }
    if (binaries.list.count != 1 || !request.binary)
        return NULL;
    if (!search->points.count && request.place.function && binary_download_symbols(request.binary))
        add_functions(&request);
    if (!search->points.count)
        suggest(&request);
    return NULL;
}

static bool find_debug_function(const struct attach_point *point, struct debug_function *function)
{
    const struct user_site *site = point->detail;
    struct debug_types *types = binary_types(site->binary);

    return debug_types_function_at(types, site->address, function) ||
           (point->function && debug_types_find_function(types, point->function, function));
}

static void describe_uprobe(struct machine *machine, const struct attach_point *point,
                            struct buffer *out)
{
    const struct user_site *site = point->detail;
    struct debug_function function;

    if (!binary_types(site->binary))
        machine_warn(machine, "No DWARF found for \"%s\", cannot show parameter info",
                     point->binary);
    else if (debug_types_function_at(binary_types(site->binary), site->address, &function))
        describe_parameters(&function.signature, 0, out);
}

static struct error *find_arguments(struct machine *machine, const struct attach_point *point,
                                    struct arguments *arguments)
{
    const struct user_site *site = point->detail;
    struct debug_function function;

    if (site->is_inside_function)
        return error_hint(error_new("args is known only at a function's first instruction"),
                          "save it in a map from a probe there");
    if (!find_debug_function(point, &function))
        return error_hint(error_new("No DWARF describes the arguments of %s", point->name),
                          "use arg0 and on, build it with -g, or give --debuginfo");
    *arguments = registers_place_arguments(machine->arena, &function);
    return NULL;
}

const struct provider provider_uprobe = {
    .kind = PROBE_UPROBE,
    .short_name = "u",
    .forms = "uprobe:BINARY[:cpp]:FUNCTION[+OFFSET] uprobe:BINARY:ADDRESS "
             "uprobe:BINARY@FILE:LINE[:COLUMN] uprobe:BINARY:entering:OFFSET[@BUILD] "
             "uprobe:BINARY:leaving:OFFSET[@BUILD]",
    .help = "At a function, an instruction or a source line of a program or library",
    .least_parts = 2,
    .most_parts = 3,
    .is_listed_by_default = true,
    .is_in_user_space = true,
    .order = NEWEST_RUNS_FIRST,
    .expand = expand_uprobe,
    .describe = describe_uprobe,
    .named_arguments = find_arguments,
    .numbered_argument = find_register_argument,
    .program_type = BPF_PROG_TYPE_KPROBE,
    .load = user_site_load,
    .attach_program = user_site_attach,
};

const struct provider provider_uretprobe = {
    .kind = PROBE_URETPROBE,
    .short_name = "ur",
    .forms = "uretprobe:BINARY[:cpp]:FUNCTION uretprobe:BINARY:ADDRESS",
    .help = "When a function of a program or library returns",
    .least_parts = 2,
    .most_parts = 3,
    .is_in_user_space = true,
    .is_return = true,
    .order = NEWEST_RUNS_FIRST,
    .expand = expand_uprobe,
    .result = find_register_result,
    .program_type = BPF_PROG_TYPE_KPROBE,
    .load = user_site_load,
    .attach_program = user_site_attach,
};
