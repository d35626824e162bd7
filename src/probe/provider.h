/* A provider: everything about one kind of probe, from its spelling to attaching to it. */
#pragma once

#include "probe/pattern.h"
#include "probe/state.h"

/* One pattern on its way to becoming points. */
struct probe_search {
    struct machine *machine;
    struct arena *arena;
    const struct provider *provider;
    const char *const *parts; /* those after the provider's name */
    size_t count;
    struct span span;
    bool is_listing; /* only names are wanted, and parts may be left out */
    VECTOR(struct attach_point) points;
    const char *suggestion; /* a likely spelling of the last part, if nothing matches */
};

enum attach_order {
    OLDEST_RUNS_FIRST,
    NEWEST_RUNS_FIRST
};

typedef struct error *point_attacher(struct machine *machine, const struct loaded_program *loaded,
                                     size_t index);

struct provider {
    enum probe_kind kind;
    const char *short_name;
    const char *old_name;
    const char *forms; /* separated by spaces */
    const char *help;
    size_t least_parts;
    size_t most_parts;
    bool is_listed_by_default;
    bool is_in_user_space;
    bool is_return;
    enum attach_order order; /* of several programs at one place */
    enum attach_order (*order_of)(const struct loaded_program *loaded); /* where that varies */

    /* Finding nothing is not an error here. */
    struct error *(*expand)(struct probe_search *search);
    /* For a provider whose listing is not made of its points: adds the lines as points. */
    void (*list)(struct probe_search *search);
    /* What -lv adds under a point. */
    void (*describe)(struct machine *machine, const struct attach_point *point, struct buffer *out);

    struct error *(*named_arguments)(struct machine *machine, const struct attach_point *point,
                                     struct arguments *arguments);
    struct error *(*numbered_argument)(struct machine *machine, const struct attach_point *point,
                                       unsigned number, struct argument *argument);
    struct error *(*result)(struct machine *machine, const struct attach_point *point,
                            struct argument *argument);

    enum bpf_prog_type program_type;
    /* Calls `program_load`. Without this, a program is loaded once, with a plain hook. */
    struct error *(*load)(struct machine *machine, struct loaded_program *loaded);
    /* A provider has one of these two, or neither if only `machine_run` runs it. */
    point_attacher *attach_point;
    struct error *(*attach_program)(struct machine *machine, struct loaded_program *loaded);
    struct error *(*run)(struct machine *machine, const struct loaded_program *loaded,
                         uint64_t argument, uint32_t *result, const char **pin);
};

extern const struct provider provider_begin, provider_end, provider_self, provider_test,
    provider_bench, provider_interval, provider_profile, provider_software, provider_hardware,
    provider_watchpoint, provider_tracepoint, provider_raw_tracepoint, provider_kprobe,
    provider_kretprobe, provider_fentry, provider_fexit, provider_uprobe, provider_uretprobe,
    provider_usdt, provider_iterator;

const struct provider *provider_of(enum probe_kind kind);

/* The points of a pattern, or the lines of its listing, in the machine's arena. */
struct error *providers_expand(struct machine *machine, const struct probe_pattern *pattern,
                               bool is_listing, struct attach_points *points) MUST_CHECK;

/* Adds a point whose name is the provider's, a colon unless the rest is empty, and the rest. The
 * result is valid until the next is added. `detail` starts with a `struct site`, or is NULL. */
struct attach_point *search_add(struct probe_search *search, const void *detail, const char *format,
                                ...) PRINTF_LIKE(3, 4);
/* Sorts by name the points from index `first` on, and keeps one of each name. */
void search_sort_from(struct probe_search *search, size_t first);
/* Lists "NAME:" if the first part matches that, with or without the colon. */
void search_list_event(struct probe_search *search, const char *name);
/* For parts that are too few or too many. */
struct error *search_wrong_form(const struct probe_search *search) RETURNS_ERROR;

/* Lines for -lv, of the parameters from `first` on. */
void describe_parameters(const struct signature *signature, size_t first, struct buffer *out);

/* `argN` and `retval`, for a provider whose context is a function's registers. */
struct error *find_register_argument(struct machine *machine, const struct attach_point *point,
                                     unsigned number, struct argument *argument);
struct error *find_register_result(struct machine *machine, const struct attach_point *point,
                                   struct argument *argument);

/* Loads the program for `count` of its points. */
struct error *program_load(struct loaded_program *loaded, const struct ebpf_hook *hook,
                           size_t first, size_t count) MUST_CHECK;
/* The descriptor that serves a point, or -1 if its load was refused. */
int program_fd(const struct loaded_program *loaded, size_t index);
struct error *program_attach_each(struct machine *machine, struct loaded_program *loaded,
                                  point_attacher *attach) MUST_CHECK;
/* Takes the cause of a point's failure, and gives it back unless missing_probes excuses it. */
struct error *program_refuse(struct machine *machine, struct loaded_program *loaded, size_t index,
                             struct error *cause) MUST_CHECK;

static inline const struct attach_point *program_point(const struct loaded_program *loaded,
                                                       size_t index)
{
    return &loaded->program->points.items[index];
}
