/* A subcommand is one descriptor: its help, its options and its entry point. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdint.h>
#include <stdio.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2
};

struct string_list {
    VECTOR(const char *) list;
};

/* Each kind names the type of the field that receives the value. */
enum option_kind {
    OPTION_FLAG,    /* bool */
    OPTION_TEXT,    /* const char * */
    OPTION_LIST,    /* struct string_list: the option may repeat */
    OPTION_NUMBER,  /* uint64_t, from 1 to `maximum` */
    OPTION_SECONDS, /* uint64_t nanoseconds, from "1.5", "200ms", "10s", "5m" or "1h" */
    OPTION_CHOICE,  /* int: an index into `choices` */
    OPTION_MOMENT,  /* as OPTION_SECONDS, but 0 is allowed too */
    OPTION_PERCENT, /* double from 0 to 1, from "2.5" or "2.5%" */
};

struct option_spec {
    const char *name; /* without its dashes; NULL ends a table */
    char letter;      /* 0 when there is no short form */
    enum option_kind kind;
    size_t field; /* offset in the command's settings */
    const char *value_name;
    const char *help;
    uint64_t maximum;
    const char *const *choices; /* ends with NULL */
};

struct command {
    const char *name;
    const char *synopsis; /* what follows "hotline NAME" */
    const char *summary;
    const struct option_spec *options;
    bool operands_are_a_command; /* the first operand ends the options */
    /* If it is set, the command parses its own options, and `run` gets every argument. */
    void (*print_own_help)(void);

    const void *defaults; /* of the settings; NULL means all zeros */
    size_t settings_size;
    /* `operands` ends with NULL. `*status` is EXIT_DONE unless it is set. */
    struct error *(*run)(const void *settings, char **operands, int *status);
};

/* Parses `arguments`, which follow the command's name, and runs it or prints its help. */
struct error *command_run(const struct command *command, char **arguments, int *status) MUST_CHECK;

void command_print_help(const struct command *command);

extern const struct command command_top;
extern const struct command command_record;
extern const struct command command_report;
extern const struct command command_diff;
extern const struct command command_annotate;
extern const struct command command_trace;
extern const struct command command_doctor;
