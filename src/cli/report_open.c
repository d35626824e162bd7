#include "cli/report_open.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/serve.h"
#include "hub/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

struct showing {
    const struct query *query;
    char *store;
};

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value;
}

/* The browser gets a session of its own, so that the Ctrl-C that ends us spares it. */
static void start_browser(const char *url)
{
    char *arguments[] = {"sh", "-c", "exec ${BROWSER:-xdg-open} \"$1\"", "sh", (char *)url, NULL};
    posix_spawn_file_actions_t redirections;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    pid_t pid;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&redirections);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&redirections, fd, "/dev/null", O_RDWR, 0);

    int number = posix_spawn(&pid, "/bin/sh", &redirections, &attributes, arguments, environ);

    if (number)
        console_notice("cannot start a browser: %s", strerror(number));
    posix_spawn_file_actions_destroy(&redirections);
    posix_spawnattr_destroy(&attributes);
}

static void append_field(struct buffer *url, const char *name, const char *value)
{
    buffer_printf(url, "&%s=", name);
    buffer_append_url_text(url, value);
}

/* As web/src/state/place.ts reads them. */
static void append_filters(struct buffer *url, const struct query *query)
{
    if (query->event)
        append_field(url, "event", query->event);
    if (query->thread)
        append_field(url, "thread", query->thread);
    if (query->time.from_ns > 0)
        buffer_printf(url, "&from=%.15g", (double)query->time.from_ns / NS_PER_SECOND);
    if (query->time.to_ns < UINT64_MAX)
        buffer_printf(url, "&to=%.15g", (double)query->time.to_ns / NS_PER_SECOND);
}

static void show(void *context, const char *origin, const char *login_token, const char *recording)
{
    const struct showing *showing = context;
    SCOPED_BUFFER(url);

    (void)login_token;
    buffer_printf(&url, "%s/#recording=%s", origin, recording);
    append_filters(&url, showing->query);
    printf("%s\n", buffer_string(&url));
    fflush(stdout);
    console_notice("showing the profile at that address until Ctrl-C");
    if (is_set("BROWSER") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY"))
        start_browser(buffer_string(&url));
}

static void remove_store(void *context)
{
    const struct showing *showing = context;
    struct error *error = archive_remove(showing->store);

    if (error)
        console_error(error);
    error_free(error);
}

struct error *report_open(const char *path, const struct query_settings *reading)
{
    const char *parent = is_set("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    SCOPED_FREE char *store = xasprintf("%s/hotline-XXXXXX", parent);
    struct showing showing = {&reading->query, store};
    struct serve_settings settings = SERVE_DEFAULTS;

    TRY(query_settings_check(reading));
    if (!mkdtemp(store))
        return error_hint(error_system(errno, "cannot make a folder in %s", parent),
                          "set TMPDIR to a folder that you may write");
    settings.http_port = 0;
    settings.browse_root = is_set("HOME") ? getenv("HOME") : ".";
    settings.sessions_dir = store;
    settings.import = path;
    settings.sysroot = reading->sysroot;
    settings.debug_dirs = reading->debug_dirs;
    settings.on_ready = show;
    settings.on_abrupt_exit = remove_store;
    settings.context = &showing;

    struct error *error = serve(&settings);

    remove_store(&showing);
    return error;
}
