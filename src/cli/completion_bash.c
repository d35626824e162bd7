#include "cli/completion.h"

extern const char completion_bash[];

static void append_value(struct buffer *out, const struct described_value *value)
{
    static const char *const kinds[] = {
        [VALUE_TEXT] = "text", [VALUE_FILE] = "file", [VALUE_FOLDER] = "folder",
        [VALUE_PID] = "pid",   [VALUE_HOST] = "host", [VALUE_PROGRAM] = "program"};

    if (value->kind == VALUE_WORDS)
        buffer_printf(out, "%s ", value->words);
    else
        buffer_printf(out, "@%s ", kinds[value->kind]);
}

static void append_spellings(struct buffer *out, const struct described_option *option,
                             const char *between)
{
    if (option->letter)
        buffer_printf(out, "-%c%s", option->letter, option->name ? between : "");
    if (option->name)
        buffer_printf(out, "--%s", option->name);
}

static void append_command(struct buffer *out, const struct description *description)
{
    const char *name = description->command->name;

    buffer_printf(out, "\n_hotline_commands+=' %s'\n_hotline_describe_%s() {\n    options='", name,
                  name);
    VECTOR_EACH (option, &description->options) {
        append_spellings(out, option, " ");
        buffer_append_byte(out, ' ');
    }
    buffer_append_string(out, "'\n    operands='");
    VECTOR_EACH (operand, &description->operands)
        append_value(out, operand);
    buffer_append_string(out, "'\n    case $1 in\n");
    VECTOR_EACH (option, &description->options) {
        if (option->value.kind == VALUE_NONE)
            continue;
        buffer_append_string(out, "    ");
        append_spellings(out, option, " | ");
        buffer_append_string(out, ") value='");
        append_value(out, &option->value);
        buffer_append_string(out, "' ;;\n");
    }
    buffer_append_string(out, "    *) value='' ;;\n    esac\n}\n");
}

const struct shell shell_bash = {"bash", completion_bash, append_command,
                                 "\ncomplete -F _hotline hotline hotline-agent\n"};
