/* `hotline-agent`: the one command that a device needs. */
#include "cli/command.h"

int main(int count, char **arguments)
{
    int status = EXIT_DONE;

    fill_closed_standard_descriptors();

    struct error *error = command_run(&command_agent_alone, arguments + (count > 0), &status);

    return command_exit_status(error, status);
}
