/* Hands a session's programs to the kernel, and explains a refusal. */
#include "trace/session_parts.h"

#include <errno.h>

struct loading {
    struct trace_session *session;
    /* Of the last rejection. A provider may try another hook after one, so it is not shown yet. */
    struct buffer rejection_log;
};

static void append_log(struct buffer *out, const char *name, const struct buffer *log)
{
    buffer_printf(out, "The verifier's log for %s:\n", name);
    buffer_append(out, log->data, log->size);
    if (log->size && log->data[log->size - 1] != '\n')
        buffer_append_byte(out, '\n');
}

/* Some helpers are withheld by the kernel's configuration, or from some functions. Else NULL. */
static struct error *explain_refused_helper(const struct error *error)
{
    const char *name = strstr(error->message, "cannot use helper ");

    if (strstr(error->message, "helper call is not allowed in probe"))
        return error_hint(error_new("helper bpf_d_path not allowed in probe"),
                          "the kernel allows path() in only a few functions, such as filp_close "
                          "and those of security_file_*");
    name = name ? name : strstr(error->message, "unknown func ");
    name = name ? strstr(name, "bpf_") : NULL;
    if (!name)
        return NULL;
    return error_hint(error_new("helper %.*s not allowed in probe", (int)strcspn(name, "#"), name),
                      "this kernel is locked down, is built without it, or keeps it from this "
                      "kind of probe; `hotline doctor` shows the first");
}

static struct error *explain(const struct trace_session *session, const struct program *program,
                             const struct ebpf_verdict *verdict, struct error *error)
{
    const struct attach_point *point = &program->points.items[0];
    const char *log_hint = session->options.is_verbose ? "" : "; -v shows the verifier's log";
    struct error *refusal = explain_refused_helper(error);

    if (refusal)
        error_free(error);
    error = refusal ? refusal : error_context(error, "cannot load the program for %s", point->name);
    if (error->number == E2BIG && !error->hint)
        error = error_hint(error, "shorten the probe, or its loops%s", log_hint);
    else if (verdict->origin && !error->hint)
        error = error_hint(
            error,
            "this is a bug in hotline, not in the script: please report it with the script%s",
            log_hint);
    return error_locate(error,
                        verdict->origin ? session->plan->spans[verdict->origin] : point->span);
}

static struct error *load(void *context, const struct program *program,
                          const struct ebpf_hook *hook, const char *name, int *fd)
{
    struct loading *loading = context;
    struct trace_session *session = loading->session;
    struct ebpf_verdict verdict = {0};
    struct error *error = stacks_load(session->stacks,
                                      (struct ebpf_load_request){
                                          .code = &program->code,
                                          .name = name,
                                          .license = session->plan->config.license,
                                          .hook = *hook,
                                          .map_fds = session->storage.fds,
                                          .log_size = session->plan->config.log_size,
                                          .wants_log = session->options.shows_verifier_log,
                                      },
                                      &verdict, fd);

    loading->rejection_log.size = 0;
    if (session->options.shows_loading)
        buffer_printf(&session->output, "program %s: type %u, %zu instructions, %s\n", name,
                      hook->type, program->code.count, error ? "refused" : "loaded");
    if (session->options.shows_verifier_log)
        append_log(&session->output, name, &verdict.log);
    else if (error && verdict.log.size)
        append_log(&loading->rejection_log, name, &verdict.log);
    if (error)
        error = explain(session, program, &verdict, error);
    buffer_deinit(&verdict.log);
    return error;
}

static void describe_maps(struct trace_session *session)
{
    const struct plan *plan = session->plan;

    buffer_printf(
        &session->output, "ring of %zu bytes, state of %u, constants of %zu, scratch of %u\n",
        session->storage.ring_size, plan->state_size, plan->constants_size, plan->scratch_size);
    for (const struct script_map *map = plan->maps; map < plan->maps + plan->map_count; map++)
        buffer_printf(&session->output, "map %s: type %u, %u keys of %u bytes, values of %u%s\n",
                      map->name, map->type, map->capacity, map->key_size, map->value_size,
                      map->half_offset ? ", two halves" : "");
}

struct error *session_load_programs(struct trace_session *session)
{
    struct loading loading = {.session = session};
    const struct program_loader loader = {load, &loading};
    struct error *error = NULL;

    if (session->options.shows_loading)
        describe_maps(session);
    for (size_t i = 0; i < session->plan->program_count && !error; i++)
        error = machine_load(session->machine, &session->plan->programs[i], &loader,
                             &session->programs[i]);
    if (!error)
        stacks_finish_loading(session->stacks);
    if (error && session->options.is_verbose && loading.rejection_log.size)
        buffer_append(&session->messages, loading.rejection_log.data, loading.rejection_log.size);
    buffer_deinit(&loading.rejection_log);
    return error;
}
