/* The names of one process's generated code, from its perf map and its jitdump. */
#pragma once

#include "runtime/code_home.h"
#include "runtime/runtime.h"

enum code_access {
    CODE_MAY_BE_ASKED_FOR, /* a runtime that writes names only on request gets one */
    CODE_IS_ONLY_READ,
    CODE_IS_RECORDED, /* the pid means nothing here */
};

/* Setting this variable to anything but 0 has the effect of CODE_IS_ONLY_READ. */
#define NO_ATTACH_VARIABLE "HOTLINE_NO_JVM_ATTACH"

struct generated_code {
    struct code_home home;
    enum code_access access;
    struct runtime_host host; /* for its notices */
    struct procfs procfs;
    uint32_t folder; /* in /proc; 0 if the process is not there */
    uint64_t start_ticks;
    char *options; /* its command line, and variables such as NODE_OPTIONS; never NULL */
    struct perf_map *map;
    struct jitdump *dump;

    /* For the runtime, since it last cleared them. */
    bool was_sampled;
    bool lacked_name;
    bool is_ending; /* sampling has stopped */
    bool has_ended; /* the process has */

    /* From the runtime. */
    void *state;
    bool has_snapshots; /* its map is written whole, on request */
    bool is_writing;    /* a request is under way */
    uint64_t snapshot_ns;

    struct buffer label;
    struct buffer scratch;
};

struct generated_code *generated_code_new(struct code_home home, enum code_access access,
                                          struct runtime_host host);
void generated_code_free(struct generated_code *code);
/* For when the process has mapped more. */
void generated_code_update_home(struct generated_code *code, struct code_home home);

/* Lets the runtime go on with its requests, and reads what was written. Never waits. */
void generated_code_refresh(struct generated_code *code);
/* Waits for a request that is under way, up to a time on the monotonic clock. */
void generated_code_await(struct generated_code *code, uint64_t deadline_ns);
/* Reads what a process that has ended, or run another program, wrote last. */
void generated_code_end(struct generated_code *code);
/* Whether its pid is still that of the same, living process. */
bool generated_code_is_running(const struct generated_code *code);
bool generated_code_has_names(const struct generated_code *code);

/* Which code an address held. */
struct code_identity {
    uint32_t serial; /* 0 for none that is known */
    bool is_from_dump;
    bool is_final; /* nothing that is written later can change the answer */
};

struct code_identity generated_code_find(struct generated_code *code, uint64_t address,
                                         uint64_t time_ns);

struct code_description {
    struct source_location location;
    const char *script; /* the file that defines the function, or NULL */
    uint64_t start;
};

/* Call it before the next refresh. The texts are valid until the next call. */
bool generated_code_describe(struct generated_code *code, struct code_identity identity,
                             uint64_t address, struct code_description *description);
