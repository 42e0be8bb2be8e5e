#include "tests/net/protocol/rig.h"

#include <criterion/criterion.h>

static void report(void *server, const char *message)
{
    buffer_printf(&((struct rig *)server)->reports, "%s\n", message);
}

void rig_open(struct rig *rig, const char *passwords)
{
    *rig = (struct rig){0};
    rig->store = store_new(&(struct store_options){.memory_limit = 64 << 20,
                                                   .value_size_max = RIG_VALUE_SIZE_MAX,
                                                   .evicts = true,
                                                   .workers = 1});
    cr_assert_not_null(rig->store);
    struct persist_options persist = {
        .durability = DURABILITY_OFF, .report = report, .context = rig};
    struct persist_failure failure;
    cr_assert(persist_open(&persist, rig->store, RIG_START, &rig->persist, &failure));

    unsigned bad_line;
    if (passwords) rig->passwords = passwords_parse(slice_from_string(passwords), &bad_line);
    rig->service = service_new(&(struct service_options){
        .store = rig->store,
        .persist = rig->persist,
        .passwords = rig->passwords,
        .flush_allowed = true,
        .dump_allowed = true,
        .server = rig,
        .report = report,
    });
    rig->caller = store_join(rig->store, RIG_START);
    rig->desk = desk_new(rig->service, rig->caller);
    rig->session = session_new(rig->desk, "rig");
    cr_assert_not_null(rig->session);
}

void rig_close(struct rig *rig)
{
    session_free(rig->session);
    service_free(rig->service);
    passwords_free(rig->passwords);
    store_leave(rig->caller);
    persist_close(rig->persist);
    store_free(rig->store);
    buffer_free(&rig->reports);
    buffer_free(&rig->input);
    buffer_free(&rig->replies);
}

enum session_state rig_turn(struct rig *rig)
{
    struct slice input = buffer_slice(&rig->input);
    struct buffer output = {0};
    session_prefetch(rig->session, input);
    rig->state = session_run(rig->session, &input, &output);
    store_end_turn(rig->caller);

    buffer_drop_front(&rig->input, rig->input.size - input.size);
    buffer_append(&rig->replies, buffer_slice(&output));
    if (rig->input.size > rig->input_size_max) rig->input_size_max = rig->input.size;
    if (output.size > rig->output_size_max) rig->output_size_max = output.size;
    buffer_free(&output);
    return rig->state;
}

void rig_feed(struct rig *rig, struct slice bytes)
{
    if (rig->state == SESSION_CLOSING) return;
    buffer_append(&rig->input, bytes);
    do rig_turn(rig);
    while (rig->state == SESSION_OUTPUT_FULL || rig->state == SESSION_WORKING);
}

const char *rig_say(struct rig *rig, const char *requests)
{
    buffer_clear(&rig->replies);
    rig_feed(rig, slice_from_string(requests));
    buffer_append_byte(&rig->replies, '\0');
    return rig->replies.data;
}
