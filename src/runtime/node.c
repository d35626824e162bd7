#include "runtime/node.h"

#include "base/file.h"
#include "base/text.h"
#include "runtime/generated_code.h"

#include <ctype.h>

static bool is_in_file(const char *file_name)
{
    return strcmp(file_name, "node") == 0 || strcmp(file_name, "nodejs") == 0 ||
           text_starts_with(file_name, "libnode.so");
}

/* What follows the kind of code and the mark of its tier, or NULL if it is no function. */
static char *skip_kind(char *text)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "Script:", "InterpretedFunction:", "Eval:"};

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_starts_with(text, kinds[i]) && text[strlen(kinds[i])] != ':')
            return text + strlen(kinds[i]) + strspn(text + strlen(kinds[i]), "~^+*'");
    return NULL;
}

/* Takes ":NUMBER" off the end. */
static bool cut_number(char *text, uint32_t *number)
{
    char *colon = strrchr(text, ':');

    if (!colon || !isdigit((unsigned char)colon[1]) || colon[1 + strspn(colon + 1, "0123456789")])
        return false;
    *number = (uint32_t)strtoul(colon + 1, NULL, 10);
    *colon = 0;
    return true;
}

/* Names such as "get size" have spaces, and so may paths. */
static char *find_space_before_file(char *text)
{
    char *space = strstr(text, " file://");

    if (!space)
        space = strstr(text, " /");
    return space ? space : strrchr(text, ' ');
}

/* WebAssembly's are "NAME-INDEX-TIER". */
static void cut_tier(char *name)
{
    if (text_ends_with(name, "-liftoff") || text_ends_with(name, "-turbofan"))
        *strrchr(name, '-') = 0;
}

/* "JS:*name /path/file.js:LINE:COLUMN"; older releases have no column. */
static bool read_label(char *text, struct buffer *scratch, struct source_location *location)
{
    char *name = skip_kind(text);

    if (!name || !name[0])
        return false;

    char *space = find_space_before_file(name);

    if (space && cut_number(space, &location->line)) {
        cut_number(space, &location->line);
        *space = 0;
        location->file = space[1] ? space + 1 : NULL;
    } else {
        cut_tier(name);
    }
    location->function = name;
    /* A stack shows only names, and these would all be one. */
    if (!name[0]) {
        buffer_printf(scratch, "(anonymous %s:%u)",
                      location->file ? path_basename(location->file) : "eval", location->line);
        location->function = buffer_string(scratch);
    }
    return true;
}

/* V8 takes an underscore for a hyphen. */
static bool has_option(const struct generated_code *code, const char *option)
{
    SCOPED_FREE char *options = xstrdup(code->options);

    for (char *at = options; (at = strchr(at, '_'));)
        *at = '-';
    return strstr(options, option) != NULL;
}

static void tend(struct generated_code *code)
{
    if (code->is_ending && code->lacked_name && code->dump &&
        !has_option(code, "--perf-basic-prof"))
        runtime_notice(&code->host, "node still holds the latest names of --perf-prof in a buffer; "
                                    "start it with --perf-basic-prof too");
    if (code->state || !code->was_sampled)
        return;
    code->state = code; /* it has been looked at */
    if (!generated_code_has_names(code))
        runtime_notice(&code->host, "JavaScript has no names; start node with --perf-basic-prof "
                                    "--interpreted-frames-native-stack");
    /* Setting `process.title` overwrites the options. */
    else if (has_option(code, "--perf-") && !has_option(code, "--interpreted-frames-native-stack"))
        runtime_notice(&code->host, "JavaScript that is still interpreted has no names; start node "
                                    "with --interpreted-frames-native-stack");
}

const struct runtime runtime_node = {
    .is_in_file = is_in_file,
    .read_label = read_label,
    .tend = tend,
};
