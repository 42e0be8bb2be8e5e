#include "net/cli/restore.h"

#include <inttypes.h>
#include <time.h>

#include "core/base/decimal.h"
#include "net/cli/rawjson.h"
#include "net/cli/report.h"
#include "net/cli/text.h"

enum field { KEY, VALUE, JSON, TOTAL, FLAGS, EXPIRES, RESERVED, GQL, END, FIELD_COUNT };

struct restore {
    struct loader *loader;
    const struct input *input;
    const struct options *options;
    uint64_t line;
    struct slice fields[FIELD_COUNT]; /* Of that line, as JSON. */
    struct buffer key, text, statement;
    uint64_t expired_count;
};

bool restore_recognizes(struct slice start)
{
    struct slice name, version;
    return rawjson_next_member(&start, &name, &version) &&
           slice_equal(name, SLICE("\"kindling\"")) && text_is_digit(version.data[0]) &&
           slice_starts_with(text_skip_spaces(start), SLICE("}"));
}

static bool fail_damaged(const struct restore *restore)
{
    return input_fault(restore->input, restore->line, "this is not a line that export writes");
}

static bool split(struct restore *restore, const struct row *line)
{
    static const char *const names[FIELD_COUNT] = {
        "\"key\"",     "\"value\"",    "\"json\"", "\"total\"", "\"flags\"",
        "\"expires\"", "\"reserved\"", "\"gql\"",  "\"end\"",
    };
    restore->line = line->line;
    memset(restore->fields, 0, sizeof restore->fields);
    for (struct slice rest = line->value, name, value; rawjson_next_member(&rest, &name, &value);) {
        size_t field = 0;
        while (field < FIELD_COUNT && !slice_equal(name, slice_from_string(names[field]))) field++;
        if (field == FIELD_COUNT) return fail_damaged(restore);
        restore->fields[field] = value;
    }
    return true;
}

static bool read_text(struct restore *restore, enum field field, struct buffer *text)
{
    buffer_clear(text);
    rawjson_append_text(text, restore->fields[field]);
    return (rawjson_is_string(restore->fields[field]) && text->size && !text->failed) ||
           fail_damaged(restore);
}

/* An absent field is 0. */
static bool read_number(struct restore *restore, enum field field, uint64_t max, uint64_t *number)
{
    struct slice text = restore->fields[field];
    *number = 0;
    return !text.size || (decimal_parse(text, number) && *number <= max) || fail_damaged(restore);
}

static bool run(struct restore *restore, const char *start, struct slice rest)
{
    buffer_clear(&restore->statement);
    buffer_printf(&restore->statement, "%s %.*s", start, SLICE_PRINTF(rest));
    if (restore->statement.failed) return report_no_memory();
    return loader_run(restore->loader, restore->line, buffer_slice(&restore->statement));
}

/* `definition` is: name AS SELECT ... */
static bool restore_query(struct restore *restore, struct slice definition)
{
    const char *as = memmem(definition.data, definition.size, " AS ", strlen(" AS "));
    if (!as) return fail_damaged(restore);
    struct slice name = slice_head(definition, (size_t)(as - definition.data));
    return (!restore->options->replace || run(restore, "DROP QUERY IF EXISTS", name)) &&
           run(restore, "CREATE QUERY", definition);
}

/* Only these forms run, so a file from elsewhere cannot drop a namespace. */
static bool restore_statement(struct restore *restore)
{
    if (!read_text(restore, GQL, &restore->text)) return false;
    struct slice rest = buffer_slice(&restore->text);
    if (text_take(&rest, SLICE("CREATE QUERY "))) return restore_query(restore, rest);
    if (text_take(&rest, SLICE("CREATE "))) return run(restore, "CREATE IF NOT EXISTS", rest);
    return text_take(&rest, SLICE("ALTER ")) ? run(restore, "ALTER", rest) : fail_damaged(restore);
}

/* Reserving no ids tells how far they have gone. */
static bool restore_reservation(struct restore *restore)
{
    struct slice kind = buffer_slice(&restore->key);
    uint64_t wanted, last;
    return read_number(restore, RESERVED, INT64_MAX, &wanted) &&
           loader_reserve(restore->loader, restore->line, kind, 0, &last) &&
           (last >= wanted ||
            loader_reserve(restore->loader, restore->line, kind, wanted - last, &last));
}

static bool restore_value(struct restore *restore)
{
    struct slice value = restore->fields[restore->fields[TOTAL].size ? TOTAL : VALUE];
    if (!value.size) {
        if (!read_text(restore, JSON, &restore->text)) return false;
        value = buffer_slice(&restore->text);
    }
    uint64_t flags, expires;
    if (!read_number(restore, FLAGS, UINT32_MAX, &flags) ||
        !read_number(restore, EXPIRES, INT64_MAX, &expires))
        return false;
    if (expires && (int64_t)expires <= time(NULL)) {
        restore->expired_count++;
        return true;
    }
    struct row row = {restore->line, buffer_slice(&restore->key), value, (uint32_t)flags,
                      (int64_t)expires};
    return loader_store(restore->loader, &row);
}

static bool restore_line(struct restore *restore)
{
    if (restore->fields[GQL].size) return restore_statement(restore);
    if (!read_text(restore, KEY, &restore->key)) return false;
    return restore->fields[RESERVED].size ? restore_reservation(restore) : restore_value(restore);
}

static bool check_end(struct restore *restore, struct source *lines, uint64_t count)
{
    uint64_t written;
    if (!read_number(restore, END, UINT64_MAX, &written)) return false;
    if (written != count)
        return input_fault(restore->input, restore->line,
                           "the export had %" PRIu64 " lines before this one, but now has %" PRIu64,
                           written, count);
    struct row extra;
    enum read_result result = lines->next(lines, &extra);
    if (result != READ_ROW) return result == READ_END;
    return input_fault(restore->input, extra.line, "the export has already ended");
}

static bool restore_lines(struct restore *restore, struct source *lines)
{
    struct row line;
    enum read_result result;
    for (uint64_t count = 1; (result = lines->next(lines, &line)) == READ_ROW; count++) {
        if (!split(restore, &line)) return false;
        if (restore->fields[END].size) return check_end(restore, lines, count);
        if (!restore_line(restore)) return false;
    }
    return result == READ_END &&
           input_fault(restore->input, restore->line, "the export is truncated after this line");
}

static bool begin(struct restore *restore, struct source *lines)
{
    struct row header;
    if (lines->next(lines, &header) != READ_ROW) return false;
    restore->line = header.line;
    if (!slice_equal(rawjson_member(header.value, "kindling"), SLICE("1")))
        return input_fault(restore->input, header.line, "this export needs a newer kindling-cli");
    struct slice namespace = slice_from_string(restore->options->namespace);
    return !namespace.size || run(restore, "CREATE IF NOT EXISTS NAMESPACE", namespace);
}

bool restore_run(struct loader *loader, struct source *lines, const struct input *input,
                 const struct options *options)
{
    struct restore restore = {.loader = loader, .input = input, .options = options};
    bool ok = begin(&restore, lines) && restore_lines(&restore, lines);
    if (restore.expired_count)
        report_note("Left out %" PRIu64 " %s that expired since the export.", restore.expired_count,
                    plural(restore.expired_count, "key", "keys"));
    buffer_free(&restore.key);
    buffer_free(&restore.text);
    buffer_free(&restore.statement);
    return ok;
}
