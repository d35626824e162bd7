#include "debuginfod/settings.h"

#include "base/file.h"
#include "base/file_view.h"
#include "base/text.h"
#include "net/socket.h"

#include <limits.h>
#include <strings.h>

enum {
    DEFAULT_TIMEOUT_S = 90,
    HEADERS_LIMIT = 64 * KIB,
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

/* Zero and below mean no limit, which is given as `largest`. */
static long long limit_in(const char *name, long long usual, long long largest,
                          const char **ignored)
{
    const char *text = variable(name);
    char *end;

    if (!text)
        return usual;

    long long limit = strtoll(text, &end, 10);

    if (*end) {
        *ignored = name;
        return usual;
    }
    return limit > 0 && limit < largest ? limit : largest;
}

/* `text` is a URL from its host on. */
static bool has_address(const char *text)
{
    SCOPED_FREE char *address = xasprintf("%.*s", (int)strcspn(text, "/"), text);
    SCOPED_FREE char *host = NULL;

    return !strchr(text, ',') && !failed(socket_split_address(address, &host, &(uint16_t){0}));
}

static struct debuginfod_server server_at(const char *word, bool needs_signatures)
{
    const char *separator = strstr(word, "://");
    const char *host = separator ? separator + strlen("://") : word;
    const char *at_sign = strrchr(host, '@');
    struct debuginfod_server server = {0};

    server.url = xasprintf("%s%.*s%s", separator ? "" : "http://", (int)(host - word), word,
                           at_sign ? at_sign + 1 : host);
    while (text_ends_with(server.url, "/") && !text_ends_with(server.url, "://"))
        server.url[strlen(server.url) - 1] = '\0';
    if (at_sign)
        server.obstacle = "credentials belong in DEBUGINFOD_HEADERS_FILE, not in the URL";
    else if (strncasecmp(server.url, "http", strlen("http")) != 0)
        server.obstacle = "only http:// and https:// are supported";
    else if (!has_address(host))
        server.obstacle = "write http://HOST[:PORT][/PATH], with spaces between servers";
    else if (needs_signatures)
        server.obstacle = "it follows ima:enforcing, and hotline does not check signatures";
    return server;
}

static void read_servers(struct debuginfod_settings *settings)
{
    SCOPED_FREE char *words = xstrdup(variable("DEBUGINFOD_URLS") ?: "");
    bool needs_signatures = false;

    for (char *rest = words, *word; (word = strsep(&rest, " \t\r\n"));) {
        if (text_starts_with(word, "ima:"))
            needs_signatures = strcmp(word, "ima:enforcing") == 0;
        else if (*word)
            VECTOR_PUSH(&settings->servers, server_at(word, needs_signatures));
    }
}

static char *cache_path(void)
{
    const char *given = variable("DEBUGINFOD_CACHE_PATH");
    const char *home = variable("HOME");
    const char *caches = variable("XDG_CACHE_HOME");
    SCOPED_FREE char *older = home ? xasprintf("%s/.debuginfod_client_cache", home) : NULL;

    if (given)
        return xstrdup(given);
    if (older && access(older, F_OK) == 0)
        return TAKE(older);
    if (caches)
        return xasprintf("%s/debuginfod_client", caches);
    return home ? xasprintf("%s/.cache/debuginfod_client", home) : NULL;
}

void debuginfod_settings_init(struct debuginfod_settings *settings)
{
    const char *headers_file = variable("DEBUGINFOD_HEADERS_FILE");
    const char *ignored = NULL;

    *settings = (struct debuginfod_settings){
        .headers_file = headers_file ? xstrdup(headers_file) : NULL,
        .timeout_s = (int)limit_in("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT_S, INT_MAX, &ignored),
        .total_s = (int)limit_in("DEBUGINFOD_MAXTIME", INT_MAX, INT_MAX, &ignored),
        .size_limit = (size_t)limit_in("DEBUGINFOD_MAXSIZE", SSIZE_MAX, SSIZE_MAX, &ignored),
    };
    settings->ignored = ignored;
    read_servers(settings);
    settings->cache = settings->servers.count ? cache_path() : NULL;
}

void debuginfod_settings_deinit(struct debuginfod_settings *settings)
{
    VECTOR_EACH (server, &settings->servers)
        free(server->url);
    VECTOR_FREE(&settings->servers);
    free(settings->cache);
    free(settings->headers_file);
}

struct error *debuginfod_check_limits(const struct debuginfod_settings *settings)
{
    if (!settings->ignored)
        return NULL;
    return error_new("%s is ignored: it must be a whole number, without a unit", settings->ignored);
}

struct error *debuginfod_read_headers(const struct debuginfod_settings *settings, char **headers)
{
    const char *path = settings->headers_file;
    SCOPED_FD fd = path ? open_regular_file(path) : -1;
    SCOPED_BUFFER(content);
    SCOPED_BUFFER(lines);

    if (path && (fd < 0 || !fd_read_all(fd, HEADERS_LIMIT, &content)))
        return error_system(errno, "cannot read DEBUGINFOD_HEADERS_FILE, %s", path);

    char *rest = buffer_string(&content);

    rest += text_starts_with(rest, "\xef\xbb\xbf") ? 3 : 0;
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        line += strspn(line, " \t");
        if (*line && line[strcspn(line, ": \t")] != ':')
            return error_new("%s has a line that is not NAME: VALUE", path);
        if (*line)
            buffer_printf(&lines, "%s\r\n", line);
    }
    *headers = buffer_take_string(&lines);
    return NULL;
}
