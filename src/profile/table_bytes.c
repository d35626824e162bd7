#include "profile/table_bytes.h"

enum {
    INDEX_BYTES_PER_ROW = 12 /* the profile's own, and that of whoever encodes it */
};

#define TABLE_BYTES(table) ((table).count * (sizeof(*(table).items) + INDEX_BYTES_PER_ROW))

size_t profile_table_bytes(const struct profile *profile)
{
    return profile->strings.arena.size + TABLE_BYTES(profile->strings.texts) +
           TABLE_BYTES(profile->objects) + TABLE_BYTES(profile->functions) +
           TABLE_BYTES(profile->locations) + TABLE_BYTES(profile->frames) +
           TABLE_BYTES(profile->stacks) + TABLE_BYTES(profile->threads);
}

size_t profile_object_bytes(const struct profile *profile)
{
    size_t bytes = TABLE_BYTES(profile->objects);

    VECTOR_EACH (object, &profile->objects)
        bytes += strlen(profile_text(profile, object->path)) +
                 strlen(profile_text(profile, object->identity));
    return bytes;
}
