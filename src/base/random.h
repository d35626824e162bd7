/* Bytes that nobody can guess, from the kernel. */
#pragma once

#include "base/error.h"

struct error *random_fill(void *data, size_t size) MUST_CHECK;
/* 128 bits as 32 hexadecimal digits, for the caller to free. */
struct error *random_token(char **token) MUST_CHECK;
