/* Serves the files of the page. They are part of the program, so no path reaches the disk. */
#pragma once

#include "server/http_head.h"
#include "server/response.h"

bool static_file_exists(const char *path);
void static_file_serve(const struct http_head *head, struct response *response);
