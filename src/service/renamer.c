#include "service/renamer.h"

#include "base/file_view.h"
#include "import/named_frames.h"
#include "profile/name_quality.h"
#include "service/better_names.h"
#include "service/linker_map.h"
#include "service/symbol_offsets.h"

#include <errno.h>
#include <pthread.h>

struct renamer {
    atomic_uint references;
    pthread_mutex_t search_lock;
    struct name_search *search;
    struct symbol_offsets offsets;
    struct linker_map *map; /* or NULL */
    bool omits_inlining;

    struct elf_file *binary; /* or NULL */
    struct binary_index index;
    pthread_t indexer;
    atomic_flag is_index_wanted;
    bool has_indexer;
    atomic_bool is_index_ready;
    atomic_bool is_closing;
};

/* Frames are named in a profile of their own, so that no dataset is locked while files are read. */
struct loan {
    struct profile profile;
    VECTOR(uint32_t) origins; /* the dataset's frame, for each of its own */
};

static struct error *open_binary(const char *path, struct elf_file **file, char **real_path)
{
    int fd = open_regular_file(path);

    if (fd < 0 && errno == EINVAL)
        return error_new("cannot use --binary %s: it is not a regular file", path);
    if (fd < 0)
        return error_system(errno, "cannot use --binary %s", path);

    struct error *error = elf_file_open(fd, file);

    if (error)
        return error_hint(error_context(error, "cannot use --binary %s", path),
                          "give the program as it was before it was stripped");
    *real_path = realpath(path, NULL);
    return *real_path ? NULL : error_system(errno, "cannot use --binary %s", path);
}

static struct error *open_sources(struct renamer *renamer, const struct naming_options *options)
{
    SCOPED_FREE char *binary = NULL;

    if (options->binary)
        TRY(open_binary(options->binary, &renamer->binary, &binary));
    if (options->map)
        TRY(linker_map_open(options->map, &renamer->map));
    symbol_offsets_init(&renamer->offsets, binary, options->places.sysroot);
    return name_search_new(
        &(struct name_sources){options->places, binary, true, .patience = WAIT_BRIEFLY},
        &renamer->search);
}

struct error *renamer_new(const struct naming_options *options, struct renamer **made)
{
    struct renamer *renamer = xcalloc(1, sizeof(*renamer));

    renamer->references = 1;
    renamer->omits_inlining = options->omits_inlining;
    pthread_mutex_init(&renamer->search_lock, NULL);

    struct error *error = open_sources(renamer, options);

    if (error)
        renamer_release(TAKE(renamer));
    *made = renamer;
    return error;
}

struct renamer *renamer_retain(struct renamer *renamer)
{
    renamer->references++;
    return renamer;
}

void renamer_release(struct renamer *renamer)
{
    if (!renamer || --renamer->references > 0)
        return;
    renamer->is_closing = true;
    if (renamer->has_indexer)
        pthread_join(renamer->indexer, NULL);
    binary_index_deinit(&renamer->index);
    elf_file_release(renamer->binary);
    linker_map_close(renamer->map);
    name_search_free(renamer->search);
    symbol_offsets_deinit(&renamer->offsets);
    pthread_mutex_destroy(&renamer->search_lock);
    free(renamer);
}

static void *read_index(void *context)
{
    struct renamer *renamer = context;

    if (renamer->binary)
        binary_index_read(&renamer->index, renamer->binary, &renamer->is_closing);
    if (renamer->map && renamer->index.symbol_count < linker_map_symbol_count(renamer->map))
        renamer->index.symbol_count = linker_map_symbol_count(renamer->map);
    renamer->is_index_ready = true;
    return NULL;
}

const struct binary_index *renamer_binary_index(struct renamer *renamer)
{
    /* A small program is done sooner than a client could ask again. */
    static const uint64_t QUICK_SIZE = 4 * MIB;

    if (!atomic_flag_test_and_set(&renamer->is_index_wanted)) {
        renamer->has_indexer = renamer->binary && renamer->binary->size > QUICK_SIZE &&
                               pthread_create(&renamer->indexer, NULL, read_index, renamer) == 0;
        if (!renamer->has_indexer)
            read_index(renamer);
    }
    return renamer->is_index_ready ? &renamer->index : NULL;
}

static uint32_t copy_object(struct profile *to, const struct profile *from, uint32_t id)
{
    const struct object *object = &from->objects.items[id];

    return profile_object(to, profile_text(from, object->path),
                          profile_text(from, object->identity));
}

/* Its functions become those of `object`. */
static uint32_t copy_location(struct profile *to, uint32_t object, const struct profile *from,
                              uint32_t id)
{
    if (!id)
        return 0;

    struct location location = from->locations.items[id];
    const struct function *function = &from->functions.items[location.function];
    const char *name = profile_text(from, function->name);

    location.inlined_into = copy_location(to, object, from, location.inlined_into);
    location.function = function->is_unnamed ? profile_function_without_symbol(to, name, object)
                                             : profile_function(to, name, object);
    location.file = profile_string(to, profile_text(from, location.file));
    return profile_location(to, location);
}

static bool could_improve(const struct profile *profile, const struct frame *frame)
{
    const struct object *object = &profile->objects.items[frame->object];
    /* What another tool named has no offset in its file. */
    bool is_named_elsewhere = object->problem == OBJECT_NAMED_ELSEWHERE && frame->variant;
    bool can_be_found = is_named_elsewhere ? !object->identity && named_frame_symbol_offset(frame)
                                           : object->identity;

    return frame->kind == FRAME_NATIVE && can_be_found &&
           location_quality(profile, frame->location) != HAS_NAME_AND_LINE;
}

static void borrow_frames(struct loan *loan, const struct profile *profile, size_t first)
{
    VECTOR_PUSH(&loan->origins, 0);
    for (size_t id = first; id < profile->frames.count; id++) {
        struct frame frame = profile->frames.items[id];

        if (!could_improve(profile, &frame))
            continue;
        frame.object = copy_object(&loan->profile, profile, frame.object);
        frame.location = copy_location(&loan->profile, frame.object, profile, frame.location);
        VECTOR_PUSH(&loan->profile.frames, frame);
        VECTOR_PUSH(&loan->origins, (uint32_t)id);
    }
}

static void return_frames(const struct loan *loan, struct profile *profile)
{
    const struct profile *named = &loan->profile;

    VECTOR_EACH (frame, &named->newly_named) {
        uint32_t origin = loan->origins.items[*frame];
        uint32_t location = named->frames.items[*frame].location;

        /* The device may have named it meanwhile. */
        if (location_quality(named, location) >
            location_quality(profile, profile->frames.items[origin].location))
            profile_name_frame(
                profile, origin,
                copy_location(profile, profile->frames.items[origin].object, named, location));
    }
    VECTOR_EACH (notice, &named->notices)
        profile_add_notice(profile, profile_text(named, *notice));
}

static void drop_inlining(struct profile *profile)
{
    for (uint32_t frame = 1; frame < profile->frames.count; frame++) {
        uint32_t location = profile->frames.items[frame].location;

        while (profile->locations.items[location].inlined_into)
            location = profile->locations.items[location].inlined_into;
        profile_name_frame(profile, frame, location);
    }
}

/* They were about other settings. Those that still hold are given again. */
static void forget_refusals(struct profile *profile)
{
    size_t kept = 0;

    VECTOR_EACH (notice, &profile->notices)
        if (!strstr(profile_text(profile, *notice), WAS_NOT_USED))
            profile->notices.items[kept++] = *notice;
    profile->notices.count = kept;
}

void renamer_apply(struct renamer *renamer, struct dataset *dataset, size_t *next_frame)
{
    struct profile *profile = dataset_profile(dataset);
    struct loan loan = {0};

    profile_init(&loan.profile);
    dataset_lock(dataset);
    if (*next_frame == 0)
        forget_refusals(profile);
    borrow_frames(&loan, profile, *next_frame);
    *next_frame = profile->frames.count;
    dataset_unlock(dataset);

    if (loan.profile.frames.count > 1) {
        pthread_mutex_lock(&renamer->search_lock);
        symbol_offsets_place_frames(&renamer->offsets, &loan.profile);
        name_search_improve(renamer->search, &loan.profile);
        pthread_mutex_unlock(&renamer->search_lock);
    }

    /* The last two go by the device's names, which may come after their frames, so they see all. */
    dataset_lock(dataset);
    return_frames(&loan, profile);
    if (renamer->map)
        linker_map_name_frames(renamer->map, profile);
    if (renamer->omits_inlining)
        drop_inlining(profile);
    dataset_unlock(dataset);

    profile_deinit(&loan.profile);
    VECTOR_FREE(&loan.origins);
}
