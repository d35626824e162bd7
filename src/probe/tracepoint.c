/* tracepoint: the kernel's static events, with the records that tracefs describes. */
#include "base/file.h"
#include "base/suggestion.h"
#include "probe/link.h"
#include "probe/tracepoint_format.h"
#include "sys/tracefs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct tracepoint {
    struct site site;
    const char *group;
};

struct names {
    VECTOR(const char *) list;
};

static struct names list_folders(struct probe_search *search, const char *path, const char *pattern)
{
    struct names names = {0};
    int fd = openat(search->machine->events_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (!folder) {
        fd_close(&fd);
        return names;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.' &&
            pattern_matches(pattern, entry->d_name))
            VECTOR_PUSH(&names.list, arena_strdup(search->arena, entry->d_name));
    }
    closedir(folder);
    return names;
}

static void add_event(struct probe_search *search, const char *group, const char *event)
{
    const struct tracepoint *detail = ARENA_NEW(search->arena, struct tracepoint, .group = group);

    search_add(search, detail, "%s:%s", group, event)->function = event;
}

static void add_events(struct probe_search *search, const char *group, const char *event)
{
    /* The function tracer's own records look like events, but take no programs. */
    if (strcmp(group, "ftrace") == 0 || strchr(group, '/') || strchr(event, '/'))
        return;
    if (pattern_has_wildcard(event)) {
        struct names events = list_folders(search, group, event);

        VECTOR_EACH (name, &events.list)
            add_event(search, group, *name);
        VECTOR_FREE(&events.list);
        return;
    }

    SCOPED_FREE char *path = xasprintf("./%s/%s/id", group, event);

    if (faccessat(search->machine->events_fd, path, F_OK, 0) == 0)
        add_event(search, group, event);
}

static const char *closest_folder(struct probe_search *search, const char *path, const char *typed)
{
    struct names names = list_folders(search, path, "*");
    struct suggestion suggestion = {.typed = typed};

    VECTOR_EACH (name, &names.list)
        suggestion_consider(&suggestion, *name);
    VECTOR_FREE(&names.list);
    return suggestion.best;
}

static void suggest(struct probe_search *search, const char *group, const char *event)
{
    if (faccessat(search->machine->events_fd, group, F_OK, 0) != 0)
        group = closest_folder(search, ".", group);
    event = group ? closest_folder(search, group, event) : NULL;
    if (event)
        search->suggestion = arena_printf(search->arena, "%s:%s", group, event);
}

static struct error *expand_tracepoint(struct probe_search *search)
{
    const char *group = search->count == 2 ? search->parts[0] : "*";
    const char *event = search->parts[search->count - 1];
    size_t first = search->points.count;

    if (search->count == 1 && !search->is_listing && !pattern_has_wildcard(event))
        return search_wrong_form(search);
    if (search->machine->events_fd < 0)
        TRY(tracefs_open_events(&search->machine->events_fd));
    if (pattern_has_wildcard(group)) {
        struct names groups = list_folders(search, ".", group);

        VECTOR_EACH (name, &groups.list)
            add_events(search, *name, event);
        VECTOR_FREE(&groups.list);
    } else {
        add_events(search, group, event);
        if (search->points.count == first && !pattern_has_wildcard(event))
            suggest(search, group, event);
    }
    search_sort_from(search, first);
    return NULL;
}

static struct error *read_format(struct machine *machine, const struct attach_point *point,
                                 struct arena *arena, struct tracepoint_format *format)
{
    const struct tracepoint *tracepoint = point->detail;
    SCOPED_FREE char *path = xasprintf("%s/%s/format", tracepoint->group, point->function);
    SCOPED_FD fd = openat(machine->events_fd, path, O_RDONLY | O_CLOEXEC);
    SCOPED_BUFFER(text);

    if (fd < 0 || !fd_read_all(fd, MIB, &text))
        return error_context(link_error(errno, path), "Cannot read tracefs");
    if (!tracepoint_format_parse(arena, buffer_string(&text), format))
        return error_new("Cannot understand tracefs's %s", path);
    return NULL;
}

static struct error *find_arguments(struct machine *machine, const struct attach_point *point,
                                    struct arguments *arguments)
{
    const struct tracepoint *tracepoint = point->detail;
    bool is_system_call = strcmp(tracepoint->group, "syscalls") == 0;
    struct tracepoint_format format = {0};

    TRY(read_format(machine, point, machine->arena, &format));

    struct argument *items = arena_alloc(machine->arena, format.count * sizeof(*items));

    for (size_t i = 0; i < format.count; i++)
        items[i] = format_field_argument(machine->arena, &format.fields[i], machine->target.kernel,
                                         is_system_call ? SPACE_USER : SPACE_ANY);
    *arguments = (struct arguments){items, format.count};
    return NULL;
}

static void describe_tracepoint(struct machine *machine, const struct attach_point *point,
                                struct buffer *out)
{
    struct tracepoint_format format = {0};
    SCOPED_ARENA(arena);
    struct error *error = read_format(machine, point, &arena, &format);

    if (error)
        machine_warn(machine, "%s", error->message);
    error_free(error);
    for (size_t i = 0; i < format.count; i++)
        buffer_printf(out, "    %s\n", format.fields[i].declaration);
}

static struct error *attach_tracepoint(struct machine *machine, const struct loaded_program *loaded,
                                       size_t index)
{
    struct tracepoint_format format = {0};
    SCOPED_ARENA(arena);

    TRY(read_format(machine, program_point(loaded, index), &arena, &format));
    return link_event(machine, loaded, index,
                      (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = format.id},
                      link_any_cpu(0));
}

const struct provider provider_tracepoint = {
    .kind = PROBE_TRACEPOINT,
    .short_name = "t",
    .forms = "tracepoint:GROUP:EVENT",
    .help = "At one of the kernel's static events, whose fields are in `args`",
    .least_parts = 2,
    .most_parts = 2,
    .is_listed_by_default = true,
    .expand = expand_tracepoint,
    .describe = describe_tracepoint,
    .named_arguments = find_arguments,
    .program_type = BPF_PROG_TYPE_TRACEPOINT,
    .attach_point = attach_tracepoint,
};
