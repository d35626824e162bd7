/* The owners of cgroups, by the ids that samples carry. A group is remembered for a while after it
 * is removed, as its last samples come later. */
#pragma once

#include "base/map.h"
#include "fleet/push/owner.h"

/* All zeros is empty. */
struct group_table {
    struct map current;
    struct map previous; /* as it was before the last scan */
    size_t scanned_count;
};

void group_table_deinit(struct group_table *table);

/* Takes the groups that exist now. */
void group_table_scan(struct group_table *table);
void group_table_add(struct group_table *table, uint64_t id, const char *path);
/* Whether so many were added since the last scan that another would drop many that are gone. */
bool group_table_is_bloated(const struct group_table *table);
/* NULL for a group that it does not know. */
const struct owner *group_table_find(const struct group_table *table, uint64_t id);
