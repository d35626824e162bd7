/* hotline serve and hotline import: PerfLens's flags and environment variables, and our own. */
#include "cli/serve.h"

#include "cli/console.h"
#include "fleet/moment.h"
#include "service/source_files.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

struct serve_command_settings {
    struct serve_settings serve;
    const char *retention;
    /* These are accepted, so that PerfLens's command lines work, and change nothing. */
    const char *addr2line;
    const char *readelf;
    const char *toolchain_prefix;
    uint64_t max_samples;
};

static const char *home_folder(void)
{
    const char *home = environment_value("HOME", NULL);
    const struct passwd *user = home ? NULL : getpwuid(geteuid());

    return user ? user->pw_dir : home;
}

static char *default_sessions_dir(void)
{
    const char *base = environment_value("HOTLINE_HOME", "PERFLENS_HOME");

    if (base)
        return xasprintf("%s/sessions", base);
    return home_folder() ? xasprintf("%s/.hotline/sessions", home_folder()) : NULL;
}

/* PerfLens takes several in one value, with commas between. */
static void split_path_maps(const struct string_list *given, struct buffer *text,
                            struct string_list *maps)
{
    *maps = (struct string_list){0};
    VECTOR_EACH (value, &given->list)
        buffer_printf(text, "%s,", *value);
    for (char *rest = buffer_string(text), *map; (map = strtok_r(rest, ",", &rest));)
        VECTOR_PUSH(&maps->list, map);
}

static struct error *check_secrets(const struct serve_settings *settings)
{
    if (settings->pairing_code && !*settings->pairing_code)
        return error_usage("--token is empty");
    if (settings->login_token && !*settings->login_token)
        return error_usage("--login-token is empty");
    if (settings->login_token && settings->pairing_code &&
        strcmp(settings->login_token, settings->pairing_code) == 0)
        return error_hint(error_usage("the login token must differ from the pairing code, which "
                                      "every device knows"),
                          "--require-login, to have one generated");
    if (settings->key && !settings->certificate)
        return error_usage("--tls-key needs --tls-cert");
    return NULL;
}

static struct error *check_browse_root(const char *path)
{
    struct stat facts;

    if (path && stat(path, &facts) != 0)
        return error_system(errno, "cannot use --browse-root %s", path);
    if (path && !S_ISDIR(facts.st_mode))
        return error_system(ENOTDIR, "cannot use --browse-root %s", path);
    return NULL;
}

static struct error *complete_store_options(struct hub_store_options *store, const char *retention)
{
    if (!store->url)
        store->url = environment_value("HOTLINE_STORE", NULL);
    if (!store->url && (retention || store->credentials_file || store->authorities))
        return error_hint(
            error_usage("--retention, --store-credentials-file and --store-ca-cert are "
                        "for a fleet's store"),
            "--store clickhouse://HOST");
    /* What is dropped is gone, so "30" and "6m" are not taken for seconds and minutes. */
    if (retention && (!length_of_time_parse(retention, &store->retention_s) ||
                      store->retention_s < SECONDS_PER_HOUR))
        return error_usage("--retention takes an hour or more, such as 36h, 30d or 8w, not '%s'",
                           retention);
    return NULL;
}

static void mention_idle_options(const struct serve_command_settings *given)
{
    const char *const tools[][2] = {{"addr2line", given->addr2line},
                                    {"readelf", given->readelf},
                                    {"toolchain-prefix", given->toolchain_prefix}};

    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (tools[i][1])
            console_notice("--%s is not needed: hotline reads ELF and DWARF of every architecture "
                           "itself, without binutils",
                           tools[i][0]);
    if (given->max_samples)
        console_notice("--max-samples is not needed: every sample is kept, on disk");
}

static struct error *serve_with(const struct serve_command_settings *given, const char *import)
{
    struct serve_settings settings = given->serve;
    SCOPED_FREE char *sessions_dir = default_sessions_dir();
    SCOPED_BUFFER(map_text);

    split_path_maps(&given->serve.path_maps, &map_text, &settings.path_maps);

    SCOPED_FREE const char **maps = settings.path_maps.list.items;

    TRY(source_places_check(&(struct source_places){NULL, 0, maps, settings.path_maps.list.count}));
    TRY(check_browse_root(settings.browse_root));
    settings.import = import;
    if (!settings.pairing_code)
        settings.pairing_code = environment_pairing_code();
    if (!settings.login_token)
        settings.login_token = environment_value("HOTLINE_LOGIN_TOKEN", NULL);
    if (!settings.browse_root)
        settings.browse_root = home_folder();
    if (!settings.sessions_dir)
        settings.sessions_dir = sessions_dir;
    if (!settings.sessions_dir)
        return error_hint(error_new("there is no home folder to keep recordings in"),
                          "--sessions-dir DIR");
    TRY(check_secrets(&settings));
    TRY(complete_store_options(&settings.store, given->retention));
    mention_idle_options(given);
    return serve(&settings);
}

static struct error *run_serve(const void *parsed, char **operands, int *status)
{
    const struct serve_command_settings *given = parsed;

    *status = EXIT_DONE;
    if (operands[0])
        return error_hint(error_usage("serve takes only options, not '%s'", operands[0]),
                          "hotline serve --import FILE");
    return serve_with(given, given->serve.import);
}

static struct error *run_import(const void *parsed, char **operands, int *status)
{
    const struct serve_command_settings *given = parsed;

    *status = EXIT_DONE;
    if (!operands[0] || operands[1] || given->serve.import)
        return error_hint(error_usage("import takes one file"), "hotline import perf.data");
    return serve_with(given, operands[0]);
}

#define FIELD(name) offsetof(struct serve_command_settings, name)

static const struct option_spec options[] = {
    {"http-bind", 0, OPTION_TEXT, FIELD(serve.http_address), "ADDR",
     .help = "The address of the page and the API (127.0.0.1). Any but loopback needs a login."},
    {"http-port", 0, OPTION_PORT, FIELD(serve.http_port), "PORT",
     .help = "Their port (8080); 0 takes any that is free"},
    {"require-login", 0, OPTION_FLAG, FIELD(serve.requires_login),
     .help = "Ask for a login token on loopback too"},
    {"login-token", 0, OPTION_TEXT, FIELD(serve.login_token), "TOKEN",
     .help = "Ask for this one, not a generated one ($HOTLINE_LOGIN_TOKEN)"},
    {"tls-cert", 0, OPTION_TEXT, FIELD(serve.certificate), "FILE",
     .help = "Speak HTTPS, with this PEM certificate"},
    {"tls-key", 0, OPTION_TEXT, FIELD(serve.key), "FILE",
     .help = "Its key, if that is in another file"},
    {"public-host", 0, OPTION_TEXT, FIELD(serve.public_host), "NAME",
     .help = "The name of a proxy in front of the server; needs a login"},
    {"token", 0, OPTION_TEXT, FIELD(serve.pairing_code), "CODE",
     .help = "The agents' pairing code ($HOTLINE_TOKEN, $PERFLENS_TOKEN). It opens their port."},
    {"allow-plaintext", 0, OPTION_FLAG, FIELD(serve.allows_plaintext),
     .help = "Accept PerfLens's agents, which do not encrypt. It opens the port too."},
    {"allow-trace", 0, OPTION_FLAG, FIELD(serve.allows_trace),
     .help = "Run trace scripts on this machine for whoever can use the API"},
    {"bind", 0, OPTION_TEXT, FIELD(serve.agent_address), "ADDR",
     .help = "The address that agents connect to (0.0.0.0)"},
    {"port", 0, OPTION_PORT, FIELD(serve.agent_port), "PORT", .help = "Their port (9999)"},
    {"sessions-dir", 0, OPTION_TEXT, FIELD(serve.sessions_dir), "DIR",
     .help = "Where recordings are kept (sessions in $HOTLINE_HOME, $PERFLENS_HOME or ~/.hotline)"},
    {"import", 0, OPTION_TEXT, FIELD(serve.import), "FILE",
     .help = "Store and show a profile of any format, or a session folder of PerfLens"},
    {"store", 0, OPTION_TEXT, FIELD(serve.store.url), "URL",
     .help = "Show the fleet that pushes to clickhouse://HOST[:PORT][/DATABASE] ($HOTLINE_STORE)"},
    {"store-credentials-file", 0, OPTION_TEXT, FIELD(serve.store.credentials_file), "FILE",
     .help = "A file that holds the store's USER:PASSWORD"},
    {"store-ca-cert", 0, OPTION_TEXT, FIELD(serve.store.authorities), "FILE",
     .help = "The certificates to trust for clickhouse+https://, in place of the system's"},
    {"retention", 0, OPTION_TEXT, FIELD(retention), "TIME",
     .help = "Drop what is older from the store, as 30d; by default nothing is dropped"},
    {"source-dir", 0, OPTION_TEXT, FIELD(serve.source_dir), "DIR",
     .help = "Show source files from below DIR (.)"},
    {"path-map", 0, OPTION_LIST, FIELD(serve.path_maps), "FROM=TO",
     .help = "Source that was built in FROM is now in TO; may repeat, or list several with commas"},
    {"binary", 0, OPTION_TEXT, FIELD(serve.binary), "FILE",
     .help = "An unstripped build of the program, or its debug file"},
    {"map", 0, OPTION_TEXT, FIELD(serve.map), "FILE", .help = "The program's linker map"},
    {"sysroot", 0, OPTION_TEXT, FIELD(serve.sysroot), "DIR",
     .help = "A copy of the device's files, for libraries and source"},
    {"debug-dir", 0, OPTION_LIST, FIELD(serve.debug_dirs), "DIR",
     .help = "Look for debug files in DIR; may repeat"},
    {"no-inline", 0, OPTION_FLAG, FIELD(serve.omits_inlining),
     .help = "Do not show inlined functions"},
    {"inline", 0, OPTION_UNFLAG, FIELD(serve.omits_inlining), .help = "Show them, as by default"},
    {"browse-root", 0, OPTION_TEXT, FIELD(serve.browse_root), "DIR",
     .help = "The file picker stays below DIR (your home folder)"},
    {"addr2line", 0, OPTION_TEXT, FIELD(addr2line), "FILE", .help = "Not needed; from PerfLens"},
    {"readelf", 0, OPTION_TEXT, FIELD(readelf), "FILE", .help = "Not needed; from PerfLens"},
    {"toolchain-prefix", 0, OPTION_TEXT, FIELD(toolchain_prefix), "PREFIX",
     .help = "Not needed; from PerfLens"},
    {"max-samples", 0, OPTION_NUMBER, FIELD(max_samples), "N", .help = "Not needed; from PerfLens"},
    {0},
};

static const struct serve_command_settings defaults = {.serve = SERVE_DEFAULTS};

const struct command command_serve = {
    .name = "serve",
    .synopsis = "[options]",
    .summary = "Profile this machine and other devices from a browser",
    .options = options,
    .defaults = &defaults,
    .settings_size = sizeof(defaults),
    .run = run_serve,
};

const struct command command_import = {
    .name = "import",
    .synopsis = "FILE [options]",
    .summary = "Add a profile to the server's recordings, and serve it",
    .options = options,
    .defaults = &defaults,
    .settings_size = sizeof(defaults),
    .run = run_import,
};
