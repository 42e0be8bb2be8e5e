#include "net/cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/utf8.h"
#include "net/cli/interrupt.h"
#include "net/cli/report.h"
#include "net/cli/scratch.h"
#include "net/cli/text.h"

enum { READ_SIZE = 256 * 1024 };

static bool fail_to_read(const struct input *input)
{
    return report_failure("cannot read %s: %s", input->name, strerror(errno));
}

bool input_fault(const struct input *input, uint64_t line, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return report_failure("%s, line %" PRIu64 ": %s", input->name, line, message);
}

uint64_t input_count_newlines(struct slice text)
{
    uint64_t count = 0;
    for (const char *end; text.size && (end = memchr(text.data, '\n', text.size)); count++)
        text = slice_skip(text, (size_t)(end + 1 - text.data));
    return count;
}

bool input_check_utf8(const struct input *input, uint64_t line, struct slice text)
{
    size_t valid = utf8_valid_size(text);
    return valid == text.size ||
           input_fault(input, line + input_count_newlines(slice_head(text, valid)),
                       "the text is not UTF-8 (byte 0x%02X). Save the file as UTF-8, or convert "
                       "it, as with: iconv -f WINDOWS-1252 -t UTF-8",
                       (unsigned char)text.data[valid]);
}

static void show_progress(const struct input *input)
{
    if (input->size > 0)
        report_progress("%s line %" PRIu64 " (%d%%)", input->activity, input->line,
                        (int)(100.0 * (double)input->offset / (double)input->size));
    else
        report_progress("%s line %" PRIu64, input->activity, input->line);
}

/* Reads `size` bytes, or up to the end. */
static bool read_more(struct input *input, size_t size)
{
    char *to = buffer_reserve(&input->window, size + 1);
    if (!to) return report_no_memory();
    while (size && !input->ended) {
        if (interrupt_pending()) return report_failure("interrupted");
        ssize_t got = read(input->fd, to, size);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return fail_to_read(input);
        input->ended = got == 0;
        input->offset += got;
        to += got;
        size -= (size_t)got;
    }
    *to = '\0';
    buffer_end_at(&input->window, to);
    return true;
}

bool input_fill(struct input *input)
{
    buffer_drop_front(&input->window, input->taken);
    input->taken = 0;
    size_t pending = input->window.size;
    if (pending >= INPUT_ROW_SIZE_MAX)
        return input_fault(input, input->line, "the row is longer than %d MiB",
                           INPUT_ROW_SIZE_MAX >> 20);
    show_progress(input);
    /* Doubling keeps the cost of scanning a long row again in proportion to its size. */
    return read_more(input, pending > READ_SIZE ? pending : READ_SIZE);
}

static bool refuse_other_formats(const struct input *input)
{
    static const char utf16[] = "is UTF-16, not UTF-8. Save it as UTF-8, or convert it with: "
                                "iconv -f UTF-16 -t UTF-8";
    static const char workbook[] = "is a workbook or an archive. Save the sheet as CSV in UTF-8";
    static const struct {
        const char *signature, *complaint;
    } formats[] = {
        {"\xff\xfe", utf16},
        {"\xfe\xff", utf16},
        {"PK\x03\x04", workbook},
        {"\xd0\xcf\x11\xe0", workbook},
        {"\x1f\x8b", "is compressed. Pipe it through zcat, and import -"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (slice_starts_with(buffer_slice(&input->window),
                              slice_from_string(formats[i].signature)))
            return report_failure("%s %s", input->name, formats[i].complaint);
    return true;
}

static bool begin(struct input *input)
{
    input->window.size = input->taken = 0;
    input->offset = input->start < 0 ? 0 : input->start;
    input->ended = false;
    input->line = 1;
    if (!read_more(input, READ_SIZE)) return false;
    input->taken = input->window.size - text_skip_byte_order_mark(input_pending(input)).size;
    return true;
}

bool input_open(struct input *input, const char *path)
{
    bool standard = strcmp(path, "-") == 0;
    *input = (struct input){
        .name = standard ? "standard input" : path,
        .activity = "Storing",
        .fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC),
        .start = -1,
    };
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0) return fail_to_read(input);
    if (S_ISREG(status.st_mode)) {
        input->start = lseek(input->fd, 0, SEEK_CUR);
        input->size = status.st_size;
    }
    return begin(input) && refuse_other_formats(input);
}

void input_close(struct input *input)
{
    if (input->fd >= 0) close(input->fd);
    buffer_free(&input->window);
}

static bool copy_rest(struct input *input, FILE *copy)
{
    while (input->window.size && !ferror(copy)) {
        (void)fwrite(input->window.data, 1, input->window.size, copy);
        report_progress("Read %jd MiB", (intmax_t)input->offset >> 20);
        input->window.size = 0;
        if (!read_more(input, READ_SIZE)) return false;
    }
    return scratch_rewind(copy);
}

bool input_keep(struct input *input)
{
    if (input->start >= 0) return true;
    FILE *copy = scratch_open();
    if (!copy) return false;
    bool ok = copy_rest(input, copy) && (dup2(fileno(copy), input->fd) >= 0 || fail_to_read(input));
    (void)fclose(copy);
    input->start = 0;
    input->size = input->offset;
    return ok && input_rewind(input);
}

bool input_rewind(struct input *input)
{
    return lseek(input->fd, input->start, SEEK_SET) >= 0 ? begin(input) : fail_to_read(input);
}
