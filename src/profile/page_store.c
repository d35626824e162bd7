#include "profile/page_store.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/reader.h"

#include <endian.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* The journal is entries of a page number and a page, and then a footer of four numbers: the file's
 * earlier size, the count of entries, a checksum of all before it, and JOURNAL_MAGIC. */
enum {
    ENTRY_SIZE = 8 + STORE_PAGE_SIZE,
    FOOTER_SIZE = 4 * 8,
    ENTRY_LIMIT = 1 << 18,
};
static const uint64_t JOURNAL_MAGIC = 0x6c6e726a6c746f68; /* "hotljrnl" */

static void set_page(struct page_store *store, uint64_t number, const void *content)
{
    struct map_entry *page = map_insert(&store->pages, number);

    if (!page->pointer)
        page->pointer = xmalloc(STORE_PAGE_SIZE);
    memcpy(page->pointer, content, STORE_PAGE_SIZE);
}

static void roll_back_in_memory(struct page_store *store)
{
    uint8_t bytes[FOOTER_SIZE];

    if (store->size < FOOTER_SIZE)
        return;

    uint64_t footer_offset = store->size - FOOTER_SIZE;
    struct reader footer =
        reader_of(bytes, fd_read_at(store->fd, bytes, FOOTER_SIZE, footer_offset), false);
    uint64_t earlier_size = reader_u64(&footer);
    uint64_t count = reader_u64(&footer);
    uint64_t checksum = reader_u64(&footer);

    if (reader_u64(&footer) != JOURNAL_MAGIC || count > ENTRY_LIMIT ||
        count * ENTRY_SIZE > footer_offset || earlier_size > footer_offset)
        return;

    size_t size = (size_t)count * ENTRY_SIZE + 2 * sizeof(uint64_t);
    SCOPED_FREE uint8_t *content = xmalloc(size);
    struct reader journal = reader_of(content, size, false);

    if (fd_read_at(store->fd, content, size, footer_offset - count * ENTRY_SIZE) != size ||
        hash_bytes(content, size, 0) != checksum)
        return;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t number = reader_u64(&journal);
        const uint8_t *page = reader_bytes(&journal, STORE_PAGE_SIZE);

        if (page && number < earlier_size / STORE_PAGE_SIZE)
            set_page(store, number, page);
    }
    store->size = earlier_size;
}

bool page_store_init(struct page_store *store, int fd)
{
    struct stat status;

    *store = (struct page_store){.fd = fd};
    if (fstat(fd, &status) != 0)
        return false;
    store->size = (uint64_t)status.st_size;
    roll_back_in_memory(store);
    store->flushed_size = store->size;
    return true;
}

void page_store_deinit(struct page_store *store)
{
    MAP_EACH (page, &store->pages)
        free(page->pointer);
    map_deinit(&store->pages);
}

size_t page_store_read(const struct page_store *store, void *data, size_t size, uint64_t offset)
{
    uint8_t *bytes = data;
    size_t done = 0;

    memset(data, 0, size);
    while (done < size && offset + done < store->size) {
        const uint8_t *page = map_get_pointer(&store->pages, (offset + done) / STORE_PAGE_SIZE);
        size_t within = (size_t)((offset + done) % STORE_PAGE_SIZE);
        size_t step =
            size - done < STORE_PAGE_SIZE - within ? size - done : STORE_PAGE_SIZE - within;
        size_t got = step;

        if (page)
            memcpy(bytes + done, page + within, step);
        else
            got = fd_read_at(store->fd, bytes + done, step, offset + done);
        done += got;
        if (got < step)
            break;
    }
    return done;
}

bool page_store_write(struct page_store *store, const void *data, size_t size, uint64_t offset)
{
    if (size != STORE_PAGE_SIZE || offset % STORE_PAGE_SIZE != 0)
        return false;
    set_page(store, offset / STORE_PAGE_SIZE, data);
    if (offset + size > store->size)
        store->size = offset + size;
    return true;
}

static void append_u64(struct buffer *out, uint64_t value)
{
    uint64_t stored = htole64(value);

    buffer_append(out, &stored, sizeof(stored));
}

static bool is_overwrite(const struct page_store *store, const struct map_entry *page)
{
    return page->key < store->flushed_size / STORE_PAGE_SIZE;
}

static void append_new_pages(const struct page_store *store, struct buffer *tail)
{
    for (uint64_t offset = store->flushed_size; offset < store->size; offset += STORE_PAGE_SIZE) {
        page_store_read(store, buffer_reserve(tail, STORE_PAGE_SIZE), STORE_PAGE_SIZE, offset);
        tail->size += STORE_PAGE_SIZE;
    }
}

static bool append_journal(const struct page_store *store, struct buffer *tail)
{
    size_t start = tail->size;
    uint64_t count = 0;

    MAP_EACH (page, &store->pages) {
        if (!is_overwrite(store, page))
            continue;
        append_u64(tail, page->key);
        errno = EIO; /* for a file that someone cut */
        if (fd_read_at(store->fd, buffer_reserve(tail, STORE_PAGE_SIZE), STORE_PAGE_SIZE,
                       page->key * STORE_PAGE_SIZE) != STORE_PAGE_SIZE)
            return false;
        tail->size += STORE_PAGE_SIZE;
        count++;
    }
    append_u64(tail, store->flushed_size);
    append_u64(tail, count);
    append_u64(tail, hash_bytes(tail->data + start, tail->size - start, 0));
    append_u64(tail, JOURNAL_MAGIC);
    return true;
}

static bool write_at(int fd, const uint8_t *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, data + done, size - done, (off_t)(offset + done));

        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            done += (size_t)written;
    }
    return true;
}

bool page_store_flush(struct page_store *store)
{
    SCOPED_BUFFER(tail);

    append_new_pages(store, &tail);
    if (!append_journal(store, &tail))
        return false;
    if (!write_at(store->fd, tail.data, tail.size, store->flushed_size)) {
        int number = errno;

        /* Readers ignore a partial tail, so this only gives the space back. */
        if (ftruncate(store->fd, (off_t)store->flushed_size) == 0)
            errno = number;
        return false;
    }
    MAP_EACH (page, &store->pages)
        if (is_overwrite(store, page) &&
            !write_at(store->fd, page->pointer, STORE_PAGE_SIZE, page->key * STORE_PAGE_SIZE))
            return false;
    if (ftruncate(store->fd, (off_t)store->size) != 0)
        return false;
    page_store_deinit(store);
    store->flushed_size = store->size;
    return true;
}
