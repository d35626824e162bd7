/* The ways to tie a program to an event. The machine keeps the descriptors, and nothing else keeps
 * the tie alive, so even `kill -9` leaves no probe behind. */
#pragma once

#include "probe/multi_link.h"
#include "probe/provider.h"
#include "sys/perf_event.h"

/* The kernel's refusal, with the fix if the cause is our rights. */
struct error *link_error(int number, const char *what) RETURNS_ERROR;
/* Keeps the result of a call that makes a link, or explains its errno. */
struct error *link_keep(struct machine *machine, int link) MUST_CHECK;

/* Opens an event that runs the program of point `index`. */
struct error *link_event(struct machine *machine, const struct loaded_program *loaded, size_t index,
                         struct perf_event_attr attributes, struct perf_scope scope) MUST_CHECK;
/* The same on every thread of the chosen process, or on every CPU if there is none. */
struct error *link_event_everywhere(struct machine *machine, const struct loaded_program *loaded,
                                    size_t index, struct perf_event_attr attributes) MUST_CHECK;
/* For the kinds of event whose programs run on every CPU, whichever is named. */
struct perf_scope link_any_cpu(int pid);

/* The attributes of a "kprobe" or "uprobe" event. ENOENT if the kernel has none. */
struct error *link_probe_attributes(const char *source, bool is_return,
                                    struct perf_event_attr *attributes) MUST_CHECK;

/* Links many points at once, with their indexes for cookies. The kernel takes all or none, so if it
 * refuses, they are split until those at fault are found. */
struct error *link_many(struct machine *machine, struct loaded_program *loaded,
                        int (*create)(const struct multi_link *link),
                        struct multi_link link) MUST_CHECK;
