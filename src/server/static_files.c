#include "server/static_files.h"

#include "format/gzip.h"
#include "server/web_files.h"

static const struct web_file *find_web_file(const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    for (const struct web_file *file = web_files; file->path; file++)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

bool static_file_exists(const char *path)
{
    return find_web_file(path) != NULL;
}

void static_file_serve(const struct http_head *head, struct response *response)
{
    const struct web_file *file = find_web_file(head->path);
    const char *cached = http_header(head, "If-None-Match");

    response->status = cached && strstr(cached, file->etag) ? 304 : 200;
    response_add_header(response, "Content-Type", "%s", file->content_type);
    /* Weak, as it stands for both encodings. */
    response_add_header(response, "ETag", "W/%s", file->etag);
    response_add_header(response, "Cache-Control", "no-cache");
    response_add_header(response, "Vary", "Accept-Encoding");
    if (response->status == 304)
        return;
    if (http_header_lists(head, "Accept-Encoding", "gzip")) {
        response_add_header(response, "Content-Encoding", "gzip");
        buffer_append(&response->body, file->gzip, file->size);
    } else if (!gzip_unpack(file->gzip, file->size, &response->body)) {
        response->status = 500;
    }
}
