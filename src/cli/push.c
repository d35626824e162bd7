/* `hotline push`: its options, checked and turned into a plan. */
#include "fleet/push/push.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/downloads.h"
#include "cli/sampling_options.h"

#include <malloc.h>
#include <sys/utsname.h>

#define DEFAULT_SPOOL "/var/lib/hotline-push"

enum {
    OWN_LABEL_COUNT = 3,
    LABEL_LENGTH_LIMIT = 256,
};

static const uint64_t LONGEST_INTERVAL_NS = 3600 * NS_PER_SECOND;
static const uint64_t SMALLEST_SPOOL = 16 * KIB;

struct push_settings {
    const char *url;
    const char *credentials_file;
    const char *authorities;
    struct string_list labels;
    uint64_t interval_ns;
    uint64_t duration_ns;
    const char *spool;
    uint64_t spool_limit;
    bool adopts_spool;
    uint64_t frequency;
    int sampler;
    struct string_list debug_dirs;
    int lines;
    bool native_only;
    bool spares_jvms;
};

static const char *const LINES_NAMES[] = {"own", "all", "none", NULL};
static const enum naming LINES_NAMINGS[] = {NAMING_BEFORE_OWN_LINES, NAMING_BEFORE_LINES,
                                            NAMING_WITHOUT_LINES};

#define FIELD(name) .field = offsetof(struct push_settings, name)

static const struct option_spec OPTIONS[] = {
    {"to", 0, OPTION_TEXT, FIELD(url), .value_name = "URL",
     .help = "The store (HOTLINE_TO): SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH], where SCHEME is "
             "clickhouse, pyroscope or otlp, with +https after it for TLS"},
    {"credentials-file", 0, OPTION_TEXT, FIELD(credentials_file), .value_name = "FILE",
     .help = "Holds USER:PASSWORD, or a bearer token"},
    {"ca-cert", 0, OPTION_TEXT, FIELD(authorities), .value_name = "FILE",
     .help = "Trust these certificates, in place of the system's"},
    {"label", 0, OPTION_LIST, FIELD(labels), .value_name = "NAME=VALUE",
     .help = "Add to host, exe, container and unit, or replace host; may repeat"},
    {"interval", 0, OPTION_SECONDS, FIELD(interval_ns), .value_name = "SECONDS",
     .help = "The time that each batch covers (10)"},
    {"duration", 'd', OPTION_SECONDS, FIELD(duration_ns), .value_name = "SECONDS",
     .help = "Stop after this long, and fail if batches are left unsent"},
    {"spool", 0, OPTION_TEXT, FIELD(spool), .value_name = "DIR",
     .help = "Where batches wait to be sent (" DEFAULT_SPOOL ")"},
    {"spool-limit", 0, OPTION_SIZE, FIELD(spool_limit), .value_name = "SIZE",
     .help = "Beyond this the oldest batches are dropped, and counted (256M)"},
    {"adopt-spool", 0, OPTION_FLAG, FIELD(adopts_spool),
     .help = "Also send batches that were spooled for another URL"},
    {"frequency", 'F', OPTION_NUMBER, FIELD(frequency), .value_name = "HZ", .maximum = 100000,
     .help = "Samples for each second of running (19)"},
    {"sampler", 0, OPTION_CHOICE, FIELD(sampler), SAMPLER_OPTION},
    {"native-only", 0, OPTION_FLAG, FIELD(native_only), NATIVE_ONLY_OPTION},
    {"lines", 0, OPTION_CHOICE, FIELD(lines), .choices = LINES_NAMES,
     .help = "Whose DWARF to read, for lines and inlined functions: only what programs hold "
             "themselves, uncompressed (own); that of debug files too, at a higher cost; or none"},
    {"debug-dir", 0, OPTION_LIST, FIELD(debug_dirs), DEBUG_DIR_OPTION},
    {"no-jvm-attach", 0, OPTION_FLAG, FIELD(spares_jvms), NO_JVM_ATTACH_OPTION},
    {0},
};

/* Every user may read a process's arguments, so this shortens the time for which they tell. */
static void blank_credentials(char *url)
{
    char *start = strstr(url, "://");
    const char *end = strrchr(url, '@');

    for (char *at = start ? start + strlen("://") : url; end && at < end; at++)
        *at = '*';
}

static struct error *check_usage(const struct push_settings *settings, char **operands)
{
    /* It is not shown, as it may well be the URL. */
    if (*operands)
        return error_hint(error_usage("push takes only options"), "--to URL, to name the store");
    if (settings->interval_ns < NS_PER_SECOND || settings->interval_ns > LONGEST_INTERVAL_NS)
        return error_usage("--interval takes a time from 1s to 1h");
    if (settings->spool_limit < SMALLEST_SPOOL)
        return error_usage("--spool-limit takes 16K or more");
    if (!*settings->spool)
        return error_usage("--spool takes a folder, and its name is empty");
    return check_debug_dirs(&settings->debug_dirs);
}

static bool is_printable(const char *text)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);
    return strcmp(buffer_string(&printable), text) == 0;
}

static struct error *add_label(struct batch *batch, const char *option)
{
    const char *equals = strchr(option, '=');
    SCOPED_FREE char *name = xasprintf("%.*s", equals ? (int)(equals - option) : 0, option);

    if (!equals || !label_name_is_valid(name) || text_starts_with(name, "__") ||
        strlen(name) > LABEL_LENGTH_LIMIT)
        return error_hint(
            error_usage("--label takes NAME=VALUE, with a name of letters, digits and "
                        "_ that starts with neither a digit nor __"),
            "--label region=eu-west");
    if (strcmp(name, LABEL_EXECUTABLE) == 0 || strcmp(name, LABEL_CONTAINER) == 0 ||
        strcmp(name, LABEL_UNIT) == 0)
        return error_hint(error_usage("hotline sets the label %s itself, for each process", name),
                          "another name");
    if (series_label(&batch->host, name))
        return error_usage("--label %s is given twice", name);
    if (!equals[1] || strlen(equals + 1) > LABEL_LENGTH_LIMIT || !is_printable(equals + 1))
        return error_usage("--label %s takes a value of 1 to %d bytes of printable UTF-8", name,
                           LABEL_LENGTH_LIMIT);
    batch_set_label(batch, &batch->host, (struct label){name, equals + 1});
    return NULL;
}

/* The batch is only there to hold them. */
static struct error *read_labels(const struct string_list *options, struct batch *batch)
{
    struct utsname host;

    VECTOR_EACH (option, &options->list)
        TRY(add_label(batch, *option));
    if (!series_label(&batch->host, LABEL_HOST)) {
        if (uname(&host) != 0 || !host.nodename[0])
            return error_hint(error_new("this machine has no name"), "--label host=NAME");
        batch_set_label(batch, &batch->host, (struct label){LABEL_HOST, host.nodename});
    }
    if (batch->host.labels.count + OWN_LABEL_COUNT > LABEL_COUNT_LIMIT)
        return error_usage("there may be at most %d labels, with hotline's own four",
                           LABEL_COUNT_LIMIT);
    return NULL;
}

static struct push_plan plan_of(const struct push_settings *settings)
{
    return (struct push_plan){
        .capture = {.request = {.sampler = (enum sampler_choice)settings->sampler,
                                .frequency = settings->frequency,
                                .is_native_only = settings->native_only},
                    .debug_dirs = settings->debug_dirs.list.items,
                    .debug_dir_count = settings->debug_dirs.list.count,
                    .naming = LINES_NAMINGS[settings->lines],
                    .spares_jvms = settings->spares_jvms},
        .endpoint = {.credentials_file = settings->credentials_file,
                     .authorities = settings->authorities},
        .spool = {.path = settings->spool,
                  .limit = settings->spool_limit,
                  .adopts = settings->adopts_spool},
        .interval_ns = settings->interval_ns,
        .duration_ns = settings->duration_ns,
        .log = {console_notice, console_error},
    };
}

static struct error *run_push(const void *options, char **operands, int *status)
{
    const struct push_settings *settings = options;
    const char *given = settings->url ? settings->url : environment_value("HOTLINE_TO", NULL);
    SCOPED_FREE char *url = given ? xstrdup(given) : NULL;
    struct push_plan plan = plan_of(settings);
    CLEANUP(batch_deinit) struct batch labels;
    SCOPED_FD stop_fd = -1;
    SCOPED_DOWNLOADS(downloads, DOWNLOADS_LOGGED);

    (void)status;
    batch_init(&labels);
    if (settings->url)
        blank_credentials((char *)settings->url);
    TRY(check_usage(settings, operands));
    if (!url)
        return error_hint(error_usage("there is no store to push to"),
                          "--to clickhouse://HOST, or the same in HOTLINE_TO");
    TRY(read_labels(&settings->labels, &labels));
#ifdef M_MMAP_THRESHOLD
    /* Left to itself, glibc raises this, and then keeps the megabytes of each outgrown table. */
    mallopt(M_MMAP_THRESHOLD, (int)(128 * KIB));
#endif
    TRY(watch_stop_signals(&(sigset_t){0}, &stop_fd));
    plan.capture.debug_source = debuginfod_source(downloads.client);
    plan.endpoint.url = url;
    plan.labels = &labels.host;
    plan.stop_fd = stop_fd;
    return push_run(&plan);
}

const struct command command_push = {
    .name = "push",
    .synopsis = "--to URL [options]",
    .summary = "Profile the whole system continuously, into a fleet's store",
    .options = OPTIONS,
    .defaults = &(const struct push_settings){.interval_ns = 10 * NS_PER_SECOND,
                                              .spool = DEFAULT_SPOOL,
                                              .spool_limit = 256 * MIB,
                                              .frequency = 19},
    .settings_size = sizeof(struct push_settings),
    .run = run_push,
};
