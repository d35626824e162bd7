/* Picks the command, and turns its result into a message and an exit status. */
#include "cli/command_table.h"
#include "cli/trace.h"
#include "tui/terminal.h"

#include <errno.h>

static void print_help(void)
{
    printf("hotline " HOTLINE_PURPOSE ".\n\n"
           "Usage: hotline COMMAND [options]\n"
           "       hotline [PID | NAME | FILE] [options]    the same as hotline top\n\n"
           "Commands:\n");
    for (size_t i = 0; all_commands[i]; i++)
        printf("  %-10s %s\n", all_commands[i]->name, all_commands[i]->summary);
    printf("\nTo begin:\n"
           "  hotline record -- python3 work.py\n"
           "  hotline report\n\n"
           "'hotline help COMMAND' lists a command's options, and 'hotline --version' gives\n"
           "the version.\n");
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* A first word that is no command is for `top`. If it is nothing to that either, it was more likely
 * meant as a command. */
static struct error *run_command_or_top(char **arguments, int *status)
{
    const struct command *command;
    struct error *unknown = command_find(arguments[0], &command);

    if (!unknown)
        return command_run(command, arguments + 1, status);

    struct error *error = command_run(&command_top, arguments, status);
    bool is_no_operand = error && error->number == ESRCH;
    bool is_near_command = error && error->is_usage && command_closest(arguments[0]);

    error_free(is_no_operand || is_near_command ? error : unknown);
    if (is_no_operand)
        return error_hint(unknown, "hotline --help; nor is any process or file called that");
    return is_near_command ? unknown : error;
}

static struct error *dispatch(char **arguments, int *status)
{
    const struct command *command;

    if (!arguments[0] && terminal_is_available())
        return command_run(&command_top, arguments, status);
    if (!arguments[0] ||
        (asks_for_help(arguments[0]) && (!arguments[1] || asks_for_help(arguments[1])))) {
        print_help();
        return NULL;
    }
    if (strcmp(arguments[0], "--version") == 0 || strcmp(arguments[0], "-V") == 0) {
        puts("hotline " HOTLINE_VERSION);
        return NULL;
    }
    if (asks_for_help(arguments[0])) {
        TRY(command_find(arguments[1], &command));
        command_print_help(command);
        return NULL;
    }
    return run_command_or_top(arguments, status);
}

int main(int count, char **arguments)
{
    int status = EXIT_DONE;

    fill_closed_standard_descriptors();
    if (trace_takes_over(arguments, &status))
        return status;

    struct error *error = dispatch(arguments + (count > 0), &status);

    return command_exit_status(error, status);
}
