/* Reading replies on the user's behalf: each call reports its own failure and returns false. */
#pragma once

#include "net/cli/client.h"

/* An error line is a failure. */
bool reply_read(struct client *client, struct client_reply *reply);
/* Reads the next RESULT of an export or backup. At their END, `reply->has_data` is false. */
bool reply_read_chunk(struct client *client, struct client_reply *reply);
/* An error line as the user should see it. Lives as long as the line. */
struct slice reply_complaint(struct slice line);
