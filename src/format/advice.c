#include "format/advice.h"

#include "base/file.h"
#include "base/text.h"
#include "format/wording.h"

enum {
    MUCH_UNNAMED_PERCENT = 5,
    NOTABLE_OBJECT_PERCENT = 1,
    ADVISED_OBJECT_LIMIT = 3,
};

static const char TRY_LEAD[] = "    try: ";

void advise_on_cuts(const struct page *page, const struct tally *tally,
                    const struct breakdown *breakdown)
{
    if (breakdown->truncated == 0)
        return;
    page_blank_line(page);
    page_paragraph(page, INK_WARNING, "", "%s truncated stack%s (%s) did not reach the root:",
                   figure_count(breakdown->truncated).text, plural(breakdown->truncated),
                   figure_share(breakdown->truncated, tally->samples).text);
    for (unsigned reason = 0; reason < CUT_REASON_COUNT; reason++) {
        const struct cut_description *cut = cut_reason_describe(reason);
        uint64_t samples = breakdown->truncated_by_reason[reason];

        if (samples)
            page_paragraph(page, INK_PLAIN, "  ", "%s %s: %s", figure_count(samples).text,
                           cut->name, cut->cause);
        if (samples && cut->fix)
            page_paragraph(page, INK_PLAIN, TRY_LEAD, "%s", cut->fix);
    }
}

static bool is_from_distribution(const char *path)
{
    static const char *const folders[] = {"/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/"};

    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (text_starts_with(path, folders[i]))
            return !text_starts_with(path, "/usr/local/");
    return false;
}

/* Debian and Ubuntu call most debug packages PACKAGE-dbgsym. These common ones differ. */
static char *debug_package_of(const char *path)
{
    const char *name = path_basename(path);
    const char *python = strstr(path, "python3.");

    if (text_starts_with(name, "libc.so") || text_starts_with(name, "libm.so") ||
        text_starts_with(name, "ld-linux"))
        return xstrdup("libc6-dbg (Fedora: glibc-debuginfo)");
    if (python && (python >= name || strstr(path, "/lib-dynload/")))
        return xasprintf("python3.%.*s-dbg (Fedora: python3-debuginfo)",
                         (int)strspn(python + strlen("python3."), "0123456789"),
                         python + strlen("python3."));
    return xasprintf("its debug package (Debian, Ubuntu: PACKAGE-dbgsym, where `dpkg -S %s` gives "
                     "PACKAGE; Fedora: PACKAGE-debuginfo)",
                     name);
}

static void advise_on_stripped_file(const struct page *page, const char *path)
{
    SCOPED_FREE char *package = debug_package_of(path);

    if (is_from_distribution(path)) {
        page_paragraph(page, INK_PLAIN, TRY_LEAD, "install %s, then", package);
        page_line(page, INK_PLAIN, "         hotline report --debug-dir /usr/lib/debug", false);
    } else {
        page_paragraph(page, INK_PLAIN, TRY_LEAD,
                       "put its debug file or an unstripped copy in DIR, then");
        page_line(page, INK_PLAIN, "         hotline report --debug-dir DIR", false);
    }
}

struct diagnosis {
    const char *cause;
    const char *fix; /* NULL when there is none, or it depends on the file */
};

static struct diagnosis diagnose(const struct profile *profile, const struct object_row *row)
{
    uint32_t problem = profile->objects.items[row->object].problem;
    const char *path = object_path(profile, row->object);

    if (problem == OBJECT_UNREADABLE)
        return (struct diagnosis){
            "could not be read while recording",
            "hotline report --sysroot DIR, where DIR holds that build at that path"};
    if (problem == OBJECT_HIDDEN)
        return (struct diagnosis){"hid its symbols' addresses",
                                  "record as root, with kernel.kptr_restrict below 2"};
    if (problem == OBJECT_NO_MAP || strcmp(path, "[jit]") == 0 || row->object == 0)
        return (struct diagnosis){
            "is code in no file, and no perf map names it",
            "have the runtime write /tmp/perf-PID.map (node --perf-basic-prof, java "
            "-XX:+DumpPerfMapAtExit, python -X perf)"};
    return (struct diagnosis){
        path[0] == '/' ? "is stripped of its symbols" : "has no symbols there", NULL};
}

static void advise_on_object(const struct page *page, const struct tally *tally,
                             const struct object_row *row)
{
    struct diagnosis diagnosis = diagnose(tally->profile, row);
    const char *path = object_path(tally->profile, row->object);
    const char *build_id = object_build_id(tally->profile, row->object);

    page_paragraph(page, INK_PLAIN, "  ", "%s: %s %s",
                   figure_share(row->unnamed, tally_weight(tally)).text, path, diagnosis.cause);
    if (*build_id)
        page_paragraph(page, INK_FAINT, "    ", "build id %s", build_id);
    if (diagnosis.fix)
        page_paragraph(page, INK_PLAIN, TRY_LEAD, "%s", diagnosis.fix);
    else if (path[0] == '/')
        advise_on_stripped_file(page, path);
}

static int compare_unnamed(const void *left, const void *right)
{
    const struct object_row *a = left;
    const struct object_row *b = right;

    return a->unnamed != b->unnamed ? COMPARE(b->unnamed, a->unnamed)
                                    : COMPARE(a->object, b->object);
}

static bool reaches(uint64_t part, uint64_t whole, unsigned percent)
{
    return part > 0 && (double)part * 100 >= (double)whole * percent;
}

void advise_on_names(const struct page *page, const struct tally *tally,
                     const struct breakdown *breakdown)
{
    SCOPED_VECTOR(struct object_row) objects = {0};
    uint64_t whole = tally_weight(tally);
    uint64_t unnamed = 0;

    VECTOR_EACH (row, &breakdown->objects) {
        unnamed += row->unnamed;
        VECTOR_PUSH(&objects, *row);
    }
    if (!reaches(unnamed, whole, MUCH_UNNAMED_PERCENT))
        return;
    VECTOR_SORT(&objects, compare_unnamed);
    page_blank_line(page);
    page_paragraph(page, INK_WARNING, "", "%s of the profile is in functions with no name:",
                   figure_share(unnamed, whole).text);
    for (size_t i = 0; i < objects.count && i < ADVISED_OBJECT_LIMIT; i++)
        if (i == 0 || reaches(objects.items[i].unnamed, whole, NOTABLE_OBJECT_PERCENT))
            advise_on_object(page, tally, &objects.items[i]);
}
