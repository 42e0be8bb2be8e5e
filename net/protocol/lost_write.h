/* Refused `noreply` writes to @@ keys, kept until the client can be told. A session keeps the first
 * of each namespace, for a few namespaces, and counts the rest. */
#pragma once

#include "net/protocol/state.h"

/* Also counts it and tells the operator. */
void lost_write_keep(struct session *session, const struct address *address, const char *cause);
/* STATUS_OK if there is none for the namespace. Otherwise refuses with ERROR_EARLIER_WRITE, once.
 */
enum status lost_write_take(struct session *session, struct slice namespace);
void lost_writes_free(struct session *session);
