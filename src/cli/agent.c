/* `hotline agent`, which is all of `hotline-agent`: its options, its signals and its log. */
#include "agent/agent.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/sampling_options.h"
#include "net/socket.h"
#include "wire/link.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>

struct agent_settings {
    bool listens;
    const char *server;
    const char *output;
    const char *bind;
    uint16_t port;
    const char *token;
    uint64_t pid;
    bool all;
    const char *cgroup;
    struct string_list events;
    int mode;
    int sampler;
    uint64_t frequency;
    uint64_t round_ns;
    uint64_t rounds;
    uint64_t buffer_samples;
    bool reads_lines;
    bool allows_trace;
    bool allows_unsafe;
    bool updates;
    const char *update_url;
    bool shows_version;
    bool is_own_program;
};

enum {
    /* A peer that poses as the server can guess at a code offline. */
    SHORTEST_SAFE_CODE = 20,
    BUFFER_SAMPLES_LIMIT = 1 << 24,
};

#define FIELD(name) .field = offsetof(struct agent_settings, name)

static const struct option_spec OPTIONS[] = {
    {"listen", 'l', OPTION_FLAG, FIELD(listens), .help = "Wait for a server to connect"},
    {"server", 's', OPTION_TEXT, FIELD(server), .value_name = "HOST[:PORT]",
     .help = "Connect to a server, and again whenever the link ends"},
    {"output", 'o', OPTION_TEXT, FIELD(output), .value_name = "FILE",
     .help = "Sample with no server, into a file for `hotline report`; - for standard output"},
    {"bind", 0, OPTION_TEXT, FIELD(bind), .value_name = "ADDRESS",
     .help = "Where to listen (0.0.0.0, which is every interface)"},
    {"port", 'P', OPTION_PORT, FIELD(port), .value_name = "PORT",
     .help = "To listen on or connect to (9999); 0 listens on any that is free"},
    {"token", 0, OPTION_TEXT, FIELD(token), .value_name = "CODE",
     .help = "The pairing code, or set HOTLINE_TOKEN; --listen makes one up if there is none"},
    {"pid", 'p', OPTION_NUMBER, FIELD(pid), .value_name = "PID", .maximum = INT32_MAX,
     .help = "The process to sample, unless the server names another"},
    {"all", 'a', OPTION_FLAG, FIELD(all), .help = "Sample the whole system instead"},
    {"cgroup", 0, OPTION_TEXT, FIELD(cgroup), .value_name = "PATH",
     .help = "Sample a cgroup instead"},
    {"frequency", 'f', OPTION_NUMBER, FIELD(frequency), .value_name = "HZ",
     .maximum = AGENT_FREQUENCY_LIMIT, .help = "Samples for each second of running (99)"},
    {"event", 'e', OPTION_LIST, FIELD(events), .value_name = "EVENT",
     .help = "What to sample (cpu-clock); may repeat"},
    {"mode", 0, OPTION_CHOICE, FIELD(mode), MODE_OPTION},
    {"sampler", 0, OPTION_CHOICE, FIELD(sampler), SAMPLER_OPTION},
    {"duration", 'd', OPTION_SECONDS, FIELD(round_ns), .value_name = "SECONDS",
     .help = "The length of a round of --output (8)"},
    {"rounds", 0, OPTION_NUMBER, FIELD(rounds), .value_name = "N", .maximum = INT32_MAX,
     .help = "How many rounds --output takes, with no gap between them (1)"},
    {"buffer", 0, OPTION_NUMBER, FIELD(buffer_samples), .value_name = "SAMPLES",
     .maximum = BUFFER_SAMPLES_LIMIT, .help = "How many to hold while the link is down (65536)"},
    {"lines", 0, OPTION_FLAG, FIELD(reads_lines),
     .help = "Read source lines and inlined functions on the device, with more memory"},
    {"allow-trace", 0, OPTION_FLAG, FIELD(allows_trace),
     .help = "Run trace scripts for whoever has the code; they can read all memory and files"},
    {"allow-unsafe", 0, OPTION_FLAG, FIELD(allows_unsafe),
     .help = "Also allow `hotline trace --unsafe` and -c, which can run any program"},
    {"update", 0, OPTION_FLAG, FIELD(updates),
     .help = "Replace this file with the published build, and exit"},
    {"update-url", 0, OPTION_TEXT, FIELD(update_url), .value_name = "URL",
     .help = "The folder where builds are published, or set HOTLINE_UPDATE_URL"},
    {"version", 'V', OPTION_FLAG, FIELD(shows_version), .help = "Show the version"},
    {0},
};

static struct error *check_usage(const struct agent_settings *settings, char **operands)
{
    int modes = settings->listens + (settings->server != NULL) + (settings->output != NULL) +
                settings->updates;
    int targets = (settings->pid != 0) + settings->all + (settings->cgroup != NULL);

    if (*operands)
        return error_usage("unexpected argument '%s'", *operands);
    if (modes != 1)
        return error_usage("give %sone of --listen, --server HOST, --output FILE and --update",
                           modes ? "only " : "");
    if (settings->server && !settings->port)
        return error_usage("--port 0 is only for --listen");
    if (settings->allows_unsafe && !settings->allows_trace)
        return error_usage("--allow-unsafe needs --allow-trace");
    if (targets > 1)
        return error_usage("give only one of --pid, --all and --cgroup");
    if (settings->output && !targets)
        return error_usage("--output needs --pid PID, --all or --cgroup PATH");
    return NULL;
}

static struct error *choose_code(const struct agent_settings *settings, char **code, bool *is_new)
{
    const char *given =
        settings->token && *settings->token ? settings->token : environment_pairing_code();

    *is_new = !given;
    if (!given && settings->server)
        return error_hint(
            error_usage("--server needs the pairing code that the server has"),
            "set HOTLINE_TOKEN to the same code here and for `hotline serve` "
            "(`openssl rand -hex 16` makes one), or use --listen, which makes one up");
    if (!given)
        return pairing_code_generate(code);
    *code = xstrdup(given);
    if (strlen(given) < SHORTEST_SAFE_CODE)
        console_notice("warning: so short a code can be guessed by someone on the network; use %d "
                       "random characters or more",
                       SHORTEST_SAFE_CODE);
    /* Every user can read a command line. */
    if (given == settings->token)
        memset((char *)settings->token, 'x', strlen(given));
    return NULL;
}

static struct error *meet_server(const struct agent_settings *settings,
                                 const struct agent_options *options)
{
    struct agent_meeting meeting = {.port = settings->port};
    SCOPED_FREE char *code = NULL;
    SCOPED_FREE char *host = NULL;
    SCOPED_FD listener = -1;
    char address[ADDRESS_TEXT_SIZE];
    bool is_new_code;

    TRY(choose_code(settings, &code, &is_new_code));
    if (settings->listens) {
        TRY(socket_listen(settings->bind, meeting.port, &listener));
        socket_own_text(listener, address);
        console_notice("Listening on %s", address);
    } else {
        TRY(socket_split_address(settings->server, &host, &meeting.port));
        console_notice("connecting to %s, port %u", host, meeting.port);
    }
    if (is_new_code)
        console_notice("Pairing code: %s", code);
    meeting.pairing_code = code;
    meeting.listener = listener;
    meeting.host = host;
    return agent_run(options, &meeting);
}

static void write_log(void *context, const char *line)
{
    (void)context;
    console_notice("%s", line);
}

static struct agent_options options_of(const struct agent_settings *settings)
{
    return (struct agent_options){
        .order = {.pid = (uint32_t)settings->pid,
                  .all = settings->all,
                  .cgroup = settings->cgroup,
                  .events = settings->events.list.items,
                  .event_count = settings->events.list.count,
                  .sampler = (enum sampler_choice)settings->sampler,
                  .mode = (enum sample_mode)settings->mode,
                  .frequency = settings->frequency},
        .round_ns = settings->round_ns,
        .buffer_samples = (size_t)settings->buffer_samples,
        .reads_lines = settings->reads_lines,
        .allows_trace = settings->allows_trace,
        .allows_unsafe = settings->allows_unsafe,
        .update = {.url = settings->update_url
                              ? settings->update_url
                              : environment_value("HOTLINE_UPDATE_URL", "PERFLENS_UPDATE_URL"),
                   .authorities = getenv("SSL_CERT_FILE"),
                   .is_possible = settings->is_own_program},
        .log = {write_log, NULL},
    };
}

static struct error *update(const struct agent_options *options)
{
    SCOPED_FREE char *outcome = NULL;

    TRY(agent_update(&options->update, options->stop_fd, &outcome));
    console_notice("%s", outcome);
    return NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is that of every command. */
static struct error *run_agent(const void *given, char **operands, int *status)
{
    const struct agent_settings *settings = given;
    struct agent_options options = options_of(settings);
    SCOPED_FD signal_fd = -1;

    (void)status;
    if (settings->shows_version) {
        puts(AGENT_PROGRAM " " HOTLINE_VERSION);
        return NULL;
    }
    TRY(check_usage(settings, operands));
#ifdef M_MMAP_THRESHOLD
    /* Left to itself, glibc raises this, and then keeps the megabytes of each outgrown table. */
    mallopt(M_MMAP_THRESHOLD, (int)(128 * KIB));
#endif
    TRY(watch_stop_signals(&(sigset_t){0}, &signal_fd));
    options.stop_fd = signal_fd;
    if (settings->updates)
        return update(&options);
    return settings->output ? agent_write_file(&options, settings->output, settings->rounds)
                            : meet_server(settings, &options);
}

#define AGENT_COMMAND(is_alone)                                                                 \
    .name = "agent", .synopsis = "(--listen | --server HOST | --output FILE) [options]",        \
    .summary = "Let a server profile this machine over the network", .options = OPTIONS,        \
    .defaults = &(const struct agent_settings){.bind = "0.0.0.0",                               \
                                               .port = DEFAULT_AGENT_PORT,                      \
                                               .frequency = AGENT_FREQUENCY,                    \
                                               .round_ns = AGENT_ROUND_SECONDS * NS_PER_SECOND, \
                                               .rounds = 1,                                     \
                                               .buffer_samples = AGENT_BUFFER_SAMPLES,          \
                                               .is_own_program = (is_alone)},                   \
    .settings_size = sizeof(struct agent_settings), .run = run_agent

const struct command command_agent = {AGENT_COMMAND(false)};
const struct command command_agent_alone = {AGENT_COMMAND(true), .program = AGENT_PROGRAM};
