/* hotline mcp: the tools of src/mcp, over standard input and output. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/downloads.h"
#include "cli/serve.h"
#include "hub/archive.h"
#include "mcp/conversation.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#define USUAL_SERVER "http://127.0.0.1:8080"

enum {
    TICK_MS = 100,
    /* After the input has ended, for calls to finish, and then for cancelled ones to. */
    FINISH_SECONDS = 60,
    ABANDON_SECONDS = 5,
    PREFIX_LIMIT = 32,
};

struct mcp_settings {
    const char *server_url;
    const char *login_token;
    const char *authorities;
    bool is_standalone;
    bool is_read_only;
    bool allows_trace;
    const char *prefix;
    const char *export_dir;
    struct serve_settings own; /* what a hub of our own needs of these */
};

struct assisting {
    struct downloads downloads;
    struct toolbox toolbox;
    char *prefix;
    char *export_dir;
    char *scratch_dir;
    int output_fd;
    int signal_fd;
    atomic_bool is_output_closed;
};

static void remove_scratch(const struct assisting *assisting)
{
    if (assisting->scratch_dir)
        error_free(archive_remove(assisting->scratch_dir));
}

static void assisting_deinit(struct assisting *assisting)
{
    debuginfod_cancel(assisting->downloads.client);
    if (assisting->toolbox.backend)
        assisting->toolbox.backend->close(assisting->toolbox.backend);
    downloads_deinit(&assisting->downloads);
    remove_scratch(assisting);
    fd_close(&assisting->output_fd);
    fd_close(&assisting->signal_fd);
    free(assisting->scratch_dir);
    free(assisting->export_dir);
    free(assisting->prefix);
}

static struct error *choose_prefix(struct assisting *assisting, const char *word)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

    if (!*word || word[strspn(word, allowed)] || strlen(word) > PREFIX_LIMIT)
        return error_usage("--tool-prefix takes 1 to %d letters, digits, - and _", PREFIX_LIMIT);
    assisting->prefix = xasprintf("%s%s", word, text_ends_with(word, "_") ? "" : "_");
    assisting->toolbox.prefix = assisting->prefix;
    return NULL;
}

/* Some clients start their servers in the root folder, which nobody means to offer. */
static bool is_in_root_folder(void)
{
    SCOPED_FREE char *folder = realpath(".", NULL);

    return folder && strcmp(folder, "/") == 0;
}

static struct error *choose_export_dir(struct assisting *assisting, const char *given)
{
    const char *real = assisting->export_dir = realpath(given ? given : ".", NULL);
    struct stat status;

    if (given && (!real || stat(real, &status) != 0 || !S_ISDIR(status.st_mode)))
        return error_system(real ? ENOTDIR : errno, "cannot use --export-dir %s", given);
    if (real && !assisting->toolbox.is_read_only && (given || !is_in_root_folder()))
        assisting->toolbox.export_dir = real;
    return NULL;
}

static struct error *make_scratch(struct assisting *assisting)
{
    const char *parent = environment_value("TMPDIR", NULL);
    SCOPED_FREE char *folder = xasprintf("%s/hotline-XXXXXX", parent ? parent : "/tmp");

    if (!mkdtemp(folder))
        return error_hint(error_system(errno, "cannot make %s", folder),
                          "set TMPDIR to a folder that you may write");
    assisting->scratch_dir = TAKE(folder);
    return NULL;
}

static struct error *open_own_hub(struct assisting *assisting, const struct mcp_settings *given)
{
    struct serve_settings own = given->own;
    bool lacks_sources = !own.source_dir && is_in_root_folder();

    if (!own.sessions_dir || lacks_sources)
        TRY(make_scratch(assisting));
    if (!own.sessions_dir)
        own.sessions_dir = assisting->scratch_dir;
    if (!own.source_dir)
        own.source_dir = lacks_sources ? assisting->scratch_dir : ".";
    own.allows_trace = given->allows_trace;
    own.pairing_code = environment_pairing_code();
    downloads_init(&assisting->downloads, DOWNLOADS_LOGGED);

    struct hub_options options = serve_hub_options(&own, assisting->downloads.client);

    assisting->toolbox.keeps_recordings = given->own.sessions_dir != NULL;
    return backend_open_hub(&options, &assisting->toolbox.backend);
}

static bool asks_for_own_hub(const struct mcp_settings *settings)
{
    const struct serve_settings *own = &settings->own;

    return settings->is_standalone || own->sessions_dir || own->source_dir || own->binary ||
           own->sysroot || own->path_maps.list.count || own->debug_dirs.list.count;
}

/* Gives its address if it can be used. */
static const char *look_for_server(struct toolbox *toolbox, bool has_token)
{
    enum server_kind kind = backend_look_at(USUAL_SERVER);

    if (kind == SERVER_HOTLINE || (kind == SERVER_NEEDING_LOGIN && has_token))
        return USUAL_SERVER;
    if (kind == SERVER_NEEDING_LOGIN)
        toolbox->backend_note = "The server at " USUAL_SERVER " is not used, as it needs a login "
                                "token: set HOTLINE_LOGIN_TOKEN.";
    else if (kind == SERVER_PERFLENS)
        toolbox->backend_note = "The server at " USUAL_SERVER " is not used, as it is PerfLens's: "
                                "run 'hotline serve' in its place.";
    else
        toolbox->backend_note = "No server answered at " USUAL_SERVER " when this process started.";
    return NULL;
}

static struct error *open_backend(struct assisting *assisting, const struct mcp_settings *settings)
{
    struct server_address address = {settings->server_url, settings->login_token,
                                     settings->authorities};

    if (asks_for_own_hub(settings) && address.url)
        return error_hint(error_usage("--server-url cannot go with the options for working alone"),
                          "give those to 'hotline serve'");
    if (asks_for_own_hub(settings))
        return open_own_hub(assisting, settings);
    if (!address.login_token)
        address.login_token = environment_value("HOTLINE_LOGIN_TOKEN", NULL);
    if (!address.url)
        address.url = environment_value("HOTLINE_MCP_URL", "PERFLENS_MCP_URL");
    if (!address.url)
        address.url = look_for_server(&assisting->toolbox, address.login_token != NULL);
    if (!address.url)
        return open_own_hub(assisting, settings);
    if (!text_starts_with(address.url, "http://") && !text_starts_with(address.url, "https://"))
        return error_usage(
            "the server's address must start with http:// or https://, as in " USUAL_SERVER);
    if (address.login_token && strpbrk(address.login_token, "\r\n"))
        return error_usage("the login token has a line break in it");
    assisting->toolbox.backend = backend_open_server(address);
    assisting->toolbox.keeps_recordings = true;
    return NULL;
}

/* Before there is any other thread. Whatever else is printed goes to standard error from here on.
 */
static struct error *take_over_streams(struct assisting *assisting)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    assisting->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    assisting->output_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (assisting->signal_fd < 0 || assisting->output_fd < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return error_system(errno, "cannot prepare standard output");
    return NULL;
}

/* In pieces that cannot block, so that a signal is heard even if the client has stopped reading. */
static void write_line(void *context, const char *line, size_t size)
{
    struct assisting *assisting = context;
    struct pollfd watched[] = {{assisting->output_fd, POLLOUT, 0},
                               {assisting->signal_fd, POLLIN, 0}};

    for (size_t done = 0, piece; done < size && !assisting->is_output_closed; done += piece) {
        piece = size - done < PIPE_BUF ? size - done : PIPE_BUF;
        TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
        if (!watched[0].revents || !fd_write_all(assisting->output_fd, line + done, piece))
            assisting->is_output_closed = true;
    }
}

static void read_input(const struct assisting *assisting, struct conversation *conversation)
{
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {assisting->signal_fd, POLLIN, 0}};
    char data[64 * KIB];

    while (!assisting->is_output_closed && !watched[1].revents) {
        int timeout_ms = conversation_tick(conversation) ? TICK_MS : -1;

        if (poll(watched, COUNT_OF(watched), timeout_ms) <= 0 || !watched[0].revents)
            continue;

        ssize_t size = read(STDIN_FILENO, data, sizeof(data));

        if (size > 0)
            conversation_receive(conversation, data, (size_t)size);
        else if (size == 0 || (errno != EINTR && errno != EAGAIN))
            return;
    }
}

/* Returns whether all calls ended in time, and before `stop_fd`, which may be -1, was readable. */
static bool wait_for_calls(struct conversation *conversation, int seconds, int stop_fd)
{
    uint64_t deadline_ns = clock_now(CLOCK_MONOTONIC) + seconds * NS_PER_SECOND;

    while (conversation_tick(conversation))
        if (clock_now(CLOCK_MONOTONIC) > deadline_ns ||
            poll(&(struct pollfd){stop_fd, POLLIN, 0}, 1, TICK_MS / 10) > 0)
            return false;
    return true;
}

static struct error *converse(struct assisting *assisting)
{
    struct conversation *conversation;

    TRY(conversation_open(&assisting->toolbox, write_line, assisting, &conversation));
    read_input(assisting, conversation);
    conversation_end_input(conversation);
    if (!wait_for_calls(conversation, FINISH_SECONDS, assisting->signal_fd))
        conversation_cancel_all(conversation);

    bool has_finished = wait_for_calls(conversation, ABANDON_SECONDS, -1);

    toolbox_stop_captures(&assisting->toolbox);
    if (!has_finished) {
        console_notice("stopped before a call was done");
        remove_scratch(assisting);
        _exit(EXIT_FAILED);
    }
    conversation_close(conversation);
    return NULL;
}

static struct error *run_mcp(const void *parsed, char **operands, int *status)
{
    const struct mcp_settings *settings = parsed;
    CLEANUP(assisting_deinit)
    struct assisting assisting = {
        .toolbox = {.is_read_only = settings->is_read_only,
                    .allows_trace = settings->allows_trace,
                    .lock = PTHREAD_MUTEX_INITIALIZER},
        .output_fd = -1,
        .signal_fd = -1,
    };

    *status = EXIT_DONE;
    if (operands[0])
        return error_usage("mcp takes only options, not '%s'", operands[0]);
    if (settings->is_read_only && settings->allows_trace)
        return error_usage("--read-only cannot go with --allow-trace");
    TRY(choose_prefix(&assisting, settings->prefix));
    TRY(choose_export_dir(&assisting, settings->export_dir));
    TRY(take_over_streams(&assisting));
    TRY(open_backend(&assisting, settings));
    if (isatty(STDIN_FILENO))
        console_notice("waiting for an MCP client on standard input; an assistant starts this "
                       "command itself");
    return converse(&assisting);
}

#define FIELD(name) offsetof(struct mcp_settings, name)

static const struct option_spec options[] = {
    {"server-url", 0, OPTION_TEXT, FIELD(server_url), "URL",
     .help = "Use this server ($HOTLINE_MCP_URL, $PERFLENS_MCP_URL, or " USUAL_SERVER
             " if one answers there)"},
    {"login-token", 0, OPTION_TEXT, FIELD(login_token), "TOKEN",
     .help = "The server's login token ($HOTLINE_LOGIN_TOKEN)"},
    {"ca-cert", 0, OPTION_TEXT, FIELD(authorities), "FILE",
     .help = "Trust these PEM certificates for HTTPS, not the system's"},
    {"read-only", 0, OPTION_FLAG, FIELD(is_read_only),
     .help = "Leave out the tools that control a device or write a file"},
    {"allow-trace", 0, OPTION_FLAG, FIELD(allows_trace),
     .help = "Offer to run trace scripts, but never unsafe functions"},
    {"tool-prefix", 0, OPTION_TEXT, FIELD(prefix), "WORD",
     .help = "What the tools' names start with (hotline); perflens suits prompts for PerfLens"},
    {"export-dir", 0, OPTION_TEXT, FIELD(export_dir), "DIR",
     .help = "Exports are written only below DIR (.)"},
    {"standalone", 0, OPTION_FLAG, FIELD(is_standalone),
     .help = "Work alone, and look for no server. The options below imply it."},
    {"sessions-dir", 0, OPTION_TEXT, FIELD(own.sessions_dir), "DIR",
     .help = "Keep recordings in DIR, not in a temporary folder"},
    {"source-dir", 0, OPTION_TEXT, FIELD(own.source_dir), "DIR",
     .help = "Show source files from below DIR (.)"},
    {"path-map", 0, OPTION_LIST, FIELD(own.path_maps), "FROM=TO",
     .help = "Source that was built in FROM is now in TO; may repeat"},
    {"binary", 0, OPTION_TEXT, FIELD(own.binary), "FILE",
     .help = "An unstripped build of the program, or its debug file"},
    {"sysroot", 0, OPTION_TEXT, FIELD(own.sysroot), "DIR",
     .help = "A copy of the device's files, for libraries and source"},
    {"debug-dir", 0, OPTION_LIST, FIELD(own.debug_dirs), "DIR",
     .help = "Look for debug files in DIR; may repeat"},
    {0},
};

static const struct mcp_settings defaults = {.prefix = "hotline"};

const struct command command_mcp = {
    .name = "mcp",
    .synopsis = "[options]",
    .summary = "Let an assistant profile and trace, by the Model Context Protocol",
    .options = options,
    .defaults = &defaults,
    .settings_size = sizeof(defaults),
    .run = run_mcp,
};
