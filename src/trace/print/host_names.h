/* What user ids, cgroup ids and clock readings mean on this machine. Each is looked up when it is
 * first printed, and remembered. All zeros is ready for use. */
#pragma once

#include "base/map.h"
#include "lang/type.h"

#include <time.h>

struct host_names {
    struct arena arena;
    struct map users;
    struct map cgroups;
    uint64_t boot_origin; /* wall time at which each clock read 0, or 0 until it is needed */
    uint64_t monotonic_origin;
    bool has_calendar;
    time_t calendar_second;
    struct tm calendar;
    struct buffer time_format;
};

void host_names_deinit(struct host_names *names);

/* Empty if /etc/passwd has no such user. */
const char *host_user_name(struct host_names *names, uint64_t uid);
/* "unified:/a,cpu:/b": its path in each hierarchy whose name matches the wildcard `filter`. */
const char *host_cgroup_paths(struct host_names *names, struct cgroup_path_value cgroup,
                              const char *filter);

/* Nanoseconds since 1970. */
uint64_t host_wall_time(struct host_names *names, enum clock_kind clock, uint64_t nanoseconds);
/* Local time, by a format of strftime(3). */
void host_append_time(struct host_names *names, struct buffer *out, const char *format,
                      uint64_t wall_time);
/* The same, where %l, %f and %k are the milliseconds, microseconds and nanoseconds. */
void host_append_fine_time(struct host_names *names, struct buffer *out, const char *format,
                           uint64_t wall_time);
