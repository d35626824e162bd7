#include "trace/print/host_names.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/vector.h"
#include "trace/print/words.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <mntent.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

static const size_t TIME_TEXT_LIMIT = 64 * KIB;

void host_names_deinit(struct host_names *names)
{
    arena_deinit(&names->arena);
    map_deinit(&names->users);
    map_deinit(&names->cgroups);
    buffer_deinit(&names->time_format);
}

/* Not getpwuid(), whose name services may block on a network or cause the events being traced. */
static char *find_user(struct arena *arena, uint64_t uid)
{
    FILE *file = fopen("/etc/passwd", "re");
    const struct passwd *user = NULL;

    while (file && (user = fgetpwent(file)) && user->pw_uid != uid)
        continue;

    char *name = arena_strdup(arena, user ? user->pw_name : "");

    if (file)
        fclose(file);
    return name;
}

const char *host_user_name(struct host_names *names, uint64_t uid)
{
    if (uid > UINT32_MAX)
        return "";

    struct map_entry *entry = map_insert(&names->users, uid);

    if (!entry->pointer)
        entry->pointer = find_user(&names->arena, uid);
    return entry->pointer;
}

/* Extends `path` to the folder at or below it that has this inode, if there is one. */
static bool find_folder(struct buffer *path, uint64_t inode)
{
    size_t size = path->size;
    struct stat status;

    if (size >= PATH_MAX || stat(buffer_string(path), &status) != 0)
        return false;
    if (status.st_ino == inode)
        return true;

    DIR *folder = opendir(buffer_string(path));
    bool is_found = false;

    for (const struct dirent *entry; folder && !is_found && (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        path->size = size;
        buffer_printf(path, "/%s", entry->d_name);
        is_found = find_folder(path, inode);
    }
    if (folder)
        closedir(folder);
    return is_found;
}

struct cgroup_place {
    bool is_legacy;
    const char *text;
};

static int compare_places(const void *left, const void *right)
{
    const struct cgroup_place *a = left;
    const struct cgroup_place *b = right;

    return a->is_legacy != b->is_legacy ? a->is_legacy - b->is_legacy : strcmp(a->text, b->text);
}

/* The text is NULL if this mount does not hold the group. */
static struct cgroup_place find_place(struct arena *arena, const struct mntent *mount, uint64_t id,
                                      const char *filter)
{
    struct cgroup_place place = {.is_legacy = strcmp(mount->mnt_type, "cgroup") == 0};
    const char *name = place.is_legacy ? path_basename(mount->mnt_dir) : "unified";
    SCOPED_BUFFER(path);

    if ((!place.is_legacy && strcmp(mount->mnt_type, "cgroup2") != 0) || fnmatch(filter, name, 0))
        return place;
    buffer_append_string(&path, mount->mnt_dir);
    if (find_folder(&path, id)) {
        const char *inside = buffer_string(&path) + strlen(mount->mnt_dir);

        place.text = arena_printf(arena, "%s:%s", name, *inside ? inside : "/");
    }
    return place;
}

static char *find_cgroup(struct arena *arena, uint64_t id, const char *filter)
{
    SCOPED_VECTOR(struct cgroup_place) places = {0};
    SCOPED_ARENA(scratch);
    SCOPED_BUFFER(text);
    FILE *mounts = setmntent("/proc/self/mounts", "re");

    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        struct cgroup_place place = find_place(&scratch, mount, id, filter);

        if (place.text)
            VECTOR_PUSH(&places, place);
    }
    if (mounts)
        endmntent(mounts);
    VECTOR_SORT(&places, compare_places);
    VECTOR_EACH (place, &places)
        buffer_printf(&text, "%s%s", text.size ? "," : "", place->text);
    return arena_strdup(arena, buffer_string(&text));
}

const char *host_cgroup_paths(struct host_names *names, struct cgroup_path_value cgroup,
                              const char *filter)
{
    uint64_t key = hash_combine(hash_u64(cgroup.id), cgroup.filter) >> 1;
    struct map_entry *entry = map_insert(&names->cgroups, key);

    if (!entry->pointer)
        entry->pointer = find_cgroup(&names->arena, cgroup.id, filter);
    return entry->pointer;
}

uint64_t host_wall_time(struct host_names *names, enum clock_kind clock, uint64_t nanoseconds)
{
    if (clock == CLOCK_KIND_TAI)
        return nanoseconds;

    bool is_boot = clock == CLOCK_KIND_BOOT;
    uint64_t *origin = is_boot ? &names->boot_origin : &names->monotonic_origin;

    if (!*origin)
        *origin = clock_difference(CLOCK_REALTIME, is_boot ? CLOCK_BOOTTIME : CLOCK_MONOTONIC);
    return *origin + nanoseconds;
}

void host_append_time(struct host_names *names, struct buffer *out, const char *format,
                      uint64_t wall_time)
{
    time_t second = (time_t)(wall_time / NS_PER_SECOND);

    if (!names->has_calendar || second != names->calendar_second) {
        names->calendar_second = second;
        names->has_calendar = localtime_r(&second, &names->calendar) != NULL;
    }

    /* strftime() gives 0 both for no room and for no text, so there must be an end to trying. */
    for (size_t room = 256; names->has_calendar && room <= TIME_TEXT_LIMIT; room *= 16) {
        size_t size = strftime((char *)buffer_reserve(out, room), room, format, &names->calendar);

        out->size += size;
        if (size || !*format)
            return;
    }
    buffer_append_string(out, "(?)");
}

void host_append_fine_time(struct host_names *names, struct buffer *out, const char *format,
                           uint64_t wall_time)
{
    static const char fractions[] = "lfk";
    static const uint64_t units[] = {NS_PER_MS, NS_PER_US, 1};
    struct buffer *plain = &names->time_format;

    plain->size = 0;
    while (*format) {
        size_t length = format[0] == '%' && format[1] ? 2 : 1;
        const char *fraction = length == 2 ? strchr(fractions, format[1]) : NULL;
        size_t start = plain->size;

        if (fraction) {
            size_t index = (size_t)(fraction - fractions);

            append_integer(plain, wall_time % NS_PER_SECOND / units[index], false);
            align_right(plain, start, 3 * (index + 1), '0');
        } else {
            buffer_append(plain, format, length);
        }
        format += length;
    }
    host_append_time(names, out, buffer_string(plain), wall_time);
}
