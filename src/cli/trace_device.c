#include "cli/trace_device.h"

#include "base/clock.h"
#include "trace/worker.h"
#include "wire/guest_link.h"
#include "wire/trace_messages.h"

#include <errno.h>
#include <poll.h>

enum {
    RUN_NUMBER = 1
};

struct visit {
    const struct trace_host *host;
    struct wire_link *link;
    const struct buffer *order;
    bool needs_unsafe;

    struct trace_hosting hosting;
    size_t owed;
    unsigned interrupts; /* that were passed on */
    bool is_greeted;
    bool is_prepared;
    bool has_ended;
    int status;
};

static void request(struct visit *visit, enum trace_request verb, const void *data, size_t size)
{
    trace_message_send(visit->link, MESSAGE_TRACE_REQUEST,
                       (struct trace_message){RUN_NUMBER, verb, data, size});
}

static struct error *take_hello(struct visit *visit, const struct message *message)
{
    json_auto_t *hello = NULL;

    TRY(message_parse(message, &hello));
    TRY(tracing_level_check(tracing_level_of(hello), visit->needs_unsafe));
    visit->is_greeted = true;
    request(visit, REQUEST_START, visit->order->data, visit->order->size);
    return NULL;
}

static struct error *prepare(struct visit *visit, const struct trace_message *news)
{
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < news->size; i++)
        sigaddset(&signals, ((const uint8_t *)news->data)[i]);
    TRY(visit->host->prepare(visit->host->sink.context, &signals, &visit->hosting));
    visit->is_prepared = true;
    visit->status = EXIT_CANNOT_RUN;

    uint8_t flags = (visit->hosting.escapes_controls ? PROCEED_ESCAPES_CONTROLS : 0) |
                    (visit->hosting.uses_colour ? PROCEED_USES_COLOUR : 0);

    request(visit, REQUEST_PROCEED, &flags, sizeof(flags));
    return NULL;
}

static struct error *pass_on(struct visit *visit, const struct trace_message *news)
{
    const struct trace_host *host = visit->host;

    switch (news->verb) {
    case NEWS_OUTPUT:
    case NEWS_MESSAGES:
    case NEWS_ANSWER:
        return host->sink.write(host->sink.context, (enum trace_stream)news->verb, news->data,
                                news->size);
    case NEWS_COMPILED:
        return visit->is_prepared ? NULL : prepare(visit, news);
    case NEWS_ATTACHED:
        return host->note(host->sink.context, TRACE_ATTACHED);
    case NEWS_STOPPING:
        return host->note(host->sink.context, TRACE_STOPPING);
    case NEWS_ENDED:
        visit->has_ended = true;
        return trace_ending_decode(news->data, news->size, &visit->status);
    default:
        return NULL;
    }
}

static struct error *take_messages(struct visit *visit)
{
    struct trace_message news;

    for (struct message message; !visit->has_ended && wire_link_receive(visit->link, &message);) {
        if (message.kind == MESSAGE_HELLO && !visit->is_greeted)
            TRY(take_hello(visit, &message));
        if (message.kind != MESSAGE_TRACE_NEWS)
            continue;
        TRY(trace_message_parse(&message, &news));
        TRY(pass_on(visit, &news));
        trace_message_acknowledge(visit->link, &news, &visit->owed);
    }
    return NULL;
}

static struct error *pass_on_signals(struct visit *visit)
{
    const struct trace_host *host = visit->host;

    for (uint8_t number; (number = (uint8_t)host->take_signal(host->sink.context));)
        request(visit, REQUEST_SIGNAL, &number, sizeof(number));

    unsigned interrupts = host->sink.count_interrupts(host->sink.context);

    if (interrupts > 1)
        return error_new("interrupted twice before the device had finished");
    if (interrupts > visit->interrupts)
        request(visit, REQUEST_INTERRUPT, NULL, 0);
    visit->interrupts = interrupts;
    return NULL;
}

/* Sets `*is_cut` if the link ends first. */
static struct error *follow(struct visit *visit, bool *is_cut)
{
    for (;;) {
        bool has_link_ended = failed(wire_link_work(visit->link));

        TRY(take_messages(visit));
        *is_cut = has_link_ended && !visit->has_ended;
        if (visit->has_ended || *is_cut)
            return NULL;
        if (visit->is_prepared)
            TRY(pass_on_signals(visit));

        struct pollfd fds[] = {{wire_link_fd(visit->link), wire_link_events(visit->link), 0},
                               {visit->hosting.fds[0], POLLIN, 0},
                               {visit->hosting.fds[1], POLLIN, 0}};

        poll(fds, COUNT_OF(fds), clock_timeout_ms(wire_link_due_ns(visit->link)));
    }
}

static struct error *find_code(const struct trace_settings *settings, char **code)
{
    const char *given =
        settings->token && *settings->token ? settings->token : environment_pairing_code();

    if (!given)
        return error_hint(error_new("--device needs the pairing code of the device's agent"),
                          "set HOTLINE_TOKEN to it, or give --token CODE");
    *code = xstrdup(given);
    /* Every user can read a command line. */
    if (given == settings->token)
        memset((char *)settings->token, 'x', strlen(given));
    return NULL;
}

/* The agent does not have our environment. */
static void add_folders_of(struct trace_settings *settings, const char *variable)
{
    const char *value = environment_value(variable, NULL);
    char *rest = value ? arena_strdup(&settings->arena, value) : NULL;

    for (const char *folder; (folder = strsep(&rest, ":"));)
        VECTOR_PUSH(&settings->order.include_folders.list, *folder ? folder : ".");
}

static struct error *pack_order(struct trace_settings *settings, const struct trace_host *host,
                                struct buffer *packed)
{
    CLEANUP(source_archive_deinit) struct source_archive archive = {.omits_system_headers = true};
    SCOPED_BUFFER(warnings);

    add_folders_of(settings, "CPATH");
    add_folders_of(settings, "C_INCLUDE_PATH");

    struct trace_order order = settings->order;

    if (order.source && !order.archive) {
        order.archive = &archive;

        struct error *error = trace_job_gather_files(&order, &settings->arena, &warnings);

        error_free(
            host->sink.write(host->sink.context, TRACE_MESSAGES, warnings.data, warnings.size));
        TRY(error);
    }
    trace_order_encode(&order, packed);
    return trace_check_order_size(packed->size);
}

struct error *trace_on_device(struct trace_settings *settings, const struct trace_host *host,
                              int *status)
{
    SCOPED_FREE char *code = NULL;
    SCOPED_BUFFER(order);
    struct guest_link *guest;
    bool is_cut = false;

    TRY(find_code(settings, &code));
    TRY(pack_order(settings, host, &order));
    TRY(guest_link_open(settings->device, code, &guest));

    struct visit visit = {
        .host = host,
        .link = guest_link_near_end(guest),
        .order = &order,
        .needs_unsafe = settings->order.allows_unsafe || settings->order.command,
        .hosting.fds = {-1, -1},
    };
    struct error *error = follow(&visit, &is_cut);
    struct error *why_cut = guest_link_close(guest);

    *status = visit.status;
    if (!is_cut) {
        error_free(why_cut);
        return error;
    }
    /* Its number may be EPIPE, which would pass for a reader that has had enough. */
    error = error_numbered(ECOMM, why_cut ? why_cut : error_new("it was closed"));
    if (visit.is_greeted)
        return error_context(error, "the link to %s has ended, and the script with it",
                             settings->device);
    return error_context(error, "no link to the agent at %s", settings->device);
}
