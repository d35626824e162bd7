/* What the tracer uses of glibc, and musl lacks. */
#pragma once

const char *strerrorname_np(int number);
const char *strerrordesc_np(int number);
const char *sigabbrev_np(int number);
