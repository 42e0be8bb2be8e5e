#include "core/query/document.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/query/paging.h"

enum { WARNING_SIZE_MAX = 512, WARNINGS_SIZE_MAX = 4096 };

void document_close(struct scope *scope, struct buffer *out, const struct page_end *end)
{
    buffer_append(out, end && end->more ? SLICE("],\"more\":true") : SLICE("],\"more\":false"));
    if (end && end->limited) buffer_append(out, SLICE(",\"limited\":true"));
    buffer_append(out, SLICE(",\"cursor\":\""));
    if (end) paging_write_cursor(scope, out, end->position, end->fingerprint);
    buffer_append(out, SLICE("\",\"warnings\":["));
    if (scope->warnings) buffer_append(out, arena_read(&scope->arena, scope->warnings));
    buffer_append(out, SLICE("]}"));
}

void document_write_name(struct buffer *out, struct slice name)
{
    if (out->size && out->data[out->size - 1] != '{') buffer_append_byte(out, ',');
    json_write_string(out, name);
    buffer_append_byte(out, ':');
}

void document_warn(struct scope *scope, const char *format, ...)
{
    if (!scope->warnings) scope->warnings = arena_buffer(&scope->arena);
    struct buffer *warnings = scope->warnings;
    size_t size = warnings->size;
    if (size > WARNINGS_SIZE_MAX) return;

    char text[WARNING_SIZE_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    if (size) buffer_append_byte(warnings, ',');
    json_write_string(warnings, slice_from_string(text));
    struct slice added = slice_skip(arena_read(&scope->arena, warnings), size + (size > 0));
    if (memmem(warnings->data, size, added.data, added.size)) warnings->size = size;
}
