#include "bench/load/compile.h"

#include "bench/load/protocol.h"
#include "bench/support.h"
#include "core/base/decimal.h"

#define PERSON                                                                                   \
    "{\"name\":\"${letters 12}\",\"city\":\"city-${letters 2}\",\"team\":\"team-${letters 1}\"," \
    "\"age\":${random 18 90},\"level\":${random 1 10},\"score\":${random " ALL_SCORES "}}"

static struct slice either(const char *given, const char *otherwise)
{
    return slice_from_string(given ? given : otherwise);
}

static struct slice number_text(char *room, uint64_t number)
{
    return (struct slice){room, (size_t)(decimal_write(room, number) - room)};
}

/* RESP states a key's size before the key, and here that is done once for all keys. */
static size_t fixed_key_size(struct slice key, const struct options *options)
{
    struct pattern pattern;
    template_compile(&pattern, SLICE("${key}"), (struct template_macro[]){{"key", key}, {0}});
    if (pattern.keys > 1) errx(EXIT_FAILURE, "a key cannot hold ${next}");
    uint64_t random = 0, first = options->first_key, last = first + options->keys - 1;
    struct buffer keys = {0};
    template_render(&pattern, &(struct template_input){&random, .ids = &first}, &keys);
    size_t size = keys.size;
    template_render(&pattern, &(struct template_input){&random, .ids = &last}, &keys);
    if (keys.size != 2 * size) errx(EXIT_FAILURE, "RESP needs keys of one size; use ${digits N}");
    buffer_free(&keys);
    template_free(&pattern);
    return size;
}

static struct buffer unroll(const char *source, uint64_t times)
{
    struct buffer text = {0};
    const char *each = strstr(source, "${each}"), *end = strstr(source, "${end}");
    if (each && end) {
        buffer_append(&text, (struct slice){source, (size_t)(each - source)});
        each += strlen("${each}");
        for (uint64_t i = 0; i < times; i++)
            buffer_printf(&text, "%s%.*s", i ? "${next}" : "", (int)(end - each), each);
        source = end + strlen("${end}");
    }
    buffer_append(&text, slice_from_string(source));
    if (text.failed) must_have(NULL);
    return text;
}

void compile_command(struct pattern *pattern, const char *source, const struct options *options)
{
    if (strstr(source, "${statement}") && !options->statement)
        errx(EXIT_FAILURE, "this command needs --statement");
    struct slice item = either(options->key, "key:${digits 12}");
    struct slice counter = either(options->key, "@@/#${digits 12}");
    bool sized = strstr(source, "${item_size}") || strstr(source, "${counter_size}");
    char numbers[3][DECIMAL_SIZE_MAX];
    const struct template_macro macros[] = {
        {"item", item},
        {"counter", counter},
        {"person", either(options->key, "@@/Person:${id}")},
        {"item_size", number_text(numbers[0], sized ? fixed_key_size(item, options) : 0)},
        {"counter_size", number_text(numbers[1], sized ? fixed_key_size(counter, options) : 0)},
        {"entity", either(options->entity, PERSON)},
        {"statement", either(options->statement, "")},
        {"multi_and_one", number_text(numbers[2], options->multi + 1)},
        {"nul", SLICE("\0")},
        {0},
    };
    struct buffer text = unroll(source, options->multi);
    template_compile(pattern, buffer_slice(&text), macros);
    buffer_free(&text);
}
