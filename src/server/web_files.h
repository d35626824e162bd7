/* The files of the web page, which web/build.mjs bundles and compresses into a table. */
#pragma once

#include <stddef.h>

struct web_file {
    const char *path; /* as "/index.html"; NULL ends the table */
    const char *content_type;
    const char *etag; /* with its quotes */
    const unsigned char *gzip;
    size_t size;
};

extern const struct web_file web_files[];
