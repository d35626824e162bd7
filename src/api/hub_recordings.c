#include "api/hub_operations.h"

#include "api/view_request.h"
#include "api/wizard.h"
#include "format/json_values.h"

#include <string.h>

enum {
    INDEX_PREVIEW_COUNT = 200,
    INDEX_PAGE_LIMIT = 1000,
};

static json_t *part_of(const json_t *all, json_int_t offset, json_int_t limit)
{
    json_t *part = json_array();

    for (size_t i = (size_t)offset; i < json_array_size(all) && limit-- > 0; i++)
        json_array_append(part, json_array_get(all, i));
    return part;
}

/* Figures out of range are brought into it, as PerfLens does. */
static json_t *page_of(const struct request *request, const char *key, const json_t *all,
                       json_int_t least, json_int_t most)
{
    json_int_t offset = request_integer(request, "offset");
    json_int_t limit = request_integer(request, "limit");

    offset = offset < 0 ? 0 : offset;
    limit = limit < least ? least : limit > most ? most : limit;
    return json_pack("{so so sI sI}", key, part_of(all, offset, limit), "total",
                     count_value(json_array_size(all)), "offset", offset, "limit", limit);
}

static struct error *list_sessions(const struct request *request, struct reply *reply)
{
    json_auto_t *all = hub_list_recordings(request->api->hub);

    reply->json = page_of(request, "sessions", all, 0, INT64_MAX);
    return NULL;
}

static const struct parameter list_parameters[] = {
    {"offset", PARAMETER_INTEGER, "How many to skip", .fallback = "0"},
    {"limit", PARAMETER_INTEGER, "How many to give", .fallback = "100"},
    {0},
};

const struct operation operation_list_sessions = {
    .name = "list_recordings",
    .method = "GET",
    .path = "/api/sessions",
    .summary = "The recordings, newest first, with those that are still being made",
    .parameters = {list_parameters},
    .reply_schema = "SessionListResponse",
    .run = list_sessions,
};

static struct error *import_session(const struct request *request, struct reply *reply)
{
    struct hub *hub = request->api->hub;
    const char *name = request_string(request, "name");
    json_auto_t *metadata = NULL;
    SCOPED_FREE char *id = NULL;

    reply->error_code = "import_failed";
    TRY(hub_import(hub, request->upload_path, name && *name ? name : "upload", &id));
    TRY(hub_get_metadata(hub, id, &metadata));
    reply->json = json_pack("{ss sO sO}", "session_id", id, "total_samples",
                            json_object_get(metadata, "total_samples"), "event_types",
                            json_object_get(metadata, "event_types"));
    return NULL;
}

static const struct parameter import_parameters[] = {
    {"name", PARAMETER_STRING, "What to call it", .is_in_query = true},
    {0},
};

const struct operation operation_import_session = {
    .name = "import_recording",
    .method = "POST",
    .path = "/api/sessions/import",
    .summary = "Store a profile, in any format that `hotline report` reads, as a recording",
    .parameters = {import_parameters},
    .body = BODY_FILE,
    .reply_schema = "ImportResponse",
    .run = import_session,
};

static struct error *delete_session(const struct request *request, struct reply *reply)
{
    const char *id = request_string(request, "session_id");

    TRY(hub_delete_recording(request->api->hub, id));
    reply->json = json_pack("{sb ss}", "ok", true, "session_id", id);
    return NULL;
}

const struct operation operation_delete_session = {
    .name = "delete_recording",
    .method = "DELETE",
    .path = "/api/sessions/{session_id}",
    .summary = "Delete a recording that is no longer being made",
    .parameters = {recording_path_parameters},
    .reply_schema = "SessionDeleteResponse",
    .run = delete_session,
};

static struct error *get_config(const struct request *request, struct reply *reply)
{
    reply->json = hub_get_settings(request->api->hub);
    return NULL;
}

const struct operation operation_get_config = {
    .name = "get_config",
    .method = "GET",
    .path = "/api/config",
    .summary = "Where names and sources are looked for",
    .reply_schema = "ConfigState",
    .run = get_config,
};

static struct error *change_config(const struct request *request, struct reply *reply)
{
    reply->error_code = "bad_path";
    TRY(hub_change_settings(request->api->hub, request->arguments));
    reply->json = hub_get_settings(request->api->hub);

    json_t *binary = json_object_get(reply->json, "binary");
    json_t *answers = json_object();

    if (request_string(request, "binary") && json_is_string(binary))
        json_object_set(answers, "binary_path", binary);
    if (request_string(request, "source_dir"))
        json_object_set(answers, "source_dir", json_object_get(reply->json, "source_dir"));
    wizard_update(request->api->wizard, answers);
    return NULL;
}

static const struct parameter config_parameters[] = {
    {"binary", PARAMETER_STRING, .help = "An unstripped build of the program; empty for none"},
    {"source_dir", PARAMETER_STRING, .help = "The root of the sources"},
    {"path_map", PARAMETER_OBJECT, .help = "From the start of a path in the build to ours"},
    {"toolchain_prefix", PARAMETER_STRING, .help = "Ignored, as no binutils are needed"},
    {"sysroot", PARAMETER_STRING, .help = "A copy of the device's files; empty for none"},
    {0},
};

const struct operation operation_change_config = {
    .name = "change_config",
    .method = "PATCH",
    .path = "/api/config",
    .summary = "Change where names and sources are looked for, also for what is already captured",
    .parameters = {config_parameters},
    .body = BODY_JSON,
    .reply_schema = "ConfigState",
    .run = change_config,
};

static struct error *index_status(const struct request *request, struct reply *reply)
{
    json_t *index = reply->json = hub_get_index(request->api->hub);
    const json_t *files = json_object_get(index, "dwarf_source_files");

    set_member(index, "dwarf_total", count_value(json_array_size(files)));
    set_member(index, "dwarf_truncated",
               json_boolean(json_array_size(files) > INDEX_PREVIEW_COUNT));
    set_member(index, "dwarf_source_files", part_of(files, 0, INDEX_PREVIEW_COUNT));
    return NULL;
}

const struct operation operation_index_status = {
    .name = "get_index_status",
    .method = "GET",
    .path = "/api/index/status",
    .summary = "How many symbols and source files the binary has, and how many of those were found",
    .reply_schema = "IndexStatus",
    .run = index_status,
};

static struct error *index_files(const struct request *request, struct reply *reply)
{
    json_auto_t *index = hub_get_index(request->api->hub);
    json_auto_t *matches = json_array();
    const json_t *files = json_object_get(index, "dwarf_source_files");
    const char *wanted = request_string(request, "q");

    for (size_t i = 0; i < json_array_size(files); i++)
        if (!wanted || strcasestr(json_string_value(json_array_get(files, i)), wanted))
            json_array_append(matches, json_array_get(files, i));
    reply->json = page_of(request, "files", matches, 1, INDEX_PAGE_LIMIT);
    return NULL;
}

static const struct parameter files_parameters[] = {
    {"offset", PARAMETER_INTEGER, "How many to skip", .fallback = "0"},
    {"limit", PARAMETER_INTEGER, "How many to give, up to 1,000", .fallback = "200"},
    {"q", PARAMETER_STRING, .help = "Text that the path must hold, in either case"},
    {0},
};

const struct operation operation_index_files = {
    .name = "list_index_files",
    .method = "GET",
    .path = "/api/index/files",
    .summary = "The source files that the binary was built from",
    .parameters = {files_parameters},
    .reply_schema = "IndexFilesResponse",
    .run = index_files,
};
