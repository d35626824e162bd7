/* watchpoint: the processor's debug registers, set on an address. */
#include "probe/link.h"

#include <errno.h>
#include <inttypes.h>

/* From linux/hw_breakpoint.h, whose other names clash with ours. */
enum {
    ACCESS_READ = 1,
    ACCESS_WRITE = 2,
    ACCESS_EXECUTE = 4
};

/* x86 cannot watch for reads alone. */
#ifdef __aarch64__
static const bool WATCHES_READS_ALONE = true;
#else
static const bool WATCHES_READS_ALONE = false;
#endif

struct watchpoint {
    struct site site;
    uint64_t address;
    uint64_t length;
    uint32_t access;
};

static struct error *parse_mode(const char *mode, uint32_t *access)
{
    if (!*mode || mode[strspn(mode, "rwx")])
        return error_new("watchpoint mode must be combination of (r,w,x)");
    for (const char *at = mode; *at; at++) {
        if (strchr(at + 1, *at))
            return error_new("watchpoint modes may not be duplicated");
        *access |= *at == 'r' ? ACCESS_READ : *at == 'w' ? ACCESS_WRITE : ACCESS_EXECUTE;
    }
    if ((*access == ACCESS_READ && !WATCHES_READS_ALONE) ||
        (*access & ACCESS_EXECUTE && *access != ACCESS_EXECUTE))
        return error_hint(error_new("invalid watchpoint mode: %s", mode),
                          "supported modes: %srw,w,x", WATCHES_READS_ALONE ? "r," : "");
    return NULL;
}

static struct error *expand_watchpoint(struct probe_search *search)
{
    struct watchpoint *watch = arena_alloc(search->arena, sizeof(*watch));

    if (!pattern_parse_number(search->parts[0], &watch->address) || !watch->address)
        return error_new("watchpoint must be attached to a non-zero address");
    if (!pattern_parse_number(search->parts[1], &watch->length) || watch->length > 8 ||
        __builtin_popcountll(watch->length) != 1)
        return error_new("watchpoint length must be one of (1,2,4,8)");
    TRY(parse_mode(search->parts[2], &watch->access));
    if (watch->access != ACCESS_EXECUTE && watch->address % watch->length)
        return error_new("a watchpoint's address must be a multiple of its length");
    search_add(search, watch, "%" PRIu64 ":%" PRIu64 ":%s", watch->address, watch->length,
               watch->access == (ACCESS_READ | ACCESS_WRITE) ? "rw" : search->parts[2]);
    return NULL;
}

static struct error *attach_watchpoint(struct machine *machine, const struct loaded_program *loaded,
                                       size_t index)
{
    const struct watchpoint *watch = program_point(loaded, index)->detail;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .sample_period = 1,
        .bp_type = watch->access,
        .bp_addr = watch->address,
        .bp_len = watch->access == ACCESS_EXECUTE ? sizeof(long) : watch->length,
    };
    struct error *error = link_event_everywhere(machine, loaded, index, attributes);

    if (!error || error->number != ENOSPC)
        return error;
    error_free(error);
    return error_hint(error_new("No more hardware watchpoint registers left"),
                      "watch at most four addresses, and close any debugger");
}

const struct provider provider_watchpoint = {
    .kind = PROBE_WATCHPOINT,
    .short_name = "w",
    .forms = "watchpoint:ADDRESS:LENGTH:MODE",
    .help = "When memory is written (w), read or written (rw), or executed (x)",
    .least_parts = 3,
    .most_parts = 3,
    .expand = expand_watchpoint,
    .program_type = BPF_PROG_TYPE_PERF_EVENT,
    .attach_point = attach_watchpoint,
};
