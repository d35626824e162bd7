/* The steps of a session's life. */
#include "base/clock.h"
#include "trace/session_parts.h"

static struct error *open_parts(struct trace_session *session)
{
    const struct plan *plan = session->plan;
    const struct trace_options *options = &session->options;
    struct storage *storage = &session->storage;

    TRY(storage_open(storage, plan, machine_target(session->machine)->possible_cpus));
    if (storage->fds[MAP_EVENTS] >= 0)
        TRY(event_ring_open(&session->ring, storage->fds[MAP_EVENTS], storage->ring_size, plan));
    if (storage->fds[MAP_PACKETS] >= 0)
        TRY(packets_open(plan, storage->fds[MAP_PACKETS], &session->packets));
    storage->state->child_pid = (uint64_t)options->child_pid;
    storage->state->ring_limit = storage->ring_size - storage->ring_size / 8;
    storage->state->wakeup_flags = BPF_RB_NO_WAKEUP;

    TRY(stacks_open(plan, &options->stacks, &session->stacks));
    session->printer = printer_new(plan, session->stacks,
                                   &(struct printer_options){
                                       .format = options->format,
                                       .hides_warnings = options->hides_warnings,
                                       .escapes_controls = options->escapes_controls,
                                       .uses_colour = options->uses_colour,
                                       .out = &session->output,
                                       .errors = &session->messages,
                                   });
    return session_load_programs(session);
}

struct error *trace_session_open(const struct plan *plan, struct machine *machine,
                                 const struct trace_options *options, struct trace_session **result)
{
    struct trace_session *session = xmalloc(sizeof(*session));

    *session = (struct trace_session){
        .plan = plan,
        .machine = machine,
        .options = *options,
        .programs = xcalloc(plan->program_count + 1, sizeof(struct loaded_program *)),
        .missed_done = xcalloc(plan->action_count + 1, sizeof(uint64_t)),
    };

    struct error *error = open_parts(session);
    struct error *flush_error = session_flush(session);

    if (!error && !flush_error) {
        *result = session;
        return NULL;
    }
    trace_session_close(session);
    if (error)
        error_free(flush_error);
    return error ? error : flush_error;
}

void trace_session_close(struct trace_session *session)
{
    if (!session)
        return;
    machine_detach(session->machine);
    if (session->printer)
        printer_free(session->printer);
    if (session->stacks)
        stacks_close(session->stacks);
    packets_close(session->packets);
    event_ring_close(&session->ring);
    storage_close(&session->storage);
    buffer_deinit(&session->output);
    buffer_deinit(&session->messages);
    buffer_deinit(&session->snapshot.entries);
    free(session->programs);
    free(session->missed_done);
    free(session);
}

static bool is_live(enum probe_kind kind)
{
    return kind != PROBE_BEGIN && kind != PROBE_END && kind != PROBE_TEST && kind != PROBE_BENCH &&
           kind != PROBE_ITERATOR;
}

struct error *trace_session_start(struct trace_session *session)
{
    const struct plan *plan = session->plan;

    session->storage.state->start_time = clock_now(CLOCK_BOOTTIME);
    for (size_t i = 0; i < plan->program_count; i++) {
        const struct program *program = &plan->programs[i];

        for (size_t j = 0; session->options.is_verbose && j < program->points.count; j++)
            buffer_printf(&session->messages, "Attaching %s\n", program->points.items[j].name);
        if (program_kind(program) == PROBE_BEGIN)
            TRY(session_run(session, i, 0, NULL));
        session->has_live_probes |= is_live(program_kind(program));
    }
    TRY(session_flush(session));
    TRY(machine_attach(session->machine, &session->probe_count));
    return session->probe_count ? NULL : error_new("Attachment failed for all probes.");
}

struct error *trace_session_announce(struct trace_session *session)
{
    if (!session->options.is_quiet && session->options.mode == MODE_TRACE)
        printer_attached(session->printer, session->probe_count);
    return session_flush(session);
}

/* Reads what each one sends before the next runs. */
static struct error *run_all(struct trace_session *session, enum probe_kind kind)
{
    for (size_t i = 0; i < session->plan->program_count; i++) {
        for (uint32_t has_more = program_kind(&session->plan->programs[i]) == kind; has_more;) {
            TRY(session_run(session, i, 0, &has_more));
            TRY(session_drain(session));
            has_more = has_more && kind == PROBE_ITERATOR;
        }
    }
    return NULL;
}

struct error *trace_session_catch_up(struct trace_session *session)
{
    TRY(session_drain(session));
    if (session->has_exited)
        return NULL;
    if (session->options.mode == MODE_TEST)
        return session_run_tests(session);
    if (session->options.mode == MODE_BENCH)
        return session_run_benchmarks(session);
    return run_all(session, PROBE_ITERATOR);
}

bool trace_session_is_done(const struct trace_session *session)
{
    return session->has_exited || !session->has_live_probes;
}

struct error *trace_session_signal(struct trace_session *session, int number)
{
    for (size_t i = 0; i < session->plan->program_count; i++) {
        const struct program *program = &session->plan->programs[i];

        for (size_t j = 0; program_kind(program) == PROBE_SELF && j < program->points.count; j++)
            if (attach_point_signal(&program->points.items[j]) == number)
                TRY(session_run(session, i, 0, NULL));
    }
    return session_drain(session);
}

struct error *trace_session_stop(struct trace_session *session)
{
    if (session->has_live_probes)
        session->missed_runs = machine_count_missed_runs(session->machine);
    machine_detach(session->machine);
    return session_drain(session);
}

struct error *trace_session_finish(struct trace_session *session, int *status)
{
    const struct plan *plan = session->plan;

    session_forget_interrupts(session);
    session_forget_exit(session);
    stacks_allow_waiting(session->stacks);
    TRY(run_all(session, PROBE_END));
    session_report_totals(session);
    TRY(session_flush(session));

    printer_end(session->printer);
    if (plan->config.print_maps_on_exit && session->options.mode == MODE_TRACE)
        for (size_t i = 0; i < plan->map_count; i++) {
            session_print_map(session, &plan->maps[i]);
            TRY(session_flush(session));
        }
    TRY(session_flush(session));

    /* Naming the stacks in maps can find more that were cut short. */
    if (!session->options.hides_warnings)
        stacks_append_notices(session->stacks, &session->messages);
    *status = session->has_failed_trial ? 1 : session->exit_code;
    return session_flush(session);
}
