/* Finds each clause's attach points, and groups those that can share a program. */
#include "base/text.h"
#include "compile/checker.h"

#include <errno.h>

struct point_list {
    VECTOR(struct attach_point) list;
};

static void add_instance(struct checker *checker, uint32_t index, struct attach_points points)
{
    const struct clause *clause = &checker->script->clauses[index];
    struct instance instance = {
        .clause = index,
        .points = points,
        .predicate = clause->predicate ? node_clone(checker->arena, clause->predicate) : NULL,
        .body = node_clone(checker->arena, clause->body),
    };

    VECTOR_PUSH(&checker->instances, instance);
}

static bool is_wanted(const struct compile_options *options, const struct attach_point *point)
{
    enum run_mode mode = point->kind == PROBE_TEST    ? MODE_TEST
                         : point->kind == PROBE_BENCH ? MODE_BENCH
                                                      : MODE_TRACE;

    if (point->kind == PROBE_BEGIN || point->kind == PROBE_END)
        return true;
    return mode == options->mode &&
           (!options->filter || options->filter(options->filter_context, point));
}

/* A wildcard may match nothing, so long as its clause has some other point. */
static bool is_idle_wildcard(const struct probe_pattern *pattern, const struct error *error)
{
    bool has_wildcard = false;

    for (size_t i = 0; i < pattern->part_count; i++)
        has_wildcard |= strchr(pattern->parts[i], '*') != NULL;
    return has_wildcard && error->number == ENOENT &&
           text_starts_with(error->message, "No matches");
}

static struct error *add_matches(struct checker *checker, const struct probe_pattern *pattern,
                                 struct point_list *points, bool *has_missing)
{
    struct attach_points matches = {0};
    struct error *error = checker->target->expand(checker->target->self, pattern, &matches);

    if (error && is_idle_wildcard(pattern, error)) {
        *has_missing |= failed(error);
        return NULL;
    }
    if (error && (error->number != ENOENT || checker->config->missing_probes == TOLERANCE_ERROR))
        return error_locate(error, pattern->span);
    if (error && checker->config->missing_probes == TOLERANCE_WARN)
        warn_at(checker->options->warnings, pattern->span, "%s Skipping.", error->message);
    *has_missing |= failed(error);
    for (size_t i = 0; i < matches.count; i++)
        if (is_wanted(checker->options, &matches.items[i]))
            VECTOR_PUSH(&points->list, matches.items[i]);
    return NULL;
}

static bool can_share(const struct attach_point *a, const struct attach_point *b)
{
    bool is_run_by_us = a->kind <= PROBE_BENCH || a->kind == PROBE_ITERATOR;

    return a->kind == b->kind && !is_run_by_us &&
           (a->binary && b->binary ? !strcmp(a->binary, b->binary) : a->binary == b->binary);
}

static void add_groups(struct checker *checker, uint32_t index, struct point_list *points)
{
    while (points->list.count) {
        SCOPED_VECTOR(struct attach_point) group = {0};
        size_t kept = 0;

        VECTOR_EACH (point, &points->list) {
            if (!group.count || can_share(group.items, point))
                VECTOR_PUSH(&group, *point);
            else
                points->list.items[kept++] = *point;
        }
        points->list.count = kept;
        add_instance(checker, index,
                     (struct attach_points){ARENA_ITEMS(checker->arena, &group), group.count});
    }
}

static struct error *expand_clause(struct checker *checker, uint32_t index, size_t *total)
{
    const struct clause *clause = &checker->script->clauses[index];
    SCOPED_FREE struct point_list points = {0};
    bool has_missing = false;

    for (size_t i = 0; i < clause->pattern_count; i++)
        TRY(add_matches(checker, &clause->patterns[i], &points, &has_missing));
    if (has_missing && !points.list.count && checker->config->missing_probes == TOLERANCE_ERROR)
        return error_hint(error_at(clause->patterns[0].span, "Probe has no valid attach points."),
                          "No matches for its wildcards; -l lists the probes that there are");
    if (has_missing && !points.list.count && checker->config->missing_probes == TOLERANCE_WARN)
        warn_at(checker->options->warnings, clause->patterns[0].span,
                "Probe has no valid attach points. It is being removed which may cause issues "
                "with program behavior.");
    checker->has_dropped_clause |= !points.list.count;
    *total += points.list.count;
    add_groups(checker, index, &points);
    return NULL;
}

static struct error *check_iterators(const struct checker *checker)
{
    VECTOR_EACH (instance, &checker->instances)
        if (instance->points.items->kind == PROBE_ITERATOR && checker->instances.count > 1)
            return error_hint(
                error_at(instance->points.items->span, "Only single iter attach point is allowed."),
                "run the iterator in a script of its own");
    return NULL;
}

/* As in bpftrace, probes that share one link count as one. */
static size_t count_links(const struct checker *checker)
{
    const struct target *target = checker->target;
    size_t count = 0;

    VECTOR_EACH (instance, &checker->instances) {
        enum probe_kind kind = instance->points.items->kind;
        bool is_kernel = kind == PROBE_KPROBE || kind == PROBE_KRETPROBE;
        bool is_user = kind == PROBE_UPROBE || kind == PROBE_URETPROBE;
        bool is_shared = (is_kernel || is_user) &&
                         target->has_feature(target->self,
                                             is_user ? FEATURE_UPROBE_MULTI : FEATURE_KPROBE_MULTI);

        count += is_shared ? 1 : instance->points.count;
    }
    return count;
}

struct error *expand_clauses(struct checker *checker)
{
    size_t total = 0;

    for (uint32_t i = 0; i < checker->script->clause_count; i++)
        TRY(expand_clause(checker, i, &total));
    if (total > checker->config->max_probes && count_links(checker) > checker->config->max_probes)
        return error_hint(
            error_new(
                "Can't attach to %zu probes because it exceeds the current limit of %llu probes.",
                total, (unsigned long long)checker->config->max_probes),
            "match fewer, or raise BPFTRACE_MAX_PROBES; many probes slow the system down");
    return check_iterators(checker);
}

struct error *split_instances(struct checker *checker)
{
    SCOPED_FREE struct instance *before = TAKE(checker->instances.items);
    size_t count = checker->instances.count;

    checker->instances.count = checker->instances.capacity = 0;
    for (struct instance *instance = before; before && instance < before + count; instance++) {
        struct attach_points points = instance->points;
        size_t added = instance->needs_own_point ? points.count : 1;

        if (checker->instances.count + added > checker->config->max_bpf_progs)
            return error_hint(
                error_at(points.items->span,
                         "Your program is trying to generate more than %zu BPF programs, which "
                         "exceeds the current limit of %llu",
                         checker->instances.count + added - 1,
                         (unsigned long long)checker->config->max_bpf_progs),
                "match fewer probes, or raise BPFTRACE_MAX_BPF_PROGS");
        if (instance->needs_own_point)
            instance->points.count = 1;
        VECTOR_PUSH(&checker->instances, *instance);
        for (size_t i = 1; i < added; i++)
            add_instance(checker, instance->clause, (struct attach_points){&points.items[i], 1});
        checker->has_changed |= added > 1;
    }
    return NULL;
}
