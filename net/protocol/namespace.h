/* The commands addressed to a namespace are in commands.h. This is what a session needs of them. */
#pragma once

#include "net/protocol/state.h"

/* Discards the session's transaction, if it has one. */
void namespace_end_transaction(struct session *session);
