/* The frames of health that are about the whole machine. */
#include "agent/health.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "format/json_values.h"

#include <unistd.h>

enum {
    CPU_NUMBER_LIMIT = 8192,
    DEVICE_LIMIT = 256, /* of interfaces, and of disks */
    SECTOR_BYTES = 512,
};

/* The columns of /proc/stat, /proc/net/dev and /proc/diskstats. */
enum {
    CPU_IDLE = 3,
    CPU_IO_WAIT = 4,
    CPU_COLUMNS = 8
};

enum {
    NET_RECEIVED = 0,
    NET_SENT = 8,
    NET_COLUMNS = 11
};

enum {
    DISK_READ = 0,
    DISK_WRITTEN = 4,
    DISK_COLUMNS = 8
};

static void read_columns(char *text, uint64_t *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        columns[i] = strtoull(text, &text, 10);
}

/* `place` is in the health's `cpus`. Negative the first time. */
static double busy_percent(struct health *health, size_t place, char *text)
{
    uint64_t columns[CPU_COLUMNS];
    struct cpu_ticks now = {0};

    read_columns(text, columns, CPU_COLUMNS);
    for (size_t i = 0; i < CPU_COLUMNS; i++)
        now.total += columns[i];
    now.busy = now.total - columns[CPU_IDLE] - columns[CPU_IO_WAIT];
    if (place >= health->cpus.count)
        VECTOR_RESIZE(&health->cpus, place + 1);

    struct cpu_ticks before = health->cpus.items[place];

    health->cpus.items[place] = now;
    if (!before.total)
        return -1;
    if (now.total <= before.total || now.busy < before.busy)
        return 0;

    double share = (double)(now.busy - before.busy) / (double)(now.total - before.total);

    return share < 1 ? 100 * share : 100;
}

static void add_frequencies(json_t *cpu, size_t count)
{
    json_auto_t *megahertz = json_array();

    for (size_t i = 0; i < count; i++) {
        SCOPED_FREE char *kilohertz =
            file_read_text("/sys/devices/system/cpu/cpu%zu/cpufreq/scaling_cur_freq", i);

        if (!kilohertz)
            break;
        json_array_append_new(megahertz, count_value(number_after_label(kilohertz, "") / 1000));
    }
    if (json_array_size(megahertz))
        json_object_set(cpu, "freq_mhz", megahertz);
}

/* `stat` is the text of /proc/stat. A CPU that is offline shows as idle. */
static json_t *cpu_value(struct health *health, char *stat)
{
    double overall = busy_percent(health, 0, stat + strcspn(stat, " "));
    json_t *cores = json_array();

    for (char *at = stat; (at = strstr(at, "\ncpu"));) {
        size_t number = strtoul(at + strlen("\ncpu"), &at, 10) % CPU_NUMBER_LIMIT;
        double percent = busy_percent(health, number + 1, at);

        while (json_array_size(cores) < number)
            json_array_append_new(cores, json_real(0));
        json_array_append_new(cores, tenths_value(percent > 0 ? percent : 0));
    }

    json_t *cpu =
        json_pack("{so so so}", "overall_pct", overall < 0 ? json_null() : tenths_value(overall),
                  "per_core", cores, "num_cores", count_value(json_array_size(cores)));

    add_frequencies(cpu, json_array_size(cores));
    return cpu;
}

static json_t *memory_value(void)
{
    SCOPED_FREE char *text = file_read_text("/proc/meminfo");
    uint64_t total = number_after_label(text, "MemTotal:");
    uint64_t buffers = number_after_label(text, "\nBuffers:");
    uint64_t cached = number_after_label(text, "\nCached:");
    uint64_t swap = number_after_label(text, "\nSwapTotal:");
    /* Linux has made its own estimate since 3.14. */
    uint64_t available = text && strstr(text, "\nMemAvailable:")
                             ? number_after_label(text, "\nMemAvailable:")
                             : number_after_label(text, "\nMemFree:") + buffers + cached;
    uint64_t used = total > available ? total - available : 0;
    const struct named_count counts[] = {
        {"total_kb", total},
        {"used_kb", used},
        {"available_kb", available},
        {"buffers_kb", buffers},
        {"cached_kb", cached},
        {"swap_total_kb", swap},
        {"swap_used_kb", swap - number_after_label(text, "\nSwapFree:")},
        {0},
    };
    json_t *memory = with_counts(json_object(), counts);

    set_member(memory, "used_pct", tenths_value(total ? 100 * (double)used / (double)total : 0));
    return memory;
}

static json_t *load_value(void)
{
    static const char *const KEYS[] = {"avg_1m", "avg_5m", "avg_15m"};
    SCOPED_FREE char *text = file_read_text("/proc/loadavg");
    json_t *load = json_object();
    char *at = text;

    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        set_member(load, KEYS[i], json_real(at ? strtod(at, &at) : 0));
    return load;
}

static void add_temperature(json_t *frame)
{
    SCOPED_FREE char *millidegrees = file_read_text("/sys/class/thermal/thermal_zone0/temp");

    if (!millidegrees)
        millidegrees = file_read_text("/sys/class/hwmon/hwmon0/temp1_input");
    if (millidegrees)
        set_member(frame, "temp_c", json_integer(strtol(millidegrees, NULL, 10) / 1000));
}

json_t *health_of_system(struct health *health)
{
    SCOPED_FREE char *stat = file_read_text("/proc/stat");

    if (!stat)
        return NULL;

    json_t *frame = json_pack("{so so so}", "cpu", cpu_value(health, stat), "mem", memory_value(),
                              "load", load_value());
    const struct named_count counts[] = {
        {"uptime_sec", clock_now(CLOCK_BOOTTIME) / NS_PER_SECOND},
        {"context_switches", number_after_label(stat, "\nctxt ")},
        {"interrupts", number_after_label(stat, "\nintr ")},
        {"procs_running", number_after_label(stat, "\nprocs_running ")},
        {"procs_blocked", number_after_label(stat, "\nprocs_blocked ")},
        {0},
    };

    add_temperature(frame);
    return with_counts(frame, counts);
}

static void add_device(json_t *devices, const char *name, const struct named_count *counts)
{
    json_auto_t *key = text_value(name);

    if (json_object_size(devices) < DEVICE_LIMIT)
        set_member(devices, json_string_value(key), with_counts(json_object(), counts));
}

/* "  eth0: BYTES PACKETS ERRORS DROPS ..." */
static void add_interface(json_t *interfaces, char *line)
{
    const char *name = strsep(&line, ":");
    uint64_t columns[NET_COLUMNS];

    name += strspn(name, " ");
    if (!line || strcmp(name, "lo") == 0)
        return;
    read_columns(line, columns, NET_COLUMNS);

    const struct named_count counts[] = {
        {"rx_bytes", columns[NET_RECEIVED]},      {"rx_packets", columns[NET_RECEIVED + 1]},
        {"rx_errors", columns[NET_RECEIVED + 2]}, {"rx_drops", columns[NET_RECEIVED + 3]},
        {"tx_bytes", columns[NET_SENT]},          {"tx_packets", columns[NET_SENT + 1]},
        {"tx_errors", columns[NET_SENT + 2]},     {0},
    };

    add_device(interfaces, name, counts);
}

json_t *health_of_network(void)
{
    SCOPED_FREE char *text = file_read_text("/proc/net/dev");
    json_t *interfaces = json_object();

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        add_interface(interfaces, line);
    return json_pack("{so}", "interfaces", interfaces);
}

static bool is_whole_disk(const char *name)
{
    SCOPED_FREE char *partition = xasprintf("/sys/class/block/%s/partition", name);

    return !text_starts_with(name, "loop") && !text_starts_with(name, "ram") &&
           !text_starts_with(name, "zram") && access(partition, F_OK) != 0;
}

/* "   8   0 sda COUNT MERGED SECTORS MILLISECONDS ..." */
static void add_disk(json_t *disks, char *line)
{
    uint64_t columns[DISK_COLUMNS];

    line += strspn(line, " 0123456789");

    const char *name = strsep(&line, " ");

    if (!line)
        return;
    read_columns(line, columns, DISK_COLUMNS);

    const struct named_count counts[] = {
        {"reads", columns[DISK_READ]},
        {"read_bytes", columns[DISK_READ + 2] * SECTOR_BYTES},
        {"writes", columns[DISK_WRITTEN]},
        {"write_bytes", columns[DISK_WRITTEN + 2] * SECTOR_BYTES},
        {"read_ms", columns[DISK_READ + 3]},
        {"write_ms", columns[DISK_WRITTEN + 3]},
        {0},
    };

    if ((columns[DISK_READ] || columns[DISK_WRITTEN]) && is_whole_disk(name))
        add_device(disks, name, counts);
}

json_t *health_of_disks(void)
{
    SCOPED_FREE char *text = file_read_text("/proc/diskstats");
    json_t *disks = json_object();

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        add_disk(disks, line);
    return json_pack("{so}", "devices", disks);
}
