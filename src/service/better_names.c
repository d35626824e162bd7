#include "service/better_names.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/native_symbols.h"

#include <errno.h>

struct place {
    const char *path;
    struct file_view *view;
};

struct search {
    struct profile *profile;
    const struct symbol_places *given;
    struct place root;
    VECTOR(struct place) debug_dirs;
    size_t improved;
};

/* The work on one object. */
struct renaming {
    struct search *search;
    uint32_t object;
    char *path;
    const char *identity;
    bool has_binary;            /* a file with the code itself was found */
    VECTOR(uint32_t) frames;    /* those that could still be better */
    VECTOR(uint32_t) proposals; /* a location for each, or 0 */
    size_t agreements;          /* with what was recorded about where functions start */
    size_t disagreements;
};

static const struct function *outermost_function(const struct profile *profile, uint32_t location)
{
    while (profile->locations.items[location].inlined_into)
        location = profile->locations.items[location].inlined_into;
    return &profile->functions.items[profile->locations.items[location].function];
}

enum {
    HAS_LINE = 1,
    HAS_NAME = 2,
};

static unsigned quality_of(const struct profile *profile, uint32_t location)
{
    if (!location)
        return 0;
    return (outermost_function(profile, location)->is_unnamed ? 0 : HAS_NAME) |
           (profile->locations.items[location].line ? HAS_LINE : 0);
}

/* The recorded function, if there is one: it was grouped with the help of the running binary. */
static uint32_t function_without_name(const struct renaming *renaming, uint32_t recorded,
                                      uint64_t start)
{
    struct profile *profile = renaming->search->profile;

    if (recorded)
        return (uint32_t)(outermost_function(profile, recorded) - profile->functions.items);
    return profile_unnamed_function(profile, renaming->object, start);
}

static void weigh_evidence(struct renaming *renaming, uint32_t recorded,
                           const struct resolution *resolution)
{
    struct profile *profile = renaming->search->profile;
    const char *name = resolution->locations[resolution->count - 1].function;

    if (!recorded || !name)
        return;

    struct function known = *outermost_function(profile, recorded);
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
        unsigned before = quality_of(profile, profile->frames.items[frame].location);
        unsigned after = quality_of(profile, renaming->proposals.items[i]);

        if (after > before) {
            profile_name_frame(profile, frame, renaming->proposals.items[i]);
            renaming->search->improved++;
        }
        if (after != (HAS_NAME | HAS_LINE))
            renaming->frames.items[left++] = frame;
    }
    renaming->frames.count = left;
}

/* Frames are file offsets, and objcopy's debug files have lost theirs. Linkers put each segment at
 * the first offset, after the one before, that suits its address; this does the same. */
static void infer_offsets(struct elf_file *file)
{
    uint64_t end = 0;
    size_t kept = 0;

    VECTOR_EACH (segment, &file->segments) {
        if (segment->type != PT_LOAD)
            continue;
        segment->offset =
            end + (segment->address - end) % (segment->alignment ? segment->alignment : 1);
        segment->file_size = segment->memory_size;
        end = segment->offset + segment->file_size;
        file->segments.items[kept++] = *segment;
    }
    file->segments.count = kept;
}

static void rename_from(struct renaming *renaming, struct elf_file *file, const char *shown_path)
{
    const struct search *search = renaming->search;
    struct native_object object = {file, renaming->path, renaming->identity, search->root.view};
    /* One for each file, since it would take two files of one identity to hold the same. */
    struct native_symbols *symbols =
        native_symbols_new(search->given->debug_dirs, search->given->debug_dir_count);
    bool is_inferred = !elf_file_has_code(file);
    SCOPED_VECTOR(uint64_t) offsets = {0};

    if (is_inferred)
        infer_offsets(file);
    renaming->has_binary |= !is_inferred;
    VECTOR_EACH (frame, &renaming->frames)
        VECTOR_PUSH(&offsets, search->profile->frames.items[*frame].address);
    renaming->proposals.count = renaming->agreements = renaming->disagreements = 0;
    VECTOR_RESIZE(&renaming->proposals, offsets.count);
    if (!native_symbols_resolve(symbols, &object, offsets.items, offsets.count, NAMES_AND_LINES,
                                propose, renaming))
        profile_add_noticef(search->profile, "%s could not be read in full", shown_path);
    native_symbols_free(symbols);

    if (!is_inferred || renaming->agreements > renaming->disagreements)
        accept_improvements(renaming);
    else if (!renaming->has_binary)
        profile_add_noticef(
            search->profile,
            "%s was not used: it does not show where its code lay in %s, so that file is "
            "needed too",
            shown_path, renaming->path);
}

enum mismatch_policy {
    REPORT_MISMATCH,
    IGNORE_MISMATCH
};

PRINTF_LIKE(4, 5)
static void try_file(struct renaming *renaming, const struct place *place,
                     enum mismatch_policy policy, const char *format, ...)
{
    SCOPED_BUFFER(path);
    struct elf_file *file;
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
    struct error *error = elf_file_open(fd, &file);

    if (error) {
        if (policy == REPORT_MISMATCH)
            profile_add_noticef(renaming->search->profile, "%s was not used: %s", shown_path,
                                error->message);
        error_free(error);
        return;
    }

    SCOPED_FREE char *identity = elf_file_identity(file);

    if (strcmp(identity, renaming->identity) == 0)
        rename_from(renaming, file, shown_path);
    else if (policy == REPORT_MISMATCH)
        profile_add_noticef(renaming->search->profile,
                            "%s was not used: it does not match the recorded build (%s, not %s)",
                            shown_path, identity, renaming->identity);
    elf_file_release(file);
}

static bool lacks_names(const struct renaming *renaming)
{
    const struct profile *profile = renaming->search->profile;

    VECTOR_EACH (frame, &renaming->frames)
        if (!(quality_of(profile, profile->frames.items[*frame].location) & HAS_NAME))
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

static void try_every_place(struct renaming *renaming)
{
    const struct search *search = renaming->search;
    /* That this machine has another build is news only when names are missing for it. */
    bool is_root_wanted = search->given->sysroot || lacks_names(renaming);

    try_file(renaming, &search->root, is_root_wanted ? REPORT_MISMATCH : IGNORE_MISMATCH, "%s",
             renaming->path);
    VECTOR_EACH (place, &search->debug_dirs) {
        try_file(renaming, place, REPORT_MISMATCH, "%s", renaming->path);
        try_file(renaming, place, REPORT_MISMATCH, "/%s", path_basename(renaming->path));
    }
    VECTOR_EACH (place, &search->debug_dirs)
        try_lone_debug_files(renaming, place, "");
    try_lone_debug_files(renaming, &search->root, "/usr/lib/debug");
}

static void rename_objects(struct search *search)
{
    static const char DELETED[] = " (deleted)";
    const struct profile *profile = search->profile;
    size_t object_count = profile->objects.count;
    SCOPED_FREE struct renaming *renamings = xcalloc(object_count, sizeof(*renamings));

    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];

        if (frame->kind == FRAME_NATIVE &&
            quality_of(profile, frame->location) != (HAS_NAME | HAS_LINE))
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
        if (path[0] == '/' && *renaming->identity)
            try_every_place(renaming);
        VECTOR_FREE(&renaming->frames);
        VECTOR_FREE(&renaming->proposals);
    }
}

static struct error *open_place(const char *path, struct place *place)
{
    *place = (struct place){path, file_view_at(path)};
    return place->view ? NULL : error_system(errno, "cannot look for symbols in %s", path);
}

static void search_deinit(struct search *search)
{
    file_view_release(search->root.view);
    VECTOR_EACH (place, &search->debug_dirs)
        file_view_release(place->view);
    VECTOR_FREE(&search->debug_dirs);
}

struct error *improve_names(struct profile *profile, const struct symbol_places *places)
{
    CLEANUP(search_deinit) struct search search = {.profile = profile, .given = places};

    TRY(open_place(places->sysroot ? places->sysroot : "/", &search.root));
    VECTOR_RESIZE(&search.debug_dirs, places->debug_dir_count);
    for (size_t i = 0; i < places->debug_dir_count; i++)
        TRY(open_place(places->debug_dirs[i], &search.debug_dirs.items[i]));
    rename_objects(&search);
    if (search.improved == 0)
        profile_add_noticef(search.profile,
                            "no file in the given folders adds a name or a line to this recording; "
                            "if the programs were upgraded since, record again");
    return NULL;
}
