/* How large a profile's tables have grown, for an owner that sheds them. */
#pragma once

#include "profile/profile.h"

/* About what the rows and their indexes take. */
size_t profile_table_bytes(const struct profile *profile);
/* The part of that which its objects take. */
size_t profile_object_bytes(const struct profile *profile);
