#include "debuginfod/client.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/mutex.h"
#include "base/thread.h"
#include "debuginfod/download.h"
#include "obj/elf_file.h"

#include <sys/eventfd.h>

static const uint64_t TICK_NS = 100 * NS_PER_MS;
static const uint64_t BRIEF_NS = 2 * NS_PER_SECOND;
static const uint64_t FORGETTING_NS = NS_PER_SECOND * 60 * RETRY_MINUTES;

struct request {
    struct request *next;
    struct artifact artifact; /* owns its text */
};

struct debuginfod {
    struct debug_source source;
    struct debuginfod_settings settings;
    struct debuginfod_cache cache;
    int cancel_fd;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t has_ended;
    struct debuginfod_listener listener;
    bool is_cancelled;
    bool is_closed;
    bool has_thread; /* which frees the client if it is closed meanwhile */

    struct request *first; /* under way */
    struct request *last;
    struct map tickets; /* by a hash of the artifact, so that none is asked for twice */
    uint64_t last_ticket;
    uint64_t last_ended;
    uint64_t forgotten_ns; /* when `tickets` was emptied */
    uint64_t busy_since_ns;
    uint64_t idle_since_ns;

    /* Of the first request. */
    const char *server; /* NULL until one is asked */
    uint64_t bytes;
    uint64_t total;
    uint64_t silence_due_ns; /* when to mention that nothing has come */
};

/* With the lock held. */
PRINTF_LIKE(3, 4)
static void tell(const struct debuginfod *client, bool is_problem, const char *format, ...)
{
    SCOPED_BUFFER(text);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    if (client->listener.notice)
        client->listener.notice(client->listener.context, buffer_string(&text), is_problem);
}

static void on_problem(void *context, struct error *error)
{
    struct debuginfod *client = context;
    HOLD_MUTEX(&client->lock);

    tell(client, true, "%s", error->message);
    error_free(error);
}

static void on_progress(void *context, const char *server, uint64_t bytes, uint64_t total)
{
    struct debuginfod *client = context;
    HOLD_MUTEX(&client->lock);

    if (bytes && !client->bytes) {
        SCOPED_FREE char *what = artifact_describe(&client->first->artifact);
        SCOPED_FREE char *size = xasprintf(" (%ju KB)", (uintmax_t)((total + KIB - 1) / KIB));

        tell(client, false, "downloading %s%s from %s", what, total ? size : "", server);
    }
    client->server = server;
    client->bytes = bytes;
    client->total = total;
    client->silence_due_ns = bytes ? UINT64_MAX : clock_now(CLOCK_MONOTONIC) + BRIEF_NS;
}

static void free_client(struct debuginfod *client)
{
    debuginfod_settings_deinit(&client->settings);
    fd_close(&client->cancel_fd);
    map_deinit(&client->tickets);
    pthread_cond_destroy(&client->has_ended);
    pthread_mutex_destroy(&client->lock);
    free(client);
}

/* With the lock held. */
static void end_first(struct debuginfod *client)
{
    struct request *request = client->first;

    client->first = request->next;
    client->server = NULL;
    client->bytes = 0;
    client->last_ended++;
    client->idle_since_ns = clock_now(CLOCK_MONOTONIC);
    free((char *)request->artifact.build_id);
    free((char *)request->artifact.name);
    free(request);
    pthread_cond_broadcast(&client->has_ended);
}

static void *download_all(void *context)
{
    struct debuginfod *client = context;
    struct downloader downloader = {&client->settings, &client->cache, client->cancel_fd,
                                    on_progress,       on_problem,     client};

    cache_clean(&client->cache);
    pthread_mutex_lock(&client->lock);
    for (; client->first; end_first(client)) {
        const struct artifact *artifact = &client->first->artifact;

        if (client->is_cancelled)
            continue;
        pthread_mutex_unlock(&client->lock);
        download_artifact(&downloader, artifact);
        pthread_mutex_lock(&client->lock);
    }

    bool is_closed = client->is_closed;

    client->has_thread = false;
    pthread_mutex_unlock(&client->lock);
    if (is_closed)
        free_client(client);
    return NULL;
}

/* Nobody joins it, as the look-up of a host's name cannot be interrupted. */
static bool start_thread(struct debuginfod *client)
{
    pthread_t thread;
    int number = thread_start_without_signals(&thread, download_all, client);

    if (number)
        tell(client, true, "cannot start a thread for debuginfod: %s", strerror(number));
    else
        pthread_detach(thread);
    return number == 0;
}

static uint64_t key_of(const struct artifact *artifact)
{
    uint64_t key = hash_bytes(artifact->build_id, strlen(artifact->build_id), artifact->kind);

    if (artifact->kind == ARTIFACT_SOURCE)
        key = hash_bytes(artifact->name, strlen(artifact->name), key);
    return key >> 1;
}

/* With the lock held. Returns its ticket. */
static uint64_t enqueue(struct debuginfod *client, const struct artifact *artifact)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (!client->first && now - client->forgotten_ns > FORGETTING_NS) {
        map_deinit(&client->tickets);
        client->forgotten_ns = now;
    }

    struct map_entry *known = map_insert(&client->tickets, key_of(artifact));

    if (known->number || client->is_cancelled)
        return known->number;
    client->has_thread = client->has_thread || start_thread(client);
    if (!client->has_thread)
        return 0;
    if (!client->first && now - client->idle_since_ns > BRIEF_NS / 2)
        client->busy_since_ns = now;

    struct request *request = xcalloc(1, sizeof(*request));

    request->artifact =
        (struct artifact){artifact->kind, xstrdup(artifact->build_id), xstrdup(artifact->name)};
    *(client->first ? &client->last->next : &client->first) = request;
    client->last = request;
    return known->number = ++client->last_ticket;
}

/* These four are called with the lock held. */
static bool is_pending(const struct debuginfod *client, uint64_t ticket)
{
    return ticket > client->last_ended && !client->is_cancelled;
}

static char *spell_status(const struct debuginfod *client)
{
    SCOPED_BUFFER(line);
    uint64_t others = client->last_ticket - client->last_ended - 1;

    buffer_printf(&line, "%s %s", client->bytes ? "downloading" : "asking debuginfod for",
                  path_basename(client->first->artifact.name));
    if (client->bytes)
        buffer_printf(&line, " %.1f MB", (double)client->bytes / MIB);
    if (client->bytes && client->total)
        buffer_printf(&line, " %.0f%%", 100 * (double)client->bytes / (double)client->total);
    if (others)
        buffer_printf(&line, ", then %ju more", (uintmax_t)others);
    return buffer_take_string(&line);
}

static void cancel(struct debuginfod *client)
{
    uint64_t left = client->last_ticket - client->last_ended;

    if (is_pending(client, client->last_ticket))
        tell(client, true, "gave up on %ju download%s from debuginfod, so names may be missing",
             (uintmax_t)left, left == 1 ? "" : "s");
    client->is_cancelled = true;
    eventfd_write(client->cancel_fd, 1);
    pthread_cond_broadcast(&client->has_ended);
}

static void wait_fully(struct debuginfod *client, uint64_t ticket)
{
    const struct debuginfod_listener *listener = &client->listener;

    if (!is_pending(client, ticket))
        return;
    while (is_pending(client, ticket)) {
        SCOPED_FREE char *status = spell_status(client);
        uint64_t now = clock_now(CLOCK_MONOTONIC);

        if (client->server && now >= client->silence_due_ns) {
            tell(client, false, "waiting for the debuginfod server %s", client->server);
            client->silence_due_ns = UINT64_MAX;
        }
        if (listener->waiting && !listener->waiting(listener->context, status))
            cancel(client);
        else
            condition_wait_until(&client->has_ended, &client->lock, now + TICK_NS);
    }
    if (listener->waiting)
        listener->waiting(listener->context, NULL);
}

/* Returns the ticket, if the download is not over. */
static uint64_t ask(struct debuginfod *client, const struct artifact *artifact,
                    enum patience patience)
{
    HOLD_MUTEX(&client->lock);
    uint64_t ticket = enqueue(client, artifact);
    uint64_t end_ns = client->busy_since_ns + BRIEF_NS;

    if (patience == WAIT_FULLY)
        wait_fully(client, ticket);
    while (patience == WAIT_BRIEFLY && is_pending(client, ticket) &&
           clock_now(CLOCK_MONOTONIC) < end_ns)
        condition_wait_until(&client->has_ended, &client->lock, end_ns);
    return is_pending(client, ticket) ? ticket : 0;
}

/* Its parts may come from any profile, and go into a path and a URL. */
static bool is_well_formed(const struct artifact *artifact)
{
    size_t digits = strspn(artifact->build_id, "0123456789abcdef");

    return digits && digits % 2 == 0 && digits / 2 <= ELF_BUILD_ID_LIMIT &&
           !artifact->build_id[digits] &&
           (artifact->kind != ARTIFACT_SOURCE || artifact->name[0] == '/');
}

int debuginfod_get(struct debuginfod *client, struct artifact artifact, enum patience patience,
                   uint64_t *ticket)
{
    bool is_missing;

    if (!client || !is_well_formed(&artifact))
        return -1;

    int fd = cache_open(&client->cache, &artifact, &is_missing);

    if (fd >= 0 || is_missing || patience == ASK_NOBODY)
        return fd;

    uint64_t pending = ask(client, &artifact, patience);

    if (ticket && pending > *ticket)
        *ticket = pending;
    return pending ? -1 : cache_open(&client->cache, &artifact, &is_missing);
}

char *debuginfod_path_of(const struct debuginfod *client, struct artifact artifact)
{
    return client ? cache_path_of(&client->cache, &artifact) : NULL;
}

uint64_t debuginfod_last_ended(struct debuginfod *client)
{
    if (!client)
        return 0;

    HOLD_MUTEX(&client->lock);

    return client->is_cancelled ? client->last_ticket : client->last_ended;
}

void debuginfod_await(struct debuginfod *client)
{
    if (!client)
        return;

    HOLD_MUTEX(&client->lock);

    wait_fully(client, client->last_ticket);
}

char *debuginfod_status(struct debuginfod *client)
{
    if (!client)
        return NULL;

    HOLD_MUTEX(&client->lock);

    return is_pending(client, client->last_ticket) ? spell_status(client) : NULL;
}

static int open_debug_file(struct debug_source *source, const char *build_id, const char *name,
                           enum patience patience, uint64_t *ticket)
{
    return debuginfod_get((struct debuginfod *)source,
                          (struct artifact){ARTIFACT_DEBUG_FILE, build_id, name}, patience, ticket);
}

static uint64_t last_ended_of_source(struct debug_source *source)
{
    return debuginfod_last_ended((struct debuginfod *)source);
}

struct debug_source *debuginfod_source(struct debuginfod *client)
{
    return client ? &client->source : NULL;
}

struct debuginfod *debuginfod_open(struct debuginfod_listener listener)
{
    struct debuginfod *client = xmalloc(sizeof(*client));

    *client = (struct debuginfod){
        .source = {open_debug_file, last_ended_of_source}, .cancel_fd = -1, .listener = listener};
    debuginfod_settings_init(&client->settings);
    pthread_mutex_init(&client->lock, NULL);
    condition_init_monotonic(&client->has_ended);
    if (!client->settings.cache) {
        if (client->settings.servers.count)
            tell(client, true, "debuginfod is not used: set HOME or DEBUGINFOD_CACHE_PATH");
        free_client(client);
        return NULL;
    }

    struct error *problem = debuginfod_check_limits(&client->settings);

    if (problem)
        on_problem(client, problem);
    client->cache = cache_at(client->settings.cache);
    client->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return client;
}

void debuginfod_cancel(struct debuginfod *client)
{
    if (!client)
        return;

    HOLD_MUTEX(&client->lock);

    cancel(client);
}

void debuginfod_close(struct debuginfod *client)
{
    if (!client)
        return;
    pthread_mutex_lock(&client->lock);
    cancel(client);
    client->listener = (struct debuginfod_listener){0};
    client->is_closed = true;

    bool has_thread = client->has_thread;

    pthread_mutex_unlock(&client->lock);
    if (!has_thread)
        free_client(client);
}
