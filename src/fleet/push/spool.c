/* A batch is the file "NUMBER-SAMPLES-LOST.batch", so it can be counted even if it is damaged.
 * Losses that no batch has told of yet are the empty file "NUMBER-0-LOST.lost", where the number
 * is that of the batch which is to tell. A batch is dropped by giving it such a name, which is one
 * step and needs no space. */
#include "fleet/push/spool.h"

#include "base/file.h"
#include "fleet/push/batch_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

static const char BATCH[] = "batch";
static const char LOST[] = "lost";
static const char DESTINATION_FILE[] = "destination";
static const char TEMPORARY_FILE[] = "incomplete";
static const uint64_t DISK_BLOCK = 4 * KIB;
static const uint64_t NUMBER_LIMIT = UINT64_C(1) << 56;

struct entry {
    uint64_t number;
    uint64_t samples;
    uint64_t lost;
    uint64_t bytes;
};

struct file_name {
    char text[80];
};

struct spool {
    char *path;
    int fd;
    uint64_t limit;

    pthread_mutex_t lock;         /* over what follows, and the files */
    VECTOR(struct entry) entries; /* oldest first */
    uint64_t bytes;
    bool holds_oldest;
    struct entry untold; /* its number is that of the next batch */
};

static struct file_name name_of(struct entry entry, const char *extension)
{
    struct file_name name;

    snprintf(name.text, sizeof(name.text), "%012" PRIu64 "-%" PRIu64 "-%" PRIu64 ".%s",
             entry.number, entry.samples, entry.lost, extension);
    return name;
}

static bool parse_name(const char *name, const char *extension, struct entry *entry)
{
    char *end;

    entry->number = strtoull(name, &end, 10);
    entry->samples = strtoull(end + (*end == '-'), &end, 10);
    entry->lost = strtoull(end + (*end == '-'), NULL, 10);
    return (entry->number | entry->samples | entry->lost) < NUMBER_LIMIT &&
           strcmp(name, name_of(*entry, extension).text) == 0;
}

static uint64_t space_for(uint64_t size)
{
    return (size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
}

/* The file appears whole or not at all, also after a loss of power. Sets errno on failure. */
static bool write_file(const struct spool *spool, const char *name, const struct buffer *content)
{
    unlinkat(spool->fd, TEMPORARY_FILE, 0);

    SCOPED_FD fd = openat(spool->fd, TEMPORARY_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd >= 0 && fd_write_all(fd, content->data, content->size) && fsync(fd) == 0 &&
        renameat(spool->fd, TEMPORARY_FILE, spool->fd, name) == 0) {
        fsync(spool->fd);
        return true;
    }

    int number = errno;

    unlinkat(spool->fd, TEMPORARY_FILE, 0);
    errno = number;
    return false;
}

static bool read_file(const struct spool *spool, const char *name, struct buffer *content)
{
    SCOPED_FD fd = openat(spool->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    return fd >= 0 && fd_read_all(fd, BATCH_FILE_SIZE_LIMIT, content);
}

static struct error *write_error(const struct spool *spool, int number)
{
    return error_hint(error_system(number, "cannot write to the spool %s", spool->path),
                      "%s--spool DIR, for another folder",
                      number == ENOSPC || number == EDQUOT ? "free some space, or " : "");
}

/* `file` is that of the samples, if they have one. Where the disk takes no new name, the count is
 * still in memory. */
static void count_as_lost(struct spool *spool, uint64_t samples, const char *file)
{
    struct file_name before = name_of(spool->untold, LOST);

    spool->untold.lost += samples;

    struct file_name after = name_of(spool->untold, LOST);

    if (file && (!samples || renameat(spool->fd, file, spool->fd, after.text) != 0))
        unlinkat(spool->fd, file, 0);
    if (!samples)
        return;
    /* Either way, an empty file takes the place of what the batch held. */
    if (renameat(spool->fd, before.text, spool->fd, after.text) == 0)
        return;

    int fd = openat(spool->fd, after.text,
                    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

    fd_close(&fd);
}

static struct entry take_entry(struct spool *spool, size_t index)
{
    struct entry *place = &spool->entries.items[index];
    struct entry entry = *place;

    memmove(place, place + 1, (--spool->entries.count - index) * sizeof(entry));
    spool->bytes -= entry.bytes;
    return entry;
}

/* Returns how many samples that loses. `taken` of them have reached the store. */
static uint64_t drop(struct spool *spool, size_t index, uint64_t taken)
{
    struct entry entry = take_entry(spool, index);
    uint64_t samples = entry.samples > taken ? entry.samples - taken : 0;

    count_as_lost(spool, samples + entry.lost, name_of(entry, BATCH).text);
    return samples;
}

static int compare_numbers(const void *left, const void *right)
{
    const struct entry *first = left;
    const struct entry *second = right;

    return first->number != second->number ? COMPARE(first->number, second->number)
                                           : COMPARE(first->lost, second->lost);
}

/* A process that was killed may have left an older count, or one that a batch has taken over. */
static void take_losses(struct spool *spool, const struct entry *counts, size_t count)
{
    if (spool->entries.count)
        spool->untold.number = VECTOR_LAST(&spool->entries).number + 1;
    if (count && counts[count - 1].number >= spool->untold.number)
        spool->untold = counts[--count];
    for (size_t i = 0; i < count; i++)
        unlinkat(spool->fd, name_of(counts[i], LOST).text, 0);
}

static struct error *list_files(struct spool *spool)
{
    DIR *folder = opendir(spool->path);
    SCOPED_VECTOR(struct entry) losses = {0};

    if (!folder)
        return error_system(errno, "cannot read the spool %s", spool->path);
    for (const struct dirent *file; (file = readdir(folder));) {
        struct entry entry = {0};
        struct stat status;

        if (parse_name(file->d_name, LOST, &entry)) {
            VECTOR_PUSH(&losses, entry);
        } else if (parse_name(file->d_name, BATCH, &entry)) {
            if (fstatat(spool->fd, file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
                entry.bytes = space_for((uint64_t)status.st_size);
            spool->bytes += entry.bytes;
            VECTOR_PUSH(&spool->entries, entry);
        }
    }
    closedir(folder);
    VECTOR_SORT(&spool->entries, compare_numbers);
    VECTOR_SORT(&losses, compare_numbers);
    take_losses(spool, losses.items, losses.count);
    return NULL;
}

static struct error *claim(struct spool *spool, const struct spool_options *options)
{
    SCOPED_BUFFER(text);
    char *former = read_file(spool, DESTINATION_FILE, &text) ? buffer_string(&text) : NULL;
    size_t count = spool->entries.count;

    if (former)
        former[strcspn(former, "\r\n")] = '\0';
    if (former && strcmp(former, options->destination) == 0)
        return NULL;
    if (count && !options->adopts)
        return error_hint(error_new("the spool %s holds %zu batch%s for %s", spool->path, count,
                                    count == 1 ? "" : "es",
                                    former ? former : "a destination that it does not name"),
                          "--adopt-spool, to send them to %s; or another --spool, to keep them",
                          options->destination);
    text.size = 0;
    buffer_printf(&text, "%s\n", options->destination);
    return write_file(spool, DESTINATION_FILE, &text) ? NULL : write_error(spool, errno);
}

static struct error *lock_folder(struct spool *spool)
{
    if (!make_parent_folders(spool->path, 0755) ||
        (mkdir(spool->path, 0700) != 0 && errno != EEXIST))
        return write_error(spool, errno);
    spool->fd = open(spool->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (spool->fd < 0 || faccessat(spool->fd, ".", W_OK, AT_EACCESS) != 0)
        return write_error(spool, errno);
    if (flock(spool->fd, LOCK_EX | LOCK_NB) == 0)
        return NULL;
    if (errno != EWOULDBLOCK)
        return error_system(errno, "cannot lock the spool %s", spool->path);
    return error_hint(error_new("another hotline push is using the spool %s", spool->path),
                      "stop it, or give this one a --spool of its own");
}

static struct error *set_up(struct spool *spool, const struct spool_options *options)
{
    TRY(lock_folder(spool));
    TRY(list_files(spool));
    return claim(spool, options);
}

struct error *spool_open(const struct spool_options *options, struct spool **opened)
{
    struct spool *spool = xcalloc(1, sizeof(*spool));

    spool->path = xstrdup(options->path);
    spool->fd = -1;
    spool->limit = options->limit;
    pthread_mutex_init(&spool->lock, NULL);

    struct error *error = set_up(spool, options);

    if (error)
        spool_close(TAKE(spool));
    *opened = spool;
    return error;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    pthread_mutex_destroy(&spool->lock);
    VECTOR_FREE(&spool->entries);
    fd_close(&spool->fd);
    free(spool->path);
    free(spool);
}

const char *spool_path(const struct spool *spool)
{
    return spool->path;
}

struct spool_load spool_measure(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);

    struct spool_load load = {.batches = spool->entries.count};

    VECTOR_EACH (entry, &spool->entries)
        load.samples += entry->samples;
    pthread_mutex_unlock(&spool->lock);
    return load;
}

bool spool_is_half_empty(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);

    bool is_half_empty = spool->bytes <= spool->limit / 2;

    pthread_mutex_unlock(&spool->lock);
    return is_half_empty;
}

/* Drops the oldest until the batch fits. As it is to tell of them, it is encoded again. */
static struct error *make_room(struct spool *spool, struct batch *batch, struct buffer *file,
                               struct spool_load *dropped)
{
    const uint64_t own_lost = batch->lost;
    const size_t first = spool->holds_oldest;

    do {
        batch->lost = own_lost + spool->untold.lost;
        TRY(batch_file_write(batch, file));
        if (space_for(file->size) > spool->limit || file->size > BATCH_FILE_SIZE_LIMIT)
            return error_hint(
                error_new("a batch of %zu KiB is too large for the spool", file->size / KIB),
                "a higher --spool-limit, or a shorter --interval");
        while (spool->bytes + space_for(file->size) > spool->limit &&
               spool->entries.count > first) {
            dropped->samples += drop(spool, first, 0);
            dropped->batches++;
        }
    } while (batch->lost != own_lost + spool->untold.lost);
    return NULL;
}

static struct error *store(struct spool *spool, struct batch *batch, struct spool_load *dropped)
{
    SCOPED_BUFFER(file);

    TRY(make_room(spool, batch, &file, dropped));

    struct entry entry = {spool->untold.number, batch_samples(batch), batch->lost,
                          space_for(file.size)};

    if (!write_file(spool, name_of(entry, BATCH).text, &file))
        return write_error(spool, errno);
    if (spool->untold.lost)
        unlinkat(spool->fd, name_of(spool->untold, LOST).text, 0);
    spool->untold = (struct entry){.number = entry.number + 1};
    spool->bytes += entry.bytes;
    VECTOR_PUSH(&spool->entries, entry);
    return NULL;
}

struct error *spool_add(struct spool *spool, struct batch *batch, struct spool_load *dropped)
{
    uint64_t samples = batch_samples(batch) + batch->lost;

    *dropped = (struct spool_load){0};
    pthread_mutex_lock(&spool->lock);

    struct error *error = samples || spool->untold.lost ? store(spool, batch, dropped) : NULL;

    if (error)
        count_as_lost(spool, samples, NULL);
    pthread_mutex_unlock(&spool->lock);
    return error;
}

bool spool_hold(struct spool *spool, uint64_t *samples)
{
    pthread_mutex_lock(&spool->lock);

    bool has_batch = spool->holds_oldest = spool->entries.count > 0;

    *samples = has_batch ? spool->entries.items[0].samples : 0;
    pthread_mutex_unlock(&spool->lock);
    return has_batch;
}

struct error *spool_read(struct spool *spool, struct batch *batch, bool *is_damaged)
{
    SCOPED_BUFFER(file);

    pthread_mutex_lock(&spool->lock);

    struct file_name name = name_of(spool->entries.items[0], BATCH);

    pthread_mutex_unlock(&spool->lock);
    if (!read_file(spool, name.text, &file)) {
        *is_damaged = errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != EACCES;
        return error_system(errno, "cannot read %s/%s", spool->path, name.text);
    }

    struct error *error = batch_file_read(file.data, file.size, batch);

    *is_damaged = error != NULL;
    return error ? error_context(error, "%s/%s is damaged", spool->path, name.text) : NULL;
}

void spool_release(struct spool *spool, enum spool_outcome outcome, uint64_t taken)
{
    pthread_mutex_lock(&spool->lock);
    if (outcome == SPOOL_SENT)
        unlinkat(spool->fd, name_of(take_entry(spool, 0), BATCH).text, 0);
    else if (outcome == SPOOL_LOST)
        drop(spool, 0, taken);
    spool->holds_oldest = false;
    pthread_mutex_unlock(&spool->lock);
}
