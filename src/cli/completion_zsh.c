#include "cli/completion.h"

extern const char completion_zsh[];

/* For the inside of single quotes. `special` is what the reader of the string would act on. */
static void append_quoted(struct buffer *out, const char *text, const char *special)
{
    SCOPED_BUFFER(escaped);

    append_escaped(&escaped, text, special);
    for (const char *at = buffer_string(&escaped); *at; at++)
        if (*at == '\'')
            buffer_append_string(out, "'\\''");
        else
            buffer_append_byte(out, (uint8_t)*at);
}

/* MESSAGE:ACTION */
static void append_value(struct buffer *out, const struct described_value *value)
{
    static const char *const actions[] = {
        [VALUE_TEXT] = " ",           [VALUE_FILE] = "_files",
        [VALUE_FOLDER] = "_files -/", [VALUE_PID] = "_hotline_pids",
        [VALUE_HOST] = "_hosts",      [VALUE_PROGRAM] = "_command_names -e"};

    append_quoted(out, value->name, "\\:");
    if (value->kind == VALUE_WORDS)
        buffer_printf(out, ":(%s)", value->words);
    else
        buffer_printf(out, ":%s", actions[value->kind]);
}

/* Any option may be given again, which the star says. */
static void append_option(struct buffer *out, const struct described_option *option, bool is_long)
{
    bool has_value = option->value.kind != VALUE_NONE;

    if (is_long)
        buffer_printf(out, "        '*--%s%s[", option->name, has_value ? "=" : "");
    else
        buffer_printf(out, "        '*-%c%s[", option->letter, has_value ? "+" : "");
    append_quoted(out, option->help, "\\[]:");
    buffer_append_string(out, has_value ? "]:" : "]");
    if (has_value)
        append_value(out, &option->value);
    buffer_append_string(out, "' \\\n");
}

static void append_operands(struct buffer *out, const struct description *description)
{
    if (description->command->operands_are_a_command) {
        buffer_append_string(out, "        '(-)1:command:_command_names -e' '*::argument:_normal'");
    } else if (description->operands.count) {
        buffer_append_string(out, "        '*: :_alternative");
        VECTOR_EACH (operand, &description->operands) {
            buffer_append_string(out, " \"operands:");
            append_value(out, operand);
            buffer_append_byte(out, '"');
        }
        buffer_append_byte(out, '\'');
    }
}

static void append_command(struct buffer *out, const struct description *description)
{
    const struct command *command = description->command;

    buffer_printf(out, "\n_hotline_commands+=('%s:", command->name);
    append_quoted(out, command->summary, "\\");
    buffer_printf(out, "')\n_hotline_complete_%s() {\n    _arguments -s -S : \\\n", command->name);
    VECTOR_EACH (option, &description->options) {
        if (option->letter)
            append_option(out, option, false);
        if (option->name)
            append_option(out, option, true);
    }
    append_operands(out, description);
    buffer_append_string(out, "\n}\n");
}

/* It works from a folder of $fpath, and when it is sourced. */
const struct shell shell_zsh = {"zsh", completion_zsh, append_command,
                                "\nif [[ $funcstack[1] == _hotline ]]; then\n"
                                "    _hotline \"$@\"\n"
                                "else\n"
                                "    compdef _hotline hotline hotline-agent\n"
                                "fi\n"};
