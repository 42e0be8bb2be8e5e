/* The input is an entity's JSON. */
#include "core/entity/fields.h"
#include "core/entity/json.h"
#include "tests/fuzz/fixture.h"
#include "tests/support/json_model.h"

/* What a projection shows of a value must find that value again. */
static void check_value(struct value value)
{
    CHECK(value_size(value.bytes, false) == value.bytes.size);
    struct buffer text = {0}, again = {0};
    value_write_json(&text, value);
    struct json_tree tree = {0};
    enum value_type type;
    struct error error;
    CHECK_SHOWING(json_tree_parse(&tree, buffer_slice(&text), &error) == STATUS_OK &&
                      json_encode_value(&again, &tree.root, SLICE("p"), &type, &error) ==
                          STATUS_OK &&
                      type == value.type && slice_equal(buffer_slice(&again), value.bytes),
                  buffer_slice(&text));
    json_tree_free(&tree);
    buffer_free(&text);
    buffer_free(&again);
}

static void check_fields(const struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        const struct field *field = &fields->items[i];
        CHECK(fields_find(fields, field->name) == field);
        for (size_t n = 0; n < field->count; n++) {
            CHECK(!n || slice_compare(field->values[n - 1].bytes, field->values[n].bytes) < 0);
            check_value(field->values[n]);
        }
    }
}

static void check_stores(struct fixture *fixture, struct slice key, struct slice json)
{
    if (fixture_run(fixture, VERB_STORE, key, json) != STATUS_OK) return;
    CHECK(fixture_run(fixture, VERB_GET, key, SLICE("")) == STATUS_OK);
    CHECK(slice_equal(buffer_slice(&fixture->reply), json));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice json = fuzz_input(data, size);
    struct fields *fields;
    struct error error;
    CHECK_SHOWING(model_agrees_on(json), json);
    struct fields_parser parser = {0};
    enum status status = fields_parse(&parser, json, &fields, &error);
    fields_parser_free(&parser);
    if (status != STATUS_OK) {
        check_message(&error);
        return 0;
    }
    check_fields(fields);
    fields_free(fields);

    struct fixture *fixture = fixture_borrow();
    check_stores(fixture, SLICE("@@/Person:2"), json);
    check_stores(fixture, SLICE("@@/Person:2/Pet:1"), json);
    CHECK(fixture_gql(fixture, SLICE("SELECT * FROM Person"), true) == STATUS_OK);
    CHECK(fixture_gql(fixture, SLICE("SELECT tags, age FROM Person"), true) == STATUS_OK);
    CHECK(fixture_gql(fixture, SLICE("DESCRIBE Person"), true) == STATUS_OK);
    fixture_return(fixture);
    return 0;
}
