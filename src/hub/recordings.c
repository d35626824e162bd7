#include "hub/recordings.h"

#include "base/clock.h"
#include "format/json_values.h"
#include "hub/archive.h"
#include "hub/devices.h"
#include "hub/health.h"
#include "hub/metadata.h"
#include "hub/settings.h"
#include "import/session_folder.h"

#include <errno.h>

enum {
    CACHED_RECORDING_LIMIT = 8,
    CACHED_SAMPLE_LIMIT = 10 * 1000 * 1000,
    /* A baseline and what it is compared with stay, whatever their size. */
    ALWAYS_CACHED = 2,
};

static struct open_recording *find_open(const struct hub *hub, const char *id)
{
    VECTOR_EACH (recording, &hub->recordings)
        if (strcmp((*recording)->id, id) == 0)
            return *recording;
    return NULL;
}

/* The list has one of its references. */
static struct open_recording *add_open(struct hub *hub, const char *id)
{
    struct open_recording *recording = xmalloc(sizeof(*recording));

    *recording =
        (struct open_recording){.id = xstrdup(id), .references = 1, .renamed_frame = SIZE_MAX};
    pthread_mutex_init(&recording->work, NULL);
    VECTOR_PUSH(&hub->recordings, recording);
    return recording;
}

static void drop_reference(struct open_recording *recording)
{
    if (--recording->references > 0)
        return;
    dataset_release(recording->dataset);
    json_decref(recording->metadata);
    pthread_mutex_destroy(&recording->work);
    free(recording->id);
    free(recording);
}

static void forget_open(struct hub *hub, struct open_recording *recording)
{
    VECTOR_EACH (place, &hub->recordings) {
        if (*place == recording) {
            *place = hub->recordings.items[--hub->recordings.count];
            drop_reference(recording);
            return;
        }
    }
}

/* NULL while the cache is within its limits. */
static struct open_recording *choose_victim(const struct hub *hub)
{
    struct open_recording *oldest = NULL;
    uint64_t samples = 0;
    size_t count = 0;

    VECTOR_EACH (place, &hub->recordings) {
        if ((*place)->references > 1)
            continue;
        count++;
        samples += (*place)->samples;
        if (!oldest || (*place)->used < oldest->used)
            oldest = *place;
    }
    if (count > CACHED_RECORDING_LIMIT || (count > ALWAYS_CACHED && samples > CACHED_SAMPLE_LIMIT))
        return oldest;
    return NULL;
}

void recordings_release(struct hub *hub, struct open_recording *recording)
{
    HOLD_MUTEX(&hub->lock);

    if (!recording)
        return;
    recording->used = ++hub->ticks;
    drop_reference(recording);
    for (struct open_recording *victim; (victim = choose_victim(hub));)
        forget_open(hub, victim);
}

void recordings_free_all(struct hub *hub)
{
    VECTOR_EACH (recording, &hub->recordings)
        drop_reference(*recording);
    VECTOR_FREE(&hub->recordings);
}

/* All zeros when there is none, as for a session of PerfLens. */
static struct stat look_at_file(const struct hub *hub, const char *id)
{
    SCOPED_FREE char *path = xasprintf("%s/%s/" SESSION_PROFILE_NAME, hub->folder, id);
    struct stat status;

    return stat(path, &status) == 0 ? status : (struct stat){0};
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           timespec_to_ns(a->st_mtim) == timespec_to_ns(b->st_mtim);
}

/* Another process may be writing the file. */
static struct open_recording *take_entry(struct hub *hub, const char *id)
{
    struct stat file = look_at_file(hub, id);
    HOLD_MUTEX(&hub->lock);
    struct open_recording *recording = find_open(hub, id);

    if (recording && recording->references == 1 && !is_same_file(&recording->file, &file))
        forget_open(hub, TAKE(recording));
    if (!recording) {
        recording = add_open(hub, id);
        recording->file = file;
    }
    recording->references++;
    return recording;
}

static struct error *load(struct hub *hub, struct open_recording *recording)
{
    SCOPED_FREE char *path = NULL;

    TRY(archive_path(hub->folder, recording->id, &path));

    json_auto_t *metadata = archive_read_metadata(path);

    if (!metadata)
        return archive_missing(recording->id);
    TRY(settings_open_dataset(hub->settings, path, &recording->dataset));

    uint64_t samples = dataset_sample_count(recording->dataset);
    HOLD_MUTEX(&hub->lock);

    recording->metadata = json_incref(metadata);
    recording->samples = samples;
    return NULL;
}

static bool is_loaded(struct hub *hub, const struct open_recording *recording)
{
    HOLD_MUTEX(&hub->lock);

    return recording->metadata != NULL;
}

static struct error *load_once(struct hub *hub, struct open_recording *recording)
{
    if (is_loaded(hub, recording))
        return NULL;

    HOLD_MUTEX(&recording->work);

    return is_loaded(hub, recording) ? NULL : load(hub, recording);
}

struct error *recordings_open(struct hub *hub, const char *id, struct open_recording **recording)
{
    struct open_recording *entry = take_entry(hub, id);
    struct error *error = load_once(hub, entry);

    if (!error) {
        *recording = entry;
        return NULL;
    }

    HOLD_MUTEX(&hub->lock);

    forget_open(hub, entry);
    drop_reference(entry);
    return error;
}

struct open_recording *recordings_add(struct hub *hub, json_t *metadata, struct dataset *dataset)
{
    HOLD_MUTEX(&hub->lock);
    struct open_recording *recording = add_open(hub, member_text(metadata, "session_id"));

    recording->references++;
    recording->samples = (uint64_t)member_integer(metadata, "total_samples");
    recording->metadata = json_copy(metadata);
    recording->dataset = dataset_retain(dataset);
    return recording;
}

void recordings_set_live(struct hub *hub, struct open_recording *recording, bool is_live)
{
    struct stat file = look_at_file(hub, recording->id);
    HOLD_MUTEX(&hub->lock);

    recording->is_live = is_live;
    recording->file = file;
    hub_note_recordings(hub);
}

static size_t take_renamed_frame(struct hub *hub, struct open_recording *recording)
{
    HOLD_MUTEX(&hub->lock);
    size_t frame = recording->renamed_frame;

    recording->renamed_frame = SIZE_MAX;
    return frame;
}

void recordings_name(struct hub *hub, struct open_recording *recording)
{
    HOLD_MUTEX(&recording->work);
    uint64_t naming;
    struct renamer *renamer = settings_get_renamer(hub->settings, &naming);
    size_t renamed = take_renamed_frame(hub, recording);

    if (naming != recording->naming)
        recording->next_frame = 0;
    if (renamed < recording->next_frame)
        recording->next_frame = renamed;
    recording->naming = naming;
    renamer_apply(renamer, recording->dataset, &recording->next_frame);
    renamer_release(renamer);
}

static json_t *describe_facts(struct hub *hub, const struct open_recording *recording)
{
    HOLD_MUTEX(&hub->lock);
    const json_t *metadata = recording->metadata;

    return json_pack("{ss ss? sb sb sI}", "recording", recording->id, "device",
                     member_text(metadata, "device"), "live", recording->is_live, "complete",
                     !json_is_false(json_object_get(metadata, "complete")), "chunk_count",
                     member_integer(metadata, "chunks"));
}

struct error *hub_get_dataset(struct hub *hub, struct subject subject, struct dataset **dataset,
                              json_t **facts)
{
    CLEANUP(resolved_subject_deinit) struct resolved_subject found = {0};
    struct open_recording *recording;

    TRY(devices_resolve(hub, subject, &found));
    if (!found.recording) {
        *dataset = dataset_new();
        *facts = json_pack("{sn ss? sb sb si}", "recording", "device", found.device, "live", false,
                           "complete", true, "chunk_count", 0);
        return NULL;
    }
    TRY(recordings_open(hub, found.recording, &recording));
    recordings_name(hub, recording);
    *dataset = dataset_retain(recording->dataset);
    *facts = describe_facts(hub, recording);
    recordings_release(hub, recording);
    return NULL;
}

struct error *hub_get_health(struct hub *hub, struct subject subject, struct health_query query,
                             json_t **health)
{
    CLEANUP(resolved_subject_deinit) struct resolved_subject found = {0};
    SCOPED_FREE char *path = NULL;

    TRY(devices_resolve(hub, subject, &found));
    if (found.device || !found.recording) {
        *health = health_history_select(found.health, query);
        return NULL;
    }
    TRY(archive_path(hub->folder, found.recording, &path));
    *health = health_files_select(path, query);
    return NULL;
}

/* By id. What is on disk lags behind these, or is missing when the disk is full. */
static json_t *live_metadata(struct hub *hub)
{
    HOLD_MUTEX(&hub->lock);
    json_t *live = json_object();

    VECTOR_EACH (recording, &hub->recordings)
        if ((*recording)->is_live)
            json_object_set(live, (*recording)->id, (*recording)->metadata);
    return live;
}

static json_t *present(const struct hub *hub, json_t *stored, const json_t *live)
{
    const char *id = member_text(stored, "session_id");
    SCOPED_FREE char *path = xasprintf("%s/%s", hub->folder, id);

    return metadata_present(stored, archive_size(path), json_object_get(live, id) != NULL);
}

/* Ids begin with the time, but only to the second. */
static int compare_newest_first(const void *a, const void *b)
{
    const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    const char *first_id = member_text(first, "session_id");
    const char *second_id = member_text(second, "session_id");
    int order = strncmp(second_id, first_id, strlen("20250131_120000"));

    if (order == 0)
        order = strcmp(member_text(second, "timestamp"), member_text(first, "timestamp"));
    return order ? order : strcmp(second_id, first_id);
}

json_t *hub_list_recordings(struct hub *hub)
{
    json_auto_t *live = live_metadata(hub);
    json_auto_t *all = archive_list(hub->folder);
    SCOPED_VECTOR(json_t *) rows = {0};
    json_t *list = json_array();
    const char *id;
    json_t *stored;

    json_object_update(all, live);
    json_object_foreach(all, id, stored) VECTOR_PUSH(&rows, present(hub, stored, live));
    VECTOR_SORT(&rows, compare_newest_first);
    VECTOR_EACH (row, &rows)
        json_array_append_new(list, *row);
    return list;
}

struct error *hub_get_metadata(struct hub *hub, const char *recording, json_t **metadata)
{
    CLEANUP(resolved_subject_deinit) struct resolved_subject found = {0};

    TRY(devices_resolve(hub, (struct subject){.recording = recording}, &found));
    recording = found.recording ? found.recording : "";

    json_auto_t *live = live_metadata(hub);
    json_auto_t *stored = json_incref(json_object_get(live, recording));
    SCOPED_FREE char *path = NULL;

    if (!stored) {
        TRY(archive_path(hub->folder, recording, &path));
        stored = archive_read_metadata(path);
    }
    if (!stored)
        return archive_missing(recording);
    *metadata = present(hub, stored, live);
    return NULL;
}

static void forget_deleted(struct hub *hub, const char *id)
{
    HOLD_MUTEX(&hub->lock);

    forget_open(hub, find_open(hub, id));
    devices_forget_recording(hub, id);
    hub_note_recordings(hub);
}

struct error *hub_delete_recording(struct hub *hub, const char *recording)
{
    json_auto_t *metadata = NULL;
    SCOPED_FREE char *path = NULL;

    TRY(hub_get_metadata(hub, recording, &metadata));
    if (json_is_true(json_object_get(metadata, "live")))
        return error_numbered(EBUSY, error_hint(error_new("%s is still being recorded", recording),
                                                "stop the capture first"));
    TRY(archive_path(hub->folder, recording, &path));
    TRY(archive_remove(path));
    forget_deleted(hub, recording);
    return NULL;
}
