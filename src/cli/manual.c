/* `hotline manual`: prints a man page, made from the tables that the help is made from. */
#include "base/text.h"
#include "cli/command_table.h"
#include "cli/description.h"

#include <ctype.h>

struct manual_settings {
    bool lists;
};

static const struct option_spec OPTIONS[] = {
    {"list", 'l', OPTION_FLAG, offsetof(struct manual_settings, lists),
     .help = "Name the commands, each of which has a page"},
    {0},
};

/* Optional: a command that is not here still gets its page. */
static const struct guide {
    const char *command;
    const char *document;
    const char *examples;
} GUIDES[] = {
    {"top", "top.md", "sudo hotline top postgres\nhotline top hotline.rec\n"},
    {"record", "manual.md",
     "sudo hotline record -- python3 work.py\nsudo hotline record --mode wall -p 4211 -d 30\n"},
    {"report", "reports.md", "hotline report\nhotline report perf.data -f html -o profile.html\n"},
    {"diff", "reports.md", "hotline diff old.rec new.rec\n"},
    {"annotate", "reports.md", "hotline annotate hotline.rec parse\n"},
    {"trace", "tracing.md", NULL},
    {"agent", "agent.md", "sudo hotline-agent --listen --allow-trace\n"},
    {"push-agent", "agent.md", "hotline push-agent root@board\n"},
    {"push", "fleet.md", NULL},
    {"serve", "server.md", "sudo hotline serve --require-login\n"},
    {"import", "server.md", "hotline import perf.data\n"},
    {"mcp", "mcp.md", NULL},
    {"doctor", "manual.md", NULL},
    {"completion", "install.md", "source <(hotline completion bash)\n"},
    {"manual", "install.md", "hotline manual record | man -l -\n"},
};

static const char GENERAL_SECTIONS[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B NO_COLOR\nTurns colour off.\n"
    ".TP\n.B HOTLINE_TOKEN\nThe pairing code of an agent.\n"
    ".TP\n.B HOTLINE_HOME\nWhere the server keeps its recordings and secrets.\n"
    ".TP\n.B DEBUGINFOD_URLS\nServers to fetch debug files and source from.\n"
    "sudo drops it without \\-\\-preserve\\-env=DEBUGINFOD_URLS.\n"
    ".TP\n.B DEBUGINFOD_TIMEOUT\nSeconds in which such a server must send 100 KB; 90 by default.\n"
    ".TP\n.B DEBUGINFOD_MAXTIME, DEBUGINFOD_MAXSIZE\nThe most seconds and bytes for one file.\n"
    ".TP\n.B DEBUGINFOD_HEADERS_FILE\nA file of HTTP headers for those servers.\n"
    ".TP\n.B DEBUGINFOD_CACHE_PATH\nWhere downloads go, in place of ~/.cache/debuginfod_client.\n"
    ".TP\n.B SSL_CERT_FILE\nThe authorities that HTTPS trusts, in place of the system's.\n"
    ".SH EXIT STATUS\n"
    "0 when the work is done, 1 when it failed, and 2 for wrong usage.\n"
    "A recording of a command exits as that command did, and a trace as bpftrace would.\n";

static struct guide guide_to(const char *command)
{
    for (size_t i = 0; i < COUNT_OF(GUIDES); i++)
        if (strcmp(command, GUIDES[i].command) == 0)
            return GUIDES[i];
    return (struct guide){command, "README.md", NULL};
}

/* So that roff shows each character as it is typed, and takes no line for a request. */
static void print_text(const char *text)
{
    static const char special[] = "\\-'`^~";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti"};

    for (const char *at = text; *at; at++) {
        const char *found = strchr(special, *at);

        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stdout);
        if (found)
            fputs(escapes[found - special], stdout);
        else
            putchar(*at);
    }
}

static void print_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_text(text);
    fputs(after, stdout);
}

static void print_title(const char *page, const char *summary)
{
    SCOPED_FREE char *title = xstrdup(page);

    for (char *letter = title; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    print_between(".TH ", title,
                  " 1 " HOTLINE_VERSION_DATE " \"hotline " HOTLINE_VERSION
                  "\" \"hotline manual\"\n");
    /* A hyphen at the end of a line would read as part of an option. */
    fputs(".nh\n.ad l\n", stdout);
    print_between(".SH NAME\n", page, " \\- ");
    putchar(tolower((unsigned char)*summary));
    print_between("", summary + 1, "\n");
}

static void print_synopsis(const char *words, const char *rest, bool is_first)
{
    print_between(is_first ? ".SH SYNOPSIS\n\\fB" : ".br\n\\fB", words, *rest ? "\\fR " : "\\fR");
    print_between("", rest, "\n");
}

static void print_lines(const char *section, const char *lines)
{
    if (!lines)
        return;
    printf(".SH %s\n", section);
    print_between(".nf\n", lines, ".fi\n");
}

static void print_option(const struct described_option *option)
{
    if (option->heading && strcmp(option->heading, "OPTIONS") != 0)
        printf(".SS %s\n", option->heading);
    fputs(".TP\n", stdout);
    if (option->letter)
        printf("\\fB\\-%c\\fR%s", option->letter, option->name ? ", " : "");
    if (option->name)
        print_between("\\fB\\-\\-", option->name, "\\fR");
    if (option->value.name)
        print_between(" \\fI", option->value.name, "\\fR");
    print_between("\n", option->help, "\n");
}

static void print_see_also(const char *page, const char *document)
{
    print_between(".SH SEE ALSO\n.BR ", page, " (1)\n");
    printf(".PP\n.I %s\namong the documents in\n.IR share/doc/hotline ,\n"
           "under the prefix that hotline is installed in.\n",
           document);
}

static void print_command_page(const struct command *command)
{
    SCOPED_DESCRIPTION(description, command);
    SCOPED_FREE char *page = xasprintf("hotline-%s", command->name);
    SCOPED_FREE char *words = xasprintf("hotline %s", command->name);
    struct guide guide = guide_to(command->name);

    print_title(page, command->summary);
    VECTOR_EACH (synopsis, &description.synopses.list)
        print_synopsis(words, *synopsis, synopsis == description.synopses.list.items);
    if (command == &command_agent)
        print_synopsis(command_agent_alone.program, command_agent_alone.synopsis, false);
    print_between(".SH DESCRIPTION\n", command->summary, ".\n");
    if (description.remarks)
        print_between(".PP\n", description.remarks, "");
    fputs(".SH OPTIONS\n", stdout);
    VECTOR_EACH (option, &description.options)
        print_option(option);
    print_lines("ENVIRONMENT", description.environment);
    print_lines("EXAMPLES", description.examples ? description.examples : guide.examples);
    print_see_also("hotline", guide.document);
}

static void print_overview_page(void)
{
    print_title("hotline", "Profile and trace Linux programs");
    print_synopsis("hotline", "COMMAND [options]", true);
    print_synopsis("hotline", command_top.synopsis, false);
    print_synopsis("hotline", "(help [COMMAND] | --help | --version)", false);
    fputs(".SH DESCRIPTION\n.B hotline\n" HOTLINE_PURPOSE ".\n"
          "It samples optimised, stripped programs with whole stacks, and runs bpftrace scripts.\n"
          "With no command it is\n.BR \"hotline top\" .\n"
          ".PP\nResults go to standard output, and progress and notices to standard error.\n"
          "A time is a number of seconds, or has a unit: 200ms, 5m, 1h.\n"
          ".SH COMMANDS\n",
          stdout);
    for (const struct command *const *command = all_commands; *command; command++) {
        print_between(".TP\n.BR hotline\\-", (*command)->name, " (1)\n");
        print_between("", (*command)->summary, "\n");
    }
    fputs(GENERAL_SECTIONS, stdout);
    print_lines("EXAMPLES", "sudo hotline record -- python3 work.py\nhotline report\n");
    print_see_also("perf", "README.md");
}

static struct error *run_manual(const void *given, char **operands, int *status)
{
    const struct manual_settings *settings = given;
    const struct command *command;

    *status = EXIT_DONE;
    if (operands[0] && (operands[1] || settings->lists))
        return error_usage("manual takes one command's name, or --list");
    if (settings->lists) {
        for (size_t i = 0; all_commands[i]; i++)
            puts(all_commands[i]->name);
    } else if (!*operands) {
        print_overview_page();
    } else {
        TRY(command_find(*operands, &command));
        print_command_page(command);
    }
    return NULL;
}

const struct command command_manual = {
    .name = "manual",
    .synopsis = "[PAGE | --list]",
    .summary = "Print the man page of hotline or of a command, for `man -l -`",
    .options = OPTIONS,
    .settings_size = sizeof(struct manual_settings),
    .run = run_manual,
};
