/* Processes with the same root, mounts and user share one view, and so one descriptor. */
#pragma once

#include "base/file_view.h"
#include "base/map.h"
#include "sys/proc.h"

/* All zeros is an empty table. */
struct view_table {
    struct map views;
};

void view_table_deinit(struct view_table *table);

/* A new reference, or NULL if the thread has exited or is closed to us. */
struct file_view *view_table_get(struct view_table *table, uint32_t folder,
                                 const struct proc_status *status);
