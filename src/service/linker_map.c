#include "service/linker_map.h"

#include "base/file.h"
#include "base/file_view.h"
#include "profile/name_quality.h"
#include "service/better_names.h"
#include "service/linker_map_syntax.h"
#include "service/symbol_files.h"

#include <errno.h>

static const size_t MAP_SIZE_LIMIT = 1024 * MIB;

struct linker_map {
    char *path;
    struct link_layout layout;
    /* Without unwind tables, a device takes every address for the start of a function. */
    atomic_bool has_seen_starts;
};

struct unnamed_frame {
    uint32_t id;
    uint64_t start; /* of its function according to the device, as an address */
    const struct linked_code *code;
};

size_t linker_map_symbol_count(const struct linker_map *map)
{
    size_t count = 0;

    VECTOR_EACH (code, &map->layout.code)
        count += code->name != NULL;
    return count;
}

struct error *linker_map_open(const char *path, struct linker_map **opened)
{
    SCOPED_FD fd = open_regular_file(path);
    SCOPED_BUFFER(text);

    if (fd < 0 && errno == EINVAL)
        return error_new("cannot use --map %s: it is not a regular file", path);
    if (fd < 0 || !fd_read_all(fd, MAP_SIZE_LIMIT, &text))
        return error_system(errno, "cannot use --map %s", path);

    struct linker_map *map = xcalloc(1, sizeof(*map));

    map->path = xstrdup(path);
    link_layout_parse(&map->layout, buffer_string(&text));
    if (linker_map_symbol_count(map) == 0) {
        linker_map_close(map);
        return error_hint(error_new("cannot use --map %s: it lists no functions", path),
                          "give the whole file that the linker writes with -Wl,-Map=FILE");
    }
    *opened = map;
    return NULL;
}

void linker_map_close(struct linker_map *map)
{
    if (!map)
        return;
    link_layout_deinit(&map->layout);
    free(map->path);
    free(map);
}

static bool describes(const struct linker_map *map, const char *path)
{
    return program_names_agree(map->path, path) ||
           (map->layout.output && program_names_agree(map->layout.output, path));
}

/* `code` stays NULL for a frame that needs no name, or can be given none. */
static struct unnamed_frame look_up(struct linker_map *map, const struct profile *profile,
                                    uint32_t id)
{
    const struct frame *frame = &profile->frames.items[id];
    const struct function *function =
        &profile->functions.items[location_outermost_function(profile, frame->location)];
    const char *offset = strrchr(profile_text(profile, function->name), '+');
    uint64_t address = frame->address + map->layout.bias;
    struct unnamed_frame found = {.id = id};

    if (frame->kind != FRAME_NATIVE || !function->is_unnamed || !offset)
        return found;

    size_t before = VECTOR_UPPER_BOUND(&map->layout.code, address, address);

    found.start = strtoull(offset + 1, NULL, 16) + map->layout.bias;
    if (found.start < address)
        map->has_seen_starts = true;
    if (before > 0 && address < map->layout.code.items[before - 1].end)
        found.code = &map->layout.code.items[before - 1];
    return found;
}

static void name_object(struct linker_map *map, struct profile *profile, uint32_t object)
{
    SCOPED_VECTOR(struct unnamed_frame) frames = {0};

    for (uint32_t id = 1; id < profile->frames.count; id++) {
        struct unnamed_frame frame = profile->frames.items[id].object == object
                                         ? look_up(map, profile, id)
                                         : (struct unnamed_frame){0};

        /* On Arm, neighbours that unwind alike share one entry, and look like one function. */
        if (frame.code && frame.start < frame.code->address && !map->layout.is_arm) {
            profile_add_noticef(
                profile, "%s" WAS_NOT_USED "its functions do not lie as those of %s do", map->path,
                profile_text(profile, profile->objects.items[object].path));
            return;
        }
        if (frame.code && frame.code->name)
            VECTOR_PUSH(&frames, frame);
    }
    VECTOR_EACH (frame, &frames) {
        /* One that starts after the symbol is a static function. */
        if (frame->start > frame->code->address && map->has_seen_starts)
            continue;

        struct location location = {.function =
                                        profile_function(profile, frame->code->name, object)};

        profile_name_frame(profile, frame->id, profile_location(profile, location));
    }
}

void linker_map_name_frames(struct linker_map *map, struct profile *profile)
{
    for (uint32_t id = 1; id < profile->objects.count; id++) {
        const struct object *object = &profile->objects.items[id];

        if (object->problem != OBJECT_NAMED_ELSEWHERE &&
            describes(map, profile_text(profile, object->path)))
            name_object(map, profile, id);
    }
}
