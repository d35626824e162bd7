/* What a command accepts, in the form that man pages and completion are made from. */
#pragma once

#include "base/arena.h"
#include "cli/command.h"

/* What a shell can offer for a value. */
enum value_kind {
    VALUE_NONE, /* a flag */
    VALUE_TEXT,
    VALUE_WORDS,
    VALUE_FILE,
    VALUE_FOLDER,
    VALUE_PID,
    VALUE_HOST,
    VALUE_PROGRAM,
};

struct described_value {
    enum value_kind kind;
    const char *name;  /* as help shows it */
    const char *words; /* of VALUE_WORDS, with spaces between them */
};

struct described_option {
    const char *name; /* or NULL */
    char letter;      /* or 0 */
    struct described_value value;
    const char *help;    /* one line */
    const char *heading; /* of the group that it starts, or NULL */
};

struct description {
    const struct command *command;
    struct string_list synopses;
    VECTOR(struct described_option) options;
    VECTOR(struct described_value) operands; /* any of them may come next */
    /* Lines, each with its newline; or NULL. */
    const char *remarks, *environment, *examples;
    struct arena arena;
};

struct description describe_command(const struct command *command);
void description_deinit(struct description *description);
#define SCOPED_DESCRIPTION(name, command) \
    CLEANUP(description_deinit) struct description name = describe_command(command)

/* For a command that parses its own options. Of `option`, `kind` and `field` are not read. */
void description_add_option(struct description *description, const struct option_spec *option,
                            const char *heading);
