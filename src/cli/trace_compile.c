/* From the command line to a plan, with what -d and --emit show on the way. */
#include "base/file.h"
#include "cli/trace_job.h"
#include "lang/parse.h"
#include "profile/staged_file.h"
#include "trace/object_file.h"
#include "trace/tools.h"

#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <unistd.h>

struct error *trace_write_file(const char *path, const struct buffer *content, mode_t mode)
{
    CLEANUP(staged_file_close) struct staged_file file;

    TRY(staged_file_open(&file, path, mode));
    if (!fd_write_all(file.fd, content->data, content->size))
        return staged_file_error(&file, errno);
    return staged_file_publish(&file);
}

void trace_job_print_warnings(struct trace_job *job)
{
    if (!job->settings->hides_warnings)
        trace_print_messages(job->warnings.data, job->warnings.size);
    job->warnings.size = 0;
}

enum run_mode trace_job_mode(const struct trace_job *job)
{
    int task = job->settings->task;

    return task == TASK_TEST ? MODE_TEST : task == TASK_BENCH ? MODE_BENCH : MODE_TRACE;
}

static struct error *read_file(struct trace_job *job, const char *path)
{
    bool is_input = strcmp(path, "-") == 0;
    SCOPED_FD fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    SCOPED_BUFFER(text);

    if (fd < 0 || !fd_read_all(fd, SCRIPT_SIZE_LIMIT, &text))
        return error_system(errno, "failed to open file '%s'", path);
    job->source =
        source_new(&job->arena, is_input ? "stdin" : path, buffer_string(&text), text.size);
    return NULL;
}

struct error *trace_job_read(struct trace_job *job)
{
    const struct trace_settings *settings = job->settings;
    const char *text = settings->program;

    if (settings->path)
        return read_file(job, settings->path);
    if (settings->tool)
        TRY(tools_find(settings->tool, &text));
    if (text)
        job->source =
            source_new(&job->arena, settings->tool ? settings->tool : "stdin", text, strlen(text));
    return NULL;
}

static void show_stage(const struct trace_job *job, enum debug_stage stage, const char *title,
                       const struct buffer *text)
{
    if (job->settings->stages & stage) {
        printf("== %s\n", title);
        if (text->size)
            fwrite(text->data, 1, text->size, stdout);
        putchar('\n');
    }
}

static void show_tree(const struct trace_job *job)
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
    show_stage(job, STAGE_PARSE, "The tree", &text);
}

struct error *trace_job_parse(struct trace_job *job)
{
    const struct trace_settings *settings = job->settings;

    TRY(parse_script(&job->arena, job->source,
                     &(struct parse_options){
                         .parameters = settings->parameters.list.items,
                         .parameter_count = settings->parameters.list.count,
                         .environment = environ,
                         .archive = job->archive,
                         .warnings = &job->warnings,
                     },
                     &job->script));
    if (settings->stages & STAGE_PARSE)
        show_tree(job);
    return NULL;
}

struct error *trace_job_open_machine(struct trace_job *job)
{
    const struct trace_settings *settings = job->settings;
    const char *btf_path = getenv("BPFTRACE_BTF");

    job->machine_options = (struct machine_options){
        .pid = job->target.pid,
        .child_program = job->target.program,
        .allows_unsafe = settings->allows_unsafe,
        .activates_usdt_by_file = settings->activates_usdt_by_file,
        .btf_path = btf_path && *btf_path ? btf_path : NULL,
        .debug_folders = settings->debug_folders,
        .traceable_functions = settings->traceable_functions,
        .disabled_features = settings->disabled_features,
        .config = &job->script.config,
        .warnings = &job->warnings,
    };
    return machine_open(&job->arena, &job->machine_options, &job->machine);
}

static struct error *parse_c(struct trace_job *job)
{
    const struct trace_settings *settings = job->settings;
    /* The definitions may go on using it. */
    const struct c_options *options = ARENA_NEW(
        &job->arena, struct c_options, .include_folders = settings->include_folders.list.items,
        .include_folder_count = settings->include_folders.list.count,
        .includes = settings->includes.list.items, .include_count = settings->includes.list.count,
        .kernel = machine_target(job->machine)->kernel, .archive = job->archive,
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
    const char *filter = job->settings->probe_filter;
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

static void show_code(const struct trace_job *job)
{
    SCOPED_BUFFER(text);

    for (size_t i = 0; i < job->plan.program_count; i++) {
        buffer_printf(&text, "%s:\n", job->plan.programs[i].points.items[0].name);
        ebpf_disassemble(&job->plan.programs[i].code, &text);
    }
    show_stage(job, STAGE_DISASSEMBLY, "The code", &text);
}

static struct error *emit_files(struct trace_job *job, const struct compile_dumps *dumps)
{
    const struct trace_settings *settings = job->settings;
    SCOPED_BUFFER(object);

    if (settings->ir_path && dumps->ir && dumps->passes) {
        TRY(trace_write_file(arena_printf(&job->arena, "%s.original.ll", settings->ir_path),
                             dumps->ir, 0666));
        TRY(trace_write_file(arena_printf(&job->arena, "%s.optimized.ll", settings->ir_path),
                             dumps->passes, 0666));
    }
    if (!settings->elf_path)
        return NULL;
    object_file_write(&job->plan, &object);
    return trace_write_file(settings->elf_path, &object, 0666);
}

struct error *trace_job_compile(struct trace_job *job)
{
    const struct trace_settings *settings = job->settings;
    unsigned stages = settings->stages | (settings->ir_path ? STAGE_IR | STAGE_PASSES : 0);
    SCOPED_BUFFER(types);
    SCOPED_BUFFER(ir);
    SCOPED_BUFFER(passes);
    struct compile_options options = {
        .mode = trace_job_mode(job),
        .parameters = settings->parameters.list.items,
        .parameter_count = settings->parameters.list.count,
        .named_parameters = settings->named_parameters.list.items,
        .named_parameter_count = settings->named_parameters.list.count,
        .allows_unsafe = settings->allows_unsafe,
        .has_child = settings->command != NULL,
        .reports_failed_reads = settings->reports_failed_reads,
        .only_pid = (uint32_t)settings->pid,
        .warnings = &job->warnings,
        .dumps = {.types = stages & STAGE_TYPES ? &types : NULL,
                  .ir = stages & STAGE_IR ? &ir : NULL,
                  .passes = stages & STAGE_PASSES ? &passes : NULL},
    };

    TRY(parse_c(job));

    struct error *error = compile_filtered(job, &options);

    show_stage(job, STAGE_TYPES, "The tree with its types", &types);
    show_stage(job, STAGE_IR, "The IR", &ir);
    show_stage(job, STAGE_PASSES, "The IR after each pass", &passes);
    if (error)
        return error;
    if (settings->stages & STAGE_DISASSEMBLY)
        show_code(job);
    return emit_files(job, &options.dumps);
}
