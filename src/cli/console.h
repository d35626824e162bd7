/* What hotline says on standard error, and what it knows of the terminal. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Prints "hotline: " and one line, made printable. */
void console_notice(const char *format, ...) PRINTF_LIKE(1, 2);
/* Prints the message as a notice, and then the hint. */
void console_error(const struct error *error);

bool console_wants_colour(FILE *stream);
/* The terminal's columns, or 0 when the stream is not one. */
unsigned console_width(FILE *stream);
