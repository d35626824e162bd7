/* Finds a member of a ZIP archive. Android maps libraries straight from these. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Where the member's bytes are in the archive. Fails if it is compressed. */
struct error *zip_find_member(int fd, const char *name, uint64_t *offset,
                              uint64_t *size) MUST_CHECK;
