#include "cli/description.h"

#include "base/text.h"
#include "cli/command_table.h"
#include "sys/event_kind.h"
#include "trace/tools.h"

static void append_word(struct buffer *words, char separator, const char *word)
{
    if (words->size)
        buffer_append_byte(words, (uint8_t)separator);
    buffer_append_string(words, word);
}

static void list_events(struct buffer *words)
{
    for (size_t i = 0; event_kind_known(i); i++)
        append_word(words, ' ', event_kind_known(i));
}

static void list_tools(struct buffer *words)
{
    for (struct tool tool = {0}; tools_next(&tool);)
        append_word(words, ' ', tool.name);
}

static void list_commands(struct buffer *words)
{
    for (const struct command *const *command = all_commands; *command; command++)
        append_word(words, ' ', (*command)->name);
}

/* A value's name in the help says what it is, so a new option needs nothing more. */
static const struct {
    const char *name;
    enum value_kind kind;
    void (*list)(struct buffer *words);
} VALUE_NAMES[] = {
    {"FILE", VALUE_FILE, NULL},        {"BEFORE", VALUE_FILE, NULL},
    {"PATH", VALUE_FILE, NULL},        {"DIR", VALUE_FOLDER, NULL},
    {"PID", VALUE_PID, NULL},          {"HOST", VALUE_HOST, NULL},
    {"COMMAND", VALUE_PROGRAM, NULL},  {"EVENT", VALUE_WORDS, list_events},
    {"TOOL", VALUE_WORDS, list_tools}, {"PAGE", VALUE_WORDS, list_commands},
};

static const char CAPITALS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/* Goes by the first word of `name`: "HOST[:PORT]" is a host. */
static struct described_value value_named(struct arena *arena, const char *name)
{
    const char *first = arena_strndup(arena, name, strspn(name, CAPITALS));
    struct described_value value = {VALUE_TEXT, name, NULL};
    SCOPED_BUFFER(words);

    for (size_t i = 0; i < COUNT_OF(VALUE_NAMES); i++) {
        if (strcmp(first, VALUE_NAMES[i].name) != 0)
            continue;
        value.kind = VALUE_NAMES[i].kind;
        if (VALUE_NAMES[i].list)
            VALUE_NAMES[i].list(&words);
    }
    value.words = arena_strdup(arena, buffer_string(&words));
    return value;
}

static const char *join(struct arena *arena, const char *const *words, char separator)
{
    SCOPED_BUFFER(text);

    for (; *words; words++)
        append_word(&text, separator, *words);
    return arena_strdup(arena, buffer_string(&text));
}

static struct described_value value_of(struct arena *arena, const struct option_spec *option)
{
    if (option->choices)
        return (struct described_value){VALUE_WORDS,
                                        option->value_name ? option->value_name
                                                           : join(arena, option->choices, '|'),
                                        join(arena, option->choices, ' ')};
    return option->value_name ? value_named(arena, option->value_name)
                              : (struct described_value){VALUE_NONE, NULL, NULL};
}

void description_add_option(struct description *description, const struct option_spec *option,
                            const char *heading)
{
    char *help = arena_strdup(&description->arena, option->help);

    for (char *end = help; (end = strchr(end, '\n'));)
        *end = ' ';
    VECTOR_PUSH(&description->options,
                (struct described_option){option->name, option->letter,
                                          value_of(&description->arena, option), help, heading});
}

/* In a synopsis, a word in capitals is an operand unless it follows an option, and one in small
 * letters stands for itself. */
static void add_operands(struct description *description, const char *synopsis)
{
    static const char marks[] = " []()|.";
    char *rest, *text = arena_strdup(&description->arena, synopsis);
    bool follows_option = false;

    for (char *word = strtok_r(text, marks, &rest); word; word = strtok_r(NULL, marks, &rest)) {
        struct described_value value = value_named(&description->arena, word);

        if (*word >= 'a' && *word <= 'z' && strcmp(word, "options") != 0)
            value = (struct described_value){VALUE_WORDS, "word", word};
        if (value.kind != VALUE_TEXT && !follows_option)
            VECTOR_PUSH(&description->operands, value);
        follows_option = *word == '-' && strcmp(word, "--") != 0;
    }
}

struct description describe_command(const struct command *command)
{
    struct description description = {.command = command};

    if (command->describe_own_options) {
        command->describe_own_options(&description);
    } else {
        VECTOR_PUSH(&description.synopses.list, command->synopsis ? command->synopsis : "");
        for (const struct option_spec *option = command->options; option && option->name; option++)
            description_add_option(&description, option, NULL);
        description_add_option(&description, &option_help, NULL);
    }
    VECTOR_EACH (synopsis, &description.synopses.list)
        add_operands(&description, *synopsis);
    return description;
}

void description_deinit(struct description *description)
{
    VECTOR_FREE(&description->synopses.list);
    VECTOR_FREE(&description->options);
    VECTOR_FREE(&description->operands);
    arena_deinit(&description->arena);
}
