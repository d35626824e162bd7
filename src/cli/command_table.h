/* Every subcommand. Help, man pages and completion all come from this table. */
#pragma once

#include "cli/command.h"

#define HOTLINE_PURPOSE "shows where a Linux program, or the whole system, spends its time"

/* Ends with NULL. */
extern const struct command *const all_commands[];

/* Where there is none, the error suggests the closest. */
struct error *command_find(const char *name, const struct command **command) MUST_CHECK;
/* NULL if no command, nor a word such as "help", is near `name`. */
const char *command_closest(const char *name);
