#include "agent/agent.h"

void agent_say(const struct agent_log *log, const char *format, ...)
{
    SCOPED_BUFFER(line);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    if (log->write)
        log->write(log->context, buffer_string(&line));
}
