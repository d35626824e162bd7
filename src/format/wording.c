#include "format/wording.h"

#include "base/clock.h"
#include "base/file.h"
#include "format/naming_gaps.h"
#include "profile/breakdown.h"

#include <inttypes.h>

struct figure figure_count(uint64_t count)
{
    struct figure figure = {0};
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits[from];
    }
    return figure;
}

struct figure figure_share(uint64_t part, uint64_t whole)
{
    return figure_percent(whole ? (double)part / (double)whole : 0);
}

struct figure figure_percent(double share)
{
    struct figure figure;

    if (share > 0 && share < 0.00005)
        return (struct figure){"<0.01%"};
    snprintf(figure.text, sizeof(figure.text), "%.2f%%", 100 * share);
    return figure;
}

struct figure figure_points(double change)
{
    struct figure figure = {"0.00"};

    if (change >= 0.00005 || change <= -0.00005)
        snprintf(figure.text, sizeof(figure.text), "%+.2f", 100 * change);
    return figure;
}

struct figure figure_seconds(uint64_t ns)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%.*f s", ns < NS_PER_SECOND ? 3 : 2,
             (double)ns / NS_PER_SECOND);
    return figure;
}

struct figure figure_time(uint64_t us)
{
    double ms = (double)us / 1e3;
    struct figure figure = {"0"};

    if (ms >= 999.5)
        snprintf(figure.text, sizeof(figure.text), "%.*f s", ms < 1e6 ? 2 : 0, ms / 1e3);
    else if (us)
        snprintf(figure.text, sizeof(figure.text), "%.3g ms", ms);
    return figure;
}

void append_number(struct buffer *out, uint64_t number)
{
    char digits[24];
    char *start = digits + sizeof(digits);

    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    buffer_append(out, start, (size_t)(digits + sizeof(digits) - start));
}

void append_spaced_number(struct buffer *out, uint64_t number)
{
    buffer_append_byte(out, ' ');
    append_number(out, number);
}

void append_decimal(struct buffer *out, uint64_t number, uint32_t decimals)
{
    uint64_t one = 1;

    for (; decimals && number % 10 == 0; decimals--)
        number /= 10;
    for (uint32_t i = 0; i < decimals; i++)
        one *= 10;
    append_number(out, number / one);
    if (decimals)
        buffer_printf(out, ".%0*" PRIu64, (int)decimals, number % one);
}

const char *function_name(const struct profile *profile, uint32_t function)
{
    uint32_t name = profile->functions.items[function].name;

    return name ? profile_text(profile, name) : "[unknown]";
}

const char *object_path(const struct profile *profile, uint32_t object)
{
    return object ? profile_text(profile, profile->objects.items[object].path) : "[unknown]";
}

const char *object_build_id(const struct profile *profile, uint32_t object)
{
    const char *identity = profile_text(profile, profile->objects.items[object].identity);

    return identity[strspn(identity, "0123456789abcdef")] == '\0' ? identity : "";
}

const char *property_value(const struct profile *profile, const char *name)
{
    VECTOR_EACH (property, &profile->properties)
        if (property->value && strcmp(profile_text(profile, property->name), name) == 0)
            return profile_text(profile, property->value);
    return NULL;
}

void describe_line(const struct profile *profile, uint32_t file, uint32_t line, struct buffer *out)
{
    buffer_append_string(out, path_basename(profile_text(profile, file)));
    if (file && line)
        buffer_printf(out, ":%u", line);
}

void describe_change(struct share_change share, struct buffer *out)
{
    buffer_printf(out, "%s to %s, %s points%s", figure_percent(share.before).text,
                  figure_percent(share.after).text, figure_points(change_of(share)).text,
                  is_beyond_noise(share) ? "" : ", within noise");
}

static bool has_no_timer(const struct profile *profile)
{
    return profile->events.count == 1 &&
           strcmp(profile_text(profile, profile->events.items[0].name), "off-cpu") == 0;
}

void describe_run(const struct profile *profile, struct buffer *out)
{
    const char *host = property_value(profile, "host");
    const char *sampler = property_value(profile, "sampler");
    const char *frequency = property_value(profile, "frequency");
    const char *imported = property_value(profile, IMPORTED_PROPERTY);
    time_t started = (time_t)(profile->started_unix_ns / NS_PER_SECOND);
    struct tm parts;
    char date[32];

    if (imported)
        buffer_printf(out, "%s%s", imported, profile->duration_ns ? ", " : "");
    if (!imported || profile->duration_ns)
        buffer_append_string(out, figure_seconds(profile->duration_ns).text);
    if (host)
        buffer_printf(out, " on %s", host);
    /* In UTC, so that a recording reads the same everywhere. */
    if (started && gmtime_r(&started, &parts) && strftime(date, sizeof(date), "%F %R UTC", &parts))
        buffer_printf(out, " at %s", date);
    if (sampler)
        buffer_printf(out, ", %s sampler", sampler);
    if (frequency && !has_no_timer(profile))
        buffer_printf(out, ", %s Hz", frequency);
}

void describe_selection(const struct tally *tally, struct buffer *out)
{
    const struct selection *selection = &tally->selection;
    const char *name = profile_text(tally->profile, tally_event(tally).name);

    if (tally_times_waits(tally)) {
        buffer_printf(out, "%s of %s time", figure_time(tally->period).text, name);
    } else {
        buffer_printf(out, "%s sample%s", figure_count(tally->samples).text,
                      plural(tally->samples));
        if (*name && strcmp(name, "samples") != 0)
            buffer_printf(out, " of %s", name);
    }
    if (selection->thread)
        buffer_printf(out, " in thread %s", selection->thread);
    if (selection->time.from_ns)
        buffer_printf(out, " from %s", figure_seconds(selection->time.from_ns).text);
    if (selection->time.to_ns != UINT64_MAX)
        buffer_printf(out, " up to %s", figure_seconds(selection->time.to_ns).text);
}

void describe_weighting(const struct tally *tally, struct buffer *out)
{
    buffer_printf(out, "weighted by period: %s %s in all", figure_count(tally->period).text,
                  tally_unit(tally));
}

void describe_summary(const struct report *report, struct buffer *out)
{
    describe_selection(report->tally, out);
    if (tally_sums_periods(report->tally) && !tally_times_waits(report->tally)) {
        buffer_append_string(out, ", ");
        describe_weighting(report->tally, out);
    }
    buffer_append_string(out, "; ");
    describe_run(report->profile, out);
}

static void describe_incompleteness(const struct report *report, struct buffer *out)
{
    /* An import says in a notice where it ended. */
    if (!report->is_complete && !property_value(report->profile, IMPORTED_PROPERTY))
        buffer_printf(out,
                      "the recording is incomplete: it ends after %s, when hotline was killed, "
                      "could not write, or was still running",
                      figure_seconds(report->profile->duration_ns).text);
}

static void describe_emptiness(const struct report *report, struct buffer *out)
{
    const struct selection *selection = &report->tally->selection;

    if (report->tally->samples > 0)
        return;
    if (selection->thread || selection->time.from_ns || selection->time.to_ns != UINT64_MAX)
        buffer_printf(out, "no samples pass the filters; the recording lasts %s",
                      figure_seconds(report->profile->duration_ns).text);
    else if (has_no_timer(report->profile))
        buffer_append_string(out, "no waits: the target never left its CPU, or ended too soon");
    else
        buffer_append_string(
            out, "no samples: the target was idle, ended too soon, or never caused the event");
}

static void describe_losses(const struct report *report, struct buffer *out)
{
    uint64_t lost = tally_event(report->tally).lost;

    if (lost && event_has_waits(report->tally->profile, tally_event(report->tally)))
        buffer_printf(out,
                      "%s record%s lost while recording, so some time or its stack is missing; "
                      "--sampler bpf, as root, keeps up best",
                      figure_count(lost).text, lost == 1 ? " was" : "s were");
    else if (lost)
        buffer_printf(out,
                      "%s sample%s lost while recording, so shares may be off; a lower -F, or a "
                      "higher -c, avoids that",
                      figure_count(lost).text, lost == 1 ? " was" : "s were");
}

void describe_caveats(const struct report *report, caveat_sink *sink, void *context)
{
    static void (*const describers[])(const struct report *, struct buffer *) = {
        describe_incompleteness,
        describe_emptiness,
        describe_losses,
    };

    for (size_t i = 0; i < COUNT_OF(describers); i++) {
        SCOPED_BUFFER(sentence);

        describers[i](report, &sentence);
        if (sentence.size)
            sink(context, buffer_string(&sentence));
    }
    VECTOR_EACH (notice, &report->profile->notices)
        sink(context, profile_text(report->profile, *notice));
}

void describe_other_events(const struct report *report, caveat_sink *sink, void *context)
{
    const struct profile *profile = report->profile;
    const char *separator = "";
    SCOPED_BUFFER(sentence);

    if (profile->events.count < 2)
        return;
    buffer_printf(&sentence, "showing %s; --event selects the others: ",
                  profile_text(profile, tally_event(report->tally).name));
    for (size_t event = 0; event < profile->events.count; event++) {
        uint64_t samples = tally_samples_of_event(report->tally, event);

        if (event == report->tally->selection.event)
            continue;
        buffer_printf(&sentence, "%s%s (%s sample%s)", separator,
                      profile_text(profile, profile->events.items[event].name),
                      figure_count(samples).text, plural(samples));
        separator = ", ";
    }
    sink(context, buffer_string(&sentence));
}

void describe_naming_gaps(const struct report *report, caveat_sink *sink, void *context)
{
    SCOPED_NAMING_GAPS(found, report->tally);

    for (const struct naming_gap *gap = found.gaps; gap < found.gaps + found.count; gap++) {
        SCOPED_BUFFER(sentence);

        buffer_printf(&sentence, "%s of the profile has no name because %s %s",
                      figure_share(gap->weight, tally_weight(report->tally)).text,
                      object_path(report->profile, gap->object), gap->cause);
        if (gap->fix)
            buffer_printf(&sentence, "; %s", gap->fix);
        if (gap->command)
            buffer_printf(&sentence, ", then run: %s", gap->command);
        sink(context, buffer_string(&sentence));
    }
}

void describe_truncation(const struct report *report, caveat_sink *sink, void *context)
{
    uint64_t by_reason[CUT_REASON_COUNT] = {0};
    uint64_t truncated = count_truncated(report->tally, by_reason);

    if (truncated == 0)
        return;

    SCOPED_FREE char *sentence =
        xasprintf("%s stack%s (%s) did not reach the root; the text report says why",
                  figure_count(truncated).text, plural(truncated),
                  figure_share(truncated, report->tally->samples).text);

    sink(context, sentence);
}

void describe_all_caveats(const struct report *report, caveat_sink *sink, void *context)
{
    describe_other_events(report, sink, context);
    describe_caveats(report, sink, context);
    describe_naming_gaps(report, sink, context);
    describe_truncation(report, sink, context);
}
