/* Picks the command, and turns its result into a message and an exit status. */
#include "base/suggestion.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/trace.h"
#include "tui/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &command_top,      &command_record, &command_report, &command_diff,
    &command_annotate, &command_trace,  &command_doctor,
};

static void print_help(void)
{
    printf("hotline shows where a Linux program, or the whole system, spends its time.\n\n"
           "Usage: hotline COMMAND [options]\n"
           "       hotline [PID | NAME | FILE] [options]    the same as hotline top\n\n"
           "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
    printf("\nTo begin:\n"
           "  hotline record -- python3 work.py\n"
           "  hotline report\n\n"
           "'hotline help COMMAND' lists a command's options, and 'hotline --version' gives\n"
           "the version.\n");
}

static const char *closest_command(const char *name)
{
    struct suggestion suggestion = {.typed = name};

    for (size_t i = 0; i < COUNT_OF(commands); i++)
        suggestion_consider(&suggestion, commands[i]->name);
    suggestion_consider(&suggestion, "help");
    suggestion_consider(&suggestion, "--help");
    suggestion_consider(&suggestion, "--version");
    return suggestion.best;
}

static struct error *find_command(const char *name, const struct command **command)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        *command = commands[i];
        if (strcmp(name, commands[i]->name) == 0)
            return NULL;
    }

    const char *kind = name[0] == '-' ? "option" : "command";
    const char *closest = closest_command(name);
    struct error *error =
        closest ? error_usage("unknown %s '%s'; did you mean '%s'?", kind, name, closest)
                : error_usage("unknown %s '%s'", kind, name);

    return error_hint(error, "hotline --help");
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
    struct error *unknown = find_command(arguments[0], &command);

    if (!unknown)
        return command_run(command, arguments + 1, status);

    struct error *error = command_run(&command_top, arguments, status);
    bool is_no_operand = error && error->number == ESRCH;
    bool is_near_command = error && error->is_usage && closest_command(arguments[0]);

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
        TRY(find_command(arguments[1], &command));
        command_print_help(command);
        return NULL;
    }
    return run_command_or_top(arguments, status);
}

/* If one of these were closed, a file that we open would take its number and receive our messages.
 * What fills the gap fails every use, as the closed descriptor would have. */
static void fill_closed_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

static struct error *flush_output(void)
{
    errno = EIO;
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_system(errno, "cannot write standard output");
    return NULL;
}

int main(int count, char **arguments)
{
    int status = EXIT_DONE;

    fill_closed_standard_descriptors();
    if (trace_takes_over(arguments, &status))
        return status;

    struct error *error = dispatch(arguments + (count > 0), &status);

    if (!error)
        error = flush_output();
    if (!error)
        return status;
    /* Whoever closed the pipe has what they wanted. */
    if (error->number != EPIPE)
        console_error(error);
    if (status == EXIT_DONE)
        status = error->is_usage ? EXIT_USAGE : EXIT_FAILED;
    error_free(error);
    return status;
}
