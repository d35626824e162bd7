#include "profile/database.h"

#include <stdio.h>
#include <string.h>

enum {
    SQL_LENGTH_LIMIT = 1024,
    VALUE_LENGTH_LIMIT = 80 * 1024 * 1024,
};

struct store_file {
    sqlite3_file base;
    struct page_store *store;
};

static struct page_store *store_of(sqlite3_file *file)
{
    return ((struct store_file *)file)->store;
}

static int read_pages(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    size_t got = page_store_read(store_of(file), data, (size_t)size, (uint64_t)offset);

    return got == (size_t)size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int write_pages(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    bool is_taken = page_store_write(store_of(file), data, (size_t)size, (uint64_t)offset);

    return is_taken ? SQLITE_OK : SQLITE_IOERR_WRITE;
}

static int measure(sqlite3_file *file, sqlite3_int64 *size)
{
    *size = (sqlite3_int64)store_of(file)->size;
    return SQLITE_OK;
}

/* SQLite dictates the parameters of what follows. Syncing and locking are the store's owner's. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static int refuse_truncation(sqlite3_file *file, sqlite3_int64 size)
{
    return SQLITE_IOERR_TRUNCATE;
}

static int do_nothing(sqlite3_file *file)
{
    return 0;
}

static int do_nothing_with(sqlite3_file *file, int level)
{
    return SQLITE_OK;
}

static int find_no_lock(sqlite3_file *file, int *is_locked)
{
    *is_locked = 0;
    return SQLITE_OK;
}

static int know_no_control(sqlite3_file *file, int operation, void *argument)
{
    return SQLITE_NOTFOUND;
}

static int open_store(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                      int *granted)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = do_nothing,
        .xRead = read_pages,
        .xWrite = write_pages,
        .xTruncate = refuse_truncation,
        .xSync = do_nothing_with,
        .xFileSize = measure,
        .xLock = do_nothing_with,
        .xUnlock = do_nothing_with,
        .xCheckReservedLock = find_no_lock,
        .xFileControl = know_no_control,
        .xSectorSize = do_nothing,
        .xDeviceCharacteristics = do_nothing,
    };

    file->pMethods = NULL;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return SQLITE_CANTOPEN;
    *(struct store_file *)file = (struct store_file){{&methods}, vfs->pAppData};
    if (granted)
        *granted = flags;
    return SQLITE_OK;
}

static int delete_nothing(sqlite3_vfs *vfs, const char *name, int should_sync)
{
    return SQLITE_OK;
}

static int find_no_file(sqlite3_vfs *vfs, const char *name, int flags, int *exists)
{
    *exists = 0;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int size, char *full_name)
{
    snprintf(full_name, (size_t)size, "%s", name);
    return SQLITE_OK;
}

/* NOLINTEND(misc-unused-parameters) */
#pragma GCC diagnostic pop

static void distrust_content(sqlite3 *connection)
{
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(connection, NULL);
    sqlite3_limit(connection, SQLITE_LIMIT_SQL_LENGTH, SQL_LENGTH_LIMIT);
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, VALUE_LENGTH_LIMIT);
    sqlite3_limit(connection, SQLITE_LIMIT_ATTACHED, 0);
}

struct error *database_open(struct database *database, struct page_store *store,
                            enum database_access access)
{
    int flags = access == DATABASE_WRITE ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;

    *database = (struct database){0};
    snprintf(database->vfs_name, sizeof(database->vfs_name), "hotline-%p", (void *)database);
    database->vfs = (sqlite3_vfs){
        .iVersion = 1,
        .szOsFile = sizeof(struct store_file),
        .mxPathname = 64,
        .zName = database->vfs_name,
        .pAppData = store,
        .xOpen = open_store,
        .xDelete = delete_nothing,
        .xAccess = find_no_file,
        .xFullPathname = keep_name,
    };
    if (sqlite3_vfs_register(&database->vfs, 0) != SQLITE_OK ||
        sqlite3_open_v2("recording", &database->connection, flags | SQLITE_OPEN_NOMUTEX,
                        database->vfs_name) != SQLITE_OK)
        return database_error(database);
    distrust_content(database->connection);
    if (access == DATABASE_WRITE)
        TRY(database_execute(database, "PRAGMA page_size = 512; PRAGMA auto_vacuum = NONE;"
                                       "PRAGMA journal_mode = MEMORY"));
    return database_execute(database, "PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY;"
                                      "PRAGMA cache_size = 64");
}

void database_close(struct database *database)
{
    sqlite3_close(TAKE(database->connection));
    if (database->vfs.zName)
        sqlite3_vfs_unregister(&database->vfs);
    database->vfs.zName = NULL;
}

struct error *database_error(struct database *database)
{
    return error_new("%s", sqlite3_errmsg(database->connection));
}

struct error *database_execute(struct database *database, const char *sql)
{
    if (sqlite3_exec(database->connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        return database_error(database);
    return NULL;
}

struct error *database_prepare(struct database *database, const char *sql, sqlite3_stmt **statement)
{
    if (sqlite3_prepare_v2(database->connection, sql, -1, statement, NULL) != SQLITE_OK)
        return database_error(database);
    return NULL;
}
