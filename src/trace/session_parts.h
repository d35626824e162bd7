/* What the files of a session share. */
#pragma once

#include "trace/event_ring.h"
#include "trace/packets.h"
#include "trace/session.h"
#include "trace/storage.h"

struct trace_session {
    const struct plan *plan;
    struct machine *machine;
    struct trace_options options;

    struct storage storage;
    struct event_ring ring;
    struct packets *packets; /* or NULL */
    struct stacks *stacks;
    struct printer *printer;
    struct loaded_program **programs; /* as in the plan */
    size_t probe_count;
    bool has_live_probes; /* that fire by themselves, or on a signal */

    struct buffer output;
    struct buffer messages;
    struct buffer *capture; /* if not NULL, it receives both in place of the sink */
    struct map_snapshot snapshot;

    bool has_exited; /* so later events are passed over */
    bool has_exit_code;
    int exit_code;
    uint64_t exit_seen_at; /* when the state first showed an exit, or 0 */
    unsigned past_interrupts;
    uint64_t gives_up_at; /* the time when a backlog of slow actions is dropped, or 0 */
    bool has_failed_trial;
    uint64_t error_count; /* of errorf() */

    uint64_t *missed_done; /* for each action, how many of its misses were made up for */
    uint64_t lost_reported;
    uint64_t lost_reported_at;
    uint64_t lost_ignored;
    uint64_t missed_runs;
};

static inline enum probe_kind program_kind(const struct program *program)
{
    return program->points.items[0].kind;
}

/* session_output.c */

/* Hands over the output and then the messages, which keeps their order as long as it is called
 * after every message. */
struct error *session_flush(struct trace_session *session) MUST_CHECK;
void session_warn(struct trace_session *session, const char *format, ...) PRINTF_LIKE(2, 3);
/* For a failure that does not end the run. Frees the error, which may be NULL. */
void session_complain(struct trace_session *session, struct error *error);
uint64_t session_count_lost(const struct trace_session *session);
/* Says how many events were lost since it last did. */
void session_report_lost(struct trace_session *session);
/* Says, once at the end, all that was dropped. */
void session_report_totals(struct trace_session *session);

/* session_load.c */

struct error *session_load_programs(struct trace_session *session) MUST_CHECK;

/* session_actions.c */

void session_carry_out(struct trace_session *session, const struct action *action,
                       const uint8_t *payload);
/* Those so far no longer cut a backlog short. */
void session_forget_interrupts(struct trace_session *session);
void session_print_map(struct trace_session *session, const struct script_map *map);

/* session_events.c */

/* Carries out what has been sent so far, and flushes. */
struct error *session_drain(struct trace_session *session) MUST_CHECK;
/* Runs a program that is not attached. `result` may be NULL. */
struct error *session_run(struct trace_session *session, size_t index, uint64_t argument,
                          uint32_t *result) MUST_CHECK;
/* Lets events count again after an exit(), and a later exit() set the code. */
void session_forget_exit(struct trace_session *session);

/* session_trials.c */

struct error *session_run_tests(struct trace_session *session) MUST_CHECK;
struct error *session_run_benchmarks(struct trace_session *session) MUST_CHECK;
