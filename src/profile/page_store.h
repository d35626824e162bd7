/* The pages of a database file, changed all at once or not at all.
 *
 * Changes wait in memory. A flush appends the new pages and, after them, a rollback journal of the
 * pages that it is about to overwrite; then it overwrites those and cuts the journal off. Since the
 * journal is part of the file, a copy of a file whose writer was killed is as good as the original,
 * and reading it needs no write access. */
#pragma once

#include "base/map.h"

enum {
    STORE_PAGE_SIZE = 512
};

struct page_store {
    int fd; /* borrowed */
    uint64_t size;
    uint64_t flushed_size;
    struct map pages; /* by number from 0: those that differ from the file's */
};

/* Shows the file as its last whole flush left it. Never writes. Sets errno on failure. */
bool page_store_init(struct page_store *store, int fd);
void page_store_deinit(struct page_store *store);

/* Returns how many bytes there were. The rest is zeroed. */
size_t page_store_read(const struct page_store *store, void *data, size_t size, uint64_t offset);
/* Takes whole pages only. */
bool page_store_write(struct page_store *store, const void *data, size_t size, uint64_t offset);
/* Sets errno on failure, after which the store must not be flushed again. */
bool page_store_flush(struct page_store *store);
