/* From a script's text to a plan, with what -d and --emit show on the way. */
#include "base/text.h"
#include "lang/parse.h"
#include "trace/job_parts.h"
#include "trace/object_file.h"

#include <regex.h>

static struct error *show_stage(const struct trace_job *job, enum debug_stage stage,
                                const char *title, const struct buffer *text)
{
    SCOPED_BUFFER(shown);

    if (!(job->order->stages & stage))
        return NULL;
    buffer_printf(&shown, "== %s\n", title);
    buffer_append(&shown, text->data, text->size);
    buffer_append_byte(&shown, '\n');
    return trace_job_write(job, TRACE_ANSWER, &shown);
}

static struct error *show_tree(const struct trace_job *job)
{
    SCOPED_BUFFER(text);

    for (size_t i = 0; i < job->script.clause_count; i++) {
        const struct clause *clause = &job->script.clauses[i];

        for (size_t j = 0; j < clause->pattern_count; j++) {
            struct span span = clause->patterns[j].span;

            buffer_printf(&text, "%.*s\n", (int)(span.end - span.start),
                          span.source->text + span.start);
        }
        if (clause->predicate)
            node_dump(clause->predicate, &text);
        node_dump(clause->body, &text);
    }
    return show_stage(job, STAGE_PARSE, "The tree", &text);
}

struct error *trace_job_parse(struct trace_job *job)
{
    const struct trace_order *order = job->order;
    size_t count = order->environment.list.count;
    char **environment = arena_alloc(&job->arena, (count + 1) * sizeof(char *));

    for (size_t i = 0; i < count; i++)
        environment[i] = arena_strdup(&job->arena, order->environment.list.items[i]);
    TRY(parse_script(&job->arena, order->source,
                     &(struct parse_options){
                         .parameters = order->parameters.list.items,
                         .parameter_count = order->parameters.list.count,
                         .environment = environment,
                         .archive = order->archive,
                         .warnings = &job->warnings,
                     },
                     &job->script));
    return order->stages & STAGE_PARSE ? show_tree(job) : NULL;
}

static const char *find_btf_path(const struct trace_order *order)
{
    static const char prefix[] = "BPFTRACE_BTF=";

    VECTOR_EACH (variable, &order->environment.list)
        if (text_starts_with(*variable, prefix) && (*variable)[strlen(prefix)])
            return *variable + strlen(prefix);
    return NULL;
}

struct error *trace_job_open_machine(struct trace_job *job)
{
    const struct trace_order *order = job->order;

    job->machine_options = (struct machine_options){
        .pid = job->target.pid,
        .child_program = job->target.program,
        .allows_unsafe = order->allows_unsafe,
        .activates_usdt_by_file = order->activates_usdt_by_file,
        .btf_path = find_btf_path(order),
        .debug_folders = order->debug_folders,
        .debug_source = order->debug_source,
        .traceable_functions = order->traceable_functions,
        .disabled_features = order->disabled_features,
        .config = &job->script.config,
        .warnings = &job->warnings,
    };
    return machine_open(&job->arena, &job->machine_options, &job->machine);
}

struct error *trace_job_parse_c(struct trace_job *job)
{
    const struct trace_order *order = job->order;
    /* The definitions may go on using it. */
    const struct c_options *options = ARENA_NEW(
        &job->arena, struct c_options, .include_folders = order->include_folders.list.items,
        .include_folder_count = order->include_folders.list.count,
        .includes = order->includes.list.items, .include_count = order->includes.list.count,
        .kernel = machine_target(job->machine)->kernel, .archive = order->archive,
        .warnings = &job->warnings);

    return c_definitions_parse(&job->arena, job->script.c_text, job->script.c_text_count, options,
                               &job->definitions);
}

static bool passes_filter(void *pattern, const struct attach_point *point)
{
    return point->kind == PROBE_BEGIN || point->kind == PROBE_END || point->kind == PROBE_SELF ||
           regexec(pattern, point->name, 0, NULL, 0) == 0;
}

static struct error *compile_filtered(struct trace_job *job, struct compile_options *options)
{
    const char *filter = job->order->probe_filter;
    regex_t pattern;
    int result = filter ? regcomp(&pattern, filter, REG_EXTENDED | REG_NOSUB) : 0;

    if (result != 0) {
        char cause[128];

        regerror(result, &pattern, cause, sizeof(cause));
        return error_new("Invalid --probe-filter regex '%s': %s", filter, cause);
    }
    options->filter = filter ? passes_filter : NULL;
    options->filter_context = &pattern;

    struct error *error = compile(&job->arena, &job->script, job->definitions,
                                  machine_target(job->machine), options, &job->plan);

    options->filter_context = NULL;
    if (filter)
        regfree(&pattern);
    return error;
}

static struct error *show_code(const struct trace_job *job)
{
    SCOPED_BUFFER(text);

    for (size_t i = 0; i < job->plan.program_count; i++) {
        buffer_printf(&text, "%s:\n", job->plan.programs[i].points.items[0].name);
        ebpf_disassemble(&job->plan.programs[i].code, &text);
    }
    return show_stage(job, STAGE_DISASSEMBLY, "The code", &text);
}

static struct error *emit_files(struct trace_job *job, const struct compile_dumps *dumps)
{
    const struct trace_order *order = job->order;
    const struct trace_host *host = job->host;
    SCOPED_BUFFER(object);

    if (order->ir_path && dumps->ir && dumps->passes) {
        TRY(host->write_file(host->sink.context,
                             arena_printf(&job->arena, "%s.original.ll", order->ir_path),
                             dumps->ir));
        TRY(host->write_file(host->sink.context,
                             arena_printf(&job->arena, "%s.optimized.ll", order->ir_path),
                             dumps->passes));
    }
    if (!order->elf_path)
        return NULL;
    object_file_write(&job->plan, &object);
    return host->write_file(host->sink.context, order->elf_path, &object);
}

struct error *trace_job_compile(struct trace_job *job)
{
    const struct trace_order *order = job->order;
    unsigned stages = order->stages | (order->ir_path ? STAGE_IR | STAGE_PASSES : 0);
    SCOPED_BUFFER(types);
    SCOPED_BUFFER(ir);
    SCOPED_BUFFER(passes);
    struct compile_options options = {
        .mode = (enum run_mode)order->mode,
        .parameters = order->parameters.list.items,
        .parameter_count = order->parameters.list.count,
        .named_parameters = order->named_parameters.list.items,
        .named_parameter_count = order->named_parameters.list.count,
        .allows_unsafe = order->allows_unsafe,
        .has_child = order->command != NULL,
        .reports_failed_reads = order->reports_failed_reads,
        .only_pid = (uint32_t)order->pid,
        .warnings = &job->warnings,
        .dumps = {.types = stages & STAGE_TYPES ? &types : NULL,
                  .ir = stages & STAGE_IR ? &ir : NULL,
                  .passes = stages & STAGE_PASSES ? &passes : NULL},
    };

    TRY(trace_job_parse_c(job));

    struct error *error = compile_filtered(job, &options);

    /* A host that cannot take these will refuse what comes next too. */
    error_free(show_stage(job, STAGE_TYPES, "The tree with its types", &types));
    error_free(show_stage(job, STAGE_IR, "The IR", &ir));
    error_free(show_stage(job, STAGE_PASSES, "The IR after each pass", &passes));
    if (error)
        return error;
    if (order->stages & STAGE_DISASSEMBLY)
        TRY(show_code(job));
    return emit_files(job, &options.dumps);
}
