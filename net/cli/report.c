#include "net/cli/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unictype.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/utf8.h"
#include "net/cli/text.h"

enum { EXCERPT_SIZE = 60, PROGRESS_INTERVAL_MS = 100 };

static uint64_t script_line;
static bool progress_shown;

static void print_line(const char *prefix, const char *format, va_list arguments)
{
    char *message;
    int size = vasprintf(&message, format, arguments);
    struct buffer line = {0};
    if (size >= 0) {
        report_escape(&line, (struct slice){message, (size_t)size});
        free(message);
    }
    report_end_progress();
    (void)fflush(stdout);
    struct slice text = size < 0 || line.failed ? SLICE("out of memory") : buffer_slice(&line);
    (void)fprintf(stderr, "%s%.*s\n", prefix, SLICE_PRINTF(text));
    buffer_free(&line);
}

bool report_failure(const char *format, ...)
{
    char prefix[64] = "error: ";
    if (script_line)
        (void)snprintf(prefix, sizeof prefix, "error: line %" PRIu64 ": ", script_line);
    va_list arguments;
    va_start(arguments, format);
    print_line(prefix, format, arguments);
    va_end(arguments);
    return false;
}

bool report_no_memory(void)
{
    return report_failure("out of memory");
}

void report_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
}

void report_set_script_line(uint64_t line)
{
    script_line = line;
}

void report_progress(const char *format, ...)
{
    static uint64_t shown_ms;
    uint64_t now_ms = monotonic_ms();
    if (now_ms - shown_ms < PROGRESS_INTERVAL_MS || !isatty(STDERR_FILENO)) return;
    shown_ms = now_ms;

    report_end_progress();
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    progress_shown = true;
}

void report_end_progress(void)
{
    if (progress_shown) (void)fputs("\r\033[K", stderr);
    progress_shown = false;
}

struct slice report_excerpt(struct slice text)
{
    size_t size = EXCERPT_SIZE;
    while (size < text.size && size < EXCERPT_SIZE + 3 && (text.data[size] & 0xc0) == 0x80) size++;
    return slice_head(text, size);
}

void report_escape(struct buffer *out, struct slice text)
{
    for (;;) {
        size_t plain = text_printable_size(text);
        buffer_append(out, slice_head(text, plain));
        text = slice_skip(text, plain);
        if (!text.size) return;
        ucs4_t character;
        int size = u8_mbtoucr(&character, (const uint8_t *)text.data, text.size);
        if (size < 0) {
            size = 1;
            buffer_printf(out, "\\x%02x", (unsigned char)text.data[0]);
        } else if (character == '\n' || character == '\t') {
            buffer_append(out, character == '\n' ? SLICE("\\n") : SLICE("\\t"));
        } else if (uc_is_cntrl(character) || uc_is_property_bidi_control(character)) {
            buffer_printf(out, "\\u%04x", character);
        } else {
            buffer_append(out, slice_head(text, (size_t)size));
        }
        text = slice_skip(text, (size_t)size);
    }
}
