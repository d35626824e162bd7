/* Devices and recordings: what the operations of the API work on. Any thread may call it.
 *
 * An error's number says what kind it is: ENOENT for what is not there, EBUSY for the wrong state,
 * EACCES for what is not allowed, EFBIG for what is too large, and ECOMM for trouble with an agent.
 */
#pragma once

#include "service/renamer.h"
#include "service/source_tree.h"

#include <jansson.h>

/* Both are called on any thread, must not wait, and may be NULL. */
struct hub_listener {
    /* An event of the stream. `device` is an id or NULL. `is_default` says whether it concerns the
     * device that a request gets when it names none. `data` is borrowed. */
    void (*on_event)(void *context, const char *name, const char *device, bool is_default,
                     json_t *data);
    void (*on_log)(void *context, const char *line);
    void *context;
};

/* A fleet's store. All may be zero. */
struct hub_store_options {
    const char *url;
    const char *credentials_file;
    const char *authorities;
    uint64_t retention_s;
};

struct hub_options {
    const char *sessions_dir;
    struct naming_options naming;
    struct source_roots sources;
    const char *browse_root;  /* may be NULL */
    const char *pairing_code; /* may be NULL */
    bool allows_plaintext;
    bool allows_trace;  /* of this machine */
    int agent_listener; /* a listening socket, which it takes over, or -1 */
    struct hub_listener listener;
    struct hub_store_options store;
};

struct hub;

struct error *hub_open(const struct hub_options *options, struct hub **hub) MUST_CHECK;
/* Ends every link, saves every capture, and fails whatever waits for an agent. Other calls may be
 * under way, and may follow. */
void hub_shut_down(struct hub *hub);
/* Shuts it down, if that has not been done. */
void hub_close(struct hub *hub);

/* What a request is about. With neither, the default device. */
struct subject {
    const char *device; /* its current or latest capture */
    const char *recording;
};

/* For the caller to release, as are `facts`. A device that has not captured yet gives an empty
 * dataset. The facts are {"recording", "device", "live", "complete", "chunk_count"}. */
struct error *hub_get_dataset(struct hub *hub, struct subject subject, struct dataset **dataset,
                              json_t **facts) MUST_CHECK;
/* The current one, for the caller to release. */
struct source_tree *hub_get_sources(struct hub *hub);
/* NULL when no server is set. */
struct debuginfod *hub_debuginfod(struct hub *hub);

/* All the JSON below has a shape of api/schemas/hub.json, and is the caller's to release. */

/* Every recording's metadata, newest first. */
json_t *hub_list_recordings(struct hub *hub);
/* NULL asks for the one that is shown. */
struct error *hub_get_metadata(struct hub *hub, const char *recording,
                               json_t **metadata) MUST_CHECK;
struct error *hub_delete_recording(struct hub *hub, const char *recording) MUST_CHECK;

/* In Unix seconds, with both ends included. */
struct health_query {
    const char *type; /* NULL for all */
    double start;
    double end;
    size_t limit; /* more frames are thinned evenly, keeping the last; 0 for 1,800 */
};
#define ALL_HEALTH ((struct health_query){.end = 1e18})

/* An object with an array of frames for each type. */
struct error *hub_get_health(struct hub *hub, struct subject subject, struct health_query query,
                             json_t **health) MUST_CHECK;

/* Stores a profile of any format, or a session folder of PerfLens, as a recording. The caller frees
 * `*id`. */
struct error *hub_import(struct hub *hub, const char *path, const char *name, char **id) MUST_CHECK;
/* Makes it what a request with no subject sees, while there is no default device. */
void hub_show_recording(struct hub *hub, const char *id);

/* Tells a new client of the stream how things stand, as events. */
void hub_replay_state(struct hub *hub, const struct hub_listener *listener);

json_t *hub_list_devices(struct hub *hub);
/* Adds "chunk_count" to what the list has. `id` is NULL for the default device, and when there is
 * none, so is `*device`. The same goes for `id` below. */
struct error *hub_get_device(struct hub *hub, const char *id, json_t **device) MUST_CHECK;
/* Dials an agent, and again whenever the link drops. `code` is NULL for the hub's own. */
struct error *hub_connect(struct hub *hub, const char *host, uint16_t port, const char *code,
                          json_t **device) MUST_CHECK;
/* Stops the device's capture, ends its link, and dials it no more. */
struct error *hub_disconnect(struct hub *hub, const char *id, bool *had_link) MUST_CHECK;

struct agent_command {
    const char *name;
    json_t *arguments; /* borrowed; may be NULL */
    double timeout_seconds;
};

/* A command that the agent refuses is no error: its reply has "ok": false. */
struct error *hub_command(struct hub *hub, const char *id, struct agent_command command,
                          json_t **reply) MUST_CHECK;

json_t *hub_get_settings(struct hub *hub);
/* `changes` may have "binary", "source_dir", "path_map" and "sysroot". All apply, or none. */
struct error *hub_change_settings(struct hub *hub, json_t *changes) MUST_CHECK;
/* What is known of the binary and the sources. "dwarf_source_files" is whole. */
json_t *hub_get_index(struct hub *hub);
