/* Tells systemd how a service is doing. */
#pragma once

#include "base/error.h"

/* `state` is lines such as "READY=1". Does nothing unless NOTIFY_SOCKET is set. */
struct error *service_manager_notify(const char *state) MUST_CHECK;
