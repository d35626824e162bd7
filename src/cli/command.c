#include "cli/command.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "cli/console.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    HELP_WIDTH = 80,
    HELP_INDENT = 28,
};

static const char DIGITS[] = "0123456789";
static const uint64_t LONGEST_TIME_NS = NS_PER_SECOND * 3600 * 24 * 3650;

const struct option_spec option_help = {.name = "help", .letter = 'h', .help = "Show this help"};

struct parser {
    const struct command *command;
    char **next;
    char *settings;
    VECTOR(char *) operands;
    bool wants_help;
};

static void append_choices(struct buffer *out, const char *const *choices)
{
    for (size_t i = 0; choices[i]; i++)
        buffer_printf(out, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
}

static struct error *parse_choice(const struct option_spec *option, const char *text, int *choice)
{
    struct suggestion suggestion = {.typed = text};
    SCOPED_BUFFER(choices);

    for (int i = 0; option->choices[i]; i++) {
        if (strcmp(text, option->choices[i]) == 0) {
            *choice = i;
            return NULL;
        }
        suggestion_consider(&suggestion, option->choices[i]);
    }
    append_choices(&choices, option->choices);

    struct error *error =
        error_usage("--%s takes %s, not '%s'", option->name, buffer_string(&choices), text);

    return suggestion.best ? error_hint(error, "--%s %s", option->name, suggestion.best) : error;
}

static struct error *parse_number(const struct option_spec *option, const char *text,
                                  uint64_t *number)
{
    uint64_t maximum = option->maximum ? option->maximum : UINT64_MAX;

    errno = 0;
    *number = text[strspn(text, DIGITS)] == '\0' ? strtoull(text, NULL, 10) : 0;
    if (errno || *number == 0 || *number > maximum)
        return error_usage("--%s takes a whole number from 1 to %" PRIu64 ", not '%s'",
                           option->name, maximum, text);
    return NULL;
}

static struct error *parse_port(const struct option_spec *option, const char *text, uint16_t *port)
{
    unsigned long number = strtoul(text, NULL, 10);

    if (!*text || text[strspn(text, DIGITS)] || number > UINT16_MAX)
        return error_usage("--%s takes a port from 0 to 65535, not '%s'", option->name, text);
    *port = (uint16_t)number;
    return NULL;
}

static struct error *parse_size(const struct option_spec *option, const char *text, uint64_t *bytes)
{
    static const char UNITS[] = "kmgt";
    const char *suffix = text + strspn(text, DIGITS);
    const char *unit = *suffix ? strchr(UNITS, *suffix | ' ') : NULL;
    const char *rest = suffix + (unit != NULL);
    unsigned shift = unit ? 10 * (unsigned)(unit - UNITS + 1) : 0;
    uint64_t number = strtoull(text, NULL, 10);

    if (suffix == text || number > (uint64_t)INT64_MAX >> shift ||
        (*rest && strcasecmp(rest, "B") != 0 && !(unit && strcasecmp(rest, "iB") == 0)))
        return error_usage("--%s takes a size such as 64K, 256M or 1G, not '%s'", option->name,
                           text);
    *bytes = number << shift;
    return NULL;
}

/* 0 for a suffix that is not a unit. */
static uint64_t nanoseconds_in(const char *suffix)
{
    static const struct {
        const char *suffix;
        uint64_t ns;
    } units[] = {
        {"", NS_PER_SECOND},  {"us", NS_PER_US},         {"ms", NS_PER_MS},
        {"s", NS_PER_SECOND}, {"m", 60 * NS_PER_SECOND}, {"h", 3600 * NS_PER_SECOND},
    };

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(suffix, units[i].suffix) == 0)
            return units[i].ns;
    return 0;
}

static struct error *parse_time(const struct option_spec *option, const char *text, uint64_t *ns)
{
    size_t whole_digits = strspn(text, DIGITS);
    const char *fraction = text + whole_digits + (text[whole_digits] == '.');
    size_t fraction_digits = strspn(fraction, DIGITS);
    uint64_t unit = nanoseconds_in(fraction + fraction_digits);

    if (whole_digits + fraction_digits == 0 || unit == 0)
        return error_usage("--%s takes a time such as 10, 1.5, 200ms, 5m or 1h, not '%s'",
                           option->name, text);

    uint64_t whole = strtoull(text, NULL, 10);

    if (whole > LONGEST_TIME_NS / unit)
        return error_usage("--%s takes at most ten years, not '%s'", option->name, text);
    *ns = whole * unit;
    for (size_t i = 0; i < fraction_digits; i++) {
        unit /= 10;
        *ns += unit * (uint64_t)(fraction[i] - '0');
    }
    if (*ns == 0 && option->kind == OPTION_SECONDS)
        return error_usage("--%s takes a time above zero, not '%s'", option->name, text);
    return NULL;
}

static struct error *parse_percent(const struct option_spec *option, const char *text,
                                   double *fraction)
{
    char *end;

    *fraction = strtod(text, &end) / 100;
    if (end == text || end != text + strspn(text, "0123456789.") || end[*end == '%'] ||
        *fraction > 1)
        return error_usage("--%s takes a number from 0 to 100, not '%s'", option->name, text);
    return NULL;
}

static bool takes_value(const struct option_spec *option)
{
    return option->kind != OPTION_FLAG && option->kind != OPTION_UNFLAG;
}

/* `value` is what was attached to the option, or NULL. */
static struct error *set_option(struct parser *parser, const struct option_spec *option,
                                const char *value)
{
    void *field = parser->settings + option->field;

    if (!takes_value(option)) {
        *(bool *)field = option->kind == OPTION_FLAG;
        return value ? error_usage("--%s takes no value", option->name) : NULL;
    }
    if (!value && !*parser->next)
        return error_usage("--%s needs a value", option->name);
    if (!value)
        value = *parser->next++;

    switch (option->kind) {
    case OPTION_NUMBER:
        return parse_number(option, value, field);
    case OPTION_PORT:
        return parse_port(option, value, field);
    case OPTION_SIZE:
        return parse_size(option, value, field);
    case OPTION_SECONDS:
    case OPTION_MOMENT:
        return parse_time(option, value, field);
    case OPTION_PERCENT:
        return parse_percent(option, value, field);
    case OPTION_CHOICE:
        return parse_choice(option, value, field);
    case OPTION_LIST:
        VECTOR_PUSH(&((struct string_list *)field)->list, value);
        return NULL;
    default:
        *(const char **)field = value;
        return NULL;
    }
}

static struct error *parse_long_option(struct parser *parser, const char *word)
{
    const char *equals = strchrnul(word, '=');
    SCOPED_FREE char *name = xasprintf("%.*s", (int)(equals - word), word);
    struct suggestion suggestion = {.typed = name};

    for (const struct option_spec *option = parser->command->options; option && option->name;
         option++) {
        if (strcmp(name, option->name) == 0)
            return set_option(parser, option, *equals ? equals + 1 : NULL);
        suggestion_consider(&suggestion, option->name);
    }
    suggestion_consider(&suggestion, "help");
    if (suggestion.best)
        return error_usage("unknown option --%s; did you mean --%s?", name, suggestion.best);
    return error_usage("unknown option --%s", name);
}

static const struct option_spec *find_letter(const struct command *command, char letter)
{
    for (const struct option_spec *option = command->options; option && option->name; option++)
        if (option->letter == letter)
            return option;
    return NULL;
}

/* Flags may be joined, and the last letter may have its value attached: -aF999. */
static struct error *parse_letters(struct parser *parser, const char *letters)
{
    for (const char *letter = letters; *letter; letter++) {
        const struct option_spec *option = find_letter(parser->command, *letter);

        if (!option)
            return error_usage("unknown option -%c", *letter);
        if (takes_value(option))
            return set_option(parser, option, letter[1] ? letter + 1 : NULL);
        TRY(set_option(parser, option, NULL));
    }
    return NULL;
}

static struct error *parse(struct parser *parser)
{
    bool options_ended = false;

    while (*parser->next && !parser->wants_help) {
        char *word = *parser->next++;

        if (options_ended || word[0] != '-' || word[1] == '\0') {
            VECTOR_PUSH(&parser->operands, word);
            options_ended |= parser->command->operands_are_a_command;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            parser->wants_help = true;
        } else {
            TRY(word[1] == '-' ? parse_long_option(parser, word + 2)
                               : parse_letters(parser, word + 1));
        }
    }
    VECTOR_PUSH(&parser->operands, NULL);
    return NULL;
}

static void parser_deinit(struct parser *parser)
{
    for (const struct option_spec *option = parser->command->options; option && option->name;
         option++)
        if (option->kind == OPTION_LIST)
            VECTOR_FREE(&((struct string_list *)(void *)(parser->settings + option->field))->list);
    VECTOR_FREE(&parser->operands);
    free(parser->settings);
}

/* Prints `text` from `column` on, going on at `indent` on further lines. */
static void print_wrapped(const char *text, int column, int indent)
{
    for (bool is_first = true; *text; is_first = false) {
        int length = (int)strcspn(text, " ");

        if (!is_first && column + 1 + length > HELP_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        else if (!is_first)
            column += printf(" ");
        column += printf("%.*s", length, text);
        text += length;
        text += strspn(text, " ");
    }
    putchar('\n');
}

static void print_option(const struct option_spec *option)
{
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

    column += printf("--%s", option->name);
    if (option->value_name)
        column += printf(" %s", option->value_name);
    for (size_t i = 0; !option->value_name && option->choices && option->choices[i]; i++)
        column += printf("%c%s", i ? '|' : ' ', option->choices[i]);
    if (column + 2 > HELP_INDENT)
        printf("\n%*s", HELP_INDENT, "");
    else
        printf("%*s", HELP_INDENT - column, "");
    print_wrapped(option->help, HELP_INDENT, HELP_INDENT);
}

static char *words_to_run(const struct command *command)
{
    return command->program ? xstrdup(command->program) : xasprintf("hotline %s", command->name);
}

void command_print_help(const struct command *command)
{
    const char *synopsis = command->synopsis ? command->synopsis : "";
    SCOPED_FREE char *words = words_to_run(command);

    if (command->print_own_help) {
        command->print_own_help();
        return;
    }
    printf("Usage: %s%s%s\n\n", words, *synopsis ? " " : "", synopsis);
    print_wrapped(command->summary, 0, 0);
    printf("\nOptions:\n");
    for (const struct option_spec *option = command->options; option && option->name; option++)
        print_option(option);
    print_option(&option_help);
}

struct error *command_run(const struct command *command, char **arguments, int *status)
{
    if (command->print_own_help)
        return command->run(NULL, arguments, status);

    CLEANUP(parser_deinit) struct parser parser = {.command = command, .next = arguments};

    parser.settings = xcalloc(1, command->settings_size + 1);
    if (command->defaults)
        memcpy(parser.settings, command->defaults, command->settings_size);

    SCOPED_FREE char *words = words_to_run(command);
    struct error *error = parse(&parser);

    if (!error && parser.wants_help)
        command_print_help(command);
    else if (!error)
        error = command->run(parser.settings, parser.operands.items, status);
    if (error && error->is_usage && !error->hint)
        return error_hint(error, "%s --help", words);
    return error;
}

/* If one of these were closed, a file that we open would take its number and receive our messages.
 * What fills the gap fails every use, as the closed descriptor would have. */
void fill_closed_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

static struct error *flush_output(void)
{
    errno = EIO;
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_system(errno, "cannot write standard output");
    return NULL;
}

int command_exit_status(struct error *error, int status)
{
    if (!error)
        error = flush_output();
    if (!error)
        return status;
    /* Whoever closed the pipe has what they wanted. */
    if (error->number != EPIPE)
        console_error(error);
    if (status == EXIT_DONE)
        status = error->is_usage ? EXIT_USAGE : EXIT_FAILED;
    error_free(error);
    return status;
}

const char *environment_value(const char *name, const char *perflens_name)
{
    const char *value = getenv(name);

    if ((!value || !*value) && perflens_name)
        value = getenv(perflens_name);
    return value && *value ? value : NULL;
}

const char *environment_pairing_code(void)
{
    return environment_value("HOTLINE_TOKEN", "PERFLENS_TOKEN");
}

struct error *watch_stop_signals(sigset_t *signals, int *fd)
{
    sigemptyset(signals);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);
    /* A blocked signal arrives even if it is ignored, which would undo nohup. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaddset(signals, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
    *fd = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return *fd < 0 ? error_system(errno, "cannot watch for signals") : NULL;
}
