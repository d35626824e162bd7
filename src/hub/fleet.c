#include "hub/fleet.h"

#include "base/file.h"
#include "fleet/builds.h"
#include "hub/parts.h"
#include "hub/selection_cache.h"
#include "hub/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>

enum {
    CALL_LIMIT = 64,
    /* All in seconds. */
    LOOK_WHILE_UP = 15,
    LOOK_WHILE_DOWN = 2,
    UPKEEP_INTERVAL = 3 * SECONDS_PER_MINUTE,
    SELECTION_LIFE = 5,
    PINNED_SELECTION_LIFE = 5 * SECONDS_PER_MINUTE,
};

struct hub_fleet {
    /* These never change. */
    struct store *store;
    struct selection_cache *cache;
    uint64_t retention_s;
    int stop_fd;
    int wake_fd;

    pthread_t keeper;
    bool has_keeper;

    /* Under the hub's lock. */
    size_t calls;
    bool has_looked;
    char *trouble;        /* NULL while the store answers */
    char *upkeep_trouble; /* such as that its user may only read */
};

static uint64_t unix_seconds(void)
{
    return clock_now(CLOCK_REALTIME) / NS_PER_SECOND;
}

void fleet_query_deinit(struct fleet_query *query)
{
    selector_deinit(&query->selector);
}

struct store_selection fleet_query_selection(const struct fleet_query *query)
{
    return (struct store_selection){
        moment_unix_s(query->since, query->now_unix_s),
        moment_unix_s(query->until, query->now_unix_s),
        query->selector.matchers.items,
        query->selector.matchers.count,
    };
}

json_t *fleet_query_value(const struct fleet_query *query)
{
    struct store_selection selection = fleet_query_selection(query);
    json_t *matchers = json_array();
    SCOPED_BUFFER(text);

    VECTOR_EACH (matcher, &query->selector.matchers) {
        selector_append_matcher(&text, matcher);
        json_array_append_new(matchers, json_pack("{ss ss}", "label", matcher->label.name, "text",
                                                  buffer_string(&text)));
        text.size = 0;
    }
    selector_append(&text, &query->selector);
    return json_pack("{ss so so so}", "selector", buffer_string(&text), "matchers", matchers,
                     "since", count_value(selection.from_unix_s), "until",
                     count_value(selection.to_unix_s));
}

json_t *hub_get_store_state(struct hub *hub)
{
    HOLD_MUTEX(&hub->lock);
    const struct hub_fleet none = {0};
    const struct hub_fleet *fleet = hub->fleet ? hub->fleet : &none;
    const char *state = !fleet->store        ? "none"
                        : !fleet->has_looked ? "connecting"
                        : fleet->trouble     ? "down"
                                             : "up";

    return json_pack("{ss so? ss? ss? so? so}", "state", state, "url",
                     fleet->store ? text_value(store_shown(fleet->store)) : NULL, "error",
                     fleet->trouble, "upkeep_error", fleet->upkeep_trouble, "retention",
                     fleet->retention_s ? count_value(fleet->retention_s) : NULL, "now",
                     count_value(unix_seconds()));
}

struct error *hub_begin_store_call(struct hub *hub, struct store **store)
{
    HOLD_MUTEX(&hub->lock);

    if (!hub->fleet)
        return error_hint(error_numbered(ENOMEDIUM, error_new("this server has no fleet's store")),
                          "start it as 'hotline serve --store clickhouse://HOST'");
    if (hub->fleet->calls == CALL_LIMIT)
        return error_hint(
            error_numbered(EUSERS, error_new("%d requests wait for the store already", CALL_LIMIT)),
            "ask again in a moment");
    hub->fleet->calls++;
    *store = hub->fleet->store;
    return NULL;
}

struct error *hub_end_store_call(struct hub *hub, struct error *outcome)
{
    HOLD_MUTEX(&hub->lock);

    hub->fleet->calls--;
    if (!outcome || outcome->number == EFBIG)
        return outcome;
    if (outcome->is_usage)
        return error_numbered(EINVAL, outcome);
    /* Whether the whole store is down is for its keeper to find out. */
    if (!hub->fleet->trouble)
        eventfd_write(hub->fleet->wake_fd, 1);
    if (!outcome->hint)
        outcome = error_hint(outcome, "check that %s runs, and ask again",
                             store_shown(hub->fleet->store));
    return error_numbered(EREMOTEIO, error_context(outcome, "cannot read the store"));
}

struct loading {
    struct store *store;
    struct renamer *renamer;
    const struct fleet_query *query;
};

static struct error *load_selection(void *context, struct dataset *dataset, json_t **facts)
{
    const struct loading *loading = context;
    struct store_selection selection = fleet_query_selection(loading->query);
    struct profile *profile = dataset_profile(dataset);
    json_auto_t *described = fleet_query_value(loading->query);
    size_t next_frame = 0;

    TRY(store_read_profile(loading->store, &selection, profile));
    profile->started_unix_ns = selection.from_unix_s * NS_PER_SECOND;
    profile->duration_ns = (selection.to_unix_s - selection.from_unix_s) * NS_PER_SECOND;
    profile_set_property(profile, "target", member_text(described, "selector"));
    TRY(dataset_take_sums(dataset));
    renamer_apply(loading->renamer, dataset, &next_frame);
    merge_builds(profile);
    *facts = json_pack("{sn sn sb sb si sO}", "recording", "device", "live", false, "complete",
                       true, "chunk_count", 0, "selection", described);
    return NULL;
}

/* "now-1h" is one key however the clock moves, or it would never be found again. */
static void append_key(struct buffer *key, const struct fleet_query *query, uint64_t naming)
{
    buffer_printf(key, "%" PRIu64 " %" PRIu64 " %d %" PRId64 " %d %" PRId64 " ", naming,
                  query->is_now_pinned ? query->now_unix_s : 0, query->since.is_from_now,
                  query->since.seconds, query->until.is_from_now, query->until.seconds);
    selector_append(key, &query->selector);
}

struct error *hub_get_selection(struct hub *hub, const struct fleet_query *query,
                                struct dataset **dataset, json_t **facts)
{
    struct loading loading = {.query = query};
    SCOPED_BUFFER(key);
    uint64_t naming;

    TRY(hub_begin_store_call(hub, &loading.store));
    loading.renamer = settings_get_renamer(hub->settings, &naming);
    append_key(&key, query, naming);

    uint64_t life_s = query->is_now_pinned ? PINNED_SELECTION_LIFE : SELECTION_LIFE;
    struct selection_source source = {buffer_string(&key), life_s * NS_PER_SECOND, load_selection,
                                      &loading};
    struct error *error = selection_cache_get(hub->fleet->cache, &source, dataset, facts);

    renamer_release(loading.renamer);
    return hub_end_store_call(hub, error);
}

/* Returns false once the server is stopping. */
static bool rest(const struct hub_fleet *fleet, int seconds)
{
    struct pollfd watched[] = {{fleet->stop_fd, POLLIN, 0}, {fleet->wake_fd, POLLIN, 0}};
    eventfd_t count;

    poll(watched, seconds ? COUNT_OF(watched) : 1, seconds * 1000);
    if (watched[1].revents)
        eventfd_read(fleet->wake_fd, &count);
    return !watched[0].revents;
}

static bool is_stopping(const struct hub_fleet *fleet)
{
    return !rest(fleet, 0);
}

/* The least question that needs the tables and every shard. */
static struct error *look_at_store(struct store *store)
{
    uint64_t now = unix_seconds();
    CLEANUP(store_tally_deinit) struct store_tally steps = {0};

    return store_timeline(store, &(struct store_selection){.from_unix_s = now, now + 1},
                          SECONDS_PER_MINUTE, &steps);
}

/* Takes `error`. Returns whether it came or went. */
static bool set_trouble(struct hub *hub, char **trouble, struct error *error)
{
    SCOPED_FREE char *line = error ? hub_error_line(error) : NULL;
    HOLD_MUTEX(&hub->lock);
    bool has_changed = !line != !*trouble || !hub->fleet->has_looked;

    replace_text(trouble, line);
    error_free(error);
    hub->fleet->has_looked = true;
    return has_changed;
}

/* Only the keeper changes the troubles, so it reads them without the lock. */
static void note_state(struct hub *hub, struct error *error)
{
    struct hub_fleet *fleet = hub->fleet;

    if (!set_trouble(hub, &fleet->trouble, error) || is_stopping(fleet))
        return;
    if (fleet->trouble)
        hub_log(hub, "the store at %s is down, and is tried until it answers: %s",
                store_shown(fleet->store), fleet->trouble);
    else
        hub_log(hub, "the store at %s answers", store_shown(fleet->store));
}

static void note_upkeep(struct hub *hub, struct error *error)
{
    struct hub_fleet *fleet = hub->fleet;

    if (set_trouble(hub, &fleet->upkeep_trouble, error) && fleet->upkeep_trouble &&
        !is_stopping(fleet))
        hub_log(hub, "warning: the store is neither rolled up nor trimmed: %s",
                fleet->upkeep_trouble);
}

static struct error *maintain(const struct hub_fleet *fleet)
{
    return store_maintain(fleet->store, unix_seconds(), fleet->retention_s);
}

/* Returns whether the store answers. */
static bool tend_store(struct hub *hub, uint64_t *upkeep_due_ns)
{
    const struct hub_fleet *fleet = hub->fleet;
    struct error *trouble = look_at_store(fleet->store);

    /* Upkeep makes the tables that a shard lacks. */
    if (trouble && trouble->number == ENOENT) {
        error_free(trouble);
        trouble = maintain(fleet);
        trouble = trouble ? trouble : look_at_store(fleet->store);
    }
    note_state(hub, trouble);
    if (fleet->trouble) {
        *upkeep_due_ns = 0;
        return false;
    }
    if (clock_now(CLOCK_MONOTONIC) >= *upkeep_due_ns) {
        note_upkeep(hub, maintain(fleet));
        *upkeep_due_ns = clock_now(CLOCK_MONOTONIC) + UPKEEP_INTERVAL * NS_PER_SECOND;
    }
    return true;
}

static void *keep_store(void *context)
{
    struct hub *hub = context;
    uint64_t upkeep_due_ns = 0;

    while (rest(hub->fleet, tend_store(hub, &upkeep_due_ns) ? LOOK_WHILE_UP : LOOK_WHILE_DOWN))
        selection_cache_sweep(hub->fleet->cache);
    return NULL;
}

struct error *fleet_start(struct hub *hub, const struct hub_store_options *options)
{
    if (!options->url)
        return NULL;

    struct hub_fleet *fleet = hub->fleet = xmalloc(sizeof(*fleet));

    *fleet = (struct hub_fleet){
        .cache = selection_cache_new(),
        .retention_s = options->retention_s,
        .stop_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
        .wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
    };
    if (fleet->stop_fd < 0 || fleet->wake_fd < 0)
        return error_system(errno, "cannot watch the store");

    struct endpoint_options endpoint = {
        .url = options->url,
        .credentials_file = options->credentials_file,
        .authorities = options->authorities,
        .cancel_fd = fleet->stop_fd,
    };

    TRY(store_open(&endpoint, &fleet->store));

    int failure = pthread_create(&fleet->keeper, NULL, keep_store, hub);

    fleet->has_keeper = !failure;
    return failure ? error_system(failure, "cannot watch the store") : NULL;
}

void fleet_stop(struct hub *hub)
{
    if (!hub->fleet || !hub->fleet->has_keeper)
        return;
    eventfd_write(hub->fleet->stop_fd, 1);
    pthread_join(hub->fleet->keeper, NULL);
    hub->fleet->has_keeper = false;
}

void fleet_free(struct hub *hub)
{
    struct hub_fleet *fleet = TAKE(hub->fleet);

    if (!fleet)
        return;
    selection_cache_free(fleet->cache);
    store_close(fleet->store);
    fd_close(&fleet->stop_fd);
    fd_close(&fleet->wake_fd);
    free(fleet->trouble);
    free(fleet->upkeep_trouble);
    free(fleet);
}
