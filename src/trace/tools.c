#include "trace/tools.h"

#include "base/suggestion.h"
#include "base/text.h"

#include <string.h>

/* Terminated strings: a name and then its script, in order of name, up to an empty name. */
extern const char trace_tools[];

static const char *text_of(const char *tool)
{
    return tool + strlen(tool) + 1;
}

static const char *next_tool(const char *tool)
{
    return text_of(text_of(tool));
}

struct error *tools_find(const char *name, const char **text)
{
    size_t length = strlen(name) - (text_ends_with(name, ".bt") ? strlen(".bt") : 0);
    struct suggestion suggestion = {.typed = name};

    for (const char *tool = trace_tools; *tool; tool = next_tool(tool)) {
        if (strlen(tool) == length && strncmp(tool, name, length) == 0) {
            *text = text_of(tool);
            return NULL;
        }
        suggestion_consider(&suggestion, tool);
    }

    struct error *error = error_new("there is no tool called '%s'", name);

    return suggestion.best ? error_hint(error, "did you mean '%s'?", suggestion.best)
                           : error_hint(error, "--tools lists them");
}

static const char *find_summary(const char *text)
{
    if (text_starts_with(text, "#!"))
        text = strchrnul(text, '\n');
    return text + strspn(text, "/* \t\n");
}

bool tools_next(struct tool *tool)
{
    tool->name = tool->name ? next_tool(tool->name) : trace_tools;
    if (!*tool->name)
        return false;
    tool->text = text_of(tool->name);
    tool->summary = find_summary(tool->text);
    tool->summary_length = (int)strcspn(tool->summary, "\n");
    return true;
}

void tools_append_list(struct buffer *out)
{
    size_t width = 0;

    for (struct tool tool = {0}; tools_next(&tool);)
        if (strlen(tool.name) > width)
            width = strlen(tool.name);
    for (struct tool tool = {0}; tools_next(&tool);)
        buffer_printf(out, "%-*s  %.*s\n", (int)width, tool.name, tool.summary_length,
                      tool.summary);
}
