/* What a script compiles to: programs, maps, and what each event asks of user space. */
#pragma once

#include "compile/target.h"
#include "ebpf/code.h"

/* The numbers by which code refers to maps. One that no code uses need not be created. */
enum {
    MAP_EVENTS,    /* the ring buffer */
    MAP_STATE,     /* an array of one `trace_state`, which user space maps into its memory */
    MAP_CONSTANTS, /* a frozen array of one value, the plan's `constants` */
    MAP_SCRATCH,   /* an array of SCRATCH_SLOTS values of `scratch_size` for each possible CPU */
    MAP_PACKETS,   /* a perf event array, for ACTION_PACKET */
    MAP_FIRST_OF_SCRIPT
};

enum {
    /* So many runs can be under way on one CPU, interrupted or preempted. */
    SCRATCH_SLOTS = 8
};

/* Counters only grow. Offsets in the plan lead to the words that follow this header. */
struct trace_state {
    uint64_t start_time; /* CLOCK_BOOTTIME, for `elapsed`; set before `begin` */
    uint64_t child_pid;
    /* An event that may be lost is dropped once this many bytes wait in the ring. The rest of the
     * ring is kept for those that may not. */
    uint64_t ring_limit;
    uint64_t wakeup_flags; /* for bpf_ringbuf_output, so that a busy reader can go without */
    uint64_t has_exited;   /* set by exit() before it sends its event */
    uint64_t exit_code;
    uint64_t padding[2];
    uint64_t lost_events;
    uint64_t skipped_runs; /* found no free scratch */
};

/* Writers of a map with two halves count themselves in, read which half is current, update it, and
 * count themselves out. After a switch, the old half is still once each CPU has been seen with
 * `left` (read first) equal to `entered`. */
struct writer_gate {
    uint64_t entered;
    uint64_t left;
    uint64_t padding[6];
};

enum series_aggregation {
    SERIES_LAST,
    SERIES_AVG,
    SERIES_MAX,
    SERIES_MIN,
    SERIES_SUM
};

/* Histograms and time series keep each bucket in an entry of its own.
 *
 * With a key, this is a hash. Its key is the script's, padded with zeros to a multiple of 8, and
 * then a uint64 bucket if it has buckets. Without, it is an array with an entry for each bucket, or
 * just one. Each of those values is padded likewise and followed by a uint64 that is not 0 once the
 * entry exists.
 *
 * hist: bucket 0 holds negative values and 1 + v holds each v under 2^bits. Any other v, whose top
 * bit is b, is in 1 + ((b - bits + 1) << bits) + the `bits` bits below its top bit.
 * lhist: bucket 0 is below `minimum`, 1 + (v - minimum) / step is in range, and `maximum` and above
 * are in 1 + (maximum - minimum) / step.
 * tseries: the epoch modulo `bucket_count`. */
struct script_map {
    const char *name;       /* with its @ */
    const struct type *key; /* NULL if it has none */
    const struct type *value;
    uint32_t bucket_count; /* 0 if it has none */
    uint32_t bits;
    int64_t minimum, maximum, step;
    uint64_t interval;
    enum series_aggregation aggregation;

    uint32_t number; /* and the next one too, if it has two halves */
    enum bpf_map_type type;
    uint32_t key_size;
    uint32_t value_size;
    uint32_t capacity;
    bool is_declared;      /* so its declaration sets the capacity, not max_map_keys */
    uint32_t drops_offset; /* in the state: updates that failed */
    uint32_t half_offset;  /* in the state: which half is current, 0 or 1. 0 if it has only one. */
};

enum action_kind {
    ACTION_PRINTF, /* these five format their payload with `text` */
    ACTION_ERRORF,
    ACTION_WARNF,
    ACTION_SYSTEM,
    ACTION_CAT,
    ACTION_PRINT,         /* one value */
    ACTION_TIME,          /* `text` is for strftime */
    ACTION_JOIN,          /* a uint64 count and an array of strings, which may be cut short after
                             that many; `text` separates them */
    ACTION_HELPER_ERROR,  /* an int64 result of the helper named by `text` */
    ACTION_RUNTIME_ERROR, /* no payload; `text` is the warning, such as for a division by zero */
    ACTION_UNWATCH,       /* a uint64 address */
    ACTION_PACKET,        /* through MAP_PACKETS: a uint64 boot time, a uint64 length and a uint64
                             offset to skip, then the packet; `text` is the file */

    /* These may not be lost. */
    ACTION_PRINT_MAP,
    ACTION_CLEAR,
    ACTION_ZERO,
    ACTION_EXIT,
};

/* An event is a uint64, its action's index, and then the payload. */
struct action {
    enum action_kind kind;
    struct span span;
    const char *text;
    const struct type *payload; /* a tuple */
    const struct script_map *map;
    uint64_t top; /* 0 means all */
    uint64_t divisor;
    /* The clear() that followed has been folded in: take each entry out as it is read. */
    bool also_clears;
    /* In the state: how often one that may not be lost found even its part of the ring full, and is
     * still to be carried out. 0 for the others. */
    uint32_t missed_offset;
};

/* Where the target has cookies, each attachment's is its index in `points`. A bench program runs
 * its body as often as the first word of its context says. An iterator sends its events through
 * the ring like any other. */
struct program {
    struct attach_points points; /* all of one kind */
    struct ebpf_code code;       /* its origins index the plan's `spans` */
    bool has_typed_pointers; /* it passes kernel objects to helpers, so the verifier must know them
                              */
    uint32_t clause;         /* its index in the script */
};

struct named_parameter {
    const char *name;
    const char *description; /* may be NULL */
    const struct type *type;
    const char *default_text;
};

struct plan {
    struct config config;
    const struct program *programs; /* in the script's order */
    size_t program_count;
    const struct script_map *maps; /* sorted by name */
    size_t map_count;
    const struct action *actions;
    size_t action_count;
    const char *const *texts;
    size_t text_count;
    const struct span *spans;
    const struct named_parameter *named_parameters;
    size_t named_parameter_count;

    uint32_t map_number_count;
    const uint8_t *constants;
    size_t constants_size;
    uint32_t state_size;
    uint32_t gates_offset; /* in the state: a `writer_gate` for each possible CPU, or 0 */
    uint32_t scratch_size; /* or 0 */
    bool uses_kernel_stacks;
    bool uses_user_stacks;
    bool uses_user_symbols;
};
