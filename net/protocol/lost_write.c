#include "net/protocol/lost_write.h"

#include <inttypes.h>
#include <utlist.h>

#include "core/base/memory.h"

enum { NAMESPACES_MAX = 8, QUOTED_KEY_SIZE_MAX = 250 };

struct lost_write {
    struct lost_write *next;
    uint64_t others;
    bool anywhere; /* The next request on any namespace takes it. */
    size_t namespace_size;
    char namespace[NAMESPACE_NAME_SIZE_MAX];
    struct error error;
};

static bool belongs_to(const struct lost_write *lost, struct slice namespace)
{
    return lost->anywhere ||
           slice_equal((struct slice){lost->namespace, lost->namespace_size}, namespace);
}

void lost_write_keep(struct session *session, const struct address *address, const char *cause)
{
    struct error error;
    refuse(&error, ERROR_EARLIER_WRITE, "a noreply write to %.*s was refused: %s",
           SLICE_PRINTF(slice_head(address->key, QUOTED_KEY_SIZE_MAX)), cause);
    desk_count(session->desk, TALLY_NOREPLY_REFUSED);
    session_report(session, "%s", error.message);

    bool placed = address->name.data && address_namespace_valid(address->namespace);
    unsigned kept = 0;
    struct lost_write *lost;
    LL_FOREACH (session->lost_writes, lost) {
        kept++;
        if (lost->anywhere || (placed && belongs_to(lost, address->namespace))) {
            lost->others++;
            return;
        }
    }
    lost = memory_alloc(sizeof *lost);
    if (!lost) {
        session->output->failed = true; /* Closing is the only way left to tell the client. */
        return;
    }
    *lost = (struct lost_write){.anywhere = !placed || kept == NAMESPACES_MAX, .error = error};
    if (!lost->anywhere) {
        slice_copy(lost->namespace, address->namespace);
        lost->namespace_size = address->namespace.size;
    }
    LL_APPEND(session->lost_writes, lost);
}

enum status lost_write_take(struct session *session, struct slice namespace)
{
    struct lost_write **link = &session->lost_writes;
    while (*link && !belongs_to(*link, namespace)) link = &(*link)->next;
    struct lost_write *lost = *link;
    if (!lost) return STATUS_OK;

    struct error *error = &session->desk->caller->error;
    *error = lost->error;
    if (lost->others)
        refuse(error, ERROR_EARLIER_WRITE, "%s (and %" PRIu64 " more after it)", error->message,
               lost->others);
    *link = lost->next;
    memory_free(lost);
    return STATUS_REFUSED;
}

void lost_writes_free(struct session *session)
{
    struct lost_write *lost, *next;
    LL_FOREACH_SAFE (session->lost_writes, lost, next) memory_free(lost);
    session->lost_writes = NULL;
}
