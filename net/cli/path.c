#include "net/cli/path.h"

#include "core/base/decimal.h"
#include "core/entity/escape.h"
#include "core/entity/key.h"
#include "net/cli/report.h"

void path_free(struct path *path)
{
    buffer_free(&path->key);
    buffer_free(&path->text);
}

bool path_build(struct path *path, const char *kind, struct slice identifier, bool integer,
                struct slice *text)
{
    buffer_clear(&path->key);
    buffer_clear(&path->text);
    int64_t id;
    if (integer && decimal_parse_signed(identifier, &id) && id > 0)
        key_append_id(&path->key, slice_from_string(kind), (uint64_t)id);
    else
        key_append_name(&path->key, slice_from_string(kind), identifier);
    if (path->key.failed) return report_no_memory();
    key_write_text(&path->text, buffer_slice(&path->key));
    *text = buffer_slice(&path->text);
    return !path->text.failed || report_no_memory();
}

bool path_is_of_kind(struct path *path, struct slice text, const char *kind)
{
    struct error error;
    buffer_clear(&path->key);
    buffer_clear(&path->text);
    escape_append(&path->text, slice_from_string(kind));
    return key_parse_relative(&path->key, text, &error) == STATUS_OK && !path->text.failed &&
           slice_equal(key_last(buffer_slice(&path->key)).kind, buffer_slice(&path->text));
}
