#include "hub/archive.h"

#include "base/file.h"
#include "base/file_view.h"
#include "base/hash.h"
#include "base/text.h"
#include "hub/parts.h"
#include "profile/staged_file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char METADATA_NAME[] = "metadata.json";
static const size_t METADATA_SIZE_LIMIT = 4 * MIB;

enum {
    LABEL_LENGTH_LIMIT = 40
};

static void close_listing(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}
#define SCOPED_LISTING(name, path) CLEANUP(close_listing) DIR *name = opendir(path)

/* Skips hidden files. NULL at the end. */
static const char *next_name(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            return entry->d_name;
    return NULL;
}

struct error *archive_create(const char *folder)
{
    if (make_parent_folders(folder, 0700) && mkdir(folder, 0700) == 0)
        return NULL;

    int number = errno;
    struct stat status;

    if (stat(folder, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return NULL;
        number = ENOTDIR;
    }
    return error_hint(error_system(number, "cannot keep recordings in %s", folder),
                      "name another folder with --sessions-dir");
}

char *archive_plain_label(const char *text)
{
    char *label = xasprintf("%.*s", LABEL_LENGTH_LIMIT, text);

    for (char *at = label; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '.')
            *at = '-';
    return label;
}

static char *id_ending(const char *key)
{
    return xasprintf("_%08x", (unsigned)hash_bytes(key, strlen(key), 0));
}

char *archive_new_id(const char *label, const char *key)
{
    SCOPED_FREE char *plain = archive_plain_label(label);
    SCOPED_FREE char *ending = id_ending(key);
    time_t now = time(NULL);
    struct tm local;
    char date[32];

    strftime(date, sizeof(date), "%Y%m%d_%H%M%S", localtime_r(&now, &local));
    return xasprintf("%s_%s%s", date, plain, ending);
}

static bool is_id(const char *id)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, id);
    return *id && *id != '.' && !strchr(id, '/') && strcmp(id, buffer_string(&printable)) == 0;
}

struct error *archive_missing(const char *id)
{
    return error_numbered(ENOENT, error_new("session not found: %s", id));
}

struct error *archive_path(const char *folder, const char *id, char **path)
{
    SCOPED_FREE char *joined = xasprintf("%s/%s", folder, id);
    struct stat status;

    if (!is_id(id) || lstat(joined, &status) != 0 || !S_ISDIR(status.st_mode))
        return archive_missing(id);
    *path = TAKE(joined);
    return NULL;
}

json_t *archive_read_json(const char *path, const char *name, size_t size_limit)
{
    SCOPED_FREE char *file = xasprintf("%s/%s", path, name);
    SCOPED_FD fd = open_regular_file(file);
    SCOPED_BUFFER(content);

    if (fd < 0 || !fd_read_all(fd, size_limit, &content))
        return NULL;

    const char *text = buffer_string(&content);
    json_auto_t *value =
        json_loads(text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text, 0, NULL);

    return json_is_object(value) ? json_incref(value) : NULL;
}

json_t *archive_read_metadata(const char *path)
{
    json_t *metadata = archive_read_json(path, METADATA_NAME, METADATA_SIZE_LIMIT);

    /* The folder may have been renamed. */
    if (metadata)
        json_object_set_new(metadata, "session_id", json_string(path_basename(path)));
    return metadata;
}

struct error *archive_write_metadata(const char *path, const json_t *metadata)
{
    SCOPED_FREE char *name = xasprintf("%s/%s", path, METADATA_NAME);
    SCOPED_FREE char *text = json_dumps(metadata, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    CLEANUP(staged_file_close) struct staged_file file;

    TRY(staged_file_open(&file, name, 0600));
    if (!fd_write_all(file.fd, text, strlen(text)))
        return staged_file_error(&file, errno);
    return staged_file_publish(&file);
}

uint64_t archive_size(const char *path)
{
    SCOPED_LISTING(listing, path);
    uint64_t size = 0;
    struct stat status;

    for (const char *name; (name = next_name(listing));)
        if (fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            size += (uint64_t)status.st_size;
    return size;
}

static json_t *metadata_of(const char *folder, const char *id)
{
    SCOPED_FREE char *path = NULL;

    return failed(archive_path(folder, id, &path)) ? NULL : archive_read_metadata(path);
}

json_t *archive_find(const char *folder, const char *key)
{
    SCOPED_FREE char *ending = id_ending(key);
    SCOPED_LISTING(listing, folder);

    for (const char *id; (id = next_name(listing));) {
        json_auto_t *metadata = text_ends_with(id, ending) ? metadata_of(folder, id) : NULL;

        if (member_is(metadata, "key", key))
            return json_incref(metadata);
    }
    return NULL;
}

json_t *archive_list(const char *folder)
{
    SCOPED_LISTING(listing, folder);
    json_t *all = json_object();

    for (const char *id; (id = next_name(listing));) {
        json_t *metadata = metadata_of(folder, id);

        if (metadata)
            json_object_set_new(all, id, metadata);
    }
    return all;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

struct error *archive_remove(const char *path)
{
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) != 0)
        return error_system(errno, "cannot delete %s", path);
    return NULL;
}
