/* Lists folders for a file picker, and none outside the browse root. */
#pragma once

#include "api/operation.h"

extern const struct operation operation_browse;
