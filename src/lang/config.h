/* The settings of a `config` block and of the BPFTRACE_* variables. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum stack_mode {
    STACK_BPFTRACE,
    STACK_PERF,
    STACK_RAW,
    STACK_BUILD_ID
};

enum tolerance {
    TOLERANCE_ERROR,
    TOLERANCE_WARN,
    TOLERANCE_SILENT
};

struct config {
    bool cpp_demangle;
    bool print_maps_on_exit;
    bool show_debug_info;
    const char *dummy_ts_map; /* a map that time series take for their clock, or NULL */
    const char *license;
    const char *str_trunc_trailer;
    uint64_t log_size;
    uint64_t max_bpf_progs;
    uint64_t max_cat_bytes;
    uint64_t max_map_keys;
    uint64_t max_probes;
    uint64_t max_strlen;
    uint64_t on_stack_limit;
    uint64_t perf_rb_pages; /* 0 leaves it to us */
    enum stack_mode stack_mode;
    enum tolerance missing_probes;
    enum tolerance unstable_tseries;
    enum tolerance unstable_dw_ustack;
};

struct config config_defaults(void);
/* `name` is in either case, with or without BPFTRACE_ before it. `*advice` becomes the name that
 * has replaced it, "" if it is obsolete, or NULL. The config refers to `value`. */
struct error *config_set(struct config *config, const char *name, const char *value,
                         const char **advice) MUST_CHECK;
/* `environment` is as `environ`. Variables that name no setting are left for others. */
struct error *config_read_environment(struct config *config, char *const *environment) MUST_CHECK;

bool stack_mode_find(const char *name, enum stack_mode *mode);
const char *stack_mode_name(enum stack_mode mode);
