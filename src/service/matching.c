#include "service/matching.h"

#include "base/file.h"
#include "base/map.h"
#include "format/wording.h"
#include "profile/shown_location.h"
#include "service/plain_name.h"

enum {
    BEFORE = 1,
    AFTER = 2,
    MANY_STACKS = 20,
    IMPLAUSIBLE_COUNT = 10000,
};

/* Names, and on which sides each was seen. */
struct name_sides {
    struct map sides; /* by string of the shared profile */
    /* If each side has exactly one name of its own, that is taken for a renaming. */
    uint32_t old_name;
    uint32_t new_name;
};

struct matcher {
    struct profile *shared;
    struct map frames;       /* by name and whether it is the kernel's */
    struct map builds;       /* sides, by identity */
    struct map build_names;  /* the later file name, by identity */
    struct name_sides files; /* that have code with no symbol */
    struct name_sides threads;
    struct buffer text;
};

/* One side on its way into the shared profile. */
struct translation {
    struct matcher *matcher;
    struct profile *profile;
    struct map frames;          /* by function and kind */
    uint32_t *stacks;           /* by stack; 0 until it is known */
    VECTOR(uint32_t) functions; /* of the frame in hand */
    VECTOR(uint32_t) unknown;   /* of the stack in hand */
};

static void find_renaming(struct profile *shared, struct name_sides *names, const char *kind)
{
    uint32_t last[(BEFORE | AFTER) + 1] = {0};
    size_t counts[(BEFORE | AFTER) + 1] = {0};

    MAP_EACH (entry, &names->sides) {
        last[entry->number] = (uint32_t)entry->key;
        counts[entry->number]++;
    }
    if (counts[BEFORE] != 1 || counts[AFTER] != 1)
        return;
    names->old_name = last[BEFORE];
    names->new_name = last[AFTER];

    SCOPED_FREE char *notice =
        xasprintf("%s '%s' and '%s' are taken to be the same", kind,
                  profile_text(shared, last[BEFORE]), profile_text(shared, last[AFTER]));

    profile_add_notice(shared, notice);
}

static const char *renamed(const struct matcher *matcher, const struct name_sides *names,
                           uint32_t name)
{
    return profile_text(matcher->shared, name == names->old_name ? names->new_name : name);
}

static uint32_t shared_string(struct matcher *matcher, const char *text, size_t length)
{
    matcher->text.size = 0;
    buffer_append(&matcher->text, text, length);
    return profile_string(matcher->shared, buffer_string(&matcher->text));
}

/* Where "+0xOFFSET]" starts in the name of a function with no symbol, or NULL. */
static const char *offset_in(const struct profile *profile, uint32_t function)
{
    const char *name = function_name(profile, function);

    return profile->functions.items[function].is_unnamed && *name == '[' ? strrchr(name, '+')
                                                                         : NULL;
}

/* "libz.so" for "[libz.so.1.2.13+0x10]". */
static uint32_t file_in(struct matcher *matcher, const char *name, const char *offset)
{
    const char *version = memmem(name, (size_t)(offset - name), ".so.", 4);

    return shared_string(matcher, name + 1, (size_t)((version ? version + 3 : offset) - name - 1));
}

static uint32_t build_of(struct matcher *matcher, const struct profile *profile, uint32_t object)
{
    return profile_string(matcher->shared,
                          profile_text(profile, profile->objects.items[object].identity));
}

static bool is_on_both_sides(const struct matcher *matcher, uint32_t build)
{
    const struct map_entry *known = map_find(&matcher->builds, build);

    return build && known && known->number == (BEFORE | AFTER);
}

static void survey_builds_and_threads(struct matcher *matcher, struct analysis *side, unsigned bit)
{
    struct profile *profile = &side->profile;

    for (uint32_t object = 1; object < profile->objects.count; object++)
        map_insert(&matcher->builds, build_of(matcher, profile, object))->number |= bit;
    VECTOR_EACH (entry, &side->tally.entries) {
        const char *name = thread_name(profile, &profile->threads.items[entry->thread]);

        map_insert(&matcher->threads.sides, profile_string(matcher->shared, name))->number |= bit;
    }
}

static void survey_unnamed_code(struct matcher *matcher, struct profile *profile, unsigned bit)
{
    for (uint32_t frame = 1; frame < profile->frames.count; frame++)
        if (profile->frames.items[frame].kind != FRAME_CUT)
            shown_location(profile, frame);
    for (uint32_t id = 1; id < profile->functions.count; id++) {
        const char *name = function_name(profile, id);
        const char *offset = offset_in(profile, id);

        if (!offset)
            continue;

        uint32_t build = build_of(matcher, profile, profile->functions.items[id].object);

        if (is_on_both_sides(matcher, build))
            map_insert(&matcher->build_names, build)->number =
                shared_string(matcher, name, (size_t)(offset - name));
        else
            map_insert(&matcher->files.sides, file_in(matcher, name, offset))->number |= bit;
    }
}

static uint32_t shared_name(struct matcher *matcher, const struct profile *profile,
                            uint32_t function)
{
    const char *name = function_name(profile, function);
    const char *offset = offset_in(profile, function);

    if (!offset)
        return shared_string(matcher, name, plain_name_length(name));

    const struct map_entry *start =
        map_find(&matcher->build_names,
                 build_of(matcher, profile, profile->functions.items[function].object));
    SCOPED_FREE char *spelt =
        start
            ? xasprintf("%s%s", profile_text(matcher->shared, (uint32_t)start->number), offset)
            : xasprintf("[%s]", renamed(matcher, &matcher->files, file_in(matcher, name, offset)));

    return profile_string(matcher->shared, spelt);
}

/* Each function has one frame. It is shown in the object where it was first met. */
static uint32_t shared_frame(struct matcher *matcher, const struct profile *profile,
                             uint32_t function, enum frame_kind kind)
{
    struct profile *shared = matcher->shared;
    uint32_t name = shared_name(matcher, profile, function);
    uint64_t key = (uint64_t)name << 1 | (kind == FRAME_KERNEL);
    struct map_entry *known = map_insert(&matcher->frames, key);

    if (!known->number) {
        uint32_t own = profile->functions.items[function].object;
        const char *path = own ? object_path(profile, own) : kind == FRAME_KERNEL ? "[kernel]" : "";
        uint32_t object = profile_object(shared, path, "");
        struct location location = {
            .function = profile_function(shared, profile_text(shared, name), object)};

        known->number =
            profile_frame(shared, (struct frame){key, object, kind,
                                                 .location = profile_location(shared, location)});
    }
    return (uint32_t)known->number;
}

static uint32_t translate_frame(struct translation *translation, uint32_t caller, uint32_t frame)
{
    struct profile *profile = translation->profile;
    struct profile *shared = translation->matcher->shared;
    enum frame_kind kind = profile->frames.items[frame].kind;

    if (kind == FRAME_CUT)
        return profile_stack(shared, caller, profile_frame(shared, (struct frame){.kind = kind}));
    for (uint32_t at = shown_location(profile, frame); at;
         at = profile->locations.items[at].inlined_into)
        VECTOR_PUSH(&translation->functions, profile->locations.items[at].function);
    while (translation->functions.count > 0) {
        uint32_t function = translation->functions.items[--translation->functions.count];
        struct map_entry *known = map_insert(&translation->frames, (uint64_t)function << 8 | kind);

        if (!known->number)
            known->number = shared_frame(translation->matcher, profile, function, kind);
        caller = profile_stack(shared, caller, (uint32_t)known->number);
    }
    return caller;
}

static uint32_t translate_stack(struct translation *translation, uint32_t stack)
{
    const struct stack *rows = translation->profile->stacks.items;

    for (uint32_t at = stack; at && !translation->stacks[at]; at = rows[at].caller)
        VECTOR_PUSH(&translation->unknown, at);
    while (translation->unknown.count > 0) {
        uint32_t at = translation->unknown.items[--translation->unknown.count];

        translation->stacks[at] =
            translate_frame(translation, translation->stacks[rows[at].caller], rows[at].frame);
    }
    return translation->stacks[stack];
}

static int compare_counts(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Folded stacks often hold periods and call them samples, and would then seem free of noise. Among
 * many real stacks the rarer ones were seen about once, so their counts give the period. The sums
 * of a fleet's store are no import: they are true counts, however large. */
static uint64_t counts_per_sample(const struct analysis *side)
{
    SCOPED_VECTOR(uint64_t) counts = {0};

    if (side->has_times || !property_value(&side->profile, IMPORTED_PROPERTY) ||
        side->tally.entries.count < MANY_STACKS)
        return 1;
    VECTOR_EACH (entry, &side->tally.entries)
        VECTOR_PUSH(&counts, entry->samples);
    VECTOR_SORT(&counts, compare_counts);

    uint64_t rare = counts.count ? counts.items[counts.count / 4] : 1;

    return rare >= IMPLAUSIBLE_COUNT ? rare : 1;
}

/* The new tally has the weights as its periods, and may hold a stack more than once. */
static void translate(struct matcher *matcher, struct analysis *side, struct tally *tally)
{
    SCOPED_FREE uint32_t *stacks = xcalloc(side->profile.stacks.count, sizeof(*stacks));
    struct translation translation = {matcher, &side->profile, .stacks = stacks};
    uint64_t per_sample = counts_per_sample(side);

    tally_init(tally, matcher->shared, (struct selection){.weighting = WEIGHT_PERIOD});
    tally->samples = side->tally.samples / per_sample;
    tally->period = tally_weight(&side->tally);
    VECTOR_EACH (entry, &side->tally.entries) {
        const struct thread *thread = &side->profile.threads.items[entry->thread];
        uint32_t name = profile_string(matcher->shared, thread_name(&side->profile, thread));
        double squares =
            tally_sums_periods(&side->tally) ? entry->squared_periods : (double)entry->samples;
        struct tally_entry restated = {
            translate_stack(&translation, entry->stack),
            profile_thread(matcher->shared, 0, 0, renamed(matcher, &matcher->threads, name)),
            entry->samples, tally_weight_of(&side->tally, entry), squares * (double)per_sample};

        VECTOR_PUSH(&tally->entries, restated);
    }
    map_deinit(&translation.frames);
    VECTOR_FREE(&translation.functions);
    VECTOR_FREE(&translation.unknown);
}

void matching_init(struct matching *matching, struct analysis *before, struct analysis *after)
{
    struct matcher matcher = {.shared = &matching->profile};

    profile_init(&matching->profile);
    survey_builds_and_threads(&matcher, before, BEFORE);
    survey_builds_and_threads(&matcher, after, AFTER);
    survey_unnamed_code(&matcher, &before->profile, BEFORE);
    survey_unnamed_code(&matcher, &after->profile, AFTER);
    find_renaming(matcher.shared, &matcher.files, "files");
    find_renaming(matcher.shared, &matcher.threads, "threads");
    translate(&matcher, after, &matching->after);
    translate(&matcher, before, &matching->before);

    map_deinit(&matcher.frames);
    map_deinit(&matcher.builds);
    map_deinit(&matcher.build_names);
    map_deinit(&matcher.files.sides);
    map_deinit(&matcher.threads.sides);
    buffer_deinit(&matcher.text);
}

static void copy_tally(struct matching *matching, const struct tally *from, struct tally *to)
{
    tally_init(to, &matching->profile, from->selection);
    to->samples = from->samples;
    to->period = from->period;
    to->periods_differ = from->periods_differ;
    VECTOR_COPY(&to->entries, &from->entries);
}

void matching_init_alike(struct matching *matching, struct analysis *before, struct analysis *after)
{
    profile_init_copy(&matching->profile, &before->profile);
    matching->profile.notices.count = 0;
    copy_tally(matching, &before->tally, &matching->before);
    copy_tally(matching, &after->tally, &matching->after);
}

void matching_deinit(struct matching *matching)
{
    tally_deinit(&matching->before);
    tally_deinit(&matching->after);
    profile_deinit(&matching->profile);
}
