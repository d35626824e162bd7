#include "server/upload.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define UPLOAD_PREFIX ".upload-"

enum {
    BLOCK_SIZE = 64 * KIB,
    BOUNDARY_LIMIT = 200,
    PART_HEAD_LIMIT = 8 * KIB,
    PART_COUNT_LIMIT = 32,
    STALE_SECONDS = 3600,
};

static const uint64_t NOWHERE = UINT64_MAX;

struct form_part {
    uint64_t start;
    uint64_t end;
    char *file_name;
};

struct error *upload_open(struct upload *upload, const char *folder)
{
    SCOPED_FREE char *path = xasprintf("%s/" UPLOAD_PREFIX "XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);

    if (fd < 0)
        return error_system(errno, "cannot store the upload in %s", folder);
    *upload = (struct upload){TAKE(path), fd, 0};
    return NULL;
}

void upload_close(struct upload *upload)
{
    if (!upload->path)
        return;
    unlink(upload->path);
    close(upload->fd);
    free(upload->path);
    *upload = (struct upload){0};
}

struct error *upload_append(struct upload *upload, const void *data, size_t size)
{
    upload->size += size;
    return fd_write_all(upload->fd, data, size) ? NULL
                                                : error_system(errno, "cannot store the upload");
}

static uint64_t find_in_file(int fd, uint64_t from, const char *text)
{
    char block[BLOCK_SIZE];
    size_t length = strlen(text);

    for (size_t size; (size = fd_read_at(fd, block, sizeof(block), from)) >= length;
         from += size - length + 1) {
        const char *found = memmem(block, size, text, length);

        if (found)
            return from + (uint64_t)(found - block);
    }
    return NOWHERE;
}

/* The value after `key` in a header, quoted or not, for the caller to free. */
static char *attribute_of(const char *header, const char *key)
{
    const char *value = strcasestr(header, key);

    if (!value)
        return NULL;
    value += strlen(key);
    if (*value == '"')
        return xasprintf("%.*s", (int)strcspn(value + 1, "\"\r"), value + 1);
    return xasprintf("%.*s", (int)strcspn(value, "; \r"), value);
}

/* `at` is just past a delimiter. False when that was the last one, or the form is cut short. */
static bool read_part(int fd, uint64_t at, const char *delimiter, struct form_part *part)
{
    char head[PART_HEAD_LIMIT + 1] = {0};

    fd_read_at(fd, head, PART_HEAD_LIMIT, at);

    char *blank_line = strstr(head, "\r\n\r\n");

    if (!blank_line || text_starts_with(head, "--"))
        return false;
    *blank_line = '\0';
    part->start = at + (uint64_t)(blank_line - head) + 4;
    part->end = find_in_file(fd, part->start, delimiter);
    part->file_name = part->end == NOWHERE ? NULL : attribute_of(head, "filename=");
    return part->end != NOWHERE;
}

static bool find_file_part(int fd, const char *boundary, struct form_part *part)
{
    SCOPED_FREE char *delimiter = xasprintf("\r\n--%s", boundary);
    uint64_t at = find_in_file(fd, 0, delimiter + 2);

    if (at == NOWHERE)
        return false;
    at += strlen(delimiter + 2);
    for (int i = 0; i < PART_COUNT_LIMIT && read_part(fd, at, delimiter, part); i++) {
        if (part->file_name)
            return true;
        at = part->end + strlen(delimiter);
    }
    return false;
}

static struct error *keep_only(struct upload *upload, uint64_t start, uint64_t end)
{
    char block[BLOCK_SIZE];

    upload->size = 0;
    lseek(upload->fd, 0, SEEK_SET);
    for (uint64_t at = start; at < end; at = start + upload->size) {
        size_t size = end - at < sizeof(block) ? (size_t)(end - at) : sizeof(block);

        if (fd_read_at(upload->fd, block, size, at) != size)
            return error_system(EIO, "cannot read the upload back");
        TRY(upload_append(upload, block, size));
    }
    if (ftruncate(upload->fd, (off_t)upload->size) != 0)
        return error_system(errno, "cannot store the upload");
    return NULL;
}

struct error *upload_unwrap(struct upload *upload, const char *content_type, char **file_name)
{
    static const char FORM_TYPE[] = "multipart/form-data";
    struct form_part part = {0};

    if (!content_type || strncasecmp(content_type, FORM_TYPE, strlen(FORM_TYPE)) != 0)
        return NULL;

    SCOPED_FREE char *boundary = attribute_of(content_type, "boundary=");

    if (!boundary || !*boundary || strlen(boundary) > BOUNDARY_LIMIT ||
        !find_file_part(upload->fd, boundary, &part))
        return error_hint(error_usage("the form holds no whole file"),
                          "send the file itself as the body");
    *file_name = part.file_name;
    return keep_only(upload, part.start, part.end);
}

void upload_remove_stale(const char *folder)
{
    DIR *listing = opendir(folder);
    struct stat facts;

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (text_starts_with(entry->d_name, UPLOAD_PREFIX) &&
            fstatat(dirfd(listing), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
            facts.st_mtime + STALE_SECONDS < time(NULL))
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}
