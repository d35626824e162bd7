/* The operations on devices, recordings and settings. */
#pragma once

#include "api/operation.h"

/* hub_devices.c */
extern const struct parameter connect_parameters[];
extern const struct operation operation_get_status;
extern const struct operation operation_list_devices;
extern const struct operation operation_get_agent;
extern const struct operation operation_connect_agent;
extern const struct operation operation_command_agent;
extern const struct operation operation_disconnect_agent;
extern const struct operation operation_current_health;
extern const struct operation operation_health_history;

/* hub_recordings.c */
extern const struct operation operation_list_sessions;
extern const struct operation operation_import_session;
extern const struct operation operation_delete_session;
extern const struct operation operation_get_config;
extern const struct operation operation_change_config;
extern const struct operation operation_index_status;
extern const struct operation operation_index_files;
