/* memcached's commands for tuning slabs, the LRU and its crawler. Operators' scripts send them, so
 * they are accepted, but here there is nothing to tune. */
#include "net/protocol/answer.h"
#include "net/protocol/commands.h"
#include "net/protocol/words.h"

void tuning_parse(struct parser *parser, struct request *request)
{
    (void)parser;
    request->noreply = words_take_noreply(&request->words);
}

/* <command> <action> <argument>... */
enum progress tuning_run(struct session *session, const struct request *request)
{
    static const struct {
        const char *command, *action;
        bool has_arguments;
    } known[] = {
        {"slabs", "automove", true},
        {"slabs", "reassign", true},
        {"lru", "tune", true},
        {"lru", "mode", true},
        {"lru", "temp_ttl", true},
        {"lru_crawler", "enable", false},
        {"lru_crawler", "disable", false},
        {"lru_crawler", "crawl", true},
        {"lru_crawler", "sleep", true},
        {"lru_crawler", "tocrawl", true},
    };
    struct slice words = request->words;
    struct slice action = words_next(&words);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (slice_equal(request->command->name, slice_from_string(known[i].command)) &&
            slice_equal(action, slice_from_string(known[i].action)) &&
            known[i].has_arguments == (words.size > 0))
            return answer_line(session, request, "OK");
    return answer_error(session, request, FAULT_COMMAND);
}

/* stats detail on|off|dump. Nothing is counted by key prefix, so a dump is empty. */
enum progress tuning_stats_detail(struct session *session, const struct request *request)
{
    struct slice words = request->words;
    words_next(&words);
    struct slice action = words_next(&words);
    if (slice_equal(action, SLICE("dump"))) return answer_line(session, request, "END");
    if (slice_equal(action, SLICE("on")) || slice_equal(action, SLICE("off")))
        return answer_line(session, request, "OK");
    return answer_error(session, request, "CLIENT_ERROR usage: stats detail on|off|dump");
}
