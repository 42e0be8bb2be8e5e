#include "net/console/guard.h"

#include <arpa/inet.h>
#include <strings.h>
#include <unistd.h>

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Another site can point a name of its own at this machine, and its pages would then share our
 * origin. It cannot do that with an address, or with a name that is ours. */
static bool host_is_ours(const struct console *console, const char *host)
{
    bool bracketed = host[0] == '[';
    struct slice name = {host + bracketed, strcspn(host + bracketed, bracketed ? "]" : ":")};
    char text[HOST_SIZE_MAX], machine[HOST_SIZE_MAX];
    if (name.size >= sizeof text) return false;
    *slice_copy(text, name) = '\0';

    struct in6_addr address;
    return inet_pton(bracketed ? AF_INET6 : AF_INET, text, &address) == 1 ||
           !strcasecmp(text, "localhost") ||
           !strcasecmp(text, console->server->options->http.host) ||
           (!gethostname(machine, sizeof machine) && !strcasecmp(text, machine));
}

static bool origin_is_host(const char *origin, const char *host)
{
    const char *separator = strstr(origin, "://");
    return separator && !strcasecmp(separator + strlen("://"), host);
}

static bool certificate_is_trusted(struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    unsigned faults;
    return info && gnutls_certificate_verify_peers2(info->tls_session, &faults) == 0 && !faults;
}

const char *guard_objection(const struct console *console, struct MHD_Connection *connection)
{
    const struct listener *listener = &console->listeners.all[0];
    const char *host = header(connection, MHD_HTTP_HEADER_HOST);
    const char *origin = header(connection, MHD_HTTP_HEADER_ORIGIN);
    if (listener->uses_tls && listener->verify >= TLS_VERIFY_REQUIRE &&
        !certificate_is_trusted(connection))
        return "This server requires a client certificate.\n";
    if (!host || !host_is_ours(console, host))
        return "Unknown Host. Use an address, localhost, the machine's name or the name in "
               "--http.\n";
    if (origin && !origin_is_host(origin, host)) return "Other sites may not use the console.\n";
    return NULL;
}
