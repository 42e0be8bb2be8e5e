/* The input is tried as a key's text, as its bytes, and as a protocol key. */
#include "core/entity/key.h"

#include "core/entity/json.h"
#include "tests/fuzz/fixture.h"
#include "tests/support/json_model.h"

static void check_short_form(struct slice key, struct slice kind)
{
    struct buffer shortened = {0}, expanded = {0};
    key_shorten(&shortened, kind, key);
    CHECK(key_short_size(buffer_slice(&shortened)) == shortened.size);
    key_expand(&expanded, kind, buffer_slice(&shortened));
    CHECK(slice_equal(buffer_slice(&expanded), key));
    buffer_free(&shortened);
    buffer_free(&expanded);
}

/* Returns the text, which the caller frees. */
static struct buffer check_json_form(struct slice key)
{
    struct buffer text = {0}, json = {0};
    key_write_text(&text, key);
    key_write_json(&json, key);
    json_t *string = json_loadb(json.data, json.size, JSON_DECODE_ANY, NULL);
    CHECK_SHOWING(string && slice_equal(model_string(string), buffer_slice(&text)),
                  buffer_slice(&json));
    json_decref(string);
    buffer_free(&json);
    return text;
}

static void check_key(struct slice key, bool came_from_text)
{
    struct error error;
    CHECK(key_check(key, &error) == STATUS_OK);
    struct buffer text = check_json_form(key), again = {0};
    enum status status = key_parse_relative(&again, buffer_slice(&text), &error);
    /* Escapes can make the text of raw bytes longer than a client may send. */
    if (came_from_text || status == STATUS_OK || error.code != ERROR_TOO_LARGE)
        CHECK_SHOWING(status == STATUS_OK && slice_equal(buffer_slice(&again), key),
                      buffer_slice(&text));
    buffer_free(&text);
    buffer_free(&again);

    check_short_form(key, (struct slice){0});
    check_short_form(key, key_last(key).kind);
    CHECK(key_parent(key).size < key.size && slice_starts_with(key, key_parent(key)));
    struct key_quote quote = key_quote(key);
    CHECK(quote.text[0] == '/');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = fuzz_input(data, size);
    struct buffer key = {0};
    struct error error;
    if ((key_is_incomplete(input) ? key_parse_incomplete : key_parse)(&key, input, &error) ==
        STATUS_OK)
        check_key(buffer_slice(&key), !key_is_incomplete(input));
    else
        check_message(&error);
    buffer_free(&key);

    if (key_check(input, &error) == STATUS_OK) check_key(input, false);
    CHECK(key_short_size(input) <= size);
    CHECK(value_size(input, false) <= size && value_size(input, true) <= size);

    struct address address;
    address_parse(&address, input, 0);
    CHECK((address.keyspace == KEYSPACE_ITEM) != slice_starts_with(input, SLICE("@@")));
    if (address.keyspace != KEYSPACE_INVALID) return 0;
    CHECK(address_refuse(&address, &error) == STATUS_REFUSED);
    check_message(&error);
    return 0;
}
