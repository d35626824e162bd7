/* `hotline doctor`: what this machine allows, found by trying it. */
#include "cli/command.h"
#include "cli/console.h"

#include "base/file.h"
#include "base/text.h"
#include "debuginfod/settings.h"
#include "sample/sampler.h"
#include "symbol/kernel_symbols.h"
#include "sys/cgroup.h"
#include "sys/tracefs.h"

#include <sys/utsname.h>
#include <unistd.h>

/* A check fills in what it found, or returns the gap: its cause and its fix. */
struct check {
    const char *subject;
    struct error *(*run)(struct buffer *found);
    bool is_sampler;
};

static struct error *check_privileges(struct buffer *found)
{
    long paranoid = host_setting("perf_event_paranoid", 2);

    if (host_may_monitor()) {
        buffer_printf(found, "%s; kernel.perf_event_paranoid (%ld) does not apply",
                      geteuid() == 0 ? "root" : "CAP_PERFMON", paranoid);
        return NULL;
    }
    if (paranoid <= 0) {
        buffer_printf(found, "kernel.perf_event_paranoid is %ld, which lets anyone sample",
                      paranoid);
        return NULL;
    }

    const char *limit = paranoid > 2    ? "nothing"
                        : paranoid == 2 ? "only your own processes, and not their kernel stacks"
                                        : "only your own processes";

    return error_hint(error_new("you are not root and kernel.perf_event_paranoid is %ld, so you "
                                "may sample %s",
                                paranoid, limit),
                      "run hotline with sudo%s",
                      paranoid > 2 ? ", or: sudo sysctl kernel.perf_event_paranoid=2" : "");
}

static struct error *try_sampler(enum sampler_choice choice)
{
    struct event_kind clock;
    struct procfs procfs;
    struct sampler *sampler;
    struct sample_request request = {
        .target = {.kind = TARGET_PROCESS, .pid = (uint32_t)getpid()},
        .sampler = choice,
        .events = &clock,
        .event_count = 1,
    };

    TRY(procfs_init(&procfs));
    TRY(event_kind_find("cpu-clock", &clock));
    TRY(sampler_open(&request, &procfs, &sampler));
    sampler_close(sampler);
    return NULL;
}

static struct error *check_perf(struct buffer *found)
{
    buffer_printf(found, "works, at up to %ld Hz", host_setting("perf_event_max_sample_rate", 0));
    return try_sampler(SAMPLER_PERF);
}

static struct error *check_bpf(struct buffer *found)
{
    buffer_append_string(found, "works: the kernel accepts its BPF programs");
    return try_sampler(SAMPLER_BPF);
}

static struct error *check_btf(struct buffer *found)
{
    buffer_append_string(found, "/sys/kernel/btf/vmlinux");
    if (host_has_btf())
        return NULL;
    return error_hint(error_new("the kernel does not describe its types, which bpf needs"),
                      "use a kernel built with CONFIG_DEBUG_INFO_BTF, or mount /sys");
}

static struct error *check_lockdown(struct buffer *found)
{
    enum lockdown lockdown = host_lockdown();

    buffer_append_string(found, lockdown ? "integrity, which does not limit hotline" : "none");
    if (lockdown != LOCKDOWN_CONFIDENTIALITY)
        return NULL;
    return error_hint(error_new("confidentiality: the kernel forbids BPF to read its memory"),
                      "use --sampler perf, or boot with lockdown=integrity");
}

static struct error *check_kernel_names(struct buffer *found)
{
    struct kernel_symbols *symbols = kernel_symbols_new();
    struct kernel_symbol unused;

    kernel_symbols_find(symbols, UINT64_MAX, &unused);

    bool are_hidden = kernel_symbols_are_hidden(symbols);

    kernel_symbols_free(symbols);
    buffer_append_string(found, "from /proc/kallsyms");
    if (!are_hidden)
        return NULL;
    return error_hint(error_new("the kernel hides its addresses from you (kernel.kptr_restrict is "
                                "%ld)",
                                host_setting("kptr_restrict", 0)),
                      "%s", geteuid() ? "run hotline with sudo" : "sysctl kernel.kptr_restrict=1");
}

static struct error *check_software_events(struct buffer *found)
{
    event_kind_list(false, found);
    return NULL;
}

static struct error *check_hardware_events(struct buffer *found)
{
    event_kind_list(true, found);
    if (!host_may_monitor() && host_setting("perf_event_paranoid", 2) > 2)
        return error_hint(error_new("the kernel does not let you ask"), "sudo hotline doctor");
    if (found->size)
        return NULL;
    return error_hint(error_new("none: the machine has no counters, as is usual in a virtual one"),
                      "cpu-clock needs none; for cycles and caches, give the guest a virtual PMU");
}

static struct error *check_tracepoints(struct buffer *found)
{
    SCOPED_FD events_fd = -1;

    buffer_append_string(found, "available, as -e GROUP:NAME");
    return tracefs_open_events(&events_fd);
}

static struct error *check_cgroups(struct buffer *found)
{
    SCOPED_FD fd = -1;

    buffer_append_string(found, "mounted, for --cgroup");
    return cgroup_open(".", &fd);
}

/* Reaches no server. */
static struct error *check_debuginfod(struct buffer *found)
{
    CLEANUP(debuginfod_settings_deinit) struct debuginfod_settings settings;
    SCOPED_FREE char *headers = NULL;

    debuginfod_settings_init(&settings);
    if (!settings.servers.count) {
        buffer_append_string(found, "not used; DEBUGINFOD_URLS names servers of debug files");
        return NULL;
    }
    if (!settings.cache)
        return error_hint(error_new("there is no folder for downloads"),
                          "set HOME or DEBUGINFOD_CACHE_PATH");
    VECTOR_EACH (server, &settings.servers) {
        if (server->obstacle)
            return error_new("%s is not used: %s", server->url, server->obstacle);
        buffer_printf(found, "%s, ", server->url);
    }
    TRY(debuginfod_check_limits(&settings));
    buffer_printf(found, "into %s", settings.cache);
    return debuginfod_read_headers(&settings, &headers);
}

static const struct check CHECKS[] = {
    {"privileges", check_privileges, false},
    {"perf sampler", check_perf, true},
    {"BPF sampler", check_bpf, true},
    {"BTF", check_btf, false},
    {"lockdown", check_lockdown, false},
    {"kernel names", check_kernel_names, false},
    {"software events", check_software_events, false},
    {"hardware events", check_hardware_events, false},
    {"tracepoints", check_tracepoints, false},
    {"cgroups", check_cgroups, false},
    {"debuginfod", check_debuginfod, false},
};

enum {
    INDENT = 22,
    LINE_WIDTH = 80
};

/* Continues a line that has reached INDENT, breaking at spaces. */
static void print_wrapped(const char *text)
{
    for (size_t length; text[length = text_line_length(text, LINE_WIDTH - INDENT)];
         text += length + 1)
        printf("%.*s\n%*s", (int)length, text, INDENT, "");
    puts(text);
}

static bool run_check(const struct check *check)
{
    SCOPED_BUFFER(found);
    struct error *gap = check->run(&found);
    bool has_colour = console_wants_colour(stdout);
    const char *colour = gap ? "\033[33m" : "\033[32m";

    printf("%s%-3s%s  %-*s", has_colour ? colour : "", gap ? "no" : "ok",
           has_colour ? "\033[m" : "", INDENT - 5, check->subject);
    print_wrapped(gap ? gap->message : buffer_string(&found));
    if (gap && gap->hint) {
        printf("%*s", INDENT, "fix: ");
        print_wrapped(gap->hint);
    }
    return !failed(gap);
}

static struct error *run_doctor(const void *settings, char **operands, int *status)
{
    struct utsname host;
    bool can_sample = false;

    (void)settings;
    if (*operands)
        return error_usage("doctor takes no operand, and got '%s'", *operands);
    if (uname(&host) == 0)
        printf("hotline %s on Linux %s, %s\n\n", HOTLINE_VERSION, host.release, host.machine);
    for (size_t i = 0; i < COUNT_OF(CHECKS); i++)
        can_sample |= run_check(&CHECKS[i]) && CHECKS[i].is_sampler;
    puts(can_sample ? "\nhotline can record here." : "\nhotline cannot record here as things are.");
    *status = can_sample ? EXIT_DONE : EXIT_FAILED;
    return NULL;
}

const struct command command_doctor = {
    .name = "doctor",
    .synopsis = "",
    .summary = "Say what this machine allows, and how to get what it lacks",
    .options = (const struct option_spec[]){{0}},
    .run = run_doctor,
};
