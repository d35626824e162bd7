/* Tells which program, container and unit a sample belongs to, as of the moment it was taken.
 *
 * The program comes from the history of forks, execs and mappings, and the cgroup from the sample
 * itself, so neither needs the process to be alive. Only where samples do not tell (cgroup v1, and
 * kernels before 5.7) is /proc asked, and a process that is gone by then counts as being where its
 * parent was. */
#pragma once

#include "capture/capture.h"

#define ORIGIN_UNKNOWN "[unknown]"
#define ORIGIN_KERNEL "[kernel]"

/* Valid until the next call that is given the table. */
struct origin {
    const char *program;   /* NULL in an exec, until the new program is mapped */
    const char *container; /* these two are NULL when there is none */
    const char *unit;
};

struct origins;

/* Call once the history of processes is being recorded. */
struct origins *origins_new(const struct procfs *procfs);
/* Accepts NULL. */
void origins_free(struct origins *origins);

/* Takes every record but the samples, in order. */
void origins_see(struct origins *origins, const struct record_batch *batch,
                 const struct record *record);
struct origin origins_of_sample(struct origins *origins, const struct record *record);
/* The program alone, with no look at cgroups. */
const char *origins_program(struct origins *origins, uint32_t pid);

/* Whether samples must be taken soon, as /proc has to be asked about their processes. */
bool origins_need_haste(const struct origins *origins);
/* Forgets the processes that the capture no longer follows, and groups that are long gone. */
void origins_sweep(struct origins *origins, const struct capture *capture);
