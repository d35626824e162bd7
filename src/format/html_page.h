/* One HTML file that loads nothing: a heading, a flame graph and a table of functions.
 *
 * Names reach it only as escaped character data, and its policy lets only our own scripts and
 * styles work. */
#pragma once

#include "base/buffer.h"
#include "format/heading.h"

struct html_column {
    const char *title; /* NULL ends the columns */
    bool is_figure;
    const char *help; /* may be NULL */
};

/* The flame graph goes between the first two, and the rows between the last two. */
void html_begin(struct buffer *out, const struct heading *heading);
void html_begin_table(struct buffer *out, const struct html_column *columns);
void html_end(struct buffer *out);

void html_begin_row(struct buffer *out);
/* `value` is what the cell is sorted by. */
void html_figure_cell(struct buffer *out, const char *css_class, double value, const char *text);
/* Two cells: the function's name, by which the row is searched, and its object. */
void html_function_cells(struct buffer *out, const struct profile *profile, uint32_t function,
                         bool is_kernel);
void html_faint_cell(struct buffer *out, const char *text);
