/* A file for each shell. Each script is a hand-written part, from shells/, and then the options. */
#pragma once

#include "base/buffer.h"
#include "cli/description.h"

struct shell {
    const char *name;
    const char *opening;
    /* Appends what makes a command known: its name, summary, options and operands. */
    void (*append_command)(struct buffer *out, const struct description *description);
    const char *closing;
};

extern const struct shell shell_bash, shell_zsh, shell_fish;

/* Appends `text` with a backslash before each byte that is in `special`. */
void append_escaped(struct buffer *out, const char *text, const char *special);
