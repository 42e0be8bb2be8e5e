/* The replies of the meta commands. */
#include <inttypes.h>

#include "core/cache/cache.h"
#include "net/protocol/answer.h"
#include "net/protocol/commands.h"

/* A reply with every flag, but for its key and value. */
enum { FRAME_SIZE_MAX = 256 };

enum progress meta_run(struct session *session, const struct request *request)
{
    enum progress progress = execute_operation(session, request);
    if (progress <= PROGRESS_FAILED) desk_count(session->desk, TALLY_META);
    return progress;
}

enum progress meta_run_noop(struct session *session, const struct request *request)
{
    return answer_line(session, request, "MN");
}

static inline char *write_letter(char *to, char letter)
{
    to[0] = ' ';
    to[1] = letter;
    return to + 2;
}

static inline char *write_number(char *to, char letter, uint64_t number)
{
    return decimal_write(write_letter(to, letter), number);
}

static int64_t seconds_left(uint32_t expires, uint32_t now)
{
    if (expires == EXPIRES_NEVER) return -1;
    return expires > now ? expires - now : 0;
}

/* Flags act from left to right, so t shows only the T and N that come before it. */
static uint32_t expiry_shown(const struct request *request, const struct view *view, size_t place)
{
    const struct meta_returns *meta = &request->meta;
    uint32_t so_far = view->created ? EXPIRES_NEVER : view->expires_before;
    bool changes_later = false;
    for (size_t i = 0; i < meta->count; i++) {
        char letter = meta->letters[i];
        if (letter != 'T' && (letter != 'N' || !view->created)) continue;
        if (i > place)
            changes_later = true;
        else
            so_far = letter == 'T' ? request->operation.expires : meta->create_expires;
    }
    return changes_later ? so_far : view->expires;
}

/* Writes the flags that the command returns. Without a view, those are the key and the opaque. */
static inline char *write_returns(char *to, const struct reply *reply, const struct view *view)
{
    const struct meta_returns *meta = &reply->request->meta;
    enum verb verb = reply->request->operation.verb;
    bool gets = view && verb == VERB_GET;
    for (size_t i = 0; i < meta->count; i++) {
        char letter = meta->letters[i];
        if (letter == 'k') {
            to = slice_copy(write_letter(to, 'k'), meta->key);
            if (meta->base64) to = write_letter(to, 'b');
        } else if (letter == 'O') {
            to = slice_copy(write_letter(to, 'O'), meta->opaque);
        } else if (letter == 'f' && gets) {
            to = write_number(to, 'f', view->flags);
        } else if (letter == 'c' && view) {
            to = write_number(to, 'c', view->cas);
        } else if (letter == 's' && view && verb != VERB_ADD_TO) {
            to = write_number(to, 's', view->value.size);
        } else if (letter == 't' && view && verb != VERB_STORE) {
            uint32_t expires = expiry_shown(reply->request, view, i);
            to = decimal_write_signed(write_letter(to, 't'), seconds_left(expires, reply->now));
        } else if (letter == 'h' && gets) {
            to = write_number(to, 'h', view->fetched_before);
        } else if (letter == 'l' && gets) {
            to = write_number(to, 'l', view->idle_seconds);
        }
    }
    return to;
}

void meta_show(struct receiver *receiver, const struct view *view)
{
    const struct reply *reply = (const struct reply *)receiver;
    const struct operation *operation = &reply->request->operation;
    const struct meta_returns *meta = &reply->request->meta;
    if (meta->quiet && operation->verb != VERB_GET) return;
    bool unchanged = meta->unless_cas && view->cas && view->cas == operation->compare;
    bool with_value = meta->value && !unchanged;

    char *to = buffer_reserve(reply->output, FRAME_SIZE_MAX + meta->key.size +
                                                 (with_value ? view->value.size : 0));
    if (!to) return;
    to = with_value ? decimal_write(slice_copy(to, SLICE("VA ")), view->value.size)
                    : slice_copy(to, SLICE("HD"));
    to = write_returns(to, reply, view);
    if (operation->verb == VERB_GET) {
        if (view->lost) to = write_letter(to, 'Z');
        if (view->stale) to = write_letter(to, 'X');
        if (view->won) to = write_letter(to, 'W');
    }
    to = slice_copy(to, SLICE("\r\n"));
    if (with_value) to = slice_copy(slice_copy(to, view->value), SLICE("\r\n"));
    buffer_end_at(reply->output, to);
}

void meta_show_debug(struct receiver *receiver, const struct view *view)
{
    const struct reply *reply = (const struct reply *)receiver;
    size_t size =
        CACHE_ITEM_OVERHEAD + reply->request->operation.address.key.size + view->value.size;
    buffer_append(reply->output, SLICE("ME "));
    buffer_append(reply->output, reply->request->meta.key);
    buffer_printf(reply->output,
                  " exp=%" PRId64 " la=%" PRIu32 " cas=%" PRIu64 " fetch=%s cls=1 size=%zu\r\n",
                  seconds_left(view->expires, reply->now), view->idle_seconds, view->cas,
                  view->fetched_before ? "yes" : "no", size);
}

/* NULL if there is nothing left to say. */
static const char *status_code(const struct request *request, enum status status)
{
    enum verb verb = request->operation.verb;
    bool quiet = request->meta.quiet;
    if (status == STATUS_OK) return verb == VERB_DELETE && !quiet ? "HD" : NULL;
    if (verb == VERB_GET) return quiet ? NULL : "EN";
    if (status == STATUS_NOT_FOUND) return "NF";
    return status == STATUS_EXISTS ? "EX" : "NS";
}

void meta_conclude(const struct reply *reply, enum status status)
{
    const struct request *request = reply->request;
    const char *code = status_code(request, status);
    if (!code) return;
    char *to = buffer_reserve(reply->output, FRAME_SIZE_MAX + request->meta.key.size);
    if (!to) return;
    /* A refused ms still answers c, with 0, and s. */
    struct view refused = {.value = request->operation.value};
    to = slice_copy(to, (struct slice){code, 2});
    to = write_returns(to, reply, request->operation.verb == VERB_STORE ? &refused : NULL);
    buffer_end_at(reply->output, slice_copy(to, SLICE("\r\n")));
}
