/* Writes what skboutput() sends into pcap files. */
#pragma once

#include "compile/plan.h"

struct packets;

/* Creates the files. `map_fd` is MAP_PACKETS. It must be closed also after a failure. */
struct error *packets_open(const struct plan *plan, int map_fd,
                           struct packets **packets) MUST_CHECK;
void packets_close(struct packets *packets);

/* Becomes readable when there is something to save. */
int packets_fd(const struct packets *packets);
struct error *packets_save(struct packets *packets) MUST_CHECK;
uint64_t packets_count_lost(const struct packets *packets);
