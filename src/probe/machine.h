/* This machine's probes: what it tells the compiler, listing them, and attaching to them. */
#pragma once

#include "compile/plan.h"
#include "ebpf/load.h"
#include "symbol/debug_source.h"

struct machine;

struct machine_options {
    /* From -p or -c, or 0. Probes in user space, and perf events, attach to it alone. */
    int pid;
    const char *child_program; /* what -c will run, which `pid` is not running yet; or NULL */
    bool allows_unsafe;
    bool activates_usdt_by_file;
    const char *btf_path;              /* or NULL */
    const char *debug_folders;         /* separated by colons, or NULL */
    struct debug_source *debug_source; /* or NULL */
    const char *traceable_functions;   /* a file in place of the kernel's list, or NULL */
    const char *disabled_features;     /* separated by commas, or NULL */
    const struct config *config;
    struct buffer *warnings;
};

/* Reads nothing yet. `options` and `arena` must outlive the machine. */
struct error *machine_open(struct arena *arena, const struct machine_options *options,
                           struct machine **machine) MUST_CHECK;
/* Detaches whatever is still attached. */
void machine_close(struct machine *machine);
const struct target *machine_target(struct machine *machine);

/* What -l prints, or -lv. `text` is a pattern for probes or for types. */
struct error *machine_list(struct machine *machine, const char *text, bool is_verbose,
                           struct buffer *out) MUST_CHECK;
struct error *machine_list_pattern(struct machine *machine, const struct probe_pattern *pattern,
                                   bool is_verbose, struct buffer *out) MUST_CHECK;
/* What --info prints. */
void machine_describe(struct machine *machine, struct buffer *out);
/* The reference of providers, as Markdown. */
void probe_append_reference(struct buffer *out);

/* Loads a program's code for one hook. Providers call it as often as they need. */
struct program_loader {
    struct error *(*load)(void *context, const struct program *program,
                          const struct ebpf_hook *hook, const char *name, int *fd);
    void *context;
};

/* A program that is loaded, and ready to attach. The machine owns it. */
struct loaded_program;

struct error *machine_load(struct machine *machine, const struct program *program,
                           const struct program_loader *loader,
                           struct loaded_program **loaded) MUST_CHECK;
/* Attaches every loaded program, in the order that makes clauses run as they are written and lets
 * no call be seen without its return. Obeys missing_probes. `*count` includes the probes that only
 * `machine_run` runs. */
struct error *machine_attach(struct machine *machine, size_t *count) MUST_CHECK;
/* Runs a begin, end, self, test or bench program once, with `argument` as its context's first word,
 * or an iterator until its end or until the ring needs draining, which `*result` then says. A
 * pinned iterator is not run: `*pin` is then its path, else NULL. */
struct error *machine_run(struct machine *machine, struct loaded_program *loaded, uint64_t argument,
                          uint32_t *result, const char **pin) MUST_CHECK;
/* The signal that a `self` probe waits for. */
int attach_point_signal(const struct attach_point *point);
void machine_unwatch(struct machine *machine, uint64_t address);
/* Runs that the kernel itself skipped, as when a probe fired inside another. */
uint64_t machine_count_missed_runs(struct machine *machine);
/* No program starts after this returns. */
void machine_detach(struct machine *machine);
