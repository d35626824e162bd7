/* HotSpot, the Java virtual machine of OpenJDK. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime runtime_jvm;
