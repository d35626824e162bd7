/* Sends the batches of a made-up fleet to ClickHouse through the real writer. The same options give
 * the same batches, with the same ids, so a second run is a resend. */
#include "base/clock.h"
#include "base/map.h"
#include "fleet/clickhouse/client.h"
#include "fleet/clickhouse/writer.h"
#include "made_up_programs.h"
#include "stack_text.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>

static const char USAGE[] =
    "usage: simulated_fleet --to URL [OPTION]...\n"
    "  --hosts N       host-0000 and on (4). Each runs one service in one version.\n"
    "  --services N    checkout, search, cart and so on (2)\n"
    "  --versions N    1.0, 1.1 and so on (2)\n"
    "  --start S       Unix time of the first batches (so that they end at the last full hour)\n"
    "  --hours N       how long they run (1), or --batches N from each host\n"
    "  --interval S    between batches (60)\n"
    "  --samples N     in each batch (200)\n"
    "  --stacks N      of each service, picked by Zipf's law (100)\n"
    "  --rate HZ       of sampling (19)\n"
    "  --lost N        in each host's first batch (0)\n"
    "  --label N=V     one more label on everything\n"
    "  --seed N        other samples, batch ids and kernel addresses (1)\n"
    "  --group N       batches in one insert (100; push sends 1)\n"
    "  --sent-at S     the writer's clock (each batch's own time)\n"
    "  --log FILE      time, host, service, version, exe, samples and stack of every count\n"
    "  --step          print a line after each round of batches, and wait for one\n"
    "Without --to, nothing is sent. The labels are host, service, version, exe, container and "
    "unit.\n"
    "In checkout, compile_pattern takes 1% in version 1.0, and 20% later.\n"
    "Prints the totals as JSON, with those of each service and version under \"builds\".\n";

#define REGRESSION "compile_pattern"

static const char *const SERVICES[] = {"checkout", "search",  "cart",    "payments",
                                       "catalog",  "gateway", "ranking", "mailer"};
/* What every host runs beside its service, with its share of a hundred samples. */
static const struct {
    const char *name;
    unsigned share;
} DAEMONS[] = {{"proxy", 10}, {"log-shipper", 3}, {"node-metrics", 2}};

enum {
    PROGRAM_COUNT = 1 + COUNT_OF(DAEMONS)
};

/* One version of one service. Its batches borrow its profile, and its hosts share a writer. */
struct build {
    const char *service;
    const char *version;
    unsigned regression_share;
    struct profile profile;
    struct program programs[PROGRAM_COUNT];
    struct clickhouse_writer *writer;
    VECTOR(struct batch) pending;
    uint64_t samples;
    uint64_t regression_samples;
};

struct host {
    const char *name;
    struct build *build;
    struct batch labelled; /* has only its labels */
};

struct fleet {
    uint64_t host_count, service_count, version_count, start_s, hours, batch_count, interval_s,
        batch_samples, stack_count, rate, lost, seed, group, sent_at_s;
    const char *url;
    const char *log_path;
    bool steps;
    VECTOR(struct label) labels;

    struct arena texts;
    struct endpoint *endpoint;
    FILE *log;
    VECTOR(struct build) builds;
    VECTOR(struct host) hosts;
    uint64_t counts_sent;
};

static void make_build(struct fleet *fleet, struct build *build, size_t service, size_t version)
{
    build->service = service < COUNT_OF(SERVICES)
                         ? SERVICES[service]
                         : arena_printf(&fleet->texts, "service-%zu", service);
    build->version = arena_printf(&fleet->texts, "1.%zu", version);
    if (service == 0)
        build->regression_share = version ? 20 : 1;
    profile_init(&build->profile);
    for (size_t i = 0; i < PROGRAM_COUNT; i++) {
        struct program_recipe recipe = {
            .name = i ? DAEMONS[i - 1].name : build->service,
            .build = i ? 0 : version,
            .stack_count = i ? fleet->stack_count / 4 + 1 : fleet->stack_count,
            .kernel_base = 0xffffffff81000000 + (fleet->seed % 256 << 21),
            .hot_function = i ? NULL : REGRESSION,
        };

        program_make(&build->programs[i], &recipe, &build->profile);
    }
}

static void label_host(struct fleet *fleet, struct host *host, struct series *series)
{
    struct batch *batch = &host->labelled;

    batch_set_label(batch, series, (struct label){LABEL_HOST, host->name});
    batch_set_label(batch, series, (struct label){"service", host->build->service});
    batch_set_label(batch, series, (struct label){"version", host->build->version});
    VECTOR_EACH (label, &fleet->labels)
        batch_set_label(batch, series, *label);
}

static void make_host(struct fleet *fleet, struct host *host, size_t number)
{
    struct batch *batch = &host->labelled;

    host->name = arena_printf(&fleet->texts, "host-%04zu", number);
    host->build = &fleet->builds.items[number % fleet->builds.count];
    batch_init(batch);
    label_host(fleet, host, &batch->host);
    VECTOR_RESIZE(&batch->series, PROGRAM_COUNT);
    for (size_t i = 0; i < PROGRAM_COUNT; i++) {
        const char *name = i ? DAEMONS[i - 1].name : host->build->service;
        struct label place = {LABEL_UNIT, arena_printf(&fleet->texts, "%s.service", name)};

        if (i == 0)
            place = (struct label){LABEL_CONTAINER, arena_printf(&fleet->texts, "%012" PRIx64,
                                                                 hash_combine(1, number) >> 16)};
        label_host(fleet, host, &batch->series.items[i]);
        batch_set_label(batch, &batch->series.items[i], (struct label){LABEL_EXECUTABLE, name});
        batch_set_label(batch, &batch->series.items[i], place);
    }
}

static struct error *make_fleet(struct fleet *fleet)
{
    struct endpoint_options options = {.url = fleet->url, .cancel_fd = -1};

    if (fleet->url)
        TRY(endpoint_open(&options, CLICKHOUSE_PORT, CLICKHOUSE_TLS_PORT, &fleet->endpoint));
    if (fleet->log_path && !(fleet->log = fopen(fleet->log_path, "we")))
        return error_system(errno, "cannot write %s", fleet->log_path);
    VECTOR_RESIZE(&fleet->builds, fleet->service_count * fleet->version_count);
    for (size_t i = 0; i < fleet->builds.count; i++) {
        make_build(fleet, &fleet->builds.items[i], i % fleet->service_count,
                   i / fleet->service_count);
        if (fleet->url)
            TRY(clickhouse_writer_open(fleet->endpoint, &fleet->builds.items[i].writer));
    }
    VECTOR_RESIZE(&fleet->hosts, fleet->host_count);
    for (size_t i = 0; i < fleet->hosts.count; i++)
        make_host(fleet, &fleet->hosts.items[i], i);
    return NULL;
}

static uint32_t pick_program(uint64_t *random)
{
    uint64_t pick = next_random(random) % 100;

    for (uint32_t i = 0; i < COUNT_OF(DAEMONS); pick -= DAEMONS[i++].share)
        if (pick < DAEMONS[i].share)
            return i + 1;
    return 0;
}

static struct batch_count pick_sample(struct build *build, uint64_t *random)
{
    uint32_t series = pick_program(random);
    const struct program *program = &build->programs[series];
    size_t ordinary = program->stacks.count - (series == 0);
    double uniform = (double)(next_random(random) >> 11) * 0x1p-53;
    size_t rank = (size_t)pow((double)ordinary + 1, uniform) - 1;

    if (series == 0 && next_random(random) % 100 < build->regression_share) {
        rank = ordinary;
        build->regression_samples++;
    }
    build->samples++;
    return (struct batch_count){series, program->stacks.items[rank].thread_name,
                                program->stacks.items[rank].stack, 0};
}

static void log_batch(FILE *log, const struct host *host, const struct batch *batch)
{
    VECTOR_EACH (count, &batch->counts) {
        SCOPED_BUFFER(stack);

        append_stack_text(&stack, &batch->profile, count->stack);
        fprintf(log, "%" PRIu64 "\t%s\t%s\t%s\t%s\t%" PRIu64 "\t%s%s\n",
                batch->profile.started_unix_ns / NS_PER_SECOND, host->name, host->build->service,
                host->build->version,
                series_label(&batch->series.items[count->series], LABEL_EXECUTABLE), count->samples,
                profile_text(&batch->profile, count->thread_name), buffer_string(&stack));
    }
}

static void add_batch(struct fleet *fleet, struct host *host, uint64_t round)
{
    uint64_t time_s = fleet->start_s + round * fleet->interval_s;
    uint64_t random = hash_combine(hash_bytes(host->name, strlen(host->name), fleet->seed), time_s);
    uint64_t id[] = {next_random(&random), next_random(&random)};
    struct batch batch = host->labelled;
    SCOPED_MAP(places);

    memcpy(batch.id, id, sizeof(batch.id));
    batch.period_ns = NS_PER_SECOND / fleet->rate;
    batch.lost = round ? 0 : fleet->lost;
    batch.profile = host->build->profile;
    batch.profile.started_unix_ns = time_s * NS_PER_SECOND;
    batch.profile.duration_ns = fleet->interval_s * NS_PER_SECOND;
    for (uint64_t i = 0; i < fleet->batch_samples; i++) {
        struct batch_count count = pick_sample(host->build, &random);
        struct map_entry *place =
            map_insert(&places, (uint64_t)count.thread_name << 34 | (uint64_t)count.series << 32 |
                                    count.stack);

        if (!place->number) {
            VECTOR_PUSH(&batch.counts, count);
            place->number = batch.counts.count;
        }
        batch.counts.items[place->number - 1].samples++;
    }
    fleet->counts_sent += batch.counts.count;
    if (fleet->log)
        log_batch(fleet->log, host, &batch);
    VECTOR_PUSH(&host->build->pending, batch);
}

static struct error *flush(const struct fleet *fleet, struct build *build)
{
    if (build->writer && build->pending.count)
        TRY(clickhouse_writer_send(build->writer, build->pending.items, build->pending.count,
                                   fleet->sent_at_s));
    VECTOR_EACH (batch, &build->pending)
        VECTOR_FREE(&batch->counts);
    build->pending.count = 0;
    return NULL;
}

static struct error *flush_all(struct fleet *fleet)
{
    VECTOR_EACH (build, &fleet->builds)
        TRY(flush(fleet, build));
    return NULL;
}

static struct error *send_round(struct fleet *fleet, uint64_t round)
{
    VECTOR_EACH (host, &fleet->hosts) {
        add_batch(fleet, host, round);
        if (host->build->pending.count >= fleet->group)
            TRY(flush(fleet, host->build));
    }
    if (!fleet->steps)
        return NULL;
    TRY(flush_all(fleet));
    puts("sent");
    fflush(stdout);
    for (int byte = 0; byte != '\n' && byte != EOF;)
        byte = getchar();
    return NULL;
}

static void print_totals(const struct fleet *fleet)
{
    json_t *builds = json_array();
    json_int_t batches = (json_int_t)fleet->batch_count * (json_int_t)fleet->host_count;
    uint64_t end_s = fleet->start_s + fleet->batch_count * fleet->interval_s;

    VECTOR_EACH (build, &fleet->builds)
        json_array_append_new(builds, json_pack("{ss ss sI sI}", "service", build->service,
                                                "version", build->version, "samples",
                                                (json_int_t)build->samples, "regression_samples",
                                                (json_int_t)build->regression_samples));

    json_auto_t *totals = json_pack(
        "{sI sI sI sI sI sI sI ss so}", "from", (json_int_t)fleet->start_s, "to", (json_int_t)end_s,
        "batches", batches, "samples", batches * (json_int_t)fleet->batch_samples, "counts",
        (json_int_t)fleet->counts_sent, "lost",
        (json_int_t)fleet->lost * (json_int_t)fleet->host_count, "period_ns",
        (json_int_t)(NS_PER_SECOND / fleet->rate), "regression", REGRESSION, "builds", builds);

    json_dumpf(totals, stdout, 0);
    putchar('\n');
}

static struct error *run(struct fleet *fleet)
{
    uint64_t this_hour_s = clock_now(CLOCK_REALTIME) / NS_PER_SECOND / 3600 * 3600;

    fleet->batch_count = fleet->batch_count ?: fleet->hours * 3600 / fleet->interval_s;
    fleet->start_s = fleet->start_s ?: this_hour_s - fleet->batch_count * fleet->interval_s;
    TRY(make_fleet(fleet));
    for (uint64_t round = 0; round < fleet->batch_count; round++)
        TRY(send_round(fleet, round));
    TRY(flush_all(fleet));
    if (fleet->log && fclose(fleet->log) != 0)
        return error_system(errno, "cannot write %s", fleet->log_path);
    print_totals(fleet);
    return NULL;
}

static bool take_option(struct fleet *fleet, const char *name, char *value)
{
    const struct {
        const char *name;
        uint64_t *number;
    } numbers[] = {
        {"--hosts", &fleet->host_count},
        {"--services", &fleet->service_count},
        {"--versions", &fleet->version_count},
        {"--start", &fleet->start_s},
        {"--hours", &fleet->hours},
        {"--batches", &fleet->batch_count},
        {"--interval", &fleet->interval_s},
        {"--samples", &fleet->batch_samples},
        {"--stacks", &fleet->stack_count},
        {"--rate", &fleet->rate},
        {"--lost", &fleet->lost},
        {"--seed", &fleet->seed},
        {"--group", &fleet->group},
        {"--sent-at", &fleet->sent_at_s},
    };

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (strcmp(name, numbers[i].name) == 0) {
            *numbers[i].number = strtoull(value, &value, 10);
            return !*value;
        }
    }
    if (strcmp(name, "--label") == 0) {
        const char *label = strsep(&value, "=");

        VECTOR_PUSH(&fleet->labels, (struct label){label, value});
        return value;
    }
    if (strcmp(name, "--to") == 0)
        fleet->url = value;
    else if (strcmp(name, "--log") == 0)
        fleet->log_path = value;
    else
        return false;
    return true;
}

static bool read_options(struct fleet *fleet, char **words)
{
    for (; *words; words++) {
        if (strcmp(*words, "--step") == 0)
            fleet->steps = true;
        else if (words[1] && take_option(fleet, words[0], words[1]))
            words++;
        else
            return false;
    }
    return fleet->service_count && fleet->version_count && fleet->interval_s && fleet->rate &&
           fleet->stack_count;
}

int main(int argc, char **argv)
{
    /* Static, as it is left to the end of the process to free. */
    static struct fleet fleet = {.host_count = 4,
                                 .service_count = 2,
                                 .version_count = 2,
                                 .hours = 1,
                                 .interval_s = 60,
                                 .batch_samples = 200,
                                 .stack_count = 100,
                                 .rate = 19,
                                 .seed = 1,
                                 .group = 100};

    if (argc < 2 || !read_options(&fleet, argv + 1)) {
        fputs(USAGE, stderr);
        return 2;
    }

    struct error *error = run(&fleet);

    if (error)
        fprintf(stderr, "%s\n%s\n", error->message, error->hint ?: "");
    return failed(error);
}
