/* Runs the server until a signal ends it, for any command that needs one. */
#pragma once

#include "cli/command.h"
#include "hub/hub.h"

struct serve_settings {
    const char *http_address;
    uint16_t http_port;
    const char *login_token;
    bool requires_login;
    const char *public_host;
    const char *certificate;
    const char *key;
    const char *browse_root;

    const char *agent_address;
    uint16_t agent_port;
    const char *pairing_code;
    bool allows_plaintext;
    bool allows_trace;

    struct hub_store_options store;

    const char *sessions_dir;
    const char *import;
    const char *source_dir;
    struct string_list path_maps;
    const char *binary;
    const char *map;
    const char *sysroot;
    struct string_list debug_dirs;
    bool omits_inlining;

    /* If it is set, it is called in place of printing the address, once requests will be answered.
     * `url` ends in the port. `login_token` and `recording`, the import's id, may be NULL. */
    void (*on_ready)(void *context, const char *url, const char *login_token,
                     const char *recording);
    /* If it is set, it is called before a signal during the import ends the program. */
    void (*on_abrupt_exit)(void *context);
    void *context;
};

#define SERVE_DEFAULTS                                                              \
    {                                                                               \
        .http_address = "127.0.0.1", .http_port = 8080, .agent_address = "0.0.0.0", \
        .agent_port = 9999, .source_dir = ".",                                      \
    }

/* With no listeners. They borrow from `settings`. */
struct hub_options serve_hub_options(const struct serve_settings *settings,
                                     struct debuginfod *debuginfod);

/* `sessions_dir` must be set. It reads no environment variable. */
struct error *serve(const struct serve_settings *settings) MUST_CHECK;
