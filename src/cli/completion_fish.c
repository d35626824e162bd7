#include "cli/completion.h"

extern const char completion_fish[];

static void append_value(struct buffer *out, const struct described_value *value)
{
    static const char *const options[] = {[VALUE_TEXT] = "-f",
                                          [VALUE_FILE] = "-F",
                                          [VALUE_FOLDER] = "-f -a '(__fish_complete_directories)'",
                                          [VALUE_PID] = "-f -a '(__hotline_pids)'",
                                          [VALUE_HOST] = "-f -a '(__fish_print_hostnames)'",
                                          [VALUE_PROGRAM] = "-f -a '(__fish_complete_command)'"};

    if (value->kind == VALUE_WORDS)
        buffer_printf(out, " -f -a '%s'", value->words);
    else
        buffer_printf(out, " %s", options[value->kind]);
}

static void append_help(struct buffer *out, const char *help)
{
    buffer_append_string(out, " -d '");
    append_escaped(out, help, "\\'");
    buffer_append_string(out, "'\n");
}

static void append_option(struct buffer *out, const char *command,
                          const struct described_option *option)
{
    buffer_printf(out, "__hotline_option %s", command);
    if (option->letter)
        buffer_printf(out, " -s %c", option->letter);
    if (option->name)
        buffer_printf(out, " -l %s", option->name);
    if (option->value.kind != VALUE_NONE) {
        buffer_append_string(out, " -r");
        append_value(out, &option->value);
    }
    append_help(out, option->help);
}

/* fish finds where the other command starts if it is told which options have a value. */
static void append_other_command(struct buffer *out, const struct description *description)
{
    buffer_printf(out, "__hotline_operand %s -a '(__fish_complete_subcommand --fcs-skip=2",
                  description->command->name);
    VECTOR_EACH (option, &description->options) {
        if (option->value.kind != VALUE_NONE && option->letter)
            buffer_printf(out, " -%c", option->letter);
        if (option->value.kind != VALUE_NONE && option->name)
            buffer_printf(out, " --%s", option->name);
    }
    buffer_append_string(out, ")'\n");
}

static void append_command(struct buffer *out, const struct description *description)
{
    const struct command *command = description->command;

    buffer_printf(out, "\n__hotline_command %s", command->name);
    append_help(out, command->summary);
    VECTOR_EACH (option, &description->options)
        append_option(out, command->name, option);
    if (command->operands_are_a_command) {
        append_other_command(out, description);
        return;
    }
    VECTOR_EACH (operand, &description->operands) {
        buffer_printf(out, "__hotline_operand %s", command->name);
        append_value(out, operand);
        buffer_append_byte(out, '\n');
    }
}

const struct shell shell_fish = {"fish", completion_fish, append_command, ""};
