/* Pieces that several views draw. */
#pragma once

#include "format/wording.h"
#include "service/rankings.h"
#include "tui/app.h"

/* Of all that the tree shows. */
uint64_t whole_weight(const struct app *app);
/* "12.3%" */
struct figure share_of(uint64_t part, uint64_t whole);
/* A count of at most nine columns: "1,234,567" or "12.3G". */
struct figure short_count(uint64_t count);
/* The same for a weight, unless that is a time; and the heading of a column of them. */
struct figure short_weight(const struct app *app, uint64_t weight);
const char *weight_title(const struct app *app);

/* `width` columns, filled as `weight` is to `peak`, in the colour of that heat. */
void draw_bar(struct pen *pen, int width, uint64_t weight, uint64_t peak);
/* A share of `whole`, coloured by heat, then a bar. */
void draw_heat(struct pen *pen, int bar_width, uint64_t weight, uint64_t peak, uint64_t whole);

/* A function's name with its parts told apart, a link to `line` if there is one, and a spinner
 * while the name is pending. */
void draw_function(struct app *app, struct pen *pen, uint32_t function, uint32_t line);
/* "file.c:12", or nothing. */
void draw_line(const struct app *app, struct pen *pen, uint32_t line);
/* "kernel", or the last part of the path. */
const char *object_label(const struct app *app, uint32_t object);

/* A node of the tree as a bar that fills the pen, in the flame and stream views. If `state` is
 * a kind of wait, the bar has that colour. */
void draw_block(struct app *app, struct pen pen, uint32_t node, enum label_style state,
                bool is_selected);
/* "62.0% sleep, 38.0% running", or nothing unless the profile has waits. */
void draw_wait_mix(struct app *app, struct pen *pen, uint32_t node);

/* These break at spaces, and return the row after the last one used. */
int draw_paragraph(struct screen *screen, int y, struct style style, const char *text);
int draw_error(struct screen *screen, int y, const struct error *error);

/* Says why a view of the profile is empty, if it is, and returns whether it did. */
bool draw_if_no_samples(struct app *app, struct area area);
