#include "fleet/endpoint.h"

#include "base/text.h"
#include "base/vector.h"
#include "fleet/login.h"
#include "net/http_client.h"
#include "net/socket.h"
#include "net/tls.h"

#include <ctype.h>
#include <strings.h>

enum {
    EXAMINED_LENGTH = 4 * KIB,
    QUOTE_LENGTH = 300,
};

struct parameter {
    char *name;
    char *value;
};

struct endpoint {
    char *shown;
    char *origin; /* as "https://host:port" */
    uint16_t port;
    char *path;
    VECTOR(struct parameter) parameters;
    struct login *login;
    char *authorities;
    int cancel_fd;
};

/* The parts of a URL, cut out of a copy of it. */
struct url {
    char *scheme;
    char *user_info; /* may be NULL */
    char *address;
    char *path;  /* after its slash */
    char *query; /* may be NULL */
};

/* Never with the text: in a malformed URL, any part may be the password. */
static struct error *malformed(const char *flaw)
{
    return error_hint(error_usage("the URL %s", flaw),
                      "write SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH], with %%40 for @, %%2F "
                      "for /, %%3F for ?, %%23 for # and %%25 for %% in a password or a value");
}

/* Ends `text` at the first `separator`, and returns what followed it, or NULL. */
static char *cut_at(char *text, char separator)
{
    char *found = strchr(text, separator);

    if (found)
        *found++ = '\0';
    return found;
}

static struct error *split_url(char *text, struct url *url)
{
    size_t scheme_length = 0;

    *url = (struct url){.scheme = text, .address = text};
    while (isalnum((unsigned char)text[scheme_length]) || text[scheme_length] == '+')
        scheme_length++;
    if (!scheme_length || !text_starts_with(text + scheme_length, "://"))
        return malformed("does not start with a scheme");
    text[scheme_length] = '\0';

    char *authority = text + scheme_length + strlen("://");
    char *at_sign = strrchr(authority, '@');

    if (at_sign && at_sign > authority + strcspn(authority, "/?#"))
        return malformed("has an @ after a /, ? or #");
    url->user_info = at_sign ? authority : NULL;
    url->address = at_sign ? at_sign + 1 : authority;
    if (at_sign)
        *at_sign = '\0';
    for (const char *at = url->address; *at; at++)
        if ((unsigned char)*at <= ' ' || *at == 0x7f || *at == '#')
            return malformed("has a space, a # or a control character in it");
    url->query = cut_at(url->address, '?');
    url->path = cut_at(url->address, '/');
    return NULL;
}

/* In place. A % without two digits stands for itself. */
static struct error *percent_decode(char *text)
{
    char *out = text;

    for (const char *at = text; *at; at++) {
        char byte = *at;

        if (byte == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        if ((unsigned char)byte < ' ')
            return malformed("has a control character in it");
        *out++ = byte;
    }
    *out = '\0';
    return NULL;
}

static bool names_a_secret(const char *name)
{
    static const char *const WORDS[] = {"pass", "pwd", "token", "secret", "key", "auth"};

    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (strcasestr(name, WORDS[i]))
            return true;
    return false;
}

static struct error *read_parameters(struct endpoint *endpoint, char *query)
{
    for (char *name = query, *next; name; name = next) {
        next = cut_at(name, '&');
        if (!*name)
            continue;

        char *value = cut_at(name, '=');

        if (!value)
            return malformed("has a parameter without a value");
        TRY(percent_decode(name));
        TRY(percent_decode(value));
        if (names_a_secret(name))
            return error_hint(error_usage("the URL has credentials among its parameters"),
                              "put them in a credentials file, or write USER:PASSWORD@HOST");
        if (endpoint_parameter(endpoint, name))
            return error_usage("the URL has the parameter '%s' twice", name);
        VECTOR_PUSH(&endpoint->parameters, (struct parameter){xstrdup(name), xstrdup(value)});
    }
    return NULL;
}

static struct error *read_origin(struct endpoint *endpoint, const struct url *url,
                                 uint16_t default_port, uint16_t default_tls_port)
{
    const char *transport = strchr(url->scheme, '+');
    bool is_secure = transport && strcasecmp(transport, "+https") == 0;
    uint16_t port = is_secure ? default_tls_port : default_port;
    SCOPED_FREE char *host = NULL;

    if (transport && !is_secure && strcasecmp(transport, "+http") != 0)
        return error_usage("only +https or +http may follow the URL's scheme");
    if (failed(socket_split_address(url->address, &host, &port)) || port == 0)
        return malformed("has no host, or a port that is not from 1 to 65535");

    bool is_v6 = strchr(host, ':');
    SCOPED_BUFFER(origin);

    if (is_v6 && url->address[0] != '[')
        return malformed("has several colons in its host: an IPv6 address goes in [ ]");
    buffer_printf(&origin, is_v6 ? "%s://[%s]" : "%s://%s", is_secure ? "https" : "http", host);
    if (port != (is_secure ? 443 : 80))
        buffer_printf(&origin, ":%u", port);
    endpoint->origin = buffer_take_string(&origin);
    endpoint->port = port;
    return NULL;
}

static struct error *read_credentials(struct endpoint *endpoint, char *user, const char *file)
{
    char *password = user ? cut_at(user, ':') : NULL;

    if (user)
        TRY(percent_decode(user));
    if (password)
        TRY(percent_decode(password));
    return login_open(password || (user && *user) ? user : NULL, password, file, &endpoint->login);
}

static struct error *check_authorities(const char *path)
{
    struct tls_identity *identity = NULL;

    if (path)
        TRY(tls_identity_from_authorities(path, &identity));
    tls_identity_free(identity);
    return NULL;
}

static struct error *set_up(struct endpoint *endpoint, const struct endpoint_options *options,
                            uint16_t default_port, uint16_t default_tls_port)
{
    SCOPED_FREE char *text = xstrdup(options->url);
    struct url url;

    TRY(split_url(text, &url));
    TRY(read_origin(endpoint, &url, default_port, default_tls_port));

    size_t path_length = url.path ? strlen(url.path) : 0;

    while (path_length && url.path[path_length - 1] == '/')
        path_length--;
    endpoint->path = path_length ? xasprintf("/%.*s", (int)path_length, url.path) : xstrdup("");
    endpoint->shown = xasprintf("%s://%s%s%s%s", url.scheme, url.address, endpoint->path,
                                url.query ? "?" : "", url.query ? url.query : "");
    endpoint->authorities = options->authorities ? xstrdup(options->authorities) : NULL;
    endpoint->cancel_fd = options->cancel_fd;
    TRY(read_parameters(endpoint, url.query));
    TRY(check_authorities(options->authorities));
    return read_credentials(endpoint, url.user_info, options->credentials_file);
}

struct error *endpoint_open(const struct endpoint_options *options, uint16_t default_port,
                            uint16_t default_tls_port, struct endpoint **opened)
{
    struct endpoint *endpoint = xcalloc(1, sizeof(*endpoint));
    struct error *error = set_up(endpoint, options, default_port, default_tls_port);

    if (error)
        endpoint_close(endpoint);
    else
        *opened = endpoint;
    return error;
}

void endpoint_close(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    VECTOR_EACH (parameter, &endpoint->parameters) {
        free(parameter->name);
        free(parameter->value);
    }
    VECTOR_FREE(&endpoint->parameters);
    login_close(endpoint->login);
    free(endpoint->shown);
    free(endpoint->origin);
    free(endpoint->path);
    free(endpoint->authorities);
    free(endpoint);
}

const char *endpoint_shown(const struct endpoint *endpoint)
{
    return endpoint->shown;
}

const char *endpoint_path(const struct endpoint *endpoint)
{
    return endpoint->path;
}

const char *endpoint_parameter(const struct endpoint *endpoint, const char *name)
{
    VECTOR_EACH (parameter, &endpoint->parameters)
        if (strcmp(parameter->name, name) == 0)
            return parameter->value;
    return NULL;
}

struct error *endpoint_check_parameters(const struct endpoint *endpoint, const char *const *known)
{
    VECTOR_EACH (parameter, &endpoint->parameters) {
        SCOPED_BUFFER(names);
        bool is_known = false;

        for (const char *const *name = known; *name; name++) {
            is_known = is_known || strcmp(*name, parameter->name) == 0;
            buffer_printf(&names, "%s%s", names.size ? ", " : "", *name);
        }
        if (!is_known)
            return error_hint(error_usage("the URL has an unknown parameter '%s'", parameter->name),
                              "it takes %s", names.size ? buffer_string(&names) : "none");
    }
    return NULL;
}

struct error *endpoint_sibling(const struct endpoint *endpoint, const char *address, char **origin)
{
    SCOPED_FREE char *text = xstrdup(address);
    char *scheme = text_starts_with(endpoint->origin, "https") ? "+https" : "+http";
    struct endpoint sibling = {0};

    for (const char *at = address; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.:[]", *at))
            return error_usage("it is not HOST or HOST:PORT");
    if (failed(read_origin(&sibling, &(struct url){.scheme = scheme, .address = text},
                           endpoint->port, endpoint->port)))
        return error_usage("it is not HOST or HOST:PORT");
    *origin = sibling.origin;
    return NULL;
}

struct error *endpoint_post(const struct endpoint *endpoint, const struct endpoint_request *request,
                            int *status, struct buffer *reply)
{
    SCOPED_FREE char *url =
        xasprintf("%s%s", request->sibling ?: endpoint->origin, request->target);
    SCOPED_BUFFER(headers);

    *status = 0;
    TRY(login_append_header(endpoint->login, &headers));
    buffer_append_string(&headers, request->headers ? request->headers : "");

    struct http_call call = {
        .target = {url, endpoint->authorities, request->reply_limit, endpoint->cancel_fd},
        .method = "POST",
        .headers = buffer_string(&headers),
        .body = request->body ? request->body : "",
        .body_size = request->body_size,
        .silence_seconds = request->silence_seconds,
        .retry_after_s = request->retry_after_s,
    };
    struct error *error = http_call(&call, status, reply);

    if (*status < 300)
        return error;
    error_free(error); /* a refusal stands, even if its explanation is cut or too long */
    return NULL;
}

/* Each run of spaces, line ends and other control characters becomes one space. */
static void append_as_one_line(struct buffer *line, const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at > ' ')
            buffer_append_byte(line, (uint8_t)*at);
        else if (line->size && (unsigned char)at[1] > ' ')
            buffer_append_byte(line, ' ');
}

char *endpoint_quote(const struct endpoint *endpoint, const void *text, size_t size)
{
    SCOPED_BUFFER(start);
    SCOPED_BUFFER(hidden);
    SCOPED_BUFFER(line);
    SCOPED_BUFFER(quote);

    for (size_t i = 0; i < size && i < EXAMINED_LENGTH; i++)
        buffer_append_byte(&start, ((const uint8_t *)text)[i] ?: ' ');
    login_append_hidden(endpoint->login, buffer_string(&start), &hidden);
    append_as_one_line(&line, buffer_string(&hidden));
    text_append_printable(&quote, buffer_string(&line));
    if (quote.size > QUOTE_LENGTH) {
        quote.size = QUOTE_LENGTH;
        while ((quote.data[quote.size] & 0xc0) == 0x80)
            quote.size--;
        buffer_append_string(&quote, "...");
    }
    return buffer_take_string(&quote);
}

struct error *endpoint_failure(const struct endpoint *endpoint, int status,
                               const struct buffer *reply)
{
    SCOPED_FREE char *quote = endpoint_quote(endpoint, reply->data, reply->size);
    struct error *error =
        error_new("the server answered %d%s%s", status, *quote ? ": " : "", quote);

    if (status == 401 || status == 403)
        return error_hint(error, "check the credentials, and what they allow");
    if (status / 100 == 3)
        return error_hint(error, "redirections are not followed: give the final address");
    return error;
}
