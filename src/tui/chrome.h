/* The lines above and below every view: what is shown, what it lacks, and which keys there are. */
#pragma once

#include "tui/app.h"

/* Returns the rows that are left for the view. */
struct area chrome_draw(struct app *app);
