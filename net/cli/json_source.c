#include "core/base/decimal.h"
#include "core/base/memory.h"
#include "net/cli/path.h"
#include "net/cli/rawjson.h"
#include "net/cli/report.h"
#include "net/cli/source.h"
#include "net/cli/text.h"

enum place { OUTSIDE_ARRAY, AFTER_BRACKET, AFTER_ELEMENT, AFTER_COMMA };

struct json_source {
    struct source source;
    struct input *input;
    const struct options *options;
    enum place place;
    struct path path;
    struct buffer name, compact;
};

static void take(struct input *input, size_t size)
{
    input->line += input_count_newlines(slice_head(input_pending(input), size));
    input->taken += size;
}

static bool skip_spaces(struct input *input)
{
    for (;;) {
        struct slice pending = input_pending(input);
        size_t rest = text_skip_spaces(pending).size;
        take(input, pending.size - rest);
        if (rest || input->ended) return true;
        if (!input_fill(input)) return false;
    }
}

/* False if the fault lies in the encoding, which it then reports. */
static bool check_encoding(const struct input *input, struct slice text)
{
    if (text_contains(text, '\0'))
        return input_fault(input, input->line,
                           "a zero byte: this is not UTF-8 text, but may be UTF-16");
    return input_check_utf8(input, input->line, text);
}

static void fail_punctuation(const struct input *input, const char *expected)
{
    struct slice found = report_excerpt(input_pending(input));
    for (size_t i = 1; i < found.size; i++)
        if (found.data[i] == '\n' || found.data[i] == '\r') found.size = i;
    if (!found.size)
        input_fault(input, input->line, "not JSON: expected %s, but the file ends", expected);
    else if (check_encoding(input, found))
        input_fault(input, input->line, "not JSON: expected %s at: %.*s", expected,
                    SLICE_PRINTF(found));
}

/* Moves past an array's punctuation to the next object. */
static enum read_result find_object(struct json_source *json)
{
    static const char *const expected[] = {
        [OUTSIDE_ARRAY] = "an object",
        [AFTER_BRACKET] = "an object",
        [AFTER_ELEMENT] = "a comma or ]",
        [AFTER_COMMA] = "an object",
    };
    for (struct input *input = json->input; skip_spaces(input); take(input, 1)) {
        struct slice pending = input_pending(input);
        enum place place = json->place;
        char next = pending.data[0];
        if (!pending.size && place == OUTSIDE_ARRAY) return READ_END;
        if (next == '{' && place != AFTER_ELEMENT) return READ_ROW;
        if (next == '[' && place == OUTSIDE_ARRAY) {
            json->place = AFTER_BRACKET;
        } else if (next == ',' && place == AFTER_ELEMENT) {
            json->place = AFTER_COMMA;
        } else if (next == ']' && (place == AFTER_BRACKET || place == AFTER_ELEMENT)) {
            json->place = OUTSIDE_ARRAY;
        } else {
            fail_punctuation(input, expected[place]);
            break;
        }
    }
    return READ_FAILED;
}

/* An object that never closes is given up to the end of the file, or the limit of a row, so that
 * the parser can say where it goes wrong. */
static bool read_object(struct input *input, struct slice *object)
{
    for (;;) {
        *object = input_pending(input);
        size_t size = rawjson_size(*object);
        if (size) object->size = size;
        if (size || input->ended || object->size >= INPUT_ROW_SIZE_MAX) break;
        if (!input_fill(input)) return false;
    }
    struct error error;
    if (rawjson_check(*object, &error)) return true;
    if (object->size >= INPUT_ROW_SIZE_MAX)
        return input_fault(input, input->line,
                           "the object that starts here does not end within %d MiB: %s",
                           INPUT_ROW_SIZE_MAX >> 20, error.message);
    return check_encoding(input, *object) &&
           input_fault(input, input->line, "the object that starts here is not JSON: %s",
                       error.message);
}

static bool take_object(struct json_source *json, struct row *row)
{
    struct input *input = json->input;
    *row = (struct row){.line = input->line};
    if (!read_object(input, &row->value)) return false;
    take(input, row->value.size);
    if (json->place != OUTSIDE_ARRAY) json->place = AFTER_ELEMENT;
    if (input->line == row->line) return true;

    /* Indentation is the file's layout, and would only waste the server's memory. */
    buffer_clear(&json->compact);
    rawjson_append_compact(&json->compact, row->value);
    row->value = buffer_slice(&json->compact);
    return !json->compact.failed || report_no_memory();
}

static bool find_path(struct json_source *json, struct row *row)
{
    const char *property = json->options->key;
    struct slice key = rawjson_member(row->value, property);
    int64_t number;
    bool integer = decimal_parse_signed(key, &number);
    if (!key.size)
        return input_fault(json->input, row->line, "the key \"%s\" is missing", property);
    if (!integer && (!rawjson_is_string(key) || key.size == 2))
        return input_fault(json->input, row->line,
                           "the key \"%s\" is %.*s, but must be text or a 64-bit integer", property,
                           SLICE_PRINTF(report_excerpt(key)));

    buffer_clear(&json->name);
    rawjson_append_text(&json->name, key);
    if (json->name.failed) return input_fault(json->input, row->line, "the key is not valid text");
    return path_build(&json->path, json->options->kind, buffer_slice(&json->name), integer,
                      &row->path);
}

static enum read_result next_row(struct source *source, struct row *row)
{
    struct json_source *json = (struct json_source *)source;
    enum read_result result = find_object(json);
    if (result != READ_ROW) return result;
    bool ok = take_object(json, row) && (!json->options->key || find_path(json, row));
    return ok ? READ_ROW : READ_FAILED;
}

static bool rewind_source(struct source *source)
{
    struct json_source *json = (struct json_source *)source;
    json->place = OUTSIDE_ARRAY;
    return input_rewind(json->input);
}

static void free_source(struct source *source)
{
    struct json_source *json = (struct json_source *)source;
    path_free(&json->path);
    buffer_free(&json->name);
    buffer_free(&json->compact);
    memory_free(json);
}

struct source *json_source_open(struct input *input, const struct options *options)
{
    struct json_source *json = memory_alloc(sizeof *json);
    if (!json) {
        report_no_memory();
        return NULL;
    }
    *json = (struct json_source){
        .source = {.next = next_row, .rewind = rewind_source, .free = free_source},
        .input = input,
        .options = options,
    };
    return &json->source;
}
