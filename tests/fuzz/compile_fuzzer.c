/* A libFuzzer target for the C at the top of a script, the type checker and the code generator, on
 * a machine that is made up. Nothing is loaded, and no file is read but that machine's BTF. */
#include "support.h"

#include "compile/compile.h"
#include "lang/parse.h"
#include "probe/provider.h"
#include "probe/registers.h"

#include <errno.h>

#ifndef KERNEL_BTF
#define KERNEL_BTF "kernel.bpf.o"
#endif

struct made_up_machine {
    struct arena *arena;
    struct kernel_types *kernel;
    bool is_modern;
};

/* A wildcard matches two points. */
static struct error *expand(void *self, const struct probe_pattern *pattern,
                            struct attach_points *points)
{
    struct arena *arena = ((struct made_up_machine *)self)->arena;
    const char *last = pattern->parts[pattern->part_count - 1];
    size_t count = strchr(last, '*') ? 2 : 1;
    struct attach_point *items = arena_alloc(arena, count * sizeof(*items));

    for (enum probe_kind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
        const struct provider *provider = provider_of(kind);

        if (strcasecmp(probe_kind_name(kind), pattern->parts[0]) != 0 &&
            !(provider->short_name && strcmp(provider->short_name, pattern->parts[0]) == 0))
            continue;
        for (size_t i = 0; i < count; i++)
            items[i] = (struct attach_point){kind, arena_printf(arena, "%s%zu", last, i),
                                             provider->is_in_user_space ? "/a" : NULL, last,
                                             .span = pattern->span};
        *points = (struct attach_points){items, count};
        return NULL;
    }
    return error_system(ENOENT, "No matches");
}

static const struct type *task_pointer(struct made_up_machine *machine)
{
    const struct type *task = kernel_types_find(machine->kernel, "struct task_struct");

    if (!task)
        abort();
    return type_pointer(machine->arena, task);
}

/* One of each kind of operand. */
static struct error *named_arguments(void *self, const struct attach_point *point,
                                     struct arguments *arguments)
{
    struct made_up_machine *machine = self;
    struct arena *arena = machine->arena;
    const struct type *word = type_integer(8, true);
    const struct type *text = type_pointer(arena, type_integer(1, true));
    const struct argument items[] = {
        {"ret", word, .offset = 8},
        {"pid", type_integer(4, false), .offset = 16},
        {"comm", type_string(arena, 16), .offset = 24},
        {"argv", type_pointer(arena, text), .offset = 40},
        {"task", task_pointer(machine), .offset = 48},
        {"filename", text, OPERAND_RELATIVE, .offset = 56},
        {"count", word, OPERAND_CONSTANT, .displacement = -3},
        {"id", word, OPERAND_MEMORY, .offset = 8, .index = 16, .scale = 4, .displacement = 12},
        {"pair", kernel_types_find(machine->kernel, "struct path"), OPERAND_PAIR, .offset = 8,
         .index = 16},
        {"ratio", word, .kind = OPERAND_MISSING},
    };

    if (!provider_of(point->kind)->named_arguments)
        return error_new("no args");
    *arguments = (struct arguments){memcpy(arena_alloc(arena, sizeof(items)), items, sizeof(items)),
                                    COUNT_OF(items)};
    return NULL;
}

static struct error *numbered_argument(void *self, const struct attach_point *point,
                                       unsigned number, struct argument *argument)
{
    if (!provider_of(point->kind)->numbered_argument || number > 12)
        return error_new("no such argument");
    *argument = registers_argument(((struct made_up_machine *)self)->arena, number, SPACE_USER);
    return NULL;
}

static struct error *result(void *self, const struct attach_point *point, struct argument *argument)
{
    if (!provider_of(point->kind)->result)
        return error_new("no result");
    *argument = registers_result(((struct made_up_machine *)self)->arena, SPACE_KERNEL);
    return NULL;
}

static bool find_register(void *self, const char *name, int32_t *offset)
{
    (void)self;
    return registers_find(name, offset);
}

static const struct type *find_user_type(void *self, const struct attach_point *point,
                                         const char *name)
{
    (void)point;
    return kernel_types_find(((struct made_up_machine *)self)->kernel, name);
}

static struct error *find_number(void *self, const char *name, uint64_t *number)
{
    (void)self;
    *number = strlen(name) << 12;
    return *number ? NULL : error_new("no name");
}

static struct error *find_user_symbol(void *self, const struct attach_point *point,
                                      const char *name, struct user_symbol *symbol)
{
    (void)point;
    *symbol = (struct user_symbol){.size = strlen(name), .is_relocated = strlen(name) % 2};
    return find_number(self, name, &symbol->address);
}

static bool has_feature(void *self, enum target_feature feature)
{
    (void)feature;
    return ((struct made_up_machine *)self)->is_modern;
}

static bool allows_kernel_function(void *self, const struct attach_point *point, uint32_t btf_id)
{
    (void)point;
    (void)btf_id;
    return ((struct made_up_machine *)self)->is_modern;
}

static struct target target_of(struct made_up_machine *machine)
{
    return (struct target){.self = machine,
                           .kernel = machine->kernel,
                           .possible_cpus = 4,
                           .online_cpus = 2,
                           .register_arguments = registers_argument_count(),
                           .pid_namespace_inode = machine->is_modern,
                           .expand = expand,
                           .named_arguments = named_arguments,
                           .numbered_argument = numbered_argument,
                           .result = result,
                           .find_register = find_register,
                           .find_user_type = find_user_type,
                           .find_user_symbol = find_user_symbol,
                           .find_kernel_symbol = find_number,
                           .find_cgroup = find_number,
                           .has_feature = has_feature,
                           .allows_kernel_function = allows_kernel_function};
}

static struct error *compile_source(struct made_up_machine *machine, const struct source *source,
                                    struct c_definitions **definitions)
{
    static const char *const PARAMETERS[] = {"7", "text"};
    struct source_archive archive = {.is_sealed = true};
    struct target target = target_of(machine);
    struct script script;
    struct plan plan;
    SCOPED_BUFFER(text);
    struct parse_options parsing = {PARAMETERS, COUNT_OF(PARAMETERS), NULL, &archive, &text};
    struct c_options c_options = {.kernel = machine->kernel, &archive, &text};
    struct compile_options options = {.parameters = PARAMETERS,
                                      .parameter_count = COUNT_OF(PARAMETERS),
                                      .allows_unsafe = true,
                                      .has_child = true,
                                      .reports_failed_reads = source->size % 3 == 0,
                                      .warnings = &text};

    TRY(parse_script(machine->arena, source, &parsing, &script));
    TRY(c_definitions_parse(machine->arena, script.c_text, script.c_text_count, &c_options,
                            definitions));
    return compile(machine->arena, &script, *definitions, &target, &options, &plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_ARENA(arena);
    struct made_up_machine machine = {&arena, kernel_types_new(&arena, KERNEL_BTF), size % 2};
    const struct source *source = source_new(&arena, "stdin", (const char *)data, size);
    struct c_definitions *definitions = NULL;

    error_free(compile_source(&machine, source, &definitions));
    if (definitions)
        c_definitions_free(definitions);
    kernel_types_free(machine.kernel);
    return 0;
}
