#include "net/server/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <syslog.h>

#include "net/server/clock.h"

enum { LINE_SIZE_MAX = 2048, LIMITED_LINES_PER_SECOND = 10 };

static atomic_bool uses_syslog;

static struct {
    pthread_mutex_t lock;
    uint64_t second;
    unsigned lines; /* In that second. */
    uint64_t left_out;
} limit = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void write_line(const char *format, va_list arguments)
{
    char line[LINE_SIZE_MAX];
    (void)vsnprintf(line, sizeof line, format, arguments);
    for (char *byte = line; *byte; byte++)
        if ((unsigned char)*byte < ' ' || *byte == 0x7f) *byte = '?';
    if (uses_syslog)
        syslog(LOG_NOTICE, "%s", line);
    else
        (void)fprintf(stderr, "kindling: %s\n", line);
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

bool log_failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
    return false;
}

static bool within_limit(void)
{
    uint64_t second = clock_uptime_ns() / NS_PER_SECOND;
    pthread_mutex_lock(&limit.lock);
    if (second != limit.second) limit.lines = 0;
    limit.second = second;
    bool within = limit.lines < LIMITED_LINES_PER_SECOND;
    limit.lines += within;
    limit.left_out += !within;
    pthread_mutex_unlock(&limit.lock);
    return within;
}

void log_limited(const char *format, ...)
{
    if (!within_limit()) return;
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

void log_flush(void)
{
    pthread_mutex_lock(&limit.lock);
    uint64_t left_out = limit.left_out;
    limit.left_out = 0;
    pthread_mutex_unlock(&limit.lock);
    if (left_out) log_line("%llu more lines were left out", (unsigned long long)left_out);
}

void log_use_syslog(void)
{
    openlog("kindling", LOG_PID, LOG_DAEMON);
    uses_syslog = true;
}
