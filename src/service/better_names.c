#include "service/better_names.h"

#include "base/file.h"
#include "base/text.h"
#include "debuginfod/client.h"
#include "profile/name_quality.h"
#include "service/symbol_files.h"
#include "symbol/native_symbols.h"

#include <errno.h>

struct place {
    char *path;
    struct file_view *view;
};

struct name_search {
    bool has_sysroot;
    struct place root; /* the sysroot, if there is one */
    struct place own_root;
    VECTOR(struct place) debug_dirs;
    bool looks_here_too;
    bool only_lineless;
    struct debuginfod *debuginfod;
    enum patience patience;
    char *binary; /* or NULL */
    struct symbol_files files;
    struct native_symbols *symbols;

    /* Of the call at hand. */
    struct profile *profile;
    size_t improved;
};

/* The work on one object. */
struct renaming {
    struct name_search *search;
    uint32_t object;
    char *path;
    const char *identity;
    bool has_binary;            /* a file with the code itself was found */
    bool has_lines;             /* for some frame, so its debug information has been seen */
    VECTOR(uint32_t) frames;    /* those that could still be better */
    VECTOR(uint32_t) proposals; /* a location for each, or 0 */
    size_t agreements;          /* with what was recorded about where functions start */
    size_t disagreements;
};

/* The recorded function, if there is one: it was grouped with the help of the running binary. */
static uint32_t function_without_name(const struct renaming *renaming, uint32_t recorded,
                                      uint64_t start)
{
    struct profile *profile = renaming->search->profile;

    if (recorded)
        return location_outermost_function(profile, recorded);
    return profile_unnamed_function(profile, renaming->object, start);
}

static void weigh_evidence(struct renaming *renaming, uint32_t recorded,
                           const struct resolution *resolution)
{
    struct profile *profile = renaming->search->profile;
    const char *name = resolution->locations[resolution->count - 1].function;

    if (!recorded || !name)
        return;

    struct function known =
        profile->functions.items[location_outermost_function(profile, recorded)];
    uint32_t found = known.is_unnamed ? profile_unnamed_function(profile, renaming->object,
                                                                 resolution->function_start)
                                      : profile_function(profile, name, renaming->object);

    if (profile->functions.items[found].name == known.name)
        renaming->agreements++;
    else
        renaming->disagreements++;
}

static void propose(void *context, size_t index, const struct resolution *resolution)
{
    struct renaming *renaming = context;
    struct profile *profile = renaming->search->profile;
    uint32_t recorded = profile->frames.items[renaming->frames.items[index]].location;
    uint32_t caller = 0;

    weigh_evidence(renaming, recorded, resolution);
    for (size_t i = resolution->count; i > 0; i--) {
        const struct source_location *source = &resolution->locations[i - 1];
        struct location location = {.line = source->line, .inlined_into = caller};

        location.file = source->file ? profile_string(profile, source->file) : 0;
        location.function =
            source->function
                ? profile_function(profile, source->function, renaming->object)
                : function_without_name(renaming, recorded, resolution->function_start);
        caller = profile_location(profile, location);
    }
    renaming->proposals.items[index] = caller;
}

static void accept_improvements(struct renaming *renaming)
{
    struct profile *profile = renaming->search->profile;
    size_t left = 0;

    for (size_t i = 0; i < renaming->frames.count; i++) {
        uint32_t frame = renaming->frames.items[i];
        unsigned before = location_quality(profile, profile->frames.items[frame].location);
        unsigned after = location_quality(profile, renaming->proposals.items[i]);

        if (after > before) {
            profile_name_frame(profile, frame, renaming->proposals.items[i]);
            renaming->search->improved++;
        }
        renaming->has_lines |= after & HAS_LINE;
        if (after != HAS_NAME_AND_LINE)
            renaming->frames.items[left++] = frame;
    }
    renaming->frames.count = left;
}

static void rename_from(struct renaming *renaming, const struct symbol_file *file,
                        const char *shown_path)
{
    const struct name_search *search = renaming->search;
    struct native_object object = {file->elf, renaming->path, file->key, search->root.view};
    bool is_inferred = file->has_inferred_offsets;
    SCOPED_VECTOR(uint64_t) offsets = {0};

    /* Its debug files lie beside it. */
    if (search->binary && strcmp(shown_path, search->binary) == 0)
        object = (struct native_object){file->elf, shown_path, file->key, search->own_root.view};
    renaming->has_binary |= !is_inferred;
    VECTOR_EACH (frame, &renaming->frames)
        VECTOR_PUSH(&offsets, search->profile->frames.items[*frame].address);
    renaming->proposals.count = renaming->agreements = renaming->disagreements = 0;
    VECTOR_RESIZE(&renaming->proposals, offsets.count);
    if (!native_symbols_resolve(search->symbols, &object, offsets.items, offsets.count,
                                NAMES_AND_LINES, propose, renaming))
        profile_add_noticef(search->profile, "%s could not be read in full", shown_path);

    if (!is_inferred || renaming->agreements > renaming->disagreements)
        accept_improvements(renaming);
    else if (!renaming->has_binary)
        profile_add_noticef(search->profile,
                            "%s" WAS_NOT_USED
                            "it does not show where its code lay in %s, so that file is "
                            "needed too",
                            shown_path, renaming->path);
}

enum mismatch_policy {
    REPORT_MISMATCH,
    IGNORE_MISMATCH
};

/* Takes `fd`. */
static void try_descriptor(struct renaming *renaming, int fd, const char *shown_path,
                           enum mismatch_policy policy)
{
    struct symbol_file *file;
    struct error *error = symbol_files_open(&renaming->search->files, fd, &file);

    if (error) {
        if (policy == REPORT_MISMATCH)
            profile_add_noticef(renaming->search->profile, "%s" WAS_NOT_USED "%s", shown_path,
                                error->message);
        error_free(error);
        return;
    }
    if (symbol_file_is(file, renaming->identity))
        rename_from(renaming, file, shown_path);
    else if (policy == REPORT_MISMATCH)
        profile_add_noticef(renaming->search->profile,
                            "%s" WAS_NOT_USED "it does not match the recorded build (%s, not %s)",
                            shown_path, file->identity, renaming->identity);
}

PRINTF_LIKE(4, 5)
static void try_file(struct renaming *renaming, const struct place *place,
                     enum mismatch_policy policy, const char *format, ...)
{
    SCOPED_BUFFER(path);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&path, format, arguments);
    va_end(arguments);

    int fd = renaming->frames.count
                 ? file_view_open(place->view, buffer_string(&path), FOLLOW_LINKS)
                 : -1;

    if (fd < 0)
        return;

    SCOPED_FREE char *shown_path =
        xasprintf("%s%s", place->path, buffer_string(&path) + text_ends_with(place->path, "/"));

    try_descriptor(renaming, fd, shown_path, policy);
}

/* For an object whose binary is not here. One that is leads to its debug file by itself. */
static void try_download(struct renaming *renaming, enum artifact_kind kind)
{
    const struct name_search *search = renaming->search;
    struct artifact artifact = {kind, renaming->identity, renaming->path};
    int fd = renaming->frames.count && !renaming->has_binary && !renaming->has_lines
                 ? debuginfod_get(search->debuginfod, artifact, search->patience, NULL)
                 : -1;

    if (fd < 0)
        return;

    SCOPED_FREE char *path = debuginfod_path_of(search->debuginfod, artifact);

    try_descriptor(renaming, fd, path, IGNORE_MISMATCH);
}

static bool lacks_names(const struct renaming *renaming)
{
    const struct profile *profile = renaming->search->profile;

    VECTOR_EACH (frame, &renaming->frames)
        if (!(location_quality(profile, profile->frames.items[*frame].location) & HAS_NAME))
            return true;
    return false;
}

/* Debug files that a binary leads to are found with it. These are for when there is none. */
static void try_lone_debug_files(struct renaming *renaming, const struct place *place,
                                 const char *folder)
{
    const char *identity = renaming->identity;

    if (strlen(identity) > 2 && (!renaming->has_binary || lacks_names(renaming)))
        try_file(renaming, place, REPORT_MISMATCH, "%s/.build-id/%.2s/%s.debug", folder, identity,
                 identity + 2);
    if (!renaming->has_binary || lacks_names(renaming))
        try_file(renaming, place, REPORT_MISMATCH, "%s%s.debug", folder, renaming->path);
    if (!renaming->has_binary || lacks_names(renaming))
        try_file(renaming, place, REPORT_MISMATCH, "%s/%s.debug", folder,
                 path_basename(renaming->path));
}

/* A device is expected to have other builds of these than its server has. */
static bool is_part_of_system(const char *path)
{
    return text_starts_with(path, "/lib") || text_starts_with(path, "/bin/") ||
           text_starts_with(path, "/sbin/") ||
           (text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/"));
}

static void try_every_place(struct renaming *renaming)
{
    const struct name_search *search = renaming->search;

    if (search->binary)
        try_file(renaming, &search->own_root,
                 program_names_agree(search->binary, renaming->path) ? REPORT_MISMATCH
                                                                     : IGNORE_MISMATCH,
                 "%s", search->binary);

    /* That this machine has another build is news only when names are missing for it. */
    bool is_root_wanted =
        search->has_sysroot ||
        (lacks_names(renaming) && !(search->looks_here_too && is_part_of_system(renaming->path)));

    try_file(renaming, &search->root, is_root_wanted ? REPORT_MISMATCH : IGNORE_MISMATCH, "%s",
             renaming->path);
    if (search->has_sysroot && search->looks_here_too)
        try_file(renaming, &search->own_root, IGNORE_MISMATCH, "%s", renaming->path);
    VECTOR_EACH (place, &search->debug_dirs) {
        try_file(renaming, place, REPORT_MISMATCH, "%s", renaming->path);
        try_file(renaming, place, REPORT_MISMATCH, "/%s", path_basename(renaming->path));
    }
    VECTOR_EACH (place, &search->debug_dirs)
        try_lone_debug_files(renaming, place, "");
    try_lone_debug_files(renaming, &search->root, "/usr/lib/debug");
    try_download(renaming, ARTIFACT_EXECUTABLE);
    try_download(renaming, ARTIFACT_DEBUG_FILE);
}

static void rename_objects(struct name_search *search)
{
    static const char DELETED[] = " (deleted)";
    const struct profile *profile = search->profile;
    size_t object_count = profile->objects.count;
    SCOPED_FREE struct renaming *renamings = xcalloc(object_count, sizeof(*renamings));

    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        unsigned quality = location_quality(profile, frame->location);
        /* What another tool named has no offset in its file. */
        bool is_foreign = search->only_lineless && frame->variant &&
                          profile->objects.items[frame->object].problem == OBJECT_NAMED_ELSEWHERE;

        renamings[frame->object].has_lines |= quality & HAS_LINE;
        if (frame->kind == FRAME_NATIVE && quality != HAS_NAME_AND_LINE && !is_foreign)
            VECTOR_PUSH(&renamings[frame->object].frames, id);
    }
    for (uint32_t id = 0; id < object_count; id++) {
        struct renaming *renaming = &renamings[id];
        SCOPED_FREE char *path = xstrdup(profile_text(profile, profile->objects.items[id].path));

        if (text_ends_with(path, DELETED))
            path[strlen(path) - strlen(DELETED)] = '\0';
        renaming->search = search;
        renaming->object = id;
        renaming->path = path;
        renaming->identity = profile_text(profile, profile->objects.items[id].identity);
        if (path[0] == '/' && *renaming->identity &&
            !(search->only_lineless && renaming->has_lines))
            try_every_place(renaming);
        VECTOR_FREE(&renaming->frames);
        VECTOR_FREE(&renaming->proposals);
    }
}

static struct error *open_place(const char *path, struct place *place)
{
    *place = (struct place){xstrdup(path), file_view_at(path)};
    return place->view ? NULL : error_system(errno, "cannot look for symbols in %s", path);
}

static void close_place(struct place *place)
{
    free(place->path);
    file_view_release(place->view);
}

void name_search_free(struct name_search *search)
{
    if (!search)
        return;
    close_place(&search->root);
    close_place(&search->own_root);
    VECTOR_EACH (place, &search->debug_dirs)
        close_place(place);
    VECTOR_FREE(&search->debug_dirs);
    native_symbols_free(search->symbols);
    symbol_files_deinit(&search->files);
    free(search->binary);
    free(search);
}

static struct error *open_places(struct name_search *search, const struct symbol_places *places)
{
    TRY(open_place("/", &search->own_root));
    TRY(open_place(places->sysroot ? places->sysroot : "/", &search->root));
    VECTOR_RESIZE(&search->debug_dirs, places->debug_dir_count);
    for (size_t i = 0; i < places->debug_dir_count; i++)
        TRY(open_place(places->debug_dirs[i], &search->debug_dirs.items[i]));
    return NULL;
}

struct error *name_search_new(const struct name_sources *sources, struct name_search **made)
{
    const struct symbol_places *places = &sources->places;
    struct name_search *search = xcalloc(1, sizeof(*search));
    struct error *error = open_places(search, places);

    search->has_sysroot = places->sysroot != NULL;
    search->looks_here_too = sources->looks_here_too;
    search->binary = sources->binary ? xstrdup(sources->binary) : NULL;
    search->symbols = native_symbols_new(places->debug_dirs, places->debug_dir_count);
    search->only_lineless = sources->only_lineless;
    search->debuginfod = places->debuginfod;
    search->patience = sources->patience;
    native_symbols_use_source(search->symbols, debuginfod_source(places->debuginfod),
                              sources->patience, NAMES_AND_LINES);
    if (error)
        name_search_free(TAKE(search));
    *made = search;
    return error;
}

size_t name_search_improve(struct name_search *search, struct profile *profile)
{
    search->profile = profile;
    search->improved = 0;
    rename_objects(search);
    return search->improved;
}

struct error *improve_names(struct profile *profile, const struct symbol_places *places)
{
    struct name_search *search;

    TRY(name_search_new(&(struct name_sources){.places = *places, .patience = WAIT_FULLY},
                        &search));
    if (name_search_improve(search, profile) == 0)
        profile_add_noticef(profile,
                            "no file in the given folders adds a name or a line to this recording; "
                            "if the programs were upgraded since, record again");
    name_search_free(search);
    return NULL;
}

size_t improve_names_by_download(struct profile *profile, const struct symbol_places *places,
                                 enum patience patience)
{
    struct name_sources sources = {.places = *places, .patience = patience, .only_lineless = true};
    struct name_search *search;

    if (!places->debuginfod || failed(name_search_new(&sources, &search)))
        return 0;

    size_t improved = name_search_improve(search, profile);

    name_search_free(search);
    return improved;
}
