/* Turns the id that a user gave into a target. */
#pragma once

#include "sample/request.h"

/* The id of a thread stands for its process. The caller frees `*description`, which is as
 * "process 12: nginx -g daemon off". */
struct error *target_of_process(const struct procfs *procfs, uint32_t id, struct target *target,
                                char **description) MUST_CHECK;
