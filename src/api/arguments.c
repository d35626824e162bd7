#include "api/arguments.h"

#include "base/suggestion.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

const struct parameter *parameter_at(const struct operation *operation, size_t index)
{
    for (size_t i = 0; i < PARAMETER_LIST_LIMIT; i++)
        for (const struct parameter *entry = operation->parameters[i]; entry && entry->name;
             entry++)
            if (index-- == 0)
                return entry;
    return NULL;
}

const struct parameter *parameter_named(const struct operation *operation, const char *name)
{
    const struct parameter *parameter;

    for (size_t i = 0; (parameter = parameter_at(operation, i)); i++)
        if (strcmp(parameter->name, name) == 0)
            break;
    return parameter;
}

enum parameter_place parameter_place(const struct operation *operation,
                                     const struct parameter *parameter)
{
    SCOPED_FREE char *marker = xasprintf("{%s}", parameter->name);
    bool takes_json = operation->body == BODY_JSON || operation->body == BODY_OPEN_JSON;

    if (strstr(operation->path, marker))
        return PLACE_PATH;
    return takes_json && !parameter->is_in_query ? PLACE_BODY : PLACE_QUERY;
}

/* Each of these gives a new value, or NULL if `value` cannot be one of its type. */

static json_t *as_string(json_t *value)
{
    return json_is_string(value) ? json_incref(value) : NULL;
}

static json_t *as_integer(json_t *value)
{
    const char *text = json_string_value(value);
    double real = json_real_value(value);
    char *end;

    if (json_is_real(value) && real == trunc(real) && fabs(real) < 0x1p63)
        return json_integer((json_int_t)real);
    if (!text)
        return json_is_integer(value) ? json_incref(value) : NULL;
    errno = 0;

    json_int_t number = strtoll(text, &end, 10);

    return end == text || *end || errno ? NULL : json_integer(number);
}

static json_t *as_number(json_t *value)
{
    const char *text = json_string_value(value);
    char *end;

    if (!text)
        return json_is_number(value) ? json_incref(value) : NULL;

    double number = strtod(text, &end);

    return end == text || *end || !isfinite(number) ? NULL : json_real(number);
}

static json_t *as_boolean(json_t *value)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    const char *text = json_string_value(value);

    for (size_t i = 0; text && i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return json_boolean(i % 2);
    return json_is_boolean(value) ? value : NULL;
}

static json_t *as_strings(json_t *value)
{
    if (json_is_string(value))
        return json_pack("[O]", value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return NULL;
    return json_is_array(value) ? json_incref(value) : NULL;
}

static json_t *as_object(json_t *value)
{
    return json_is_object(value) ? json_incref(value) : NULL;
}

static const struct {
    const char *description;
    json_t *(*convert)(json_t *value);
} types[] = {
    [PARAMETER_STRING] = {"a string", as_string},
    [PARAMETER_INTEGER] = {"a whole number", as_integer},
    [PARAMETER_NUMBER] = {"a number", as_number},
    [PARAMETER_BOOLEAN] = {"true or false", as_boolean},
    [PARAMETER_STRINGS] = {"a list of strings", as_strings},
    [PARAMETER_OBJECT] = {"an object", as_object},
};

json_t *parameter_default(const struct parameter *parameter)
{
    if (!parameter->fallback)
        return NULL;

    json_auto_t *text = json_string(parameter->fallback);

    return types[parameter->type].convert(text);
}

struct error *arguments_add_text(const struct operation *operation, json_t *given, const char *name,
                                 const char *text)
{
    const struct parameter *parameter = parameter_named(operation, name);
    json_t *value = json_string(text);

    if (!value)
        return error_usage("%s: must be UTF-8", name);
    if (!parameter || parameter->type != PARAMETER_STRINGS) {
        json_object_set_new(given, name, value);
        return NULL;
    }
    if (!json_is_array(json_object_get(given, name)))
        json_object_set_new(given, name, json_array());
    json_array_append_new(json_object_get(given, name), value);
    return NULL;
}

static struct error *check_choice(const struct parameter *parameter, const char *text)
{
    SCOPED_BUFFER(choices);

    for (const char *const *choice = parameter->choices; *choice; choice++) {
        if (strcmp(*choice, text) == 0)
            return NULL;
        buffer_printf(&choices, "%s%s", choices.size ? ", " : "", *choice);
    }
    return error_usage("%s: must be one of %s, not '%.80s'", parameter->name,
                       buffer_string(&choices), text);
}

static struct error *check_argument(const struct parameter *parameter, json_t *given,
                                    json_t *checked)
{
    bool is_given = given && !json_is_null(given);
    json_auto_t *value =
        is_given ? types[parameter->type].convert(given) : parameter_default(parameter);
    double number = json_number_value(value);

    if (!value && is_given)
        return error_usage("%s: must be %s", parameter->name, types[parameter->type].description);
    if (!value)
        return parameter->is_required ? error_usage("%s: is required", parameter->name) : NULL;
    if (json_is_number(value) && parameter->maximum != 0 &&
        (number < parameter->minimum || number > parameter->maximum))
        return error_usage("%s: must be from %.15g to %.15g, not %.15g", parameter->name,
                           parameter->minimum, parameter->maximum, number);
    if (json_is_string(value) && parameter->choices)
        TRY(check_choice(parameter, json_string_value(value)));
    json_object_set(checked, parameter->name, value);
    return NULL;
}

/* PerfLens ignores what it does not know, so its clients may send anything. But a slip such as
 * "recoding" would quietly give another profile's figures. */
static struct error *refuse_if_mistyped(const struct operation *operation, const char *name)
{
    enum {
        SHORTEST_TELLING_NAME = 4
    };
    struct suggestion suggestion = {.typed = name};
    const struct parameter *parameter;

    if (strlen(name) < SHORTEST_TELLING_NAME)
        return NULL;
    for (size_t i = 0; (parameter = parameter_at(operation, i)); i++)
        suggestion_consider(&suggestion, parameter->name);
    if (suggestion.best && suggestion.distance <= 1)
        return error_usage("%s: no such parameter; did you mean %s?", name, suggestion.best);
    return NULL;
}

struct error *arguments_check(const struct operation *operation, json_t *given, json_t *checked)
{
    const struct parameter *parameter;

    for (size_t i = 0; (parameter = parameter_at(operation, i)); i++)
        TRY(check_argument(parameter, json_object_get(given, parameter->name), checked));
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at)) {
        const char *name = json_object_iter_key(at);

        if (parameter_named(operation, name))
            continue;
        if (operation->body == BODY_OPEN_JSON)
            json_object_set(checked, name, json_object_iter_value(at));
        else
            TRY(refuse_if_mistyped(operation, name));
    }
    return NULL;
}
