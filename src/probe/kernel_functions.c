#include "probe/kernel_functions.h"

#include "base/file.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "probe/link.h"
#include "sys/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

static const char FUNCTION_LIST[] = "available_filter_functions";

/* The kernel lists these, but a probe on one can hang it, as they run where RCU is not watching. */
static bool is_dangerous(const char *name)
{
    static const char *const PATTERNS[] = {"rcu_*", "arch_cpu_idle", "default_idle",
                                           "bpf_dispatcher_xdp_func", "__ftrace_invalid_address*"};

    for (size_t i = 0; i < COUNT_OF(PATTERNS); i++) {
        if (pattern_matches(PATTERNS[i], name))
            return true;
    }
    return false;
}

/* "NAME", or "NAME [MODULE]" */
static void add_line(struct kernel_functions *functions, char *line)
{
    char *module = strchr(line, '[');

    if (module)
        module[strcspn(module, "]")] = '\0';
    line[strcspn(line, " \t")] = '\0';
    if (*line && !is_dangerous(line))
        VECTOR_PUSH(&functions->list,
                    (struct traceable_function){module ? module + 1 : "vmlinux", line});
}

/* A line of /proc/kallsyms has an address and a letter in front. */
static char *function_in_symbol_line(char *line)
{
    char *kind = strchr(line, ' ');
    bool is_code = kind && (text_starts_with(kind, " t ") || text_starts_with(kind, " T "));

    return is_code && !text_starts_with(kind + 3, "__pfx_") ? kind + 3 : NULL;
}

struct error *kernel_functions_read(struct machine *machine,
                                    const struct kernel_functions **functions)
{
    const char *path = machine->options->traceable_functions;

    *functions = machine->kernel_functions;
    if (*functions)
        return NULL;

    SCOPED_FD fd = path ? open(path, O_RDONLY | O_CLOEXEC) : tracefs_open_file(FUNCTION_LIST);
    bool uses_symbols = !path && fd < 0 && errno == ENOENT; /* kprobes with no function tracer */
    SCOPED_BUFFER(text);

    if (uses_symbols)
        fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !fd_read_all(fd, 256 * MIB, &text))
        return error_context(link_error(errno, path ? path : FUNCTION_LIST),
                             "Cannot list the kernel's functions");
    *functions = machine->kernel_functions =
        arena_alloc(machine->arena, sizeof(struct kernel_functions));
    for (char *rest = arena_strdup(machine->arena, buffer_string(&text)), *line;
         (line = strsep(&rest, "\n"));) {
        line = uses_symbols ? function_in_symbol_line(line) : line;
        if (line)
            add_line(machine->kernel_functions, line);
    }
    return NULL;
}

bool kernel_functions_has(struct machine *machine, const char *module, const char *name,
                          const char **suggestion)
{
    struct suggestion nearest = {.typed = name};
    const struct kernel_functions *functions;
    struct kernel_function found;

    if (!machine->options->traceable_functions && !is_dangerous(name) &&
        kernel_types_find_function(machine->target.kernel, module, name, &found))
        return true;
    if (failed(kernel_functions_read(machine, &functions)))
        return false;
    VECTOR_EACH (function, &functions->list) {
        if (strcmp(function->name, name) == 0 && (!module || strcmp(function->module, module) == 0))
            return true;
    }
    VECTOR_EACH (function, &functions->list) {
        if (!module || strcmp(function->module, module) == 0)
            suggestion_consider(&nearest, function->name);
    }
    *suggestion = nearest.best;
    return false;
}

struct error *kernel_functions_check_tracer(void)
{
    SCOPED_FD fd = tracefs_open_file(FUNCTION_LIST);

    if (fd >= 0 || (errno != ENOENT && errno != ENODEV))
        return NULL;

    struct error *error = error_new("This kernel's function tracer is %s, so it has no fentry or "
                                    "fexit probes.",
                                    errno == ENOENT ? "missing" : "out of order");

    error->number = ENOENT;
    return error_hint(error, "use a tracepoint, or a kernel where CONFIG_DYNAMIC_FTRACE works");
}

static bool find_symbol(FILE *list, const char *name, uint64_t *address)
{
    SCOPED_FREE char *line = NULL;
    size_t capacity = 0, length = strlen(name);

    while (getline(&line, &capacity, list) > 0) {
        const char *symbol = strrchr(line, ' ');

        if (symbol && strncmp(symbol + 1, name, length) == 0 && symbol[1 + length] <= ' ') {
            *address = strtoull(line, NULL, 16);
            return true;
        }
    }
    return false;
}

struct error *kernel_symbol_address(const char *name, uint64_t *address)
{
    FILE *list = fopen("/proc/kallsyms", "re");

    if (!list)
        return error_system(errno, "Cannot read /proc/kallsyms");

    bool is_found = find_symbol(list, name, address);

    fclose(list);
    if (is_found && *address)
        return NULL;

    struct error *error = error_new("Failed to resolve kernel symbol: %s", name);

    error->number = ENOENT;
    return is_found ? error_hint(error, "its address is hidden: run as root, with "
                                        "kernel.kptr_restrict at 0 or 1")
                    : error;
}
