#include "api/wizard.h"
#include "base/file.h"
#include "base/random.h"
#include "cli/console.h"
#include "cli/downloads.h"
#include "cli/serve.h"
#include "net/socket.h"
#include "server/server.h"
#include "sys/host.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct serving {
    struct downloads downloads;
    const struct serve_settings *settings;
    sigset_t stop_signals;
    int signal_fd;
    int http_listener;
    int agent_listener;
    char agent_place[ADDRESS_TEXT_SIZE];
    const char *login_token;
    char *generated_token;
    struct tls_identity *identity;
    struct server *server;
    struct api api;

    char *imported_id;
    struct error *import_error;
    int import_done_fd;
};

/* From here on a second signal ends the program at once. */
static void stop_catching_signals(struct serving *serving)
{
    struct signalfd_siginfo caught;

    if (serving->signal_fd < 0)
        return;
    while (read(serving->signal_fd, &caught, sizeof(caught)) > 0)
        continue;
    fd_close(&serving->signal_fd);
    pthread_sigmask(SIG_UNBLOCK, &serving->stop_signals, NULL);
}

static void serving_deinit(struct serving *serving)
{
    fd_close(&serving->http_listener);
    fd_close(&serving->agent_listener);
    debuginfod_cancel(serving->downloads.client);
    if (serving->api.hub) {
        hub_shut_down(serving->api.hub);
        stop_catching_signals(serving);
        server_drop_clients(serving->server);
        hub_close(serving->api.hub);
    }
    stop_catching_signals(serving);
    server_close(serving->server);
    downloads_deinit(&serving->downloads);
    tls_identity_free(serving->identity);
    wizard_free(serving->api.wizard);
    free(serving->imported_id);
    free(serving->generated_token);
}

static struct error *listen_for(const char *address, uint16_t port, const char *option, int *fd)
{
    struct error *error = socket_listen(address, port, fd);

    if (error && (error->number == EADDRINUSE || error->number == EACCES))
        return error_hint(error, "choose another with %s PORT; 0 takes any that is free", option);
    return error;
}

static struct error *open_ports(struct serving *serving)
{
    const struct serve_settings *settings = serving->settings;

    TRY(listen_for(settings->http_address, settings->http_port, "--http-port",
                   &serving->http_listener));
    if (!settings->pairing_code && !settings->allows_plaintext)
        return NULL;
    TRY(listen_for(settings->agent_address, settings->agent_port, "--port",
                   &serving->agent_listener));
    socket_own_text(serving->agent_listener, serving->agent_place);
    return NULL;
}

static struct error *open_http(struct serving *serving)
{
    const struct serve_settings *settings = serving->settings;

    serving->login_token = settings->login_token;
    if (!serving->login_token && (settings->requires_login || settings->public_host ||
                                  !socket_is_on_loopback(serving->http_listener))) {
        TRY(random_token(&serving->generated_token));
        serving->login_token = serving->generated_token;
    }
    if (settings->certificate)
        TRY(tls_identity_from_certificate(settings->certificate,
                                          settings->key ? settings->key : settings->certificate,
                                          &serving->identity));

    struct server_options options = {
        .listener = serving->http_listener,
        .identity = serving->identity,
        .login_token = serving->login_token,
        .public_host = settings->public_host,
        .upload_dir = settings->sessions_dir,
    };

    return server_open(&options, &serving->server);
}

static void print_log_line(void *context, const char *line)
{
    (void)context;
    console_notice("%s", line);
}

struct hub_options serve_hub_options(const struct serve_settings *settings,
                                     struct debuginfod *debuginfod)
{
    return (struct hub_options){
        .sessions_dir = settings->sessions_dir,
        .naming = {{settings->sysroot, settings->debug_dirs.list.items,
                    settings->debug_dirs.list.count, debuginfod},
                   settings->binary,
                   settings->map,
                   settings->omits_inlining},
        .sources = {settings->source_dir, settings->sysroot, settings->path_maps.list.items,
                    .path_map_count = settings->path_maps.list.count},
        .browse_root = settings->browse_root,
        .pairing_code = settings->pairing_code,
        .allows_plaintext = settings->allows_plaintext,
        .allows_trace = settings->allows_trace,
        .agent_listener = -1,
        .store = settings->store,
    };
}

static struct error *open_hub(struct serving *serving)
{
    const struct serve_settings *settings = serving->settings;

    downloads_init(&serving->downloads, DOWNLOADS_LOGGED);

    struct hub_options options = serve_hub_options(settings, serving->downloads.client);

    options.agent_listener = fd_take(&serving->agent_listener);
    options.listener = server_event_sink(serving->server);
    options.listener.on_log = print_log_line;
    serving->api.events = options.listener;
    serving->api.browse_root = settings->browse_root;
    serving->api.wizard = wizard_new();
    return hub_open(&options, &serving->api.hub);
}

static void *run_import_thread(void *context)
{
    struct serving *serving = context;
    const char *path = serving->settings->import;

    serving->import_error =
        hub_import(serving->api.hub, path, path_basename(path), &serving->imported_id);
    eventfd_write(serving->import_done_fd, 1);
    return NULL;
}

/* On a thread, so that a signal need not wait for a large file. */
static struct error *import_at_start(struct serving *serving)
{
    SCOPED_FD done_fd = serving->import_done_fd = eventfd(0, EFD_CLOEXEC);
    struct pollfd watched[] = {{done_fd, POLLIN, 0}, {serving->signal_fd, POLLIN, 0}};
    pthread_t thread;

    if (done_fd < 0)
        return error_system(errno, "cannot start the import");

    int failure = pthread_create(&thread, NULL, run_import_thread, serving);

    if (failure)
        return error_system(failure, "cannot start the import");
    while (poll(watched, COUNT_OF(watched), -1) < 0)
        continue;
    if (!watched[0].revents) {
        hub_shut_down(serving->api.hub);
        console_notice("stopped before the import was done");
        if (serving->settings->on_abrupt_exit)
            serving->settings->on_abrupt_exit(serving->settings->context);
        _exit(EXIT_FAILED);
    }
    pthread_join(thread, NULL);
    TRY(serving->import_error);
    hub_show_recording(serving->api.hub, serving->imported_id);
    return NULL;
}

static void describe_agent_port(const struct serving *serving)
{
    if (*serving->agent_place)
        console_notice("listening for agents on %s", serving->agent_place);
    else
        console_notice("the port for agents is closed; --token CODE opens it");
}

/* The address comes last, as the sign that all is ready. */
static void announce(const struct serving *serving)
{
    const struct serve_settings *settings = serving->settings;
    char place[ADDRESS_TEXT_SIZE];

    socket_own_text(serving->http_listener, place);

    SCOPED_FREE char *url = xasprintf("%s://%s", serving->identity ? "https" : "http", place);

    if (settings->on_ready) {
        settings->on_ready(settings->context, url, serving->login_token, serving->imported_id);
        return;
    }
    console_notice("recordings are in %s", settings->sessions_dir);
    if (serving->imported_id)
        console_notice("imported %s as %s", settings->import, serving->imported_id);
    describe_agent_port(serving);
    if (!serving->identity && !socket_is_on_loopback(serving->http_listener))
        console_notice("warning: without --tls-cert, the login token and the profiles cross the "
                       "network in clear");
    if (!serving->login_token && geteuid() == 0)
        console_notice("any user of this machine can profile as root through this server; "
                       "--require-login prevents that");
    if (serving->generated_token)
        console_notice("login token: %s", serving->generated_token);
    console_notice("serving on %s", url);
}

struct error *serve(const struct serve_settings *settings)
{
    CLEANUP(serving_deinit)
    struct serving serving = {
        .settings = settings, .signal_fd = -1, .http_listener = -1, .agent_listener = -1};

    host_raise_file_limit();
    /* A view of a large profile takes megabytes for a moment. Left to itself, the C library would
     * keep that much for each thread that has ever made one. */
    mallopt(M_MMAP_THRESHOLD, (int)MIB);
    TRY(watch_stop_signals(&serving.stop_signals, &serving.signal_fd));
    TRY(open_ports(&serving));
    TRY(open_http(&serving));
    TRY(open_hub(&serving));
    if (settings->import)
        TRY(import_at_start(&serving));
    announce(&serving);
    return server_run(serving.server, &serving.api, serving.signal_fd);
}
