#include "cli/command_table.h"

#include "base/suggestion.h"

const struct command *const all_commands[] = {
    &command_top,      &command_record,     &command_report, &command_diff,
    &command_annotate, &command_trace,      &command_agent,  &command_push_agent,
    &command_push,     &command_serve,      &command_import, &command_mcp,
    &command_doctor,   &command_completion, &command_manual, NULL,
};

const char *command_closest(const char *name)
{
    struct suggestion suggestion = {.typed = name};

    for (const struct command *const *command = all_commands; *command; command++)
        suggestion_consider(&suggestion, (*command)->name);
    suggestion_consider(&suggestion, "help");
    suggestion_consider(&suggestion, "--help");
    suggestion_consider(&suggestion, "--version");
    return suggestion.best;
}

struct error *command_find(const char *name, const struct command **command)
{
    for (size_t i = 0; all_commands[i]; i++) {
        *command = all_commands[i];
        if (strcmp(name, all_commands[i]->name) == 0)
            return NULL;
    }

    const char *kind = name[0] == '-' ? "option" : "command";
    const char *closest = command_closest(name);
    struct error *error =
        closest ? error_usage("unknown %s '%s'; did you mean '%s'?", kind, name, closest)
                : error_usage("unknown %s '%s'", kind, name);

    return error_hint(error, "hotline --help");
}
