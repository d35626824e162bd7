/* The life of a program: load, attach, run, detach. */
#include "base/file.h"
#include "base/text.h"
#include "probe/provider.h"
#include "sys/close_all.h"
#include "sys/host.h"

#include <bpf/bpf.h>
#include <ctype.h>

enum {
    NAME_LIMIT = 100 /* the kernel's, for a function in BTF, less room for a number */
};

/* What bpftool shows, and what `fentry:bpf` goes by. */
static char *name_program(const struct loaded_program *loaded, size_t index)
{
    char *name =
        xasprintf("%.*s_%zu", NAME_LIMIT, program_point(loaded, index)->name, loaded->number);

    for (char *at = name; *at; at++) {
        if (!isalpha((unsigned char)*at) && (at == name || !isdigit((unsigned char)*at)))
            *at = '_';
    }
    return name;
}

struct error *program_load(struct loaded_program *loaded, const struct ebpf_hook *hook,
                           size_t first, size_t count)
{
    SCOPED_FREE char *name = name_program(loaded, first);
    struct program_instance instance = {.first = first, .count = count};

    TRY(loaded->loader->load(loaded->loader->context, loaded->program, hook, name, &instance.fd));
    VECTOR_PUSH(&loaded->instances, instance);
    return NULL;
}

int program_fd(const struct loaded_program *loaded, size_t index)
{
    size_t after = VECTOR_UPPER_BOUND(&loaded->instances, first, index);
    const struct program_instance *instance = after ? &loaded->instances.items[after - 1] : NULL;

    return instance && index < instance->first + instance->count ? instance->fd : -1;
}

struct error *program_refuse(struct machine *machine, struct loaded_program *loaded, size_t index,
                             struct error *cause)
{
    const struct attach_point *point = program_point(loaded, index);
    const struct site *site = point->detail;
    enum tolerance tolerance = machine->options->config->missing_probes;

    if (tolerance == TOLERANCE_ERROR && !site->is_optional) {
        char *message = xasprintf("%s\nERROR: Unable to attach probe: %s. If this is expected, set "
                                  "the 'missing_probes' config variable to 'warn'.",
                                  cause->message, point->name);

        free(cause->message);
        cause->message = message;
        return cause;
    }
    if (tolerance != TOLERANCE_SILENT) {
        machine_warn(machine, "%s", cause->message);
        machine_warn(machine, "Unable to attach %sprobe: %s. Skipping.",
                     site->is_repeat ? "to one site of " : "", point->name);
    }
    loaded->refused_count += !site->is_repeat;
    error_free(cause);
    return NULL;
}

struct error *machine_load(struct machine *machine, const struct program *program,
                           const struct program_loader *loader, struct loaded_program **loaded)
{
    const struct provider *provider = provider_of(program->points.items[0].kind);
    const struct ebpf_hook plain_hook = {.type = provider->program_type};

    if (!machine->programs.count)
        host_raise_file_limit();
    *loaded =
        ARENA_NEW(machine->arena, struct loaded_program, .program = program, .provider = provider,
                  .loader = loader, .number = machine->programs.count + 1);
    VECTOR_PUSH(&machine->programs, *loaded);
    if (provider->load)
        return provider->load(machine, *loaded);
    return program_load(*loaded, &plain_hook, 0, program->points.count);
}

struct error *program_attach_each(struct machine *machine, struct loaded_program *loaded,
                                  point_attacher *attach)
{
    for (size_t i = 0; i < loaded->program->points.count; i++) {
        struct error *error = program_fd(loaded, i) < 0 ? NULL : attach(machine, loaded, i);

        if (error)
            TRY(program_refuse(machine, loaded, i, error));
    }
    return NULL;
}

static struct error *attach_program(struct machine *machine, struct loaded_program *loaded)
{
    const struct provider *provider = loaded->provider;

    if (provider->attach_point)
        return program_attach_each(machine, loaded, provider->attach_point);
    return provider->attach_program ? provider->attach_program(machine, loaded) : NULL;
}

enum stage {
    STAGE_RETURNS, /* before their entries, so that a call that is seen to start is seen to end */
    STAGE_ENTRIES,
    STAGE_TIMERS, /* last, so that the first period is a whole period of tracing */
    STAGE_COUNT
};

static bool is_system_call_exit(const struct attach_point *point)
{
    return (point->kind == PROBE_TRACEPOINT || point->kind == PROBE_RAW_TRACEPOINT) &&
           text_starts_with(point->function, "sys_exit");
}

static bool has_point(const struct loaded_program *loaded, bool is_exit)
{
    for (size_t i = 0; i < loaded->program->points.count; i++) {
        if (is_system_call_exit(program_point(loaded, i)) == is_exit)
            return true;
    }
    return false;
}

/* A clause for both an exit and something else must keep its place among the others of both. */
static bool may_hoist_exits(const struct machine *machine)
{
    VECTOR_EACH (loaded, &machine->programs) {
        if (has_point(*loaded, true) && has_point(*loaded, false))
            return false;
    }
    return true;
}

static enum stage stage_of(const struct loaded_program *loaded, bool hoists_exits)
{
    if (loaded->provider->is_return || (hoists_exits && has_point(loaded, true)))
        return STAGE_RETURNS;
    return loaded->provider->kind == PROBE_INTERVAL ? STAGE_TIMERS : STAGE_ENTRIES;
}

static enum attach_order order_of(const struct loaded_program *loaded)
{
    return loaded->provider->order_of ? loaded->provider->order_of(loaded)
                                      : loaded->provider->order;
}

static struct error *attach_stage(struct machine *machine, enum stage stage,
                                  enum attach_order order)
{
    size_t count = machine->programs.count;
    bool hoists_exits = may_hoist_exits(machine);

    for (size_t i = 0; i < count; i++) {
        struct loaded_program *loaded =
            machine->programs.items[order == OLDEST_RUNS_FIRST ? i : count - 1 - i];

        if (stage_of(loaded, hoists_exits) == stage && order_of(loaded) == order)
            TRY(attach_program(machine, loaded));
    }
    return NULL;
}

struct error *machine_attach(struct machine *machine, size_t *count)
{
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        TRY(attach_stage(machine, stage, NEWEST_RUNS_FIRST));
        TRY(attach_stage(machine, stage, OLDEST_RUNS_FIRST));
    }
    *count = 0;
    VECTOR_EACH (loaded, &machine->programs) {
        for (size_t i = 0; i < (*loaded)->program->points.count; i++)
            *count += !((const struct site *)program_point(*loaded, i)->detail)->is_repeat;
        *count -= (*loaded)->refused_count;
    }
    return NULL;
}

struct error *machine_run(struct machine *machine, struct loaded_program *loaded, uint64_t argument,
                          uint32_t *result, const char **pin)
{
    const char *unwanted_pin;

    pin = pin ? pin : &unwanted_pin;
    *pin = NULL;
    *result = 0;
    return loaded->provider->run(machine, loaded, argument, result, pin);
}

void machine_unwatch(struct machine *machine, uint64_t address)
{
    VECTOR_EACH (attachment, &machine->attachments) {
        if (address && attachment->watched_address == address) {
            fd_close(&attachment->link);
            fd_close(&attachment->event);
        }
    }
}

uint64_t machine_count_missed_runs(struct machine *machine)
{
    uint64_t total = 0;

    VECTOR_EACH (loaded, &machine->programs) {
        VECTOR_EACH (instance, &(*loaded)->instances) {
            struct bpf_prog_info info = {0};
            uint32_t size = sizeof(info);

            if (!(*loaded)->provider->run &&
                bpf_obj_get_info_by_fd(instance->fd, &info, &size) == 0)
                total += info.recursion_misses;
        }
    }
    return total;
}

void machine_detach(struct machine *machine)
{
    SCOPED_VECTOR(int) links = {0};

    for (size_t i = machine->attachments.count; i-- > 0;) {
        struct attachment *attachment = &machine->attachments.items[i];

        if (attachment->link >= 0)
            VECTOR_PUSH(&links, fd_take(&attachment->link));
    }
    close_all(links.items, links.count);
}

void machine_unload(struct machine *machine)
{
    SCOPED_VECTOR(int) events = {0};

    machine_detach(machine);
    VECTOR_EACH (attachment, &machine->attachments) {
        if (attachment->event >= 0)
            VECTOR_PUSH(&events, attachment->event);
    }
    close_all(events.items, events.count);
    VECTOR_FREE(&machine->attachments);
    VECTOR_EACH (loaded, &machine->programs) {
        VECTOR_EACH (instance, &(*loaded)->instances)
            fd_close(&instance->fd);
        VECTOR_FREE(&(*loaded)->instances);
    }
    VECTOR_FREE(&machine->programs);
}
