/* Profiles from files, and to them. */
#include "base/file.h"
#include "base/text.h"
#include "mcp/export_folder.h"
#include "mcp/profile_query.h"

#include <sys/stat.h>

/* No shell stands between an assistant and us. */
static char *with_home(const char *path)
{
    const char *home = getenv("HOME");

    return home && text_starts_with(path, "~/") ? xasprintf("%s%s", home, path + 1) : xstrdup(path);
}

static struct error *open_profile(struct call *call)
{
    SCOPED_FREE char *given = with_home(text_at(call->arguments, "path"));
    /* Which also keeps "-" from meaning the protocol's own input. */
    SCOPED_FREE char *path = realpath(given, NULL);
    json_auto_t *stored = NULL;
    struct stat status;
    SCOPED_QUERY(query, call);

    if (!path || stat(path, &status) != 0)
        return error_system(errno, "cannot open %s", given);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_usage("%s is not a file", given);
    TRY(call_with_file(call, "import_recording",
                       json_pack("{so}", "name", text_value(path_basename(given))), path, &stored));
    TRY(profile_query_open(&query, text_at(stored, "session_id")));
    note_first_views(&query);
    return NULL;
}

static struct error *export_profile(struct call *call)
{
    const char *format = text_at(call->arguments, "format");
    SCOPED_FREE char *given = with_home(text_at(call->arguments, "out_path"));
    bool needs_extension = *path_basename(given) && !strchr(path_basename(given), '.');
    SCOPED_FREE char *wanted = needs_extension ? xasprintf("%s.%s", given, format) : xstrdup(given);
    CLEANUP(export_place_deinit) struct export_place place = {.folder_fd = -1};
    SCOPED_BUFFER(content);
    SCOPED_QUERY(query, call);

    if (!call->toolbox->export_dir)
        return error_hint(error_new("there is no folder for exports"),
                          "start 'hotline mcp' with --export-dir DIR");
    TRY(export_place_find(&place, call->toolbox->export_dir, wanted));
    TRY(profile_query_begin(&query));

    json_t *arguments = json_pack("{ss}", "format", format);

    copy_member_as(arguments, "session_id", query.summary, "recording");
    copy_members(arguments, query.scope, "thread tid from to selector since until");
    copy_members(arguments, call->arguments, "event");
    TRY(call_for_bytes(call, *text_at(arguments, "session_id") ? "export_session" : "export_live",
                       arguments, &content));
    TRY(export_place_write(&place, &content));
    json_object_update_new(call->answer,
                           json_pack("{so so ss}", "path", text_value(place.path), "bytes",
                                     count_value(content.size), "format", format));
    return NULL;
}

const struct tool file_tools[] = {
    {
        .name = "open_profile",
        .title = "Open a profile",
        .description = "Reads a profile from this machine's disk, and gives its session's id as "
                       "source. It may be a hotline recording, perf.data, the output of perf "
                       "script, folded stacks or pprof.",
        .effect = EFFECT_IMPORTS,
        .parameters = {PARAMETERS({"path", PARAMETER_STRING, "The file", .is_required = true})},
        .fields = {profile_fields},
        .run = open_profile,
    },
    {
        .name = "export",
        .title = "Export a profile",
        .description = "Writes a profile to a new file for a person or another program, and gives "
                       "its path. It writes only below the export_dir that hotline_status names, "
                       "and replaces nothing.",
        .effect = EFFECT_WRITES_FILE,
        .parameters = {PARAMETERS({"out_path", PARAMETER_STRING,
                                   "The new file; a relative path starts at export_dir",
                                   .is_required = true}),
                       export_parameters, PROFILE_PARAMETERS},
        .fields = {FIELDS({.name = "path", FIELD_TEXT}, {.name = "bytes", FIELD_COUNT},
                          {.name = "format", FIELD_TEXT}),
                   profile_fields},
        .run = export_profile,
    },
    {0},
};
