/* `hotline completion`: prints the script that completes hotline's words in a shell. */
#include "cli/completion.h"

#include "cli/command_table.h"

static const struct shell *const SHELLS[] = {&shell_bash, &shell_zsh, &shell_fish};

/* main() runs this one itself. */
static const struct command command_help = {
    .name = "help", .synopsis = "[PAGE]", .summary = "List a command's options"};

void append_escaped(struct buffer *out, const char *text, const char *special)
{
    for (; *text; text++)
        buffer_printf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void append_command(struct buffer *out, const struct shell *shell,
                           const struct command *command)
{
    SCOPED_DESCRIPTION(description, command);

    shell->append_command(out, &description);
}

static void print_script(const struct shell *shell)
{
    SCOPED_BUFFER(commands);

    for (const struct command *const *command = all_commands; *command; command++)
        append_command(&commands, shell, *command);
    append_command(&commands, shell, &command_help);
    printf("%s%s%s", shell->opening, buffer_string(&commands), shell->closing);
}

static struct error *run_completion(const void *settings, char **operands, int *status)
{
    (void)settings;
    *status = EXIT_DONE;
    if (!operands[0] || operands[1])
        return error_usage("completion takes one shell: bash, zsh or fish");
    for (size_t i = 0; i < COUNT_OF(SHELLS); i++) {
        if (strcmp(*operands, SHELLS[i]->name) == 0) {
            print_script(SHELLS[i]);
            return NULL;
        }
    }
    return error_usage("there is completion for bash, zsh and fish, not for '%s'", *operands);
}

const struct command command_completion = {
    .name = "completion",
    .synopsis = "(bash | zsh | fish)",
    .summary = "Print the script that makes a shell complete hotline's options",
    .run = run_completion,
};
