/* Runs `test` and `bench` probes, whose own output is held back. */
#include "base/clock.h"
#include "base/vector.h"
#include "trace/session_parts.h"

enum {
    /* The most that the kernel's bpf_loop takes. */
    MOST_ITERATIONS = 1 << 23
};

/* Long enough that the system call around the loop does not count. */
static const uint64_t BENCHMARK_NS = 5 * NS_PER_MS;

struct trial {
    uint32_t result;
    bool has_failed; /* by errorf(), or by exit() with a code */
    uint64_t nanoseconds;
};

static struct error *run_trial(struct trace_session *session, size_t index, uint64_t iterations,
                               struct buffer *output, struct trial *trial)
{
    TRY(session_flush(session));
    session->error_count = 0;

    uint64_t start = clock_now(CLOCK_MONOTONIC);

    TRY(session_run(session, index, iterations, &trial->result));
    trial->nanoseconds = clock_now(CLOCK_MONOTONIC) - start;

    session->capture = output;

    struct error *error = session_drain(session);

    session->capture = NULL;
    trial->has_failed = session->error_count || session->exit_code;
    session->exit_code = 0;
    session_forget_exit(session);
    return error;
}

static const char *name_of(const struct program *program)
{
    const struct attach_point *point = &program->points.items[0];

    return point->function ? point->function : point->name;
}

struct error *session_run_tests(struct trace_session *session)
{
    SCOPED_ARENA(arena);
    SCOPED_VECTOR(struct test_outcome) outcomes = {0};

    for (size_t i = 0; i < session->plan->program_count; i++) {
        const struct program *program = &session->plan->programs[i];
        SCOPED_BUFFER(output);
        struct trial trial;

        if (program_kind(program) != PROBE_TEST)
            continue;
        TRY(run_trial(session, i, 0, &output, &trial));

        bool has_passed = !trial.has_failed && trial.result == 0;

        session->has_failed_trial |= !has_passed;
        VECTOR_PUSH(&outcomes, (struct test_outcome){
                                   .name = name_of(program),
                                   .has_passed = has_passed,
                                   .nanoseconds = trial.nanoseconds,
                                   .output = arena_strdup(&arena, buffer_string(&output)),
                               });
    }
    if (outcomes.count)
        printer_tests(session->printer, outcomes.items, outcomes.count);
    return session_flush(session);
}

/* Leaves the outcome without iterations if the benchmark fails, or skips itself by returning 1. */
static struct error *measure(struct trace_session *session, size_t index,
                             struct bench_outcome *outcome)
{
    for (uint64_t iterations = 1;;) {
        SCOPED_BUFFER(output);
        struct trial trial;

        TRY(run_trial(session, index, iterations, &output, &trial));
        /* Nobody was to see those events. */
        session->lost_ignored += session_count_lost(session) - session->lost_reported;
        if (trial.has_failed) {
            session->has_failed_trial = true;
            session_complain(session, error_new("Benchmark '%s' failed.", outcome->name));
        }
        if (trial.has_failed || trial.result != 0)
            return NULL;
        if (trial.nanoseconds >= BENCHMARK_NS || iterations == MOST_ITERATIONS) {
            outcome->nanoseconds = (trial.nanoseconds + iterations / 2) / iterations;
            outcome->iterations = iterations;
            return NULL;
        }
        iterations *= trial.nanoseconds < BENCHMARK_NS / 10 ? 10 : 2;
        if (iterations > MOST_ITERATIONS)
            iterations = MOST_ITERATIONS;
    }
}

struct error *session_run_benchmarks(struct trace_session *session)
{
    SCOPED_VECTOR(struct bench_outcome) outcomes = {0};

    for (size_t i = 0; i < session->plan->program_count; i++) {
        const struct program *program = &session->plan->programs[i];
        struct bench_outcome outcome = {.name = name_of(program)};

        if (program_kind(program) == PROBE_BENCH)
            TRY(measure(session, i, &outcome));
        if (outcome.iterations)
            VECTOR_PUSH(&outcomes, outcome);
    }
    if (outcomes.count)
        printer_benchmarks(session->printer, outcomes.items, outcomes.count);
    return session_flush(session);
}
