/* A subcommand is one descriptor: its help, its options and its entry point. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2
};

/* Each kind names the type of the field that receives the value. */
enum option_kind {
    OPTION_FLAG,    /* bool */
    OPTION_UNFLAG,  /* bool, which it clears */
    OPTION_TEXT,    /* const char * */
    OPTION_LIST,    /* struct string_list: the option may repeat */
    OPTION_NUMBER,  /* uint64_t, from 1 to `maximum` */
    OPTION_SECONDS, /* uint64_t nanoseconds, from "1.5", "200ms", "10s", "5m" or "1h" */
    OPTION_CHOICE,  /* int: an index into `choices` */
    OPTION_MOMENT,  /* as OPTION_SECONDS, but 0 is allowed too */
    OPTION_PERCENT, /* double from 0 to 1, from "2.5" or "2.5%" */
    OPTION_PORT,    /* uint16_t, which may be 0 */
    OPTION_SIZE,    /* uint64_t bytes, from "65536", "64K", "256M" or "1G" */
};

struct option_spec {
    const char *name; /* without its dashes; NULL ends a table */
    char letter;      /* 0 when there is no short form */
    enum option_kind kind;
    size_t field;           /* offset in the command's settings */
    const char *value_name; /* completion goes by it: see description.c */
    const char *help;
    uint64_t maximum;
    const char *const *choices; /* ends with NULL */
};

struct description;

struct command {
    const char *name;
    const char *program;  /* NULL unless it is run by this name alone */
    const char *synopsis; /* what follows "hotline NAME" */
    const char *summary;
    const struct option_spec *options;
    bool operands_are_a_command; /* the first operand ends the options */
    /* If these are set, the command parses its own options, and `run` gets every argument. */
    void (*print_own_help)(void);
    void (*describe_own_options)(struct description *description);

    const void *defaults; /* of the settings; NULL means all zeros */
    size_t settings_size;
    /* `operands` ends with NULL. `*status` is EXIT_DONE unless it is set. */
    struct error *(*run)(const void *settings, char **operands, int *status);
};

/* Parses `arguments`, which follow the command's name, and runs it or prints its help. */
struct error *command_run(const struct command *command, char **arguments, int *status) MUST_CHECK;

/* Every command has it, without listing it. */
extern const struct option_spec option_help;

void command_print_help(const struct command *command);

/* Our variable, or else the one that PerfLens reads, which may be NULL. An empty one gives NULL. */
const char *environment_value(const char *name, const char *perflens_name);
const char *environment_pairing_code(void);

/* Blocks the signals that end an agent or a server, and gives them with a descriptor to poll. Call
 * it before there is any other thread, so that all of them inherit the mask. */
struct error *watch_stop_signals(sigset_t *signals, int *fd) MUST_CHECK;

/* The first and the last thing that a `main` does. The second prints and frees `error`. */
void fill_closed_standard_descriptors(void);
int command_exit_status(struct error *error, int status);

extern const struct command command_top;
extern const struct command command_record;
extern const struct command command_report;
extern const struct command command_diff;
extern const struct command command_annotate;
extern const struct command command_trace;
extern const struct command command_agent;
extern const struct command command_agent_alone;
extern const struct command command_serve;
extern const struct command command_import;
extern const struct command command_mcp;
extern const struct command command_push;
extern const struct command command_push_agent;
extern const struct command command_doctor;
extern const struct command command_completion;
extern const struct command command_manual;
