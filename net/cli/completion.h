/* What a half-typed word in the shell could become: a keyword, command, kind or property. */
#pragma once

#include "net/cli/client.h"

/* The word that `before`, the line up to the cursor, ends in. */
struct slice completion_word(struct slice before);
/* Appends each candidate and a newline. Asks the server for names, and does without if that fails
 * or `client` is NULL. */
void completion_find(struct buffer *candidates, struct client *client, struct slice namespace,
                     struct slice line, struct slice before);
