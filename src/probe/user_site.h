/* What uprobes and USDT probes share: a place in a file, and attaching to it. */
#pragma once

#include "probe/binaries.h"
#include "probe/provider.h"

struct user_site {
    struct site site;
    struct binary *binary;
    uint64_t address;     /* as linked */
    uint64_t offset;      /* in the file */
    uint64_t semaphore;   /* its offset in the file, or 0 */
    const char *operands; /* of a USDT probe */
    const char *refusal;  /* why attaching here would be dangerous or impossible, or NULL */
    bool is_inside_function;
};

/* As `binaries_find`, but a name that is no pattern must be found. */
struct error *user_site_find_binaries(struct probe_search *search, const char *name,
                                      struct binary_list *found) MUST_CHECK;
/* A site at an address, which is refused if the file does not hold that. */
struct user_site *user_site_new(struct arena *arena, struct binary *binary, uint64_t address);

struct error *user_site_load(struct machine *machine, struct loaded_program *loaded) MUST_CHECK;
struct error *user_site_attach(struct machine *machine, struct loaded_program *loaded) MUST_CHECK;
