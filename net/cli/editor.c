#include "net/cli/editor.h"

#include <errno.h>
#include <histedit.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>

#include "core/address.h"
#include "core/base/memory.h"
#include "core/base/utf8.h"
#include "net/cli/completion.h"
#include "net/cli/text.h"

enum { HISTORY_SIZE = 1000 };

struct editor {
    EditLine *line;
    History *history;
    struct client *client; /* Of the line being read. */
    const struct buffer *namespace;
    char prompt[NAMESPACE_NAME_SIZE_MAX + sizeof "kindling/> "];
    char history_path[PATH_MAX]; /* Empty: keep none. */
};

static struct editor *editor_of(EditLine *line)
{
    struct editor *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static char *show_prompt(EditLine *line)
{
    return editor_of(line)->prompt;
}

/* What all the candidates start with: for a lone one, that includes its newline. */
static struct slice common_start(struct slice candidates)
{
    struct slice common = candidates;
    for (struct slice rest = candidates; rest.size;) {
        size_t size = 0;
        while (size < common.size && size < rest.size && rest.data[size] == common.data[size])
            size++;
        common.size = size;
        rest = slice_skip(rest, (size_t)((char *)rawmemchr(rest.data, '\n') + 1 - rest.data));
    }
    return slice_head(common, utf8_valid_size(common));
}

static unsigned char insert_or_list(EditLine *line, struct buffer *candidates, size_t typed)
{
    if (!candidates->size || candidates->failed) return CC_ERROR;
    size_t common = common_start(buffer_slice(candidates)).size;
    for (size_t i = 0; i < candidates->size; i++)
        if (candidates->data[i] == '\n') candidates->data[i] = ' ';
    if (common > typed) {
        candidates->data[common] = '\0';
        return el_insertstr(line, candidates->data + typed) == 0 ? CC_REFRESH : CC_ERROR;
    }
    printf("\n%.*s\n", SLICE_PRINTF(*candidates));
    return CC_REDISPLAY;
}

static unsigned char complete(EditLine *line, int key)
{
    (void)key;
    struct editor *editor = editor_of(line);
    const LineInfo *info = el_line(line);
    struct slice whole = {info->buffer, (size_t)(info->lastchar - info->buffer)};
    struct slice before = slice_head(whole, (size_t)(info->cursor - info->buffer));
    struct buffer candidates = {0};
    completion_find(&candidates, editor->client, buffer_slice(editor->namespace), whole, before);
    unsigned char result = insert_or_list(line, &candidates, completion_word(before).size);
    buffer_free(&candidates);
    return result;
}

static void load_history(struct editor *editor)
{
    const char *path = getenv("KINDLING_HISTORY"), *home = getenv("HOME");
    if (path || home)
        (void)snprintf(editor->history_path, sizeof editor->history_path, "%s%s",
                       path ? path : home, path ? "" : "/.kindling_history");
    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
    history(editor->history, &event, H_SETUNIQUE, 1);
    history(editor->history, &event, H_LOAD, editor->history_path);
}

struct editor *editor_new(const struct buffer *namespace)
{
    struct editor *editor = memory_alloc_zeroed(sizeof *editor);
    if (!editor) return NULL;
    editor->namespace = namespace;
    /* Statements are UTF-8 whatever the locale, and in the C locale libedit drops such input. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    editor->line = el_init("kindling-cli", stdin, stdout, stderr);
    editor->history = history_init();
    if (!editor->line || !editor->history) {
        editor_free(editor);
        return NULL;
    }
    load_history(editor);
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_EDITOR, "emacs");
    el_set(editor->line, EL_SIGNAL, 1);
    el_set(editor->line, EL_PROMPT, show_prompt);
    el_set(editor->line, EL_HIST, history, editor->history);
    el_set(editor->line, EL_ADDFN, "complete", "Complete a word", complete);
    el_set(editor->line, EL_BIND, "^I", "complete", NULL);
    el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_source(editor->line, NULL);
    return editor;
}

void editor_free(struct editor *editor)
{
    if (!editor) return;
    if (editor->line) el_end(editor->line);
    if (editor->history) history_end(editor->history);
    memory_free(editor);
}

/* Saved at once, so that it survives however the shell ends. */
static void remember(struct editor *editor, struct buffer *statement)
{
    if (!statement->size || statement->failed) return;
    statement->data[statement->size] = '\0';
    HistEvent event;
    history(editor->history, &event, H_ENTER, statement->data);
    history(editor->history, &event, H_SAVE, editor->history_path);
}

bool editor_read(struct editor *editor, struct client *client, struct buffer *statement)
{
    editor->client = client;
    buffer_clear(statement);
    (void)snprintf(editor->prompt, sizeof editor->prompt, "kindling%s%.*s> ",
                   editor->namespace->size ? "/" : "", SLICE_PRINTF(*editor->namespace));
    for (;;) {
        int count;
        const char *typed = el_gets(editor->line, &count);
        if (!typed) {
            bool cancelled = count < 0 && errno == EINTR;
            putchar('\n');
            buffer_clear(statement);
            return cancelled;
        }
        struct slice line = text_trim(slice_from_string(typed));
        buffer_append(statement, line);
        if (!line.size || line.data[line.size - 1] != '\\' || statement->failed) break;
        statement->data[statement->size - 1] = ' ';
        (void)snprintf(editor->prompt, sizeof editor->prompt, "     ...> ");
    }
    remember(editor, statement);
    return true;
}
