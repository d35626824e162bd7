#include "lang/config.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "lang/parse.h"

#include <string.h>

#define PREFIX "BPFTRACE_"

struct choice {
    const char *word; /* NULL ends a list */
    int value;
};

static const struct choice stack_modes[] = {
    {"bpftrace", STACK_BPFTRACE},
    {"perf", STACK_PERF},
    {"raw", STACK_RAW},
    {"build_id", STACK_BUILD_ID},
    {0},
};
static const struct choice missing_choices[] = {
    {"ignore", TOLERANCE_SILENT},
    {"warn", TOLERANCE_WARN},
    {"error", TOLERANCE_ERROR},
    {0},
};
static const struct choice unstable_choices[] = {
    {"enable", TOLERANCE_SILENT},
    {"warn", TOLERANCE_WARN},
    {"error", TOLERANCE_ERROR},
    {0},
};
/* Those that the kernel lets call every helper. */
static const struct choice licenses[] = {
    {"Dual MIT/GPL", 0},
    {"Dual BSD/GPL", 0},
    {"Dual MPL/GPL", 0},
    {"GPL and additional rights", 0},
    {"GPL v2", 0},
    {"GPL", 0},
    {0},
};

static const struct choice *find_choice(const struct choice *choices, const char *word)
{
    for (; choices->word; choices++) {
        if (!strcasecmp(choices->word, word))
            return choices;
    }
    return NULL;
}

bool stack_mode_find(const char *name, enum stack_mode *mode)
{
    const struct choice *choice = find_choice(stack_modes, name);

    if (choice)
        *mode = choice->value;
    return choice != NULL;
}

const char *stack_mode_name(enum stack_mode mode)
{
    return stack_modes[mode].word;
}

struct config config_defaults(void)
{
    return (struct config){
        .cpp_demangle = true,
        .print_maps_on_exit = true,
        .show_debug_info = true,
        .license = "GPL",
        .str_trunc_trailer = "..",
        .log_size = 1000000,
        .max_bpf_progs = 1024,
        .max_cat_bytes = 10240,
        .max_map_keys = 4096,
        .max_probes = 1024,
        .max_strlen = 1024,
        .on_stack_limit = 32,
        .unstable_tseries = TOLERANCE_WARN,
        .unstable_dw_ustack = TOLERANCE_WARN,
    };
}

enum setting_kind {
    SETTING_UNUSED,   /* tunes something that we do not have */
    SETTING_OBSOLETE, /* bpftrace has dropped it too */
    SETTING_FLAG,
    SETTING_OPPOSITE_FLAG,
    SETTING_NUMBER,
    SETTING_POSITIVE_NUMBER,
    SETTING_TEXT,
    SETTING_CHOICE,
};

struct setting {
    const char *name;
    enum setting_kind kind;
    size_t offset;
    const char *field; /* its name today */
    const struct choice *choices;
};

#define RENAMED(old, kind, field)                               \
    {                                                           \
        old, kind, offsetof(struct config, field), #field, NULL \
    }
#define CHOICE(field, kind, choices)                                  \
    {                                                                 \
#field, kind, offsetof(struct config, field), #field, choices \
    }
#define SETTING(field, kind) CHOICE(field, kind, NULL)

/* Old names come first, so that in the environment the new ones override them. */
static const struct setting settings[] = {
    RENAMED("cat_bytes_max", SETTING_NUMBER, max_cat_bytes),
    RENAMED("map_keys_max", SETTING_POSITIVE_NUMBER, max_map_keys),
    RENAMED("no_cpp_demangle", SETTING_OPPOSITE_FLAG, cpp_demangle),
    RENAMED("strlen", SETTING_POSITIVE_NUMBER, max_strlen),
    SETTING(cpp_demangle, SETTING_FLAG),
    SETTING(log_size, SETTING_NUMBER),
    SETTING(max_bpf_progs, SETTING_NUMBER),
    SETTING(max_cat_bytes, SETTING_NUMBER),
    SETTING(max_map_keys, SETTING_POSITIVE_NUMBER),
    SETTING(max_probes, SETTING_NUMBER),
    SETTING(max_strlen, SETTING_POSITIVE_NUMBER),
    SETTING(on_stack_limit, SETTING_NUMBER),
    SETTING(perf_rb_pages, SETTING_NUMBER),
    SETTING(print_maps_on_exit, SETTING_FLAG),
    SETTING(show_debug_info, SETTING_FLAG),
    SETTING(str_trunc_trailer, SETTING_TEXT),
    SETTING(dummy_ts_map, SETTING_TEXT),
    CHOICE(license, SETTING_TEXT, licenses),
    CHOICE(missing_probes, SETTING_CHOICE, missing_choices),
    CHOICE(stack_mode, SETTING_CHOICE, stack_modes),
    CHOICE(unstable_dw_ustack, SETTING_CHOICE, unstable_choices),
    CHOICE(unstable_tseries, SETTING_CHOICE, unstable_choices),
    {.name = "cache_user_symbols"},
    {.name = "lazy_symbolication"},
    {.name = "unstable_import_statement"},
    {.name = "unstable_typeinfo"},
    {.name = "use_blazesym"},
    {.name = "max_ast_nodes", .kind = SETTING_OBSOLETE},
    {.name = "max_type_res_iterations", .kind = SETTING_OBSOLETE},
    {.name = "symbol_source", .kind = SETTING_OBSOLETE},
    {.name = "unstable_addr", .kind = SETTING_OBSOLETE},
    {.name = "unstable_import", .kind = SETTING_OBSOLETE},
    {.name = "unstable_macro", .kind = SETTING_OBSOLETE},
    {.name = "unstable_map_decl", .kind = SETTING_OBSOLETE},
};

static bool read_flag(const char *value, bool *flag)
{
    static const struct choice words[] = {
        {"true", 1}, {"on", 1}, {"yes", 1}, {"false", 0}, {"off", 0}, {"no", 0}, {0},
    };
    const struct choice *word = find_choice(words, value);
    uint64_t number = word ? (uint64_t)word->value : 0;
    bool is_negative;

    if (!word && !parse_integer(value, &number, &is_negative))
        return false;
    *flag = number != 0;
    return true;
}

static struct error *set_number(const struct setting *setting, const char *value, uint64_t *field)
{
    uint64_t least = setting->kind == SETTING_POSITIVE_NUMBER;
    uint64_t number;
    bool is_negative;

    if (!parse_integer(value, &number, &is_negative))
        return error_new("%s: expecting a number, got %s", setting->name, value);
    if (is_negative || number < least || number > UINT32_MAX)
        return error_new("%s: %s is not between %d and %u", setting->name, value, (int)least,
                         UINT32_MAX);
    *field = number;
    return NULL;
}

static struct error *set_choice(const struct setting *setting, const char *value, void *field)
{
    SCOPED_BUFFER(words);
    const struct choice *choice = find_choice(setting->choices, value);
    bool flag;

    if (!choice && setting->choices == unstable_choices && read_flag(value, &flag))
        choice = find_choice(unstable_choices, flag ? "enable" : "error");
    if (choice && setting->kind == SETTING_TEXT)
        *(const char **)field = choice->word;
    else if (choice)
        *(int *)field = choice->value;
    if (choice)
        return NULL;
    for (choice = setting->choices; choice->word; choice++)
        buffer_printf(&words, "%s%s", words.size ? ", " : "", choice->word);
    return error_new("Invalid value for %s. Found: %s. Valid values: %s.", setting->name, value,
                     buffer_string(&words));
}

static struct error *set(struct config *config, const struct setting *setting, const char *value)
{
    void *field = (char *)config + setting->offset;
    bool flag;

    if (setting->choices)
        return set_choice(setting, value, field);
    switch (setting->kind) {
    case SETTING_FLAG:
    case SETTING_OPPOSITE_FLAG:
        if (!read_flag(value, &flag))
            return error_new("%s: expecting true, false, 1 or 0, got %s", setting->name, value);
        *(bool *)field = flag == (setting->kind == SETTING_FLAG);
        return NULL;
    case SETTING_NUMBER:
    case SETTING_POSITIVE_NUMBER:
        return set_number(setting, value, field);
    case SETTING_TEXT:
        *(const char **)field = value;
        return NULL;
    default:
        return NULL;
    }
}

struct error *config_set(struct config *config, const char *name, const char *value,
                         const char **advice)
{
    const char *key = name + (strncasecmp(name, PREFIX, strlen(PREFIX)) ? 0 : strlen(PREFIX));
    struct suggestion suggestion = {.typed = key};

    *advice = NULL;
    for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings);
         setting++) {
        suggestion_consider(&suggestion, setting->name);
        if (strcasecmp(setting->name, key) != 0)
            continue;
        if (setting->kind == SETTING_OBSOLETE)
            *advice = "";
        else if (setting->field && strcmp(setting->field, setting->name) != 0)
            *advice = setting->field;
        return set(config, setting, value);
    }

    struct error *error = error_new("%s: not a known configuration option", name);

    return suggestion.best ? error_hint(error, "did you mean %s?", suggestion.best) : error;
}

struct error *config_read_environment(struct config *config, char *const *environment)
{
    for (size_t i = 0; environment && i < COUNT_OF(settings); i++) {
        size_t length = strlen(settings[i].name);

        for (char *const *entry = environment; *entry; entry++) {
            if (!text_starts_with(*entry, PREFIX))
                continue;

            const char *key = *entry + strlen(PREFIX);

            if (strncasecmp(key, settings[i].name, length) != 0 || key[length] != '=')
                continue;

            struct error *error = set(config, &settings[i], key + length + 1);

            if (error)
                return error_context(error, "ERROR: " PREFIX "%.*s", (int)length, key);
        }
    }
    return NULL;
}
