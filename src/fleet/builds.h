/* A fleet runs several builds of one program at once. */
#pragma once

#include "profile/profile.h"

/* Makes one function of those that have the same name in files of the same name, so that a view of
 * several builds has one row for it. Code with no symbol stays apart. */
void merge_builds(struct profile *profile);
