/* A profile from elsewhere becomes a recording of the archive. */
#include "base/clock.h"
#include "base/file.h"
#include "format/json_values.h"
#include "format/wording.h"
#include "hub/archive.h"
#include "hub/health.h"
#include "hub/metadata.h"
#include "hub/recordings.h"
#include "hub/settings.h"
#include "import/session_folder.h"
#include "profile/excerpt.h"
#include "profile/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *convert(struct dataset *dataset, const char *to)
{
    struct recording_options options = {.path = to, .owner = (uid_t)-1};
    struct excerpt *excerpt;
    uint64_t size;

    TRY(excerpt_open(dataset_profile(dataset), ALL_TIME, &options, &excerpt));

    struct error *error = dataset_read(dataset, ALL_TIME, excerpt_add, excerpt);

    if (!error)
        error = excerpt_finish(excerpt, &size);
    excerpt_close(excerpt);
    return error;
}

static struct error *copy_file(const char *from, const char *to)
{
    SCOPED_FD source = open(from, O_RDONLY | O_CLOEXEC);

    if (source < 0)
        return error_system(errno, "cannot read %s", from);

    CLEANUP(staged_file_close) struct staged_file copy;

    TRY(staged_file_open(&copy, to, 0600));
    for (ssize_t sent; (sent = sendfile(copy.fd, source, NULL, 64 * MIB)) != 0;)
        if (sent < 0 && errno != EINTR)
            return staged_file_error(&copy, errno);
    return staged_file_publish(&copy);
}

/* A file is kept as it is, since a recording cannot hold sums or say that it has no times. But the
 * names of a perf.data come from binaries that may change, so those are stored. */
static struct error *store_profile(struct dataset *dataset, const char *from, const char *folder)
{
    SCOPED_FREE char *to = xasprintf("%s/" SESSION_PROFILE_NAME, folder);
    SCOPED_FREE char *inner = xasprintf("%s/" SESSION_PROFILE_NAME, from);
    const char *format = property_value(dataset_profile(dataset), IMPORTED_PROPERTY);
    const char *file = access(inner, F_OK) == 0 ? inner : from;
    struct stat status;

    if (stat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        (format && strcmp(format, "perf.data") == 0))
        return convert(dataset, to);
    return copy_file(file, to);
}

static json_t *describe_import(struct dataset *dataset, const char *from, const char *id,
                               const char *name)
{
    static const char *const inherited[] = {"agent",  "timestamp",       "chunks",  "platform",
                                            "target", "metrics_summary", "complete"};
    const char *target = property_value(dataset_profile(dataset), "target");
    json_auto_t *original = archive_read_metadata(from);
    json_t *metadata = metadata_new(id, "import", name);

    metadata_describe(metadata, dataset);
    set_member(metadata, "chunks", json_integer(1));
    set_member(metadata, "complete", json_boolean(dataset_outcome(dataset).is_complete));
    if (target)
        set_member(metadata, "target", text_value(target));
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        json_object_set(metadata, inherited[i], json_object_get(original, inherited[i]));
    return metadata;
}

/* The metadata comes last, as it is what makes the folder a recording. */
static struct error *fill_folder(struct dataset *dataset, const char *from, const char *folder,
                                 const json_t *metadata)
{
    TRY(store_profile(dataset, from, folder));
    TRY(health_files_copy(from, folder));
    return archive_write_metadata(folder, metadata);
}

static struct error *store(struct hub *hub, struct dataset *dataset, const char *from,
                           const char *name, char **id)
{
    SCOPED_FREE char *key = xasprintf("%s %" PRIu64, from, clock_now(CLOCK_REALTIME));
    SCOPED_FREE char *new_id = archive_new_id("import", key);
    SCOPED_FREE char *folder = xasprintf("%s/%s", hub->folder, new_id);

    if (dataset_sample_count(dataset) == 0)
        return error_usage("%s has no samples", name);
    if (mkdir(folder, 0700) != 0)
        return error_system(errno, "cannot make %s", folder);

    json_auto_t *metadata = describe_import(dataset, from, new_id, name);
    struct error *error = fill_folder(dataset, from, folder, metadata);

    if (error) {
        error_free(archive_remove(folder));
        return error_hint(error, "free some space, or name another folder with --sessions-dir");
    }

    /* It is about to be looked at. */
    struct open_recording *recording = recordings_add(hub, metadata, dataset);

    recordings_set_live(hub, recording, false);
    recordings_release(hub, recording);
    *id = TAKE(new_id);
    return NULL;
}

/* An upload's own path means nothing to whoever sent it. */
static struct error *call_it(struct error *error, const char *path, const char *name)
{
    char *at = path_basename(path)[0] == '.' ? strstr(error->message, path) : NULL;

    if (at) {
        SCOPED_FREE char *old = error->message;

        error->message = xasprintf("%.*s%s%s", (int)(at - old), old, name, at + strlen(path));
    }
    return error;
}

struct error *hub_import(struct hub *hub, const char *path, const char *name, char **id)
{
    SCOPED_FREE char *from = xstrdup(path);
    struct dataset *dataset;

    for (size_t length = strlen(from); length > 1 && from[length - 1] == '/';)
        from[--length] = '\0';
    if (!name || !*name)
        name = path_basename(from);

    struct error *error = settings_open_dataset(hub->settings, from, &dataset);

    if (error)
        return call_it(error->number ? error : error_numbered(EINVAL, error), from, name);
    error = store(hub, dataset, from, name, id);
    dataset_release(dataset);
    return error;
}
