/* The operation of `trace_operations` that has a file of its own. */
#pragma once

#include "api/operation.h"

extern const struct operation operation_measure_calls;
