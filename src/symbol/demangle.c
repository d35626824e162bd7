/* A mangled name can refer back to its own parts, so a short one can stand for gigabytes of text
 * or hours of work, and libiberty limits neither. Most of this file is those limits. */
#include "symbol/demangle.h"

#include "base/hash.h"
#include "base/text.h"

#define HAVE_DECL_BASENAME 1
#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

enum {
    OUTPUT_LIMIT = 4096,
    /* libiberty refuses longer C++ names. What is cut off is most often the unused parameters. */
    CXX_INPUT_LIMIT = 1024,
    CXX_NODE_LIMIT = 20000,
    RUST_COUNT_DIGITS_LIMIT = 2,
};

struct printer {
    struct buffer *out;
    size_t limit;
    jmp_buf overflow;
};

typedef int demangler(const char *symbol, int options, demangle_callbackref print, void *context);

static void print_piece(const char *text, size_t size, void *context)
{
    struct printer *printer = context;
    size_t room = printer->limit - printer->out->size;

    buffer_append(printer->out, text, size < room ? size : room);
    if (size > room)
        longjmp(printer->overflow, 1);
}

static bool run(demangler *function, const char *symbol, int options, struct buffer *out)
{
    struct printer printer = {.out = out, .limit = out->size + OUTPUT_LIMIT};

    if (setjmp(printer.overflow)) {
        buffer_append_string(out, "...");
        return true;
    }
    if (function(symbol, options, print_piece, &printer))
        return true;
    out->size = printer.limit - OUTPUT_LIMIT;
    return false;
}

struct tree_walk {
    uintptr_t nodes; /* all are in one array */
    size_t size;
    int budget;
};

static bool is_leaf(enum demangle_component_type type)
{
    return type == DEMANGLE_COMPONENT_NAME || type == DEMANGLE_COMPONENT_OPERATOR ||
           type == DEMANGLE_COMPONENT_BUILTIN_TYPE || type == DEMANGLE_COMPONENT_SUB_STD ||
           type == DEMANGLE_COMPONENT_TEMPLATE_PARAM || type == DEMANGLE_COMPONENT_FUNCTION_PARAM ||
           type == DEMANGLE_COMPONENT_CHARACTER || type == DEMANGLE_COMPONENT_NUMBER ||
           type == DEMANGLE_COMPONENT_UNNAMED_TYPE;
}

static void walk_tree(struct tree_walk *walk, const struct demangle_component *node, int depth)
{
    uintptr_t position = (uintptr_t)node - walk->nodes;

    if (depth > CXX_INPUT_LIMIT)
        walk->budget = 0;
    if (position >= walk->size || position % sizeof(*node) != 0 || --walk->budget < 0 ||
        is_leaf(node->type))
        return;
    walk_tree(walk, node->u.s_binary.left, depth + 1);
    if (node->type != DEMANGLE_COMPONENT_LAMBDA && node->type != DEMANGLE_COMPONENT_DEFAULT_ARG)
        walk_tree(walk, node->u.s_binary.right, depth + 1);
}

/* To expand a parameter pack, libiberty searches the whole tree below it, printing nothing. */
static bool has_huge_pack(const char *symbol, int options)
{
    SCOPED_FREE void *nodes = NULL;

    if (!strstr(symbol, "Dp") && !strstr(symbol, "sp") && !strstr(symbol, "sZ"))
        return false;

    const struct demangle_component *root = cplus_demangle_v3_components(symbol, options, &nodes);
    struct tree_walk walk = {(uintptr_t)nodes, 2 * strlen(symbol) * sizeof(*root), CXX_NODE_LIMIT};

    if (root)
        walk_tree(&walk, root, 0);
    return !root || walk.budget < 0;
}

static bool demangle_cxx(char *symbol, int options, struct buffer *out)
{
    symbol[strnlen(symbol, CXX_INPUT_LIMIT)] = '\0';
    return !has_huge_pack(symbol, options) && run(cplus_demangle_v3_callback, symbol, options, out);
}

/* The length of what reads as a function or trait type with a huge count of lifetimes, or 0.
 * libiberty would count through them all, printing nothing. */
static size_t huge_binder_size(const char *text)
{
    size_t size = 2;

    if ((text[0] != 'F' && text[0] != 'D') || text[1] != 'G')
        return 0;
    while (isalnum((unsigned char)text[size]))
        size++;
    return text[size] == '_' && size - 2 > RUST_COUNT_DIGITS_LIMIT ? size : 0;
}

/* Such text is far more often part of a hash or an identifier. So its G is changed, which makes a
 * real binder invalid, and is put back wherever it shows in the result. */
static bool demangle_rust_v0(char *symbol, struct buffer *out)
{
    SCOPED_FREE char *original = xstrdup(symbol);
    size_t start = out->size;

    for (size_t i = 0; original[i]; i++)
        if (huge_binder_size(original + i))
            symbol[i + 1] = 'Z';
    if (!run(rust_demangle_callback, symbol, DMGL_NO_OPTS, out))
        return false;
    for (size_t i = 0; original[i]; i++) {
        size_t size = huge_binder_size(original + i);
        char *shown =
            size ? memmem(out->data + start, out->size - start, symbol + i, size < 5 ? size : 5)
                 : NULL;

        if (shown)
            shown[1] = 'G';
    }
    return true;
}

static bool demangle_copy(char *symbol, int options, struct buffer *out)
{
    char *link_time_suffix = strstr(symbol, ".llvm.");

    if (link_time_suffix)
        *link_time_suffix = '\0';
    if (symbol[1] == 'R')
        return demangle_rust_v0(symbol, out);
    /* Rust's older names are valid C++ too, so they are tried first. */
    return run(rust_demangle_callback, symbol, DMGL_NO_OPTS, out) ||
           demangle_cxx(symbol, options, out);
}

static bool demangle_with(const char *symbol, int options, struct buffer *out)
{
    if (text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R")) {
        SCOPED_FREE char *copy = xstrdup(symbol);

        return demangle_copy(copy, options, out);
    }
    return false;
}

bool demangle(const char *symbol, struct buffer *out)
{
    if (demangle_with(symbol, DMGL_NO_OPTS, out))
        return true;
    buffer_append_string(out, symbol);
    return false;
}

bool demangle_in_full(const char *symbol, struct buffer *out)
{
    return demangle_with(symbol, DMGL_PARAMS, out) || demangle(symbol, out);
}

void demangled_names_deinit(struct demangled_names *names)
{
    map_deinit(&names->by_symbol);
    arena_deinit(&names->texts);
}

const char *demangled_names_get(struct demangled_names *names, const char *symbol)
{
    SCOPED_BUFFER(text);
    struct map_entry *entry =
        map_insert(&names->by_symbol, hash_bytes(symbol, strlen(symbol), 0) % MAP_NO_KEY);

    if (!entry->pointer) {
        demangle(symbol, &text);
        entry->pointer = arena_strdup(&names->texts, buffer_string(&text));
    }
    return entry->pointer;
}
