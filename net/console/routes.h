/* What each HTTP request gets. These are libmicrohttpd's callbacks; `context` is the console. */
#pragma once

#include <microhttpd.h>

enum MHD_Result routes_answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request);
void routes_finish(void *context, struct MHD_Connection *connection, void **request,
                   enum MHD_RequestTerminationCode reason);
