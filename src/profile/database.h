/* SQLite over a page store. It opens no path of its own, so it follows no link and leaves no file,
 * and it is set up for content that may be hostile. */
#pragma once

#include "base/error.h"
#include "profile/page_store.h"

#include <sqlite3.h>

struct database {
    sqlite3 *connection;
    sqlite3_vfs vfs;
    char vfs_name[32];
};

enum database_access {
    DATABASE_READ,
    DATABASE_WRITE
};

/* Neither the database nor the store may move. It must be closed also after a failure. */
struct error *database_open(struct database *database, struct page_store *store,
                            enum database_access access) MUST_CHECK;
/* Accepts all zeros. */
void database_close(struct database *database);

struct error *database_execute(struct database *database, const char *sql) MUST_CHECK;
struct error *database_prepare(struct database *database, const char *sql,
                               sqlite3_stmt **statement) MUST_CHECK;
/* Describes the call that has just failed. */
struct error *database_error(struct database *database) RETURNS_ERROR;

static inline void statement_release(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
#define SCOPED_STATEMENT(name) CLEANUP(statement_release) sqlite3_stmt *name = NULL
