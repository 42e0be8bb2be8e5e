#include "net/cli/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "net/cli/grid.h"
#include "net/cli/rawjson.h"
#include "net/cli/report.h"

struct output {
    enum format format;
    struct grid *grid; /* NULL for JSON. */
    uint64_t row_count;
    struct buffer line;
};

static bool to_terminal(void)
{
    static int known = -1;
    if (known < 0) known = isatty(STDOUT_FILENO);
    return known;
}

/* A reader that has had enough, such as `head`, needs no message. */
static bool fail_to_write(void)
{
    return errno != EPIPE && report_failure("cannot write the output: %s", strerror(errno));
}

bool output_line(struct slice line)
{
    struct buffer escaped = {0};
    if (to_terminal()) {
        report_escape(&escaped, line);
        line = buffer_slice(&escaped);
    }
    bool written = (!line.size || fwrite(line.data, line.size, 1, stdout)) && putchar('\n') != EOF;
    bool ok = escaped.failed ? report_no_memory() : written || fail_to_write();
    buffer_free(&escaped);
    return ok;
}

bool output_flush(void)
{
    return fflush(stdout) == 0 || fail_to_write();
}

struct output *output_new(enum format format)
{
    struct output *output = memory_alloc_zeroed(sizeof *output);
    if (!output) {
        report_no_memory();
        return NULL;
    }
    if (format == FORMAT_AUTO) format = to_terminal() ? FORMAT_TABLE : FORMAT_JSON;
    output->format = format;
    if (format == FORMAT_JSON || (output->grid = grid_new(format))) return output;
    memory_free(output);
    return NULL;
}

void output_free(struct output *output)
{
    if (!output) return;
    grid_free(output->grid);
    buffer_free(&output->line);
    memory_free(output);
}

bool output_add(struct output *output, struct slice row)
{
    output->row_count++;
    if (output->grid) return grid_add(output->grid, row);
    output->line.size = 0;
    rawjson_append_compact(&output->line, row);
    return output->line.failed ? report_no_memory() : output_line(buffer_slice(&output->line));
}

bool output_finish(struct output *output, const char *if_empty)
{
    if (output->grid && !grid_write(output->grid, output_line)) return false;
    if (output->format == FORMAT_TABLE && !output->row_count)
        puts(if_empty);
    else if (output->format == FORMAT_TABLE)
        printf("(%" PRIu64 " %s)\n", output->row_count, plural(output->row_count, "row", "rows"));
    return output_flush();
}
