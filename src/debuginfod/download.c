#include "debuginfod/download.h"

#include "base/clock.h"
#include "base/file.h"
#include "net/http_client.h"

enum {
    LEAST_BYTES_PER_TIMEOUT = 100 * KIB,
    TOLERATED_FAILURES = 3,
};

/* One server's try at one file. */
struct attempt {
    const struct downloader *downloader;
    const struct artifact *artifact;
    const char *headers;
    struct debuginfod_server *server;
    struct cache_draft draft;
    uint64_t bytes;
    uint64_t paced_bytes; /* it had this many at `paced_ns` */
    uint64_t paced_ns;
    bool is_our_fault;
};

enum outcome {
    SERVER_LACKS_IT,
    SERVER_FAILED,
    IS_SETTLED, /* no other server could do better */
};

char *artifact_describe(const struct artifact *artifact)
{
    static const char *const KINDS[] = {"the debug file of", "the binary", "the source file"};

    return xasprintf("%s %s", KINDS[artifact->kind], path_basename(artifact->name));
}

/* A trickle is as bad as silence. */
static struct error *check_pace(struct attempt *attempt)
{
    int timeout_s = attempt->downloader->settings->timeout_s;
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (attempt->bytes - attempt->paced_bytes >= LEAST_BYTES_PER_TIMEOUT) {
        attempt->paced_bytes = attempt->bytes;
        attempt->paced_ns = now;
    }
    if (now - attempt->paced_ns > (uint64_t)timeout_s * NS_PER_SECOND)
        return error_numbered(ETIMEDOUT, error_new("under 100 KB came in %d s", timeout_s));
    return NULL;
}

static struct error *take_bytes(void *context, const void *data, size_t size, uint64_t total)
{
    struct attempt *attempt = context;
    const struct downloader *downloader = attempt->downloader;

    attempt->is_our_fault = !fd_write_all(attempt->draft.fd, data, size);
    if (attempt->is_our_fault)
        return error_system(errno, "cannot write to %s", downloader->cache->path);
    attempt->bytes += size;
    downloader->progress(downloader->context, attempt->server->url, attempt->bytes, total);
    return attempt->bytes == total ? NULL : check_pace(attempt);
}

static char *url_of(const struct attempt *attempt)
{
    const struct artifact *artifact = attempt->artifact;
    SCOPED_BUFFER(url);

    buffer_printf(&url, "%s/buildid/%s/%s", attempt->server->url, artifact->build_id,
                  artifact_kind_name(artifact->kind));
    if (artifact->kind == ARTIFACT_SOURCE)
        buffer_append_url_text(&url, artifact->name);
    return buffer_take_string(&url);
}

static struct error *transfer(struct attempt *attempt)
{
    const struct downloader *downloader = attempt->downloader;
    const struct debuginfod_settings *settings = downloader->settings;
    SCOPED_FREE char *url = url_of(attempt);
    struct http_call call = {
        .target = {url, NULL, settings->size_limit, downloader->cancel_fd},
        .method = "GET",
        .headers = attempt->headers,
        .silence_seconds = settings->timeout_s,
        .total_seconds = settings->total_s,
    };

    attempt->is_our_fault = true;
    TRY(cache_draft_open(downloader->cache, &attempt->draft));
    attempt->is_our_fault = false;
    if (attempt->server->obstacle)
        return error_new("%s", attempt->server->obstacle);
    attempt->paced_ns = clock_now(CLOCK_MONOTONIC);
    downloader->progress(downloader->context, attempt->server->url, 0, 0);
    TRY(http_stream(&call, &(struct http_sink){take_bytes, attempt}));
    if (!artifact_is_in(attempt->artifact, attempt->draft.fd))
        return error_numbered(EPROTO, error_new("what came is damaged, or of another build"));
    attempt->is_our_fault = true;
    return cache_draft_publish(&attempt->draft, attempt->artifact);
}

static const char *limit_behind(const struct error *error)
{
    if (error->number == ETIMEDOUT)
        return " (DEBUGINFOD_TIMEOUT)";
    if (error->number == ETIME)
        return " (DEBUGINFOD_MAXTIME)";
    return error->number == EFBIG ? " (DEBUGINFOD_MAXSIZE)" : "";
}

/* Whether it would cost as much, and bring as little, to ask for the next file. */
static bool is_hopeless(const struct attempt *attempt, const struct error *error)
{
    if (error->number == EFBIG || (error->number == ETIME && attempt->bytes))
        return false;
    return error->number == ETIMEDOUT || (!attempt->bytes && error->number != EPROTO) ||
           ++attempt->server->failures >= TOLERATED_FAILURES;
}

static void shun(struct debuginfod_server *server)
{
    server->shunned_until_ns = clock_now(CLOCK_MONOTONIC) + NS_PER_SECOND * 60 * RETRY_MINUTES;
}

/* Takes the error, which would come again with every server and file. */
static void give_up(const struct downloader *downloader, struct error *error)
{
    VECTOR_EACH (server, &downloader->settings->servers)
        shun(server);
    downloader->problem(downloader->context, error_context(error, "debuginfod is not used"));
}

static void report_failure(const struct attempt *attempt, const struct error *cause)
{
    SCOPED_FREE char *what = artifact_describe(attempt->artifact);
    bool is_shunned = is_hopeless(attempt, cause);

    if (is_shunned)
        shun(attempt->server);
    attempt->downloader->problem(
        attempt->downloader->context,
        error_new("cannot download %s from %s: %s%s%s", what, attempt->server->url, cause->message,
                  limit_behind(cause), is_shunned ? "; leaving that server out" : ""));
}

static enum outcome try_server(struct attempt *attempt)
{
    struct error *error = transfer(attempt);
    int number = error ? error->number : 0;
    enum outcome outcome = IS_SETTLED;

    cache_draft_close(&attempt->draft);
    if (error && attempt->is_our_fault) {
        give_up(attempt->downloader, TAKE(error));
    } else if (!error || number == ENOENT) {
        attempt->server->failures = 0;
        outcome = error ? SERVER_LACKS_IT : IS_SETTLED;
    } else if (number != ECANCELED) {
        report_failure(attempt, error);
        outcome = number == EFBIG ? IS_SETTLED : SERVER_FAILED;
    }
    error_free(error);
    return outcome;
}

static void note_missing(const struct downloader *downloader, const struct artifact *artifact)
{
    CLEANUP(cache_draft_close) struct cache_draft draft;

    if (!failed(cache_draft_open(downloader->cache, &draft)))
        error_free(cache_draft_publish(&draft, artifact));
}

void download_artifact(const struct downloader *downloader, const struct artifact *artifact)
{
    SCOPED_FREE char *headers = NULL;
    bool do_all_lack_it = true;

    VECTOR_EACH (server, &downloader->settings->servers) {
        enum outcome outcome = SERVER_FAILED;

        if (clock_now(CLOCK_MONOTONIC) >= server->shunned_until_ns) {
            struct error *error =
                headers ? NULL : debuginfod_read_headers(downloader->settings, &headers);

            if (error)
                give_up(downloader, error);
            else
                outcome =
                    try_server(&(struct attempt){downloader, artifact, headers, .server = server});
        }
        if (outcome == IS_SETTLED)
            return;
        do_all_lack_it &= outcome == SERVER_LACKS_IT;
    }
    if (do_all_lack_it)
        note_missing(downloader, artifact);
}
