/* The prompt: line editing, history and completion, by libedit. */
#pragma once

#include "net/cli/client.h"

/* NULL when out of memory. The namespace, which may change, must outlive it. */
struct editor *editor_new(const struct buffer *namespace);
/* Accepts NULL. */
void editor_free(struct editor *editor);

/* Replaces `statement` with the next one, which is empty after Ctrl-C. A backslash at the end of a
 * line continues it. False at the end of input. Completion asks `client`, if any, for names. */
bool editor_read(struct editor *editor, struct client *client, struct buffer *statement);
