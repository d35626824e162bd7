#include "format/naming_gaps.h"

#include "base/file.h"
#include "base/text.h"
#include "format/wording.h"

enum {
    MUCH_UNNAMED_PERCENT = 5,
    NOTABLE_OBJECT_PERCENT = 1,
};

static bool is_from_distribution(const char *path)
{
    static const char *const folders[] = {"/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/"};

    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (text_starts_with(path, folders[i]))
            return !text_starts_with(path, "/usr/local/");
    return false;
}

/* Debian and Ubuntu call most debug packages PACKAGE-dbgsym, but not these common ones. */
static char *how_to_install_symbols(const char *path)
{
    static const char PYTHON[] = "python3.";
    const char *name = path_basename(path);
    const char *python = strstr(path, PYTHON);

    if (text_starts_with(name, "libc.so") || text_starts_with(name, "libm.so") ||
        text_starts_with(name, "ld-linux"))
        return xstrdup("install libc6-dbg (on Fedora, glibc-debuginfo)");
    if (python && (python >= name || strstr(path, "/lib-dynload/"))) {
        const char *minor = python + strlen(PYTHON);

        return xasprintf("install python3.%.*s-dbg (on Fedora, python3-debuginfo)",
                         (int)strspn(minor, "0123456789"), minor);
    }
    return xstrdup("install its package's debug symbols (PACKAGE-dbgsym on Debian and Ubuntu, "
                   "PACKAGE-debuginfo on Fedora)");
}

static void diagnose(const struct profile *profile, struct naming_gap *gap)
{
    const struct object *object = &profile->objects.items[gap->object];
    const char *path = profile_text(profile, object->path);

    if (object->problem == OBJECT_NAMED_ELSEWHERE ||
        (!gap->object && property_value(profile, IMPORTED_PROPERTY))) {
        gap->cause = "was given no symbols by the tool that made this file";
    } else if (object->problem == OBJECT_NOT_FOUND) {
        gap->cause = "is not here in the build that was recorded";
        gap->fix = xstrdup("put that build, at that path, below DIR");
        gap->command = "hotline report --sysroot DIR";
    } else if (object->problem == OBJECT_UNREADABLE) {
        gap->cause = "could not be read while recording";
        /* Without an identity, no file could be shown to be the right one. */
        gap->fix = xstrdup(object->identity ? "put that build, at that path, below DIR"
                                            : "record again while it exists and can be read");
        gap->command = object->identity ? "hotline report --sysroot DIR" : NULL;
    } else if (object->problem == OBJECT_HIDDEN) {
        gap->cause = "hid the addresses of its symbols";
        gap->fix = xstrdup("record as root, with kernel.kptr_restrict below 2");
    } else if (object->problem == OBJECT_NO_MAP || strcmp(path, "[jit]") == 0 || !gap->object) {
        gap->cause = "is code in no file, and no perf map gives its symbols";
        gap->fix = xstrdup("have the runtime write /tmp/perf-PID.map (node --perf-basic-prof, "
                           "java -XX:+DumpPerfMapAtExit)");
    } else if (path[0] != '/') {
        gap->cause = "has no symbols for that code";
    } else if (is_from_distribution(path)) {
        gap->cause = "is stripped of its symbols";
        gap->fix = how_to_install_symbols(path);
        gap->command = "hotline report --debug-dir /usr/lib/debug";
    } else {
        gap->cause = "is stripped of its symbols";
        gap->fix = xstrdup("put its debug file, or an unstripped copy, in DIR");
        gap->command = "hotline report --debug-dir DIR";
    }
}

static bool is_unnamed(const struct profile *profile, const struct frame *frame)
{
    uint32_t function = profile->locations.items[frame->location].function;

    return !frame->location || profile->functions.items[function].is_unnamed;
}

static bool reaches(uint64_t part, uint64_t whole, unsigned percent)
{
    return part > 0 && (double)part * 100 >= (double)whole * percent;
}

struct naming_gaps naming_gaps_find(const struct tally *tally)
{
    const struct profile *profile = tally->profile;
    SCOPED_FREE uint64_t *weights = xcalloc(profile->objects.count, sizeof(*weights));
    struct naming_gaps found = {0};

    VECTOR_EACH (entry, &tally->entries) {
        const struct frame *frame =
            &profile->frames.items[profile->stacks.items[entry->stack].frame];

        if (!entry->stack || frame->kind == FRAME_CUT || !is_unnamed(profile, frame))
            continue;
        weights[frame->object] += tally_weight_of(tally, entry);
        found.weight += tally_weight_of(tally, entry);
    }
    while (found.count < NAMING_GAP_LIMIT &&
           reaches(found.weight, tally_weight(tally), MUCH_UNNAMED_PERCENT)) {
        uint32_t heaviest = 0;

        for (uint32_t object = 1; object < profile->objects.count; object++)
            heaviest = weights[object] > weights[heaviest] ? object : heaviest;
        if (found.count > 0 &&
            !reaches(weights[heaviest], tally_weight(tally), NOTABLE_OBJECT_PERCENT))
            break;
        found.gaps[found.count] =
            (struct naming_gap){.object = heaviest, .weight = weights[heaviest]};
        diagnose(profile, &found.gaps[found.count++]);
        weights[heaviest] = 0;
    }
    return found;
}

void naming_gaps_deinit(struct naming_gaps *gaps)
{
    for (size_t i = 0; i < gaps->count; i++)
        free(gaps->gaps[i].fix);
}
