/* What `format_pprof` writes, with more labels. */
#pragma once

#include "format/format.h"

/* Every sample gets `labels`: a name, its value, and so on. */
void pprof_write(const struct report *report, const struct string_list *labels, FILE *out);
