/* Where names and sources come from, which can change while the hub runs. Threads may share it. */
#pragma once

#include "hub/hub.h"

struct hub_settings;

struct error *settings_new(const struct hub_options *options,
                           struct hub_settings **settings) MUST_CHECK;
/* Accepts NULL. */
void settings_free(struct hub_settings *settings);

/* For the caller to release. `*version` is not 0, and differs for each renamer and after each
 * download. */
struct renamer *settings_get_renamer(struct hub_settings *settings, uint64_t *version);
struct error *settings_open_dataset(struct hub_settings *settings, const char *path,
                                    struct dataset **dataset) MUST_CHECK;
