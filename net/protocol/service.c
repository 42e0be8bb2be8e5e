#include <utlist.h>

#include "core/base/memory.h"
#include "net/protocol/state.h"

struct service *service_new(const struct service_options *options)
{
    struct service *service = memory_alloc(sizeof *service);
    if (service)
        *service = (struct service){.options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    return service;
}

void service_free(struct service *service)
{
    if (!service) return;
    struct desk *desk, *next;
    LL_FOREACH_SAFE (service->desks, desk, next) {
        buffer_free(&desk->spare_product);
        memory_free(desk);
    }
    pthread_mutex_destroy(&service->lock);
    memory_free(service);
}

struct desk *desk_new(struct service *service, struct caller *caller)
{
    struct desk *desk = memory_alloc_aligned(sizeof *desk, CACHE_LINE_SIZE);
    if (!desk) return NULL;
    desk->service = service;
    desk->caller = caller;
    desk->hash_seed = caller->commons->hash_seed;
    pthread_mutex_lock(&service->lock);
    LL_PREPEND(service->desks, desk);
    pthread_mutex_unlock(&service->lock);
    return desk;
}

uint64_t desk_requests(const struct desk *desk)
{
    return desk->requests;
}
