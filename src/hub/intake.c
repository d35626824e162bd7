#include "hub/intake.h"

#include "base/clock.h"
#include "format/json_values.h"
#include "format/wording.h"
#include "hub/archive.h"
#include "hub/metadata.h"
#include "hub/recordings.h"
#include "import/session_folder.h"
#include "profile/recording_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

static const uint64_t ANNOUNCE_INTERVAL_NS = 400 * NS_PER_MS;
static const uint64_t COMMIT_INTERVAL_NS = NS_PER_SECOND;
static const uint64_t RETRY_INTERVAL_NS = 3 * NS_PER_SECOND;
/* How far the agent's numbers are ahead of the samples that we have. As a property it is committed
 * together with them. */
static const char GAP_PROPERTY[] = "missed_samples";

enum {
    ROW_LIMIT = 50 * 1000 * 1000,
    TEXT_SIZE_LIMIT = 512 << 20,
    COMMIT_SAMPLE_COUNT = 1 << 16,
};

struct intake {
    struct hub *hub;
    struct device *device;
    struct open_recording *recording;
    struct profile *profile;
    char *folder;
    json_t *metadata;
    struct health_summary health;

    struct recording_writer *writer; /* NULL at first, and after a failure */
    uint64_t received;
    uint64_t stored;
    uint64_t gap;
    bool has_disk_error;
    bool has_ended;

    bool has_news;
    bool has_changes;
    uint64_t announce_ns; /* not before */
    uint64_t commit_ns;
};

static void announce(struct intake *intake)
{
    struct open_recording *recording = intake->recording;
    json_t *health = health_summary_value(&intake->health);

    dataset_lock(recording->dataset);
    metadata_describe(intake->metadata, recording->dataset);
    dataset_unlock(recording->dataset);
    if (health)
        set_member(intake->metadata, "metrics_summary", health);

    json_auto_t *copy = json_copy(intake->metadata);

    pthread_mutex_lock(&intake->hub->lock);
    replace_json(&recording->metadata, json_incref(copy));
    recording->samples = (uint64_t)member_integer(copy, "total_samples");
    pthread_mutex_unlock(&intake->hub->lock);
    if (intake->has_news)
        device_set_metadata(intake->hub, intake->device, copy);
    if (intake->has_news && recording->samples > 0)
        intake->announce_ns = clock_now(CLOCK_MONOTONIC) + ANNOUNCE_INTERVAL_NS;
    intake->has_news = false;
}

static struct error *write_again(void *context, const struct sample *samples, size_t count)
{
    struct intake *intake = context;

    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&intake->profile->new_samples, samples[i]);
    if (intake->profile->new_samples.count < COMMIT_SAMPLE_COUNT)
        return NULL;
    return recording_writer_commit(intake->writer, intake->profile);
}

/* Writes all that is in memory to a new file, which takes the place of any older one when whole. */
static struct error *start_file(struct intake *intake)
{
    SCOPED_FREE char *path = xasprintf("%s/" SESSION_PROFILE_NAME, intake->folder);
    struct recording_options options = {
        .path = path, .owner = (uid_t)-1, .only_when_finished = true};

    intake->profile->new_samples.count = intake->profile->newly_named.count = 0;
    if (mkdir(intake->folder, 0700) != 0 && errno != EEXIST)
        return error_system(errno, "cannot make %s", intake->folder);
    TRY(recording_writer_open(&options, &intake->writer));
    TRY(dataset_read(intake->recording->dataset, ALL_TIME, write_again, intake));
    TRY(recording_writer_commit(intake->writer, intake->profile));
    VECTOR_FREE(&intake->profile->new_samples);
    return recording_writer_publish(intake->writer);
}

static struct error *write_profile(struct intake *intake)
{
    uint64_t size;

    if (!intake->writer)
        TRY(start_file(intake));
    else if (!intake->has_ended)
        TRY(recording_writer_commit(intake->writer, intake->profile));
    return intake->has_ended ? recording_writer_finish(intake->writer, intake->profile, &size)
                             : NULL;
}

static void report_disk(struct intake *intake, struct error *error)
{
    SCOPED_FREE char *line =
        error ? hub_error_line(error_hint(error_context(error, "the capture is not being saved"),
                                          "free some space, or use another --sessions-dir"))
              : NULL;

    if (intake->has_disk_error != (error != NULL))
        hub_log(intake->hub, "%s: %s", intake->device->id,
                line ? line : "the capture is being saved again");
    intake->has_disk_error = error != NULL;
    device_set_disk_error(intake->hub, intake->device, line);
    error_free(error);
}

/* After a failure the capture goes on in memory, and the agent, which is told nothing, holds on to
 * its samples. */
static bool commit(struct intake *intake)
{
    dataset_lock(intake->recording->dataset);

    struct error *error = write_profile(intake);

    dataset_unlock(intake->recording->dataset);
    if (error)
        recording_writer_close(TAKE(intake->writer));
    set_member(intake->metadata, "complete", json_boolean(intake->has_ended && !error));
    announce(intake);
    if (!error)
        error = archive_write_metadata(intake->folder, intake->metadata);

    bool is_stored = !error && recording_writer_is_flushed(intake->writer);

    if (is_stored)
        intake->stored = intake->received;
    intake->has_changes = !is_stored;
    intake->commit_ns =
        clock_now(CLOCK_MONOTONIC) + (error ? RETRY_INTERVAL_NS : COMMIT_INTERVAL_NS);
    report_disk(intake, error);
    return is_stored;
}

static void add_latest_health(struct intake *intake)
{
    json_auto_t *latest = health_history_select(
        intake->device->health, (struct health_query){.type = "system", .end = 1e18, .limit = 1});
    CLEANUP(health_frame_deinit) struct health_frame frame;

    if (health_frame_init(&frame, json_array_get(json_object_get(latest, "system"), 0)))
        intake_add_health(intake, &frame);
}

static void begin(struct intake *intake, const char *key, const char *target)
{
    const struct device *device = intake->device;
    SCOPED_FREE char *id = archive_new_id(device->name, key);
    SCOPED_FREE char *name =
        target ? xasprintf("%.200s on %s", target, device->name) : xstrdup(device->name);

    intake->metadata = metadata_new(id, device->address ? device->address : device->id, name);
    set_member(intake->metadata, "key", json_string(key));
    json_object_set(intake->metadata, "platform", json_object_get(device->hello, "platform"));
    if (target)
        set_member(intake->metadata, "target", text_value(target));

    struct dataset *dataset = dataset_new();

    dataset_profile(dataset)->started_unix_ns = clock_now(CLOCK_REALTIME);
    intake->recording = recordings_add(intake->hub, intake->metadata, dataset);
    intake->folder = xasprintf("%s/%s", intake->hub->folder, id);
    dataset_release(dataset);
}

static void recall_progress(struct intake *intake)
{
    struct dataset *dataset = intake->recording->dataset;

    health_summary_add_files(&intake->health, intake->folder);
    dataset_lock(dataset);

    const char *gap = property_value(dataset_profile(dataset), GAP_PROPERTY);

    intake->gap = gap ? strtoull(gap, NULL, 10) : 0;
    intake->received = dataset_sample_count(dataset) + intake->gap;
    dataset_unlock(dataset);
}

static bool carry_on(struct intake *intake, json_t *earlier)
{
    const char *id = member_text(earlier, "session_id");
    struct error *error = recordings_open(intake->hub, id, &intake->recording);

    if (error) {
        hub_log(intake->hub, "%s: its capture goes on in a new recording: %s", intake->device->id,
                error->message);
        error_free(error);
        return false;
    }
    intake->metadata = json_copy(earlier);
    intake->folder = xasprintf("%s/%s", intake->hub->folder, id);
    recall_progress(intake);
    return true;
}

/* The device knows of one that a full disk kept out of the archive. */
static json_t *find_earlier(struct hub *hub, const struct device *device, const char *key)
{
    json_t *stored = archive_find(hub->folder, key);
    HOLD_MUTEX(&hub->lock);

    if (stored || !member_is(device->metadata, "key", key) ||
        json_is_true(json_object_get(device->metadata, "complete")))
        return stored;
    return json_incref(device->metadata);
}

struct intake *intake_open(struct hub *hub, struct device *device, const char *key,
                           const char *target)
{
    json_auto_t *earlier = find_earlier(hub, device, key);

    if (json_is_true(json_object_get(earlier, "complete")))
        return NULL;

    struct intake *intake = xmalloc(sizeof(*intake));

    *intake = (struct intake){.hub = hub, .device = device, .has_news = true};

    bool is_new = !earlier || !carry_on(intake, earlier);

    if (is_new)
        begin(intake, key, target);
    intake->profile = dataset_profile(intake->recording->dataset);
    set_member(intake->metadata, "device", json_string(device->id));
    recordings_set_live(hub, intake->recording, true);
    commit(intake);
    if (is_new)
        add_latest_health(intake);
    return intake;
}

void intake_end(struct intake *intake)
{
    /* So that the file has its names wherever it is taken. */
    recordings_name(intake->hub, intake->recording);
    intake->has_ended = intake->has_news = intake->has_changes = true;
    intake->commit_ns = 0;
}

bool intake_has_ended(const struct intake *intake)
{
    return intake->has_ended;
}

void intake_close(struct intake *intake)
{
    if (intake->has_changes)
        commit(intake);
    recording_writer_close(intake->writer);
    dataset_lock(intake->recording->dataset);
    VECTOR_FREE(&intake->profile->new_samples);
    dataset_unlock(intake->recording->dataset);
    recordings_set_live(intake->hub, intake->recording, false);
    recordings_release(intake->hub, intake->recording);
    json_decref(intake->metadata);
    free(intake->folder);
    free(intake);
}

static struct error *check_size(const struct profile *profile)
{
    size_t rows = profile->stacks.count + profile->frames.count + profile->locations.count +
                  profile->functions.count + profile->objects.count + profile->threads.count;

    if (rows <= ROW_LIMIT && profile->strings.arena.size <= TEXT_SIZE_LIMIT)
        return NULL;
    return error_new("it is over the limit of %d million distinct stacks and frames, or %d MiB of "
                     "names",
                     ROW_LIMIT / 1000000, TEXT_SIZE_LIMIT >> 20);
}

static void note_gap(struct intake *intake)
{
    uint64_t gap = intake->received - dataset_sample_count(intake->recording->dataset);

    if (gap == intake->gap)
        return;

    SCOPED_FREE char *text = xasprintf("%" PRIu64, gap);

    intake->gap = gap;
    profile_set_property(intake->profile, GAP_PROPERTY, text);
}

/* Returns the first of the frames that were named from `start` on, or SIZE_MAX. */
static size_t first_named_frame(const struct profile *profile, size_t start)
{
    size_t first = SIZE_MAX;

    for (size_t i = start; i < profile->newly_named.count; i++)
        if (profile->newly_named.items[i] < first)
            first = profile->newly_named.items[i];
    return first;
}

/* What was read before an error is sound, and is kept. */
static struct error *read_locked(struct intake *intake, batch_reader *read, void *context,
                                 size_t *named_frame)
{
    struct profile *profile = intake->profile;
    size_t samples = profile->new_samples.count;
    size_t names = profile->newly_named.count;
    struct error *error = read(context, profile, &intake->received);
    struct error *refusal = NULL;

    if (profile->new_samples.count > samples)
        refusal = dataset_add(intake->recording->dataset, profile->new_samples.items + samples,
                              profile->new_samples.count - samples);
    *named_frame = first_named_frame(profile, names);
    note_gap(intake);
    if (!intake->writer)
        profile->new_samples.count = profile->newly_named.count = 0;
    if (refusal)
        error_free(TAKE(error));
    if (!error)
        error = refusal ? refusal : check_size(profile);
    if (!error)
        return NULL;
    error = error_context(error, "the capture was ended");
    profile_add_notice(profile, error->message);
    return error;
}

struct error *intake_read(struct intake *intake, batch_reader *read, void *context)
{
    struct open_recording *recording = intake->recording;
    size_t named_frame;

    dataset_lock(recording->dataset);

    struct error *error = read_locked(intake, read, context, &named_frame);

    /* An agent that is catching up can send more in a second than should wait in memory. */
    if (intake->profile->new_samples.count >= COMMIT_SAMPLE_COUNT)
        intake->commit_ns = 0;
    dataset_unlock(recording->dataset);
    intake->has_news = intake->has_changes = true;
    set_member(intake->metadata, "chunks",
               json_integer(member_integer(intake->metadata, "chunks") + 1));

    HOLD_MUTEX(&intake->hub->lock);

    if (named_frame < recording->renamed_frame)
        recording->renamed_frame = named_frame;
    return error;
}

void intake_add_health(struct intake *intake, const struct health_frame *frame)
{
    struct error *error = health_files_add(intake->folder, frame);

    health_summary_add(&intake->health, frame->value);
    intake->has_changes = true;
    if (!error)
        return;
    dataset_lock(intake->recording->dataset);
    profile_add_noticef(intake->profile, "some of the device's health is not recorded: %s",
                        error->message);
    dataset_unlock(intake->recording->dataset);
    error_free(error);
}

uint64_t intake_due_ns(const struct intake *intake)
{
    uint64_t due_ns = intake && intake->has_changes ? intake->commit_ns : UINT64_MAX;

    return intake && intake->has_news && intake->announce_ns < due_ns ? intake->announce_ns
                                                                      : due_ns;
}

bool intake_work(struct intake *intake)
{
    uint64_t now_ns = clock_now(CLOCK_MONOTONIC);

    if (intake->has_changes && now_ns >= intake->commit_ns)
        return commit(intake);
    if (intake->has_news && now_ns >= intake->announce_ns)
        announce(intake);
    return false;
}

uint64_t intake_stored(const struct intake *intake)
{
    return intake->stored;
}
