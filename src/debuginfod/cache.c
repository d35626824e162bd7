#include "debuginfod/cache.h"

#include "base/file.h"
#include "base/file_view.h"
#include "base/hash.h"
#include "base/text.h"
#include "obj/elf_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <time.h>

/* Files at the top of the cache that each hold a number of seconds. */
struct control {
    const char *name;
    long usual;
};
static const struct control MISS_TIME = {"cache_miss_s", 600};
static const struct control CLEANING_INTERVAL = {"cache_clean_interval_s", 86400};
static const struct control UNUSED_AGE = {"max_unused_age_s", 604800};

const char *artifact_kind_name(enum artifact_kind kind)
{
    static const char *const NAMES[] = {"debuginfo", "executable", "source"};

    return NAMES[kind];
}

bool artifact_is_in(const struct artifact *artifact, int fd)
{
    struct elf_file *file;
    SCOPED_BUFFER(build_id);

    if (artifact->kind == ARTIFACT_SOURCE)
        return true;
    if (failed(elf_file_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), &file)))
        return false;
    buffer_append_hex(&build_id, file->build_id, file->build_id_size);

    /* The table of sections comes last, so a file that was cut has none. */
    bool is_whole =
        file->sections.count && (artifact->kind != ARTIFACT_EXECUTABLE || elf_file_has_code(file));

    elf_file_release(file);
    return is_whole && strcmp(buffer_string(&build_id), artifact->build_id) == 0;
}

struct debuginfod_cache cache_at(const char *path)
{
    SCOPED_FREE char *start = xasprintf("%s%s/", *path == '/' ? "" : "./", path);
    struct stat status;

    for (char *end = start; geteuid() == 0 && (end = strchr(end + 1, '/')); *end = '/') {
        *end = '\0';
        if (lstat(start, &status) != 0)
            break;
        if (status.st_uid != 0 || (stat(start, &status) == 0 && status.st_uid != 0))
            return (struct debuginfod_cache){path, status.st_uid, status.st_gid};
    }
    return (struct debuginfod_cache){.path = path};
}

/* These change the calling thread alone. */
static const struct debuginfod_cache *become_owner(const struct debuginfod_cache *cache)
{
    if (cache->owner) {
        setfsgid(cache->group);
        setfsuid(cache->owner);
    }
    return cache;
}

static void become_self(const struct debuginfod_cache **cache)
{
    if ((*cache)->owner) {
        setfsuid(geteuid());
        setfsgid(getegid());
    }
}

/* To the end of the scope. */
#define ACT_AS_OWNER(cache) \
    CLEANUP(become_self)    \
    __attribute__((unused)) const struct debuginfod_cache *acting = become_owner(cache)

char *cache_path_of(const struct debuginfod_cache *cache, const struct artifact *artifact)
{
    const char *source = artifact->kind == ARTIFACT_SOURCE ? artifact->name : "";
    SCOPED_BUFFER(name);

    buffer_append_string(&name, artifact_kind_name(artifact->kind));
    for (const char *at = source; *at; at++) {
        if (*at == '/' || *at == '#')
            buffer_append_string(&name, *at == '/' ? "##" : "#_");
        else
            buffer_append_byte(&name, (uint8_t)*at);
    }
    if (name.size > NAME_MAX) {
        name.size = 0;
        buffer_printf(&name, "source-%016" PRIx64, hash_bytes(source, strlen(source), 0));
    }
    return xasprintf("%s/%s/%s", cache->path, artifact->build_id, buffer_string(&name));
}

static long read_control(const struct debuginfod_cache *cache, struct control control)
{
    SCOPED_FREE char *path = xasprintf("%s/%s", cache->path, control.name);
    SCOPED_FD fd = open_regular_file(path);
    char text[32] = "", *end;

    if (fd >= 0)
        fd_read_at(fd, text, sizeof(text) - 1, 0);

    long seconds = strtol(text, &end, 10);

    return end == text ? control.usual : seconds;
}

int cache_open(const struct debuginfod_cache *cache, const struct artifact *artifact,
               bool *is_missing)
{
    ACT_AS_OWNER(cache);
    SCOPED_FREE char *path = cache_path_of(cache, artifact);
    struct stat status;

    *is_missing = false;
    if (stat(path, &status) != 0)
        return -1;
    if (status.st_size == 0) {
        *is_missing = time(NULL) - status.st_mtime < read_control(cache, MISS_TIME);
        return -1;
    }

    SCOPED_FD fd = open_regular_file(path);

    if (fd < 0 || !artifact_is_in(artifact, fd))
        return -1;
    /* Cleaning goes by this time, which many mounts do not keep. */
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return fd_take(&fd);
}

static struct error *cannot_write(const struct debuginfod_cache *cache, int number)
{
    if (cache->owner && number == EACCES)
        return error_system(number, "cannot write to %s as user %u, who owns a folder on the way",
                            cache->path, cache->owner);
    return error_system(number, "cannot write to %s", cache->path);
}

struct error *cache_draft_open(const struct debuginfod_cache *cache, struct cache_draft *draft)
{
    ACT_AS_OWNER(cache);
    SCOPED_FREE char *path = xasprintf("%s/partial.XXXXXX", cache->path);

    make_parent_folders(path, 0700);
    *draft = (struct cache_draft){.cache = cache,
                                  .fd = open(cache->path, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)};
    if (draft->fd >= 0)
        return NULL;
    if (errno == EOPNOTSUPP || errno == EISDIR)
        draft->fd = mkostemp(path, O_CLOEXEC);
    if (draft->fd < 0)
        return cannot_write(cache, errno);
    draft->path = TAKE(path);
    return NULL;
}

/* A link cannot replace a file, so it is made beside its place. */
static bool give_name(struct cache_draft *draft)
{
    SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", draft->fd);
    struct stat status;

    if (fstat(draft->fd, &status) != 0)
        return false;
    draft->path = xasprintf("%s/partial.%ju", draft->cache->path, (uintmax_t)status.st_ino);
    return linkat(AT_FDCWD, link, AT_FDCWD, draft->path, AT_SYMLINK_FOLLOW) == 0;
}

struct error *cache_draft_publish(struct cache_draft *draft, const struct artifact *artifact)
{
    ACT_AS_OWNER(draft->cache);
    SCOPED_FREE char *path = cache_path_of(draft->cache, artifact);

    make_parent_folders(path, 0700);
    if (fchmod(draft->fd, 0400) != 0 || (!draft->path && !give_name(draft)) ||
        rename(draft->path, path) != 0)
        return cannot_write(draft->cache, errno);
    free(TAKE(draft->path));
    return NULL;
}

void cache_draft_close(struct cache_draft *draft)
{
    ACT_AS_OWNER(draft->cache);

    if (draft->path)
        unlink(draft->path);
    free(draft->path);
    fd_close(&draft->fd);
}

static bool is_artifact_name(const char *name)
{
    for (enum artifact_kind kind = ARTIFACT_DEBUG_FILE; kind <= ARTIFACT_SOURCE; kind++)
        if (text_starts_with(name, artifact_kind_name(kind)))
            return true;
    return false;
}

static void clean_build(int cache_fd, const char *build_id, time_t used_since)
{
    int fd = openat(cache_fd, build_id, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    struct stat status;

    if (!folder) {
        fd_close(&fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(folder));)
        if (is_artifact_name(entry->d_name) &&
            fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_atime < used_since)
            unlinkat(fd, entry->d_name, 0);
    closedir(folder);
    unlinkat(cache_fd, build_id, AT_REMOVEDIR);
}

/* The time of the file with the interval is that of the last cleaning. */
static bool take_turn_to_clean(const struct debuginfod_cache *cache)
{
    SCOPED_FREE char *path = xasprintf("%s/%s", cache->path, CLEANING_INTERVAL.name);
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct stat status;

    if (fd >= 0)
        dprintf(fd, "%ld", CLEANING_INTERVAL.usual);
    return stat(path, &status) == 0 &&
           time(NULL) - status.st_mtime >= read_control(cache, CLEANING_INTERVAL) &&
           utimensat(AT_FDCWD, path, NULL, 0) == 0;
}

void cache_clean(const struct debuginfod_cache *cache)
{
    enum {
        SHORTEST_BUILD_ID = 16
    };
    ACT_AS_OWNER(cache);
    DIR *folder = take_turn_to_clean(cache) ? opendir(cache->path) : NULL;

    if (!folder)
        return;

    long age = read_control(cache, UNUSED_AGE);
    time_t used_since = time(NULL) - (age > 0 ? age : 0);

    for (struct dirent *entry; (entry = readdir(folder));) {
        size_t digits = strspn(entry->d_name, "0123456789abcdef");

        if (digits >= SHORTEST_BUILD_ID && !entry->d_name[digits])
            clean_build(dirfd(folder), entry->d_name, used_since);
    }
    closedir(folder);
}
