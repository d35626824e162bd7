#include "api/hub_operations.h"

const struct operation *const hub_operations[] = {
    &operation_get_status,     &operation_list_devices,
    &operation_get_agent,      &operation_connect_agent,
    &operation_command_agent,  &operation_disconnect_agent,
    &operation_current_health, &operation_health_history,
    &operation_list_sessions,  &operation_import_session,
    &operation_delete_session, &operation_get_config,
    &operation_change_config,  &operation_index_status,
    &operation_index_files,    NULL,
};
