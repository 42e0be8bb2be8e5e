#include "bench/load/canned.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

#include "bench/load/link.h"
#include "bench/load/workload.h"
#include "bench/support.h"

enum { EVENTS_MAX = 256, WAIT_MS = 100, SAMPLES = 64 };

struct peer {
    struct link link;
    size_t unanswered; /* Bytes of a request that is not yet whole. */
    struct peer *prev, *next;
};

struct canned {
    int epoll, listener;
    size_t request_size;
    struct buffer reply, input;
    struct peer *peers;
};

static void learn_exchange(struct canned *canned, const struct options *options)
{
    struct workload *workload = workload_new(options);
    struct call call = {.ids = must_alloc(workload->keys_max, sizeof *call.ids)};
    for (unsigned i = 0; i < SAMPLES; i++) {
        workload_begin(workload, &call);
        workload_ask(workload, &call, &canned->input);
        if (workload->mix[1] || (i && canned->input.size != canned->request_size))
            errx(EXIT_FAILURE, "serve needs one command, with keys and values of one size");
        canned->request_size = canned->input.size;
        buffer_clear(&canned->input);
    }
    workload_answer(workload, &call, &canned->reply);
    memory_free(call.ids);
    workload_free(workload);
}

static void accept_peers(struct canned *canned)
{
    for (struct link link; link_accept(&link, canned->listener);) {
        struct peer *peer = must_alloc(1, sizeof *peer);
        peer->link = link;
        link_watch(&link, canned->epoll, peer);
        DL_APPEND(canned->peers, peer);
    }
}

static void drop_peer(struct canned *canned, struct peer *peer)
{
    DL_DELETE(canned->peers, peer);
    link_close(&peer->link);
    memory_free(peer);
}

/* Reads nothing while replies are waiting to go, so a client that never reads costs little. */
static void serve_peer(struct canned *canned, struct peer *peer, uint32_t events)
{
    struct link *link = &peer->link;
    link_flush(link);
    for (bool more = true; more && !link->output.size;) {
        more = link_read(link, &canned->input);
        peer->unanswered += canned->input.size;
        buffer_clear(&canned->input);
        for (; peer->unanswered >= canned->request_size; peer->unanswered -= canned->request_size)
            buffer_append(&link->output, buffer_slice(&canned->reply));
        link_flush(link);
    }
    if (link->broken || link->output.failed || events & EPOLLRDHUP) drop_peer(canned, peer);
}

void canned_serve(const struct options *options)
{
    if (options->tls) errx(EXIT_FAILURE, "serve does not speak TLS");
    struct canned canned = {.epoll = epoll_create1(0)};
    if (canned.epoll < 0) err(EXIT_FAILURE, "epoll_create1");
    learn_exchange(&canned, options);
    canned.listener = link_listen(options);
    link_watch(&(struct link){.fd = canned.listener}, canned.epoll, NULL);

    uint64_t end_ns = now_ns() + (uint64_t)(options->seconds * NS_PER_SECOND);
    while (now_ns() < end_ns) {
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_wait(canned.epoll, events, EVENTS_MAX, WAIT_MS);
        if (count < 0 && errno != EINTR) err(EXIT_FAILURE, "epoll_wait");
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                serve_peer(&canned, events[i].data.ptr, events[i].events);
            else
                accept_peers(&canned);
        }
    }
    while (canned.peers) drop_peer(&canned, canned.peers);
    close(canned.listener);
    close(canned.epoll);
    buffer_free(&canned.reply);
    buffer_free(&canned.input);
}
