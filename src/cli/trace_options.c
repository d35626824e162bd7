#include "cli/trace_options.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "cli/description.h"
#include "lang/parse.h"

#include <getopt.h>
#include <sys/stat.h>

enum {
    FIRST_LONG_OPTION = 256,
    LARGEST_PID = 1 << 22,
    HELP_INDENT = 28,
};

struct trace_option;

typedef struct error *option_setter(struct trace_settings *settings,
                                    const struct trace_option *option, const char *value);

struct trace_option {
    const char *name; /* or NULL */
    char letter;      /* or 0 */
    const char *value_name;
    option_setter *set;
    size_t field;
    const char *help; /* NULL for one that is only accepted */
    const char *const *choices;
    const char *heading; /* of the group that it starts */
};

static void *field_of(struct trace_settings *settings, const struct trace_option *option)
{
    return (char *)settings + option->field;
}

static struct error *set_flag(struct trace_settings *settings, const struct trace_option *option,
                              const char *value)
{
    (void)value;
    *(bool *)field_of(settings, option) = true;
    return NULL;
}

static struct error *set_text(struct trace_settings *settings, const struct trace_option *option,
                              const char *value)
{
    *(const char **)field_of(settings, option) = value;
    return NULL;
}

static struct error *add_text(struct trace_settings *settings, const struct trace_option *option,
                              const char *value)
{
    VECTOR_PUSH(&((struct string_list *)field_of(settings, option))->list, value);
    return NULL;
}

static void join(struct arena *arena, const char **text, char separator, const char *value)
{
    *text = *text ? arena_printf(arena, "%s%c%s", *text, separator, value) : value;
}

static struct error *add_folders(struct trace_settings *settings, const struct trace_option *option,
                                 const char *value)
{
    join(&settings->arena, field_of(settings, option), ':', value);
    return NULL;
}

static struct error *find_choice(const struct trace_option *option, const char *value, int *index)
{
    SCOPED_BUFFER(text);

    for (int i = 0; option->choices[i]; i++) {
        if (strcmp(value, option->choices[i]) == 0) {
            *index = i;
            return NULL;
        }
        buffer_printf(&text, "%s'%s'",
                      i == 0                   ? ""
                      : option->choices[i + 1] ? ", "
                                               : " or ",
                      option->choices[i]);
    }
    if (option->letter == 'f')
        return error_hint(error_new("Invalid output format \"%s\"", value), "-f takes %s",
                          buffer_string(&text));
    if (option->letter)
        return error_new("USAGE: -%c takes %s, not '%s'", option->letter, buffer_string(&text),
                         value);
    return error_new("USAGE: --%s takes %s, not '%s'", option->name, buffer_string(&text), value);
}

static struct error *set_choice(struct trace_settings *settings, const struct trace_option *option,
                                const char *value)
{
    return find_choice(option, value, field_of(settings, option));
}

/* Sets bit N for each Nth choice in a list with commas. */
static struct error *find_choices(const struct trace_option *option, const char *value,
                                  unsigned *chosen)
{
    SCOPED_FREE char *words = xstrdup(value);
    char *rest;

    for (char *word = strtok_r(words, ",", &rest); word; word = strtok_r(NULL, ",", &rest)) {
        int index = 0;

        TRY(find_choice(option, word, &index));
        *chosen |= 1U << index;
    }
    return NULL;
}

static struct error *add_features(struct trace_settings *settings,
                                  const struct trace_option *option, const char *value)
{
    join(&settings->arena, field_of(settings, option), ',', value);
    return find_choices(option, value, &(unsigned){0});
}

/* In the order of `enum debug_stage`, and then the two that are not in it. */
static const char *const stage_names[] = {"parse",  "types",    "codegen", "codegen-opt", "dis",
                                          "libbpf", "verifier", "ast",     "all",         NULL};

static struct error *add_stages(struct trace_settings *settings, const struct trace_option *option,
                                const char *value)
{
    const unsigned ast = STAGE_VERIFIER << 1, all = STAGE_VERIFIER << 2;

    TRY(find_choices(option, value, &settings->order.stages));
    settings->order.stages |= settings->order.stages & all   ? ast - 1
                              : settings->order.stages & ast ? STAGE_PARSE
                                                             : 0;
    return NULL;
}

static struct error *parse_pid(const char *text, int *pid)
{
    uint64_t number;
    bool is_negative;

    if (!parse_integer(text, &number, &is_negative) || is_negative)
        return error_new("Failed to parse pid: invalid %s: %s",
                         *text >= '0' && *text <= '9' ? "trailing bytes" : "integer", text);
    if (number == 0 || number > LARGEST_PID)
        return error_new("Pid out of range: %s", text);
    *pid = (int)number;
    return NULL;
}

static struct error *set_pid(struct trace_settings *settings, const struct trace_option *option,
                             const char *value)
{
    return parse_pid(value, field_of(settings, option));
}

static struct error *add_dwarf_pid(struct trace_settings *settings,
                                   const struct trace_option *option, const char *value)
{
    (void)option;
    VECTOR_PUSH(&settings->order.dwarf_pids, 0);
    return parse_pid(value, &VECTOR_LAST(&settings->order.dwarf_pids));
}

#define FIELD(name) offsetof(struct trace_settings, name)
#define CHOICES(...)                 \
    .choices = (const char *const[]) \
    {                                \
        __VA_ARGS__, NULL            \
    }

static const struct trace_option options[] = {
    {NULL, 'e', "PROGRAM", set_text, FIELD(program), .help = "Run this text as the script",
     .heading = "OPTIONS"},
    {"tool", 0, "TOOL", set_text, FIELD(tool), .help = "Run one of the built-in scripts"},
    {"tools", 0, NULL, set_flag, FIELD(wants_tools), .help = "List the built-in scripts"},
    {"list", 'l', NULL, set_flag, FIELD(wants_list),
     .help = "List the probes that match a pattern or a script"},
    {"verbose", 'v', NULL, set_flag, FIELD(order.is_verbose),
     .help = "Say more; with -l, show arguments"},
    {"pid", 'p', "PID", set_pid, FIELD(order.pid),
     .help = "Trace only this process, and end with it"},
    {"cmd", 'c', "COMMAND", set_text, FIELD(order.command),
     .help = "Run a command, split at spaces, and end with it"},
    {"unsafe", 0, NULL, set_flag, FIELD(order.allows_unsafe),
     .help = "Allow system(), signal() and their like"},
    {"info", 0, NULL, set_flag, FIELD(wants_info), .help = "Show what this kernel offers"},
    {"version", 'V', NULL, set_flag, FIELD(wants_version), .help = "Show the version"},
    {"help", 'h', NULL, set_flag, FIELD(wants_help), .help = "Show this help"},

    {"output", 'o', "FILE", set_text, FIELD(output), .help = "Write the script's output there",
     .heading = "OUTPUT"},
    {NULL, 'f', "FORMAT", set_choice, FIELD(order.format),
     "text, json, or folded for maps of stacks", CHOICES("text", "json", "folded")},
    {NULL, 'B', "MODE", set_choice, FIELD(buffering), "Buffering: line, full or none",
     CHOICES("line", "full", "none")},
    {"quiet", 'q', NULL, set_flag, FIELD(order.is_quiet), .help = "Do not count the probes"},
    {"warnings", 'k', NULL, set_flag, FIELD(order.reports_failed_reads),
     .help = "Warn of each read and map lookup that fails"},
    {"no-warnings", 0, NULL, set_flag, FIELD(order.hides_warnings), .help = "Print no warnings"},
    {"native-only", 0, NULL, set_flag, FIELD(order.is_native_only),
     .help = "Leave Python's own frames out of ustack"},

    {NULL, 'I', "DIR", add_text, FIELD(order.include_folders),
     .help = "Look for C headers there too", .heading = "TYPES AND PROBES"},
    {"include", 0, "FILE", add_text, FIELD(order.includes),
     .help = "Include a header before the script"},
    {"debuginfo", 0, "DIR[:DIR]", add_folders, FIELD(order.debug_folders),
     .help = "Look for debug files there too"},
    {"dwarf-pid", 0, "PID", add_dwarf_pid, 0, .help = "Prepare to unwind this process's stacks"},
    {"probe-filter", 0, "REGEX", set_text, FIELD(order.probe_filter),
     .help = "Keep only the probes whose names match"},
    {"traceable-functions", 0, "FILE", set_text, FIELD(order.traceable_functions),
     .help = "Take the kernel's traceable functions from FILE"},
    {"usdt-file-activation", 0, NULL, set_flag, FIELD(order.activates_usdt_by_file),
     .help = "Enable USDT probes in every process of a file"},
    {"no-feature", 0, "LIST", add_features, FIELD(order.disabled_features),
     "Avoid kprobe_multi, kprobe_session or uprobe_multi",
     CHOICES("kprobe_multi", "kprobe_session", "uprobe_multi")},

    {"device", 0, "HOST[:PORT]", set_text, FIELD(device),
     .help = "Trace there, through `hotline-agent --listen\n--allow-trace`",
     .heading = "ANOTHER MACHINE"},
    {"token", 0, "CODE", set_text, FIELD(token),
     .help = "That agent's pairing code, or set HOTLINE_TOKEN"},

    {"test", 0, NULL, set_flag, FIELD(wants_tests), .help = "Run the script's test probes",
     .heading = "WORKING ON A SCRIPT"},
    {"bench", 0, NULL, set_flag, FIELD(wants_benchmarks), .help = "Time the script's bench probes"},
    {"fmt", 0, NULL, set_flag, FIELD(wants_formatting), .help = "Print the script, formatted"},
    {"mode", 0, "MODE", set_choice, FIELD(task), "test, bench, format, codegen or compiler-bench",
     CHOICES("run", "codegen", "compiler-bench", "bench", "test", "format")},
    {"dry-run", 0, NULL, set_flag, FIELD(order.is_dry_run),
     .help = "End as soon as probes are attached"},
    {"aot", 0, "FILE", set_text, FIELD(executable_path),
     .help = "Write an executable that holds the script"},
    {"debug", 'd', "STAGE", add_stages, 0,
     "Show ast, types, codegen, codegen-opt, dis, libbpf,\nverifier or all",
     .choices = stage_names},
    {"emit-elf", 0, "FILE", set_text, FIELD(order.elf_path),
     .help = "Write the code as an ELF object"},
    {"emit-llvm", 0, "FILE", set_text, FIELD(order.ir_path),
     .help = "Write hotline's IR, which is not LLVM's, to\nFILE.original.ll and FILE.optimized.ll"},
    {.name = "verify-llvm-ir"},
    {.name = "btf", .letter = 'b'},
};

static void append_option(struct buffer *out, const struct trace_option *option)
{
    size_t start = out->size;

    if (option->letter)
        buffer_printf(out, "  -%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        buffer_printf(out, "%s--%s", option->letter ? "" : "      ", option->name);
    if (option->value_name)
        buffer_printf(out, " %s", option->value_name);

    int column = (int)(out->size - start);

    if (column + 2 > HELP_INDENT) {
        buffer_append_byte(out, '\n');
        column = 0;
    }
    for (const char *line = option->help; *line; column = 0) {
        int length = (int)strcspn(line, "\n");

        buffer_printf(out, "%*s%.*s\n", HELP_INDENT - column, "", length, line);
        line += length + (line[length] != '\0');
    }
}

static const char *const SYNOPSES[] = {"[options] FILE [PARAMETERS] [-- --NAME=VALUE...]",
                                       "[options] -e PROGRAM [PARAMETERS]", "-l [PATTERN]"};
static const char REMARKS[] =
    "FILE may be - for standard input. '-- --help' lists a script's named parameters.\n";
static const char ENVIRONMENT[] =
    "  BPFTRACE_NAME sets the config variable NAME, such as BPFTRACE_MAX_MAP_KEYS.\n"
    "  BPFTRACE_BTF names a file to take the kernel's types from.\n"
    "  BPFTRACE_COLOR is auto, always or never.\n";
static const char EXAMPLES[] =
    "  hotline trace -l '*sleep*'\n"
    "  hotline trace -e 'tracepoint:raw_syscalls:sys_enter { @[comm] = count(); }'\n";

void trace_append_usage(struct buffer *out)
{
    buffer_append_string(out, "Runs a script in bpftrace's language.\n\nUSAGE:\n");
    for (size_t i = 0; i < COUNT_OF(SYNOPSES); i++)
        buffer_printf(out, "  hotline trace %s\n", SYNOPSES[i]);
    buffer_printf(out, "\n%s", REMARKS);
    for (const struct trace_option *option = options; option < options + COUNT_OF(options);
         option++) {
        if (option->heading)
            buffer_printf(out, "\n%s:\n", option->heading);
        if (option->help)
            append_option(out, option);
    }
    buffer_printf(out, "\nENVIRONMENT:\n%s\nEXAMPLES:\n%s", ENVIRONMENT, EXAMPLES);
}

void trace_describe(struct description *description)
{
    for (size_t i = 0; i < COUNT_OF(SYNOPSES); i++)
        VECTOR_PUSH(&description->synopses.list, SYNOPSES[i]);
    for (const struct trace_option *option = options; option < options + COUNT_OF(options);
         option++) {
        struct option_spec spec = {option->name, option->letter, .value_name = option->value_name,
                                   .help = option->help, .choices = option->choices};

        if (option->help)
            description_add_option(description, &spec, option->heading);
    }
    description->remarks = REMARKS;
    description->environment = ENVIRONMENT;
    description->examples = EXAMPLES;
}

/* What getopt_long returns for an option. */
static int code_of(size_t index)
{
    return options[index].letter ? options[index].letter : FIRST_LONG_OPTION + (int)index;
}

static const struct trace_option *find_option(int code)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (code_of(i) == code)
            return &options[i];
    return NULL;
}

static struct error *explain_bad_option(int result, const char *word)
{
    if (result == ':')
        return error_usage("%s needs a value", word);
    if (find_option(optopt))
        return error_usage("--%s takes no value", find_option(optopt)->name);
    if (optopt)
        return error_usage("unknown option -%c", optopt);

    SCOPED_FREE char *name = xasprintf("%.*s", (int)strcspn(word + 2, "="), word + 2);
    struct suggestion suggestion = {.typed = name};

    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (options[i].name && text_starts_with(options[i].name, name))
            return error_usage("--%s is short for several options", name);
        if (options[i].name)
            suggestion_consider(&suggestion, options[i].name);
    }

    struct error *error = error_usage("unknown option --%s", name);

    return suggestion.best ? error_hint(error, "did you mean --%s?", suggestion.best)
                           : error_hint(error, "a script's own options go after --");
}

/* Moves the operands to the end of `words`, from `optind` on. */
static struct error *parse_options(struct trace_settings *settings, int count, char **words)
{
    struct option long_options[COUNT_OF(options) + 1] = {0}, *next = long_options;
    SCOPED_BUFFER(letters);

    buffer_append_byte(&letters, ':');
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (options[i].letter)
            buffer_printf(&letters, "%c%s", options[i].letter, options[i].value_name ? ":" : "");
        if (options[i].name)
            *next++ =
                (struct option){options[i].name, options[i].value_name != NULL, NULL, code_of(i)};
    }
    optind = 0;
    for (int code;
         (code = getopt_long(count, words, buffer_string(&letters), long_options, NULL)) >= 0;) {
        const struct trace_option *option = find_option(code);

        if (!option)
            return explain_bad_option(code, words[optind - 1]);
        if (option->set)
            TRY(option->set(settings, option, optarg));
    }
    return NULL;
}

static struct error *choose_task(struct trace_settings *settings, bool is_wanted,
                                 enum trace_task task, const char *name)
{
    if (is_wanted && settings->task != TASK_RUN && settings->task != (int)task)
        return error_new("USAGE: --%s conflicts with existing --mode", name);
    if (is_wanted)
        settings->task = (int)task;
    return NULL;
}

static struct error *check_conflicts(struct trace_settings *settings)
{
    if (settings->order.command && settings->order.pid)
        return error_new("USAGE: Cannot use both -c and -p.");
    if (settings->order.reports_failed_reads && settings->order.hides_warnings)
        return error_new("USAGE: -k, --warnings conflicts with --no-warnings");
    if (settings->program && settings->tool)
        return error_new("USAGE: Cannot use both -e and --tool.");
    TRY(choose_task(settings, settings->wants_tests, TASK_TEST, "test"));
    TRY(choose_task(settings, settings->wants_benchmarks, TASK_BENCH, "bench"));
    return choose_task(settings, settings->wants_formatting, TASK_FORMAT, "fmt");
}

static struct error *check_device(const struct trace_settings *settings)
{
    const char *writer = settings->executable_path  ? "--aot"
                         : settings->order.elf_path ? "--emit-elf"
                         : settings->order.ir_path  ? "--emit-llvm"
                                                    : NULL;

    if (settings->token && !settings->device)
        return error_new("USAGE: --token is only for --device.");
    if (settings->device && writer)
        return error_hint(error_new("USAGE: Cannot use both --device and %s.", writer),
                          "run it on that machine; -d shows the device's code here");
    return NULL;
}

static bool names_script(const char *word)
{
    struct stat status;

    return strcmp(word, "-") == 0 || (stat(word, &status) == 0 && !S_ISDIR(status.st_mode));
}

static struct error *take_operands(struct trace_settings *settings, char **operands,
                                   bool has_script)
{
    if (!has_script && settings->wants_list && (!*operands || !names_script(*operands))) {
        settings->order.search = *operands ? *operands++ : "";
        return *operands ? error_hint(error_usage("-l takes one pattern"),
                                      "quote it, so that the shell leaves it alone")
                         : NULL;
    }
    if (!has_script && !*operands)
        return error_usage("filename or -e 'program' required.");
    if (!has_script)
        settings->path = *operands++;
    for (; *operands; operands++)
        if (strcmp(*operands, "--help") == 0)
            settings->order.wants_script_help = true;
        else if (text_starts_with(*operands, "--"))
            VECTOR_PUSH(&settings->order.named_parameters.list, *operands + 2);
        else
            VECTOR_PUSH(&settings->order.parameters.list, *operands);
    return NULL;
}

struct error *trace_settings_parse(struct trace_settings *settings, char **arguments,
                                   bool has_script)
{
    SCOPED_VECTOR(char *) words = {0};

    VECTOR_PUSH(&words, "trace");
    do
        VECTOR_PUSH(&words, *arguments);
    while (*arguments++);

    TRY(parse_options(settings, (int)words.count - 1, words.items));
    TRY(check_device(settings));
    if (settings->wants_help || settings->wants_version || settings->wants_info ||
        settings->wants_tools)
        return NULL;
    if (has_script && (settings->program || settings->tool))
        return error_new("USAGE: this executable runs its own script, and takes no -e or --tool.");
    TRY(check_conflicts(settings));
    return take_operands(settings, words.items + optind,
                         has_script || settings->program || settings->tool);
}

void trace_settings_deinit(struct trace_settings *settings)
{
    trace_order_deinit(&settings->order);
    arena_deinit(&settings->arena);
}
