#include "api/wizard.h"

#include "api/arguments.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

enum {
    WIZARD_SIZE_LIMIT = 64 * KIB
};

struct wizard {
    pthread_mutex_t lock;
    json_t *answers;
};

/* The answers that are known. Only those that a request gives are changed, so the defaults here
 * are not those of the operation. */
static const struct parameter known_answers[] = {
    {"step", PARAMETER_INTEGER, .fallback = "0"},
    {"agent_host", PARAMETER_STRING, .fallback = ""},
    {"agent_port", PARAMETER_INTEGER, .fallback = "9999"},
    {"connected", PARAMETER_BOOLEAN, .fallback = "false"},
    {"perf_verified", PARAMETER_BOOLEAN, .fallback = "false"},
    {"binary_path", PARAMETER_STRING, .fallback = ""},
    {"source_dir", PARAMETER_STRING, .fallback = ""},
    {"pid", PARAMETER_INTEGER, .fallback = NULL},
    {"process_name", PARAMETER_STRING, .fallback = ""},
    {"frequency", PARAMETER_INTEGER, .fallback = "99"},
    {"duration", PARAMETER_INTEGER, .fallback = "8"},
    {0},
};

static const struct operation whole_form = {.parameters = {known_answers}, .body = BODY_OPEN_JSON};

static bool names_a_secret(const char *name)
{
    static const char *const words[] = {"token", "code", "pairing", "secret", "password"};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

static void remove_secrets(json_t *value)
{
    const char *name;
    json_t *member;
    void *next;

    for (size_t i = 0; i < json_array_size(value); i++)
        remove_secrets(json_array_get(value, i));
    json_object_foreach_safe (value, next, name, member) {
        if (names_a_secret(name))
            json_object_del(value, name);
        else
            remove_secrets(member);
    }
}

/* The caller holds the lock. */
static struct error *merge_answers(struct wizard *wizard, json_t *answers)
{
    json_auto_t *merged = json_deep_copy(wizard->answers);
    json_auto_t *checked = json_pack("{sn}", "pid");

    json_object_update_new(merged, json_deep_copy(answers));
    remove_secrets(merged);
    TRY(arguments_check(&whole_form, merged, checked));
    if (json_dumpb(checked, NULL, 0, JSON_COMPACT) > WIZARD_SIZE_LIMIT)
        return error_system(EFBIG, "the wizard keeps at most 64 KB of answers");
    json_decref(wizard->answers);
    wizard->answers = json_incref(checked);
    return NULL;
}

/* `copy` may be NULL. */
static struct error *exchange_answers(struct wizard *wizard, json_t *answers, json_t **copy)
{
    pthread_mutex_lock(&wizard->lock);

    struct error *error = merge_answers(wizard, answers);

    if (copy && !error)
        *copy = json_deep_copy(wizard->answers);
    pthread_mutex_unlock(&wizard->lock);
    return error;
}

struct wizard *wizard_new(void)
{
    struct wizard *wizard = xmalloc(sizeof(*wizard));

    *wizard = (struct wizard){PTHREAD_MUTEX_INITIALIZER, json_object()};
    return wizard;
}

void wizard_free(struct wizard *wizard)
{
    if (wizard)
        json_decref(wizard->answers);
    free(wizard);
}

void wizard_update(struct wizard *wizard, json_t *answers)
{
    if (wizard)
        error_free(exchange_answers(wizard, answers, NULL));
    json_decref(answers);
}

static struct error *run_wizard(const struct request *request, struct reply *reply)
{
    if (!request->api->wizard)
        return error_system(ENOENT, "there is no wizard without a server");
    return exchange_answers(request->api->wizard, request->arguments, &reply->json);
}

const struct operation operation_get_wizard = {
    .name = "get_wizard",
    .method = "GET",
    .path = "/api/wizard",
    .summary = "The answers given to the set-up wizard",
    .reply_schema = "WizardState",
    .run = run_wizard,
};

const struct operation operation_put_wizard = {
    .name = "put_wizard",
    .method = "PUT",
    .path = "/api/wizard",
    .summary = "Change some of the wizard's answers. A pairing code is never kept.",
    .body = BODY_OPEN_JSON,
    .reply_schema = "WizardState",
    .run = run_wizard,
};
