/* What a thread is doing. BPF code includes this too. */
#pragma once

enum wait_state {
    WAIT_NONE, /* it is running */
    WAIT_SLEEP,
    WAIT_IO,        /* or any other wait that no signal interrupts */
    WAIT_CPU,       /* it could run */
    WAIT_FIRST_CPU, /* the same, and it has never run */
    WAIT_UNKNOWN,   /* it has not been switched since sampling began */
};

/* The names of the frames that end the stacks of waiting threads. Being only names, they survive
 * every format. */
#define SLEEP_FRAME "[sleep]"
#define IO_WAIT_FRAME "[I/O wait]"
#define CPU_WAIT_FRAME "[waiting for CPU]"
