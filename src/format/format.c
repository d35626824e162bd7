#include "format/format.h"

#define NAME_OF(name) #name,
#define ADDRESS_OF(name) &format_##name,

const char *const format_names[] = {REPORT_FORMATS(NAME_OF) NULL};
const struct format *const formats[] = {REPORT_FORMATS(ADDRESS_OF)};
