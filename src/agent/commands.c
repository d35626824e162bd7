/* The table of commands, their arguments, and their replies. */
#include "agent/commands.h"

#include "format/json_values.h"

#include <inttypes.h>

enum {
    WAITING_LIMIT = 64
};

static struct error *obey_at_once(struct agent *agent, const json_t *args, json_t *reply)
{
    (void)agent;
    (void)args;
    (void)reply;
    return NULL;
}

/* No command is taken from a peer that has not proved itself in the handshake. */
static struct error *obey_auth(struct agent *agent, const json_t *args, json_t *reply)
{
    set_member(reply, "already", json_true());
    return obey_at_once(agent, args, reply);
}

static const struct command_entry {
    const char *name;
    agent_command *obey;
    slow_agent_command *obey_slowly;
} COMMANDS[] = {
    {"auth", obey_auth, NULL},
    {"ping", obey_at_once, NULL},
    {"status", obey_status, NULL},
    {"list_processes", NULL, obey_list_processes},
    {"verify_pid", obey_verify_pid, NULL},
    {"verify_perf", obey_verify_perf, NULL},
    {"reprobe", obey_reprobe, NULL},
    {"start", obey_start, NULL},
    {"stop", obey_stop, NULL},
    {"pause", obey_pause, NULL},
    {"resume", obey_resume, NULL},
    {"configure", obey_configure, NULL},
    {"configure_metrics", obey_configure_metrics, NULL},
    {"update", NULL, obey_update},
};

static const json_t *argument(const json_t *args, const char *name)
{
    const json_t *value = json_object_get(args, name);

    return json_is_null(value) ? NULL : value;
}

struct error *argument_number(const json_t *args, const char *name, uint64_t maximum,
                              uint64_t *value)
{
    const json_t *given = argument(args, name);
    double number = json_number_value(given);

    if (!given)
        return NULL;
    if (number < 1 || number > (double)maximum || number != (double)(uint64_t)number)
        return error_new("%s must be a whole number from 1 to %" PRIu64, name, maximum);
    *value = (uint64_t)number;
    return NULL;
}

struct error *argument_flag(const json_t *args, const char *name, bool *value)
{
    const json_t *given = argument(args, name);

    if (given && !json_is_boolean(given))
        return error_new("%s must be true or false", name);
    if (given)
        *value = json_is_true(given);
    return NULL;
}

struct error *argument_text(const json_t *args, const char *name, const char **value)
{
    const json_t *given = argument(args, name);

    if (given && !json_is_string(given))
        return error_new("%s must be a string", name);
    if (given)
        *value = json_string_value(given);
    return NULL;
}

static const char *name_of(const json_t *request)
{
    const char *name = json_string_value(json_object_get(request, "cmd"));

    return name ? name : "";
}

static const struct command_entry *find_entry(const json_t *request)
{
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (strcmp(name_of(request), COMMANDS[i].name) == 0)
            return &COMMANDS[i];
    return NULL;
}

static json_t *new_reply(const json_t *request)
{
    return json_pack("{sO? sb}", "id", json_object_get(request, "id"), "ok", true);
}

/* Takes over `error`. */
static void send_reply(struct agent *agent, json_t *reply, struct error *error)
{
    if (error) {
        set_member(reply, "ok", json_false());
        set_member(reply, "error", text_value(error->message));
    }
    if (error && error->hint)
        set_member(reply, "hint", text_value(error->hint));
    error_free(error);
    agent_send_news(agent);
    outlet_send_json(&agent->outlet, MESSAGE_REPLY, reply);
}

static struct error *run_slow_command(void *context, int cancel_fd)
{
    struct slow_commands *slow = context;

    return find_entry(slow->request)->obey_slowly(slow->options, cancel_fd, slow->reply);
}

static void end_slow_command(struct agent *agent, struct error *error)
{
    struct slow_commands *slow = &agent->slow;

    if (agent->server.link && slow->link_number == agent->link_number)
        send_reply(agent, slow->reply, error);
    else
        error_free(error);
    json_decref(TAKE(slow->request));
    json_decref(TAKE(slow->reply));
}

static void start_next_slow_command(struct agent *agent)
{
    struct slow_commands *slow = &agent->slow;

    while (!slow->request && json_array_size(slow->waiting)) {
        slow->request = json_incref(json_array_get(slow->waiting, 0));
        slow->reply = new_reply(slow->request);
        slow->link_number = agent->link_number;
        json_array_remove(slow->waiting, 0);

        struct error *error = errand_start(&slow->errand, run_slow_command, slow);

        if (error)
            end_slow_command(agent, error);
    }
}

void agent_finish_slow_command(struct agent *agent)
{
    end_slow_command(agent, errand_finish(&agent->slow.errand));
    start_next_slow_command(agent);
}

void slow_commands_deinit(struct slow_commands *slow)
{
    error_free(errand_finish(&slow->errand));
    json_decref(slow->waiting);
    json_decref(slow->request);
    json_decref(slow->reply);
}

void agent_take_command(struct agent *agent, json_t *request)
{
    const struct command_entry *entry = find_entry(request);
    const json_t *args = argument(request, "args");
    json_auto_t *reply = new_reply(request);

    if (!entry) {
        send_reply(agent, reply, error_new("unknown command: %.64s", name_of(request)));
    } else if (args && !json_is_object(args)) {
        send_reply(agent, reply, error_new("args must be an object"));
    } else if (entry->obey) {
        send_reply(agent, reply, entry->obey(agent, args, reply));
    } else if (json_array_size(agent->slow.waiting) >= WAITING_LIMIT) {
        send_reply(agent, reply, error_new("%d commands are waiting already", WAITING_LIMIT));
    } else {
        json_array_append(agent->slow.waiting, request);
        start_next_slow_command(agent);
    }
}
