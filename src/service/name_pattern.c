#include "service/name_pattern.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "service/search.h"

enum {
    NAMES_PER_CLOCK_READING = 16,
    ANCHOR_LIMIT = 8, /* a word edge is two */
    /* The C library's time grows with the square of a name's length, so only this much is searched.
     */
    SEARCHED_LENGTH = 1024,
};
static const uint64_t TIME_LIMIT_NS = 2 * NS_PER_SECOND;

struct name_pattern {
    const char *literal; /* NULL for an expression */
    regex_t expression;
};

/* A bracket expression's closing bracket, or the end of the text. */
static const char *end_of_set(const char *at)
{
    at += 1 + (at[1] == '^');
    for (at += *at == ']'; *at && *at != ']'; at++) {
        const char *close = *at == '[' && at[1] && strchr(":.=", at[1])
                                ? strstr(at + 2, (char[]){at[1], ']', '\0'})
                                : NULL;

        at = close ? close + 1 : at;
    }
    return at;
}

/* Spells out \d, which POSIX lacks, and \w in brackets. */
static void translate(const char *pattern, struct buffer *out)
{
    const char *set_end = pattern;

    for (const char *at = pattern; *at; at++) {
        bool is_in_set = at < set_end;

        if (*at == '\\' && (at[1] == 'd' || (is_in_set && at[1] == 'w'))) {
            at++;
            buffer_append_string(out, !is_in_set ? "[0-9]" : *at == 'd' ? "0-9" : "[:alnum:]_");
            continue;
        }
        if (*at == '\\' && at[1] && !is_in_set)
            buffer_append_byte(out, (uint8_t)*at++);
        else if (*at == '[' && !is_in_set)
            set_end = end_of_set(at);
        buffer_append_byte(out, (uint8_t)*at);
    }
}

/* Which parts of a group can match the empty text. */
struct emptiness {
    bool earlier_branch;
    bool earlier_items; /* of this branch: all of them */
    bool last_item;
};

static void add_item(struct emptiness *group, bool may_be_empty)
{
    group->earlier_items &= group->last_item;
    group->last_item = may_be_empty;
}

static bool group_may_be_empty(const struct emptiness *group)
{
    return group->earlier_branch || (group->earlier_items && group->last_item);
}

/* The C library follows every path through a pattern that takes no character. Their number explodes
 * with many anchors, or with a loop round something that may be empty. */
static bool has_many_empty_paths(const char *pattern)
{
    struct emptiness groups[PATTERN_LENGTH_LIMIT + 1] = {{false, true, true}};
    struct emptiness *group = groups;
    size_t anchors = 0;
    bool has_empty_loop = false;

    for (const char *at = pattern; *at; at += *at != '\0') {
        bool is_edge = *at == '\\' && at[1] && strchr("bB<>`'", at[1]);

        if (*at == '(') {
            *++group = (struct emptiness){false, true, true};
        } else if (*at == ')' && group > groups) {
            group--;
            add_item(group, group_may_be_empty(group + 1));
        } else if (*at == '|') {
            *group = (struct emptiness){group_may_be_empty(group), true, true};
        } else if (strchr("*+?{", *at)) {
            has_empty_loop |= group->last_item && *at != '?';
            group->last_item |= *at != '+';
            at = *at == '{' ? strchrnul(at, '}') : at;
        } else {
            anchors += is_edge ? 2 : *at == '^' || *at == '$';
            add_item(group, is_edge || *at == '^' || *at == '$');
            at = *at == '[' ? end_of_set(at) : at + (*at == '\\');
        }
    }
    return anchors > ANCHOR_LIMIT || has_empty_loop;
}

static struct error *too_costly(void)
{
    return error_hint(error_usage("the search would take too long"),
                      "use no back-reference, few anchors, and no repeat of what may be empty");
}

static struct error *compile_pattern(struct name_pattern *compiled, const char *pattern)
{
    SCOPED_BUFFER(posix);
    char reason[128];

    if (strlen(pattern) > PATTERN_LENGTH_LIMIT)
        return error_usage("a search may have at most %d characters", PATTERN_LENGTH_LIMIT);
    compiled->literal = strpbrk(pattern, "\\.[(){*+?|^$") ? NULL : pattern;
    if (compiled->literal)
        return NULL;
    translate(pattern, &posix);
    if (pattern_is_costly(pattern) || has_many_empty_paths(buffer_string(&posix)))
        return too_costly();

    int failure =
        regcomp(&compiled->expression, buffer_string(&posix), REG_EXTENDED | REG_NOSUB | REG_ICASE);

    if (!failure)
        return NULL;
    regerror(failure, &compiled->expression, reason, sizeof(reason));
    return error_hint(error_usage("'%s' is not a regular expression: %s", pattern, reason),
                      "put \\ before a character to mean it as it is");
}

static bool matches(const struct name_pattern *pattern, const char *name)
{
    if (pattern->literal)
        return strcasestr(name, pattern->literal) != NULL;

    regmatch_t searched = {0, (regoff_t)strnlen(name, SEARCHED_LENGTH)};

    return regexec(&pattern->expression, name, 1, &searched,
                   REG_STARTEND | (name[searched.rm_eo] ? REG_NOTEOL : 0)) == 0;
}

static bool *mark_names(const struct profile *profile)
{
    bool *is_name = xcalloc(profile->strings.texts.count, sizeof(bool));

    VECTOR_EACH (function, &profile->functions)
        is_name[function->name] = true;
    VECTOR_EACH (thread, &profile->threads)
        is_name[thread->name] = true;
    for (uint32_t id = 1; id < profile->strings.texts.count; id++)
        is_name[id] = is_name[id] || strcmp(profile_text(profile, id), "[truncated]") == 0;
    is_name[0] = false;
    return is_name;
}

static struct error *keep_matching(const struct profile *profile,
                                   const struct name_pattern *pattern, bool *is_marked)
{
    uint64_t deadline_ns = clock_now(CLOCK_MONOTONIC) + TIME_LIMIT_NS;

    for (uint32_t id = 1; id < profile->strings.texts.count; id++) {
        if (id % NAMES_PER_CLOCK_READING == 0 && clock_now(CLOCK_MONOTONIC) > deadline_ns)
            return too_costly();
        is_marked[id] = is_marked[id] && matches(pattern, profile_text(profile, id));
    }
    return NULL;
}

struct error *mark_matching_names(const struct profile *profile, const char *pattern,
                                  bool **is_marked)
{
    struct name_pattern compiled;

    TRY(compile_pattern(&compiled, pattern));
    *is_marked = mark_names(profile);

    struct error *error = keep_matching(profile, &compiled, *is_marked);

    if (!compiled.literal)
        regfree(&compiled.expression);
    if (error)
        free(TAKE(*is_marked));
    return error;
}
