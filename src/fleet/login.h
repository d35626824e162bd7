/* What proves who we are to a server: a user and password, or a bearer token. They come from a URL,
 * or from a file that is read for each request, so that it can be replaced.
 *
 * The file has one line: "USER:PASSWORD", "Bearer TOKEN", or a token without a colon. When the URL
 * names a user, the line is that user's password. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Threads may share one. */
struct login;

/* Any of the three may be NULL. */
struct error *login_open(const char *user, const char *password, const char *file,
                         struct login **login) MUST_CHECK;
/* Accepts NULL. */
void login_close(struct login *login);

/* Appends the Authorization line, if there are credentials. */
struct error *login_append_header(struct login *login, struct buffer *headers) MUST_CHECK;
/* Appends `text` with "***" for each secret that was sent lately, and for any long part of one. */
void login_append_hidden(struct login *login, const char *text, struct buffer *out);
