#include "agent/health.h"

#include "base/clock.h"
#include "base/file.h"
#include "format/json_values.h"

#include <dirent.h>
#include <unistd.h>

enum {
    USUAL_INTERVAL_SECONDS = 2,
    THREAD_LIMIT = 1024
};

void health_init(struct health *health)
{
    *health = (struct health){.settings = {.is_enabled = true,
                                           .interval_seconds = USUAL_INTERVAL_SECONDS,
                                           .has_network = true}};
}

void health_deinit(struct health *health)
{
    VECTOR_FREE(&health->cpus);
}

uint64_t health_due_ns(const struct health *health)
{
    if (!health->settings.is_enabled)
        return UINT64_MAX;
    return health->measured_ns
               ? health->measured_ns + health->settings.interval_seconds * NS_PER_SECOND
               : 0;
}

json_t *with_counts(json_t *object, const struct named_count *counts)
{
    for (; counts->name; counts++)
        set_member(object, counts->name, count_value(counts->count));
    return object;
}

json_t *tenths_value(double number)
{
    return json_real((double)(int64_t)(number * 10 + 0.5) / 10);
}

uint64_t number_after_label(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;

    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static uint64_t count_descriptors(uint32_t folder)
{
    SCOPED_FREE char *path = xasprintf("/proc/%u/fd", folder);
    DIR *directory = opendir(path);
    uint64_t count = 0;

    if (!directory)
        return 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static json_t *cpu_share(struct health *health, uint32_t pid, uint64_t ticks, uint64_t now)
{
    double elapsed_ticks =
        (double)(now - health->measured_ns) / NS_PER_SECOND * (double)sysconf(_SC_CLK_TCK);
    bool is_known = health->pid == pid && ticks >= health->process_ticks;
    uint64_t used = ticks - health->process_ticks;

    health->process_ticks = ticks;
    return is_known ? tenths_value(100 * (double)used / elapsed_ticks) : json_null();
}

static json_t *task_value(const char *id_key, uint32_t id, const struct proc_stat *stat)
{
    return json_pack("{so so so}", id_key, count_value(id), "comm", text_value(stat->name), "state",
                     text_value((char[]){stat->state, '\0'}));
}

static json_t *process_frame(struct health *health, struct proc_task process, uint64_t now)
{
    SCOPED_FREE char *status = file_read_text("/proc/%u/status", process.folder);
    SCOPED_FREE char *score = file_read_text("/proc/%u/oom_score", process.folder);
    struct proc_stat stat;

    if (!proc_read_stat(process.folder, 0, &stat))
        return NULL;

    json_t *frame = task_value("pid", process.id, &stat);
    const struct named_count counts[] = {
        {"rss_kb", stat.fields[STAT_RESIDENT_PAGES] * ((uint64_t)sysconf(_SC_PAGESIZE) / KIB)},
        {"vsize_kb", stat.fields[STAT_VIRTUAL_BYTES] / KIB},
        {"threads", stat.fields[STAT_THREADS]},
        {"fds", count_descriptors(process.folder)},
        {"voluntary_csw", number_after_label(status, "\nvoluntary_ctxt_switches:")},
        {"involuntary_csw", number_after_label(status, "\nnonvoluntary_ctxt_switches:")},
        {"minor_faults", stat.fields[STAT_MINOR_FAULTS]},
        {"major_faults", stat.fields[STAT_MAJOR_FAULTS]},
        {"oom_score", number_after_label(score, "")},
        {0},
    };

    set_member(frame, "cpu_pct", cpu_share(health, process.id, proc_cpu_ticks(&stat), now));
    return with_counts(frame, counts);
}

static json_t *threads_frame(const struct procfs *procfs, struct proc_task process)
{
    SCOPED_TASKS(threads);
    json_t *rows = json_array();
    struct proc_stat stat;

    proc_list_threads(procfs, process.id, &threads);
    VECTOR_EACH (thread, &threads.list) {
        if (json_array_size(rows) == THREAD_LIMIT ||
            !proc_read_stat(process.folder, thread->folder, &stat))
            continue;

        json_t *row = task_value("tid", thread->id, &stat);

        set_member(row, "ticks", count_value(proc_cpu_ticks(&stat)));
        json_array_append_new(rows, row);
    }
    return json_pack("{so si so}", "pid", count_value(process.id), "clk_tck",
                     (int)sysconf(_SC_CLK_TCK), "threads", rows);
}

static json_t *disk_frame(struct proc_task process)
{
    SCOPED_FREE char *io = process.id ? file_read_text("/proc/%u/io", process.folder) : NULL;
    json_t *frame = health_of_disks();
    const struct named_count counts[] = {
        {"read_bytes", number_after_label(io, "\nread_bytes:")},
        {"write_bytes", number_after_label(io, "\nwrite_bytes:")},
        {"syscr", number_after_label(io, "\nsyscr:")},
        {"syscw", number_after_label(io, "\nsyscw:")},
        {0},
    };

    if (io)
        set_member(frame, "proc", with_counts(json_object(), counts));
    return frame;
}

/* Takes over `body`, which may be NULL. */
static void add_frame(json_t *frames, const char *type, double time, json_t *body)
{
    if (!body)
        return;

    json_t *frame = json_pack("{sf ss}", "ts", time, "type", type);

    json_object_update_new(frame, body);
    json_array_append_new(frames, frame);
}

json_t *health_measure(struct health *health, const struct procfs *procfs, uint32_t pid)
{
    const struct health_settings *settings = &health->settings;
    struct proc_task process = {pid, pid ? proc_folder(procfs, pid) : 0};
    double time = (double)clock_now(CLOCK_REALTIME) / NS_PER_SECOND;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    json_t *frames = json_array();

    add_frame(frames, "system", time, health_of_system(health));
    if (pid)
        add_frame(frames, "process", time, process_frame(health, process, now));
    if (settings->has_network)
        add_frame(frames, "network", time, health_of_network());
    if (settings->has_disk)
        add_frame(frames, "disk", time, disk_frame(process));
    if (settings->has_threads && pid)
        add_frame(frames, "threads", time, threads_frame(procfs, process));
    health->pid = pid;
    health->measured_ns = now;
    return frames;
}
