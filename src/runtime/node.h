/* Node.js, and the labels of whatever else has V8 in it. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime runtime_node;
