#include "service/symbol_offsets.h"

#include "import/named_frames.h"
#include "profile/name_quality.h"

void symbol_offsets_init(struct symbol_offsets *offsets, const char *binary, const char *sysroot)
{
    offsets->binary = binary ? xstrdup(binary) : NULL;
    offsets->sysroot = sysroot ? file_view_at(sysroot) : NULL;
}

void symbol_offsets_deinit(struct symbol_offsets *offsets)
{
    free(offsets->binary);
    file_view_release(offsets->sysroot);
    symbol_files_deinit(&offsets->files);
}

/* Only a file with a whole symbol table is of use, which leaves out this machine's own libraries.
 */
static struct symbol_file *find_file(struct symbol_offsets *offsets, const char *path)
{
    struct symbol_file *file;
    int fd = -1;

    if (offsets->binary && program_names_agree(offsets->binary, path))
        fd = open_regular_file(offsets->binary);
    else if (path[0] == '/')
        fd = offsets->sysroot ? file_view_open(offsets->sysroot, path, FOLLOW_LINKS)
                              : open_regular_file(path);
    return fd < 0 || failed(symbol_files_open(&offsets->files, fd, &file)) ? NULL : file;
}

static void place_object(struct symbol_offsets *offsets, struct profile *profile, uint32_t object)
{
    const char *path = profile_text(profile, profile->objects.items[object].path);
    struct symbol_file *file = find_file(offsets, path);

    if (!file || file->has_inferred_offsets)
        return;
    VECTOR_EACH (frame, &profile->frames) {
        uint32_t function = location_outermost_function(profile, frame->location);
        const char *name = profile_text(profile, profile->functions.items[function].name);

        if (frame->object != object ||
            !symbol_file_locate(file, name, named_frame_symbol_offset(frame) - 1, &frame->address))
            continue;
        frame->object = profile_object(profile, path, file->identity);
        profile_add_noticef(profile,
                            "perf gave no build id for %s, so its lines are right only if the copy "
                            "on this machine is the same build",
                            path);
    }
}

void symbol_offsets_place_frames(struct symbol_offsets *offsets, struct profile *profile)
{
    for (uint32_t id = 1; id < profile->objects.count; id++)
        if (!profile->objects.items[id].identity)
            place_object(offsets, profile, id);
}
