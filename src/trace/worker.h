/* A job on a thread of its own, for a host with a loop that must not wait. What the job has to say
 * queues up as news, and it waits while much is unread, so the kernel's ring fills and counts what
 * is lost. One thread at a time may use a worker. */
#pragma once

#include "trace/job.h"

/* The numbers are on the wire: only append. */
enum trace_news_kind {
    NEWS_OUTPUT = TRACE_OUTPUT,
    NEWS_MESSAGES = TRACE_MESSAGES,
    NEWS_ANSWER = TRACE_ANSWER,
    NEWS_COMPILED, /* a byte for each signal that it wants; it waits for `trace_worker_proceed` */
    NEWS_ATTACHED,
    NEWS_STOPPING,
    NEWS_ENDED, /* the last; see `trace_ending_decode` */
};

enum {
    NEWS_SIZE_LIMIT = 32 << 10 /* text is cut anywhere to fit */
};

struct trace_worker;

/* Takes over `parcel`, from the heap, also on failure. To run an order of this process, encode it
 * and decode it. */
struct error *trace_worker_start(struct trace_parcel *parcel,
                                 struct trace_worker **worker) MUST_CHECK;
/* Abandons the job, and waits for its thread. Accepts NULL. */
void trace_worker_free(struct trace_worker *worker);

/* Readable while there is news. */
int trace_worker_fd(const struct trace_worker *worker);
/* Appends the content of the oldest news, or returns false. */
bool trace_worker_take_news(struct trace_worker *worker, enum trace_news_kind *kind,
                            struct buffer *content);

/* Lets the script run, with the two flags of `hosting`. It may be called ahead of need. */
void trace_worker_proceed(struct trace_worker *worker, struct trace_hosting hosting);
/* As Ctrl-C: the end probes run, and the maps are printed. */
void trace_worker_interrupt(struct trace_worker *worker);
void trace_worker_signal(struct trace_worker *worker, int number);
/* As SIGKILL: the probes are removed, and the only further news is NEWS_ENDED. */
void trace_worker_abandon(struct trace_worker *worker);

/* The content of NEWS_ENDED: what `trace_job_do` gave. `error` may be NULL. Its number stays only
 * if it is EACCES, for what is not allowed, or EBUSY, for too many runs: a job's own has neither.
 */
void trace_ending_encode(struct buffer *out, int status, const struct error *error);
struct error *trace_ending_decode(const void *data, size_t size, int *status) MUST_CHECK;
