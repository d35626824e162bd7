#include "service/function_lookup.h"

#include "base/file.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "format/wording.h"
#include "profile/breakdown.h"
#include "service/plain_name.h"

enum {
    LISTED_LIMIT = 8
};

/* From the best to the worst. */
enum likeness {
    SAME_NAME,
    SAME_BARE_NAME,
    NEAR,
    UNLIKE,
};

struct candidates {
    enum likeness likeness;
    size_t count;
    struct function_row rows[LISTED_LIMIT + 1]; /* one more shows that there are others */
};

static bool have_one_plain_name(const char *a, const char *b)
{
    size_t length = plain_name_length(a);

    return length == plain_name_length(b) && strncmp(a, b, length) == 0;
}

bool are_parts_of_one_function(const struct profile *profile, uint32_t a, uint32_t b)
{
    return strcmp(object_path(profile, profile->functions.items[a].object),
                  object_path(profile, profile->functions.items[b].object)) == 0 &&
           have_one_plain_name(function_name(profile, a), function_name(profile, b));
}

/* As "area" and "Circle::area" are of "shape::Circle::area(int) const". */
static bool is_bare_form(const char *typed, const char *name)
{
    const char *end = name + plain_name_length(name);
    int depth = 0;

    for (const char *at = name; at < end; at++) {
        if (depth == 0 && (at == name || strchr(":./ ", at[-1])) && text_starts_with(at, typed) &&
            (at + strlen(typed) == end || strchr("(<[", at[strlen(typed)])))
            return true;
        depth += (*at == '(' || *at == '<') - (depth > 0 && (*at == ')' || *at == '>'));
    }
    return false;
}

static bool is_misspelling(const char *typed, const char *name)
{
    SCOPED_FREE char *words = xstrdup(name);
    struct suggestion suggestion = {.typed = typed};

    suggestion_consider(&suggestion, name);
    for (char *rest = words; rest && !suggestion.best;) {
        const char *word = strsep(&rest, ":.(<");

        if (*word)
            suggestion_consider(&suggestion, word);
    }
    return suggestion.best;
}

static enum likeness likeness_of(const char *typed, const char *name)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, name);
    if (have_one_plain_name(typed, name) || strcmp(typed, buffer_string(&printable)) == 0)
        return SAME_NAME;
    if (is_bare_form(typed, name))
        return SAME_BARE_NAME;
    return strcasestr(name, typed) || is_misspelling(typed, name) ? NEAR : UNLIKE;
}

static void consider(struct candidates *found, const struct profile *profile,
                     const struct function_row *row, enum likeness likeness)
{
    if (likeness < found->likeness)
        *found = (struct candidates){.likeness = likeness};
    if (likeness > found->likeness || found->count == COUNT_OF(found->rows))
        return;
    for (size_t i = 0; i < found->count; i++)
        if (are_parts_of_one_function(profile, found->rows[i].function, row->function))
            return;
    found->rows[found->count++] = *row;
}

static bool is_in_object(const struct profile *profile, uint32_t function, const char *object)
{
    const char *path = object_path(profile, profile->functions.items[function].object);

    return !object || strcmp(object, path) == 0 || strcmp(object, path_basename(path)) == 0;
}

static struct error *hint_with_list(struct error *error, const char *lead,
                                    const struct analysis *analysis, const struct candidates *found)
{
    const struct profile *profile = &analysis->profile;
    SCOPED_BUFFER(list);

    for (size_t i = 0; i < found->count && i < LISTED_LIMIT; i++) {
        uint32_t function = found->rows[i].function;

        buffer_printf(&list, "%s'%s' (%s)", i ? ", " : "",
                      found->likeness == SAME_NAME
                          ? object_path(profile, profile->functions.items[function].object)
                          : function_name(profile, function),
                      figure_share(found->rows[i].total, tally_weight(&analysis->tally)).text);
    }
    return error_hint(error, "%s: %s%s", lead, buffer_string(&list),
                      found->count > LISTED_LIMIT ? ", and others" : "");
}

static struct error *refuse(const struct analysis *analysis, const char *name, const char *object,
                            const struct candidates *found)
{
    if (found->likeness == SAME_NAME)
        return hint_with_list(error_new("several objects have a function '%s'", name),
                              "--object with one of", analysis, found);
    if (found->likeness == SAME_BARE_NAME)
        return hint_with_list(error_new("'%s' could be several functions", name), "one of",
                              analysis, found);

    struct error *error = error_new("no function '%s' was sampled%s%s", name, object ? " in " : "",
                                    object ? object : "");

    if (found->count == 0)
        return error_hint(error, "hotline report, which lists the functions and objects that were");
    return hint_with_list(error, found->likeness == NEAR ? "the closest" : "the hottest", analysis,
                          found);
}

struct error *find_function(struct analysis *analysis, const char *name, const char *object,
                            uint32_t *function)
{
    struct profile *profile = &analysis->profile;
    CLEANUP(breakdown_deinit) struct breakdown breakdown;
    struct candidates found = {.likeness = UNLIKE};

    breakdown_init(&breakdown, profile, &analysis->tally);
    VECTOR_EACH (row, &breakdown.functions)
        if (is_in_object(profile, row->function, object))
            consider(&found, profile, row,
                     likeness_of(name, function_name(profile, row->function)));
    if (found.likeness > SAME_BARE_NAME || found.count != 1)
        return refuse(analysis, name, object, &found);
    *function = found.rows[0].function;
    return NULL;
}
