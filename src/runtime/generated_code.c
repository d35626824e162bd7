#include "runtime/generated_code.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbol/jitdump.h"
#include "symbol/perf_map.h"

#include <fcntl.h>
#include <poll.h>

enum {
    AWAIT_STEP_MS = 2
};

/* A process's start and a file's time are both kept in ticks. */
static const int64_t START_MARGIN_NS = 50 * NS_PER_MS;

static char *read_options(uint32_t folder)
{
    SCOPED_FREE char *path = xasprintf("/proc/%u/environ", folder);
    SCOPED_FREE char *command = proc_read_command_line(folder);
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED_BUFFER(variables);
    SCOPED_BUFFER(options);

    if (fd >= 0)
        fd_read_all(fd, MIB, &variables);

    const char *first = buffer_string(&variables);

    for (const char *at = first; at < first + variables.size; at += strlen(at) + 1)
        if (strstr(at, "_OPTIONS="))
            buffer_printf(&options, "%s ", strchr(at, '=') + 1);
    buffer_append_string(&options, command ? command : "");
    return buffer_take_string(&options);
}

static uint64_t ticks_to_ns(uint64_t ticks)
{
    return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void meet_process(struct generated_code *code)
{
    struct proc_stat stat;

    if (failed(procfs_init(&code->procfs)))
        return;
    code->folder = proc_folder(&code->procfs, code->home.pid);
    /* The tracer may come long after the process has ended, and another has taken its pid. */
    if (!code->folder || !proc_read_stat(code->folder, 0, &stat) ||
        ticks_to_ns(stat.fields[STAT_START_TICKS]) > code->home.known_ns) {
        code->folder = 0;
        return;
    }
    code->start_ticks = stat.fields[STAT_START_TICKS];
}

struct generated_code *generated_code_new(struct code_home home, enum code_access access,
                                          struct runtime_host host)
{
    struct generated_code *code = xcalloc(1, sizeof(*code));
    const char *forbids = getenv(NO_ATTACH_VARIABLE);

    if (access == CODE_MAY_BE_ASKED_FOR && forbids && forbids[0] && strcmp(forbids, "0") != 0)
        access = CODE_IS_ONLY_READ;
    code->home = code_home_retain(home);
    code->access = access;
    code->host = host;
    code->map = perf_map_new(home.view, home.inner_pid);
    if (access != CODE_IS_RECORDED && home.view)
        meet_process(code);
    code->has_ended = !code->folder;
    code->options = code->folder ? read_options(code->folder) : xstrdup("");
    return code;
}

void generated_code_free(struct generated_code *code)
{
    if (code->home.runtime && code->home.runtime->leave)
        code->home.runtime->leave(code);
    code_home_release(&code->home);
    perf_map_free(code->map);
    jitdump_free(code->dump);
    buffer_deinit(&code->label);
    buffer_deinit(&code->scratch);
    free(code->options);
    free(code);
}

void generated_code_update_home(struct generated_code *code, struct code_home home)
{
    if (!code->home.runtime)
        code->home.runtime = home.runtime;
    if (!code->home.dump)
        code->home.dump = code_object_retain(home.dump);
}

/* The object's own descriptor is good even if the file was deleted. */
static int open_dump(const struct code_home *home)
{
    if (home->dump->state == OBJECT_IS_OPEN && !home->dump->finder)
        return fcntl(home->dump->fd, F_DUPFD_CLOEXEC, 0);
    return home->view ? file_view_open(home->view, home->dump->path, FOLLOW_LINKS) : -1;
}

static void refresh_dump(struct generated_code *code)
{
    if (!code->dump)
        code->dump = jitdump_new(open_dump(&code->home));

    struct error *error = jitdump_refresh(code->dump);

    if (error)
        runtime_notice(&code->host, "ignoring the rest of %s: %s", code->home.dump->path,
                       error->message);
    error_free(error);
}

/* By the wall clock as it is now, which may have been set since the last time. */
static void note_start(struct generated_code *code)
{
    int64_t unix_ns = (int64_t)ticks_to_ns(code->start_ticks) +
                      clock_difference(CLOCK_REALTIME, CLOCK_BOOTTIME) - START_MARGIN_NS;

    perf_map_note_process_start(code->map, unix_ns > 0 ? (uint64_t)unix_ns : 0);
}

static void refresh_map(struct generated_code *code)
{
    if (code->folder)
        note_start(code);

    struct error *error = perf_map_refresh(code->map);

    /* It only looks old: the clock was set forward, as on a device that boots without one. */
    if (error && error->number == ESTALE && proc_has_open(code->folder, perf_map_path(code->map))) {
        error_free(error);
        perf_map_note_process_start(code->map, 0);
        error = perf_map_refresh(code->map);
    }
    /* One that is about to be written anew is no loss. */
    if (error && (error->number != ESTALE || !code->home.runtime))
        runtime_notice(&code->host, "%s", error->message);
    error_free(error);
}

void generated_code_refresh(struct generated_code *code)
{
    bool was_writing = code->is_writing;
    uint64_t snapshot_ns = code->snapshot_ns;

    if (code->home.dump)
        refresh_dump(code);
    if (!was_writing)
        refresh_map(code);
    if (code->access != CODE_IS_RECORDED && code->home.runtime)
        code->home.runtime->tend(code);
    /* A request may be made and answered in one turn. */
    if (!code->is_writing && (was_writing || code->snapshot_ns != snapshot_ns))
        refresh_map(code);
}

void generated_code_await(struct generated_code *code, uint64_t deadline_ns)
{
    while (code->is_writing && clock_now(CLOCK_MONOTONIC) < deadline_ns) {
        poll(NULL, 0, AWAIT_STEP_MS);
        generated_code_refresh(code);
    }
}

void generated_code_end(struct generated_code *code)
{
    code->access = CODE_IS_ONLY_READ;
    code->is_ending = code->has_ended = true;
    code->is_writing = false;
    generated_code_refresh(code);
}

bool generated_code_is_running(const struct generated_code *code)
{
    struct proc_stat stat;

    return code->folder && proc_read_stat(code->folder, 0, &stat) &&
           stat.fields[STAT_START_TICKS] == code->start_ticks &&
           !proc_has_exited(&code->procfs, code->home.pid);
}

bool generated_code_has_names(const struct generated_code *code)
{
    return code->dump || perf_map_size(code->map);
}

struct code_identity generated_code_find(struct generated_code *code, uint64_t address,
                                         uint64_t time_ns)
{
    uint32_t in_dump = code->dump ? jitdump_find(code->dump, address, time_ns) : 0;
    bool is_dump_final = !code->dump || time_ns <= jitdump_latest_ns(code->dump);
    bool is_snapshot_final = code->has_snapshots && time_ns <= code->snapshot_ns;
    struct perf_map_entry entry;

    code->was_sampled |= !is_snapshot_final;
    /* A map is written at once, while the dump's latest records may be in a buffer. */
    if ((!in_dump || !is_dump_final) && perf_map_find(code->map, address, &entry))
        return (struct code_identity){entry.serial, false,
                                      code->has_snapshots ? is_snapshot_final : is_dump_final};
    if (in_dump)
        return (struct code_identity){in_dump, true, is_dump_final};
    code->lacked_name |= !is_snapshot_final;
    return (struct code_identity){.is_final = is_snapshot_final};
}

static const char *as_path(const char *file)
{
    return file && text_starts_with(file, "file:///") ? file + strlen("file://") : file;
}

bool generated_code_describe(struct generated_code *code, struct code_identity identity,
                             uint64_t address, struct code_description *description)
{
    struct source_location *location = &description->location;
    struct jitdump_entry dumped;
    struct perf_map_entry mapped;

    if (!identity.serial ||
        !(identity.is_from_dump ? jitdump_read(code->dump, identity.serial, &dumped)
                                : perf_map_find(code->map, address, &mapped)))
        return false;
    code->label.size = 0;
    buffer_append_string(&code->label, identity.is_from_dump ? dumped.name : mapped.name);
    description->start = identity.is_from_dump ? dumped.start : mapped.start;
    *location = runtime_read_label(buffer_string(&code->label), &code->scratch);
    description->script = as_path(location->file);
    if (identity.is_from_dump)
        jitdump_read_line(code->dump, identity.serial, address, &location->file, &location->line);
    location->file = as_path(location->file);
    return true;
}
