/* A libFuzzer target. Any text either parses or gives an error; and formatting a script that
 * parses keeps its tree, and is done in one pass. docs/hardening.md says how to run it. */
#include "lang/formatter.h"
#include "lang/macro.h"
#include "lang/parse.h"

#include <stdio.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void dump_expanded(struct arena *arena, const struct script *script, const struct node *node,
                          struct buffer *out)
{
    const struct macro *macro;
    struct node *block;

    if ((node->kind == NODE_CALL || node->kind == NODE_NAME) &&
        !failed(macro_choose(script->macros, script->macro_count, node, &macro)) && macro &&
        !failed(macro_expand(arena, macro, node, 1, &block)))
        node_dump(block, out);
    for (size_t i = 0; i < node->count; i++)
        dump_expanded(arena, script, node->children[i], out);
}

static bool dump_script(struct arena *arena, const struct source *source, struct buffer *out)
{
    struct script script;

    if (failed(parse_script(arena, source, &(struct parse_options){0}, &script)))
        return false;
    buffer_printf(out, "%zu %zu\n", script.c_text_count, script.map_count);
    for (size_t i = 0; i < script.macro_count; i++)
        node_dump(script.macros[i].body, out);
    for (const struct clause *clause = script.clauses;
         clause < script.clauses + script.clause_count; clause++) {
        for (size_t i = 0; i < clause->pattern_count; i++) {
            for (size_t j = 0; j < clause->patterns[i].part_count; j++)
                buffer_printf(out, "%s\n", clause->patterns[i].parts[j]);
        }
        if (clause->predicate)
            node_dump(clause->predicate, out);
        node_dump(clause->body, out);
        dump_expanded(arena, &script, clause->body, out);
    }
    return true;
}

static void require_same(const char *what, struct buffer *first, struct buffer *second)
{
    if (!strcmp(buffer_string(first), buffer_string(second)))
        return;
    fprintf(stderr, "%s differs:\n%s\n---\n%s\n", what, buffer_string(first),
            buffer_string(second));
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_ARENA(arena);
    SCOPED_BUFFER(tree);
    SCOPED_BUFFER(new_tree);
    SCOPED_BUFFER(once);
    SCOPED_BUFFER(twice);
    const struct source *source = source_new(&arena, "stdin", (const char *)data, size);

    /* Imports would read this machine's files. */
    if (strstr(source->text, "import") || !dump_script(&arena, source, &tree))
        return 0;
    if (failed(script_format(source, &once)))
        abort();
    source = source_new(&arena, "stdin", buffer_string(&once), once.size);
    dump_script(&arena, source, &new_tree);
    require_same("the tree", &tree, &new_tree);
    if (failed(script_format(source, &twice)))
        abort();
    require_same("the layout", &once, &twice);
    return 0;
}
