#include "fleet/push/push.h"

#include "base/clock.h"
#include "base/hash.h"
#include "fleet/push/harvest.h"
#include "fleet/push/sender.h"
#include "fleet/push/spooler.h"
#include "format/wording.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const uint64_t PARTING_PATIENCE_NS = 10 * NS_PER_SECOND;

enum {
    REMEMBERED_NOTICES = 1024
};

struct push {
    const struct push_plan *plan;
    struct sender *sender;
    struct harvest *harvest;
    struct spool *spool;
    struct spooler *spooler;
    struct map said_notices; /* by hash */
    uint64_t taken;
    uint64_t lost; /* by the sampler */
    bool is_losing;
    bool is_finishing; /* so there is no sampling to hold up */
};

static void push_deinit(struct push *push)
{
    harvest_close(push->harvest);
    spooler_finish(push->spooler);
    sender_close(push->sender);
    spool_close(push->spool);
    map_deinit(&push->said_notices);
}

static void say_once(struct push *push, const char *notice)
{
    if (push->said_notices.count == REMEMBERED_NOTICES)
        map_deinit(&push->said_notices);
    if (!map_insert(&push->said_notices, hash_bytes(notice, strlen(notice), 0) >> 1)->number++)
        push->plan->log.notice("%s", notice);
}

static void take_batch(void *context, struct batch *batch)
{
    struct push *push = context;

    VECTOR_EACH (notice, &batch->profile.notices)
        say_once(push, profile_text(&batch->profile, *notice));
    if (batch->lost && !push->is_losing)
        push->plan->log.notice("%s samples were lost, as they came faster than they could be read",
                               figure_count(batch->lost).text);
    push->is_losing = batch->lost > 0;
    push->lost += batch->lost;
    push->taken += batch_samples(batch);
    if (push->is_finishing)
        spooler_await_room(push->spooler);
    spooler_add(push->spooler, batch);
}

static struct error *open_parts(struct push *push)
{
    const struct push_plan *plan = push->plan;
    struct spool_options spool = plan->spool;

    TRY(sender_open(&plan->endpoint, plan->log, &push->sender));
    TRY(harvest_open(
        &(struct harvest_options){plan->capture, plan->labels, plan->interval_ns, take_batch, push},
        &push->harvest));
    spool.destination = sender_destination(push->sender);
    TRY(spool_open(&spool, &push->spool));
    return spooler_start(push->spool, sender_added_fd(push->sender), plan->log, &push->spooler);
}

static const char *batches(uint64_t count)
{
    return count == 1 ? "batch" : "batches";
}

static void tell_of_backlog(const struct push *push)
{
    struct spool_load load = spool_measure(push->spool);

    if (load.batches)
        push->plan->log.notice("%s holds %s %s from before", spool_path(push->spool),
                               figure_count(load.batches).text, batches(load.batches));
}

static void announce(const struct push *push)
{
    const struct push_plan *plan = push->plan;
    struct sampler_facts facts = harvest_describe(push->harvest);

    if (facts.why_not_bpf)
        plan->log.notice("the bpf sampler cannot be used: %s", facts.why_not_bpf);
    plan->log.notice("pushing the whole system to %s every %g s, at %" PRIu64
                     " Hz with the %s sampler",
                     sender_destination(push->sender), (double)plan->interval_ns / NS_PER_SECOND,
                     sample_request_frequency(&plan->capture.request), facts.name);
}

/* Returns whether a signal came. */
static bool await(const struct push *push, int fd, uint64_t deadline_ns, bool *is_ready)
{
    struct pollfd fds[] = {{push->plan->stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    struct signalfd_siginfo signal;

    poll(fds, COUNT_OF(fds), clock_timeout_ms(deadline_ns));
    *is_ready = fds[1].revents != 0;
    return fds[0].revents && read(fds[0].fd, &signal, sizeof(signal)) > 0;
}

/* Returns whether a signal ended it. */
static bool sample(struct push *push)
{
    uint64_t duration_ns = push->plan->duration_ns;
    uint64_t end_ns = duration_ns ? clock_now(CLOCK_MONOTONIC) + duration_ns : UINT64_MAX;

    while (clock_now(CLOCK_MONOTONIC) < end_ns) {
        uint64_t due_ns = end_ns;
        bool is_ready;

        harvest_work(push->harvest);
        clock_keep_earlier(&due_ns, harvest_due_ns(push->harvest));
        if (await(push, harvest_fd(push->harvest), due_ns, &is_ready))
            return true;
    }
    return false;
}

/* Unless it was told to stop, it goes on for as long as batches keep arriving. */
static void send_the_rest(struct push *push, bool is_hurried)
{
    int ended_fd = sender_flush(push->sender);
    bool has_ended = false;
    uint64_t sent;

    do {
        sent = sender_totals(push->sender).batches;
        is_hurried |=
            await(push, ended_fd, clock_now(CLOCK_MONOTONIC) + PARTING_PATIENCE_NS, &has_ended);
    } while (!has_ended && !is_hurried && sender_totals(push->sender).batches > sent);
    sender_stop(push->sender);
}

static struct error *finish(struct push *push, bool was_signalled)
{
    const struct push_plan *plan = push->plan;

    push->is_finishing = true;
    harvest_finish(push->harvest);
    push->lost += spooler_finish(TAKE(push->spooler));
    send_the_rest(push, was_signalled);

    struct sender_totals sent = sender_totals(push->sender);
    struct spool_load left = spool_measure(push->spool);

    plan->log.notice("took %s samples, sent %s in %s %s, lost %s", figure_count(push->taken).text,
                     figure_count(sent.samples).text, figure_count(sent.batches).text,
                     batches(sent.batches), figure_count(push->lost + sent.lost).text);
    if (!left.batches)
        return !was_signalled && push->taken && !sent.batches ? error_new("no batch was stored")
                                                              : NULL;

    struct error *error = error_hint(
        error_new("%s %s with %s samples could not be sent yet", figure_count(left.batches).text,
                  batches(left.batches), figure_count(left.samples).text),
        "the next hotline push with the spool %s sends them", plan->spool.path);

    if (!was_signalled)
        return error;
    plan->log.error(error);
    error_free(error);
    return NULL;
}

struct error *push_run(const struct push_plan *plan)
{
    CLEANUP(push_deinit) struct push push = {.plan = plan};

    TRY(open_parts(&push));
    tell_of_backlog(&push);
    TRY(sender_start(push.sender, push.spool, plan->interval_ns));
    harvest_start(push.harvest);
    announce(&push);
    return finish(&push, sample(&push));
}
