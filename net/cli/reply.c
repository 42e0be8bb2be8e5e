#include "net/cli/reply.h"

#include "net/cli/interrupt.h"
#include "net/cli/report.h"

struct slice reply_complaint(struct slice line)
{
    const struct slice prefix = SLICE("CLIENT_ERROR ");
    if (slice_equal(line, SLICE("ERROR")))
        return SLICE("the server does not know this command, or not with these arguments");
    if (slice_equal(line, SLICE("CLIENT_ERROR unauthenticated")))
        return SLICE("the server wants a login: pass --user");
    return slice_starts_with(line, prefix) ? slice_skip(line, prefix.size) : line;
}

bool reply_read(struct client *client, struct client_reply *reply)
{
    if (!client_read(client, reply)) return report_failure("%s", client_error(client));
    if (!client_reply_is_error(reply)) return true;
    struct slice complaint = reply_complaint(reply->line);
    return report_failure("%.*s", SLICE_PRINTF(complaint));
}

bool reply_read_chunk(struct client *client, struct client_reply *reply)
{
    if (interrupt_pending()) return report_failure("interrupted");
    return reply_read(client, reply) &&
           (reply->has_data || slice_equal(reply->line, SLICE("END")) ||
            report_failure("unexpected reply: %.*s", SLICE_PRINTF(reply->line)));
}
