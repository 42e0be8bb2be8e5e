#include "net/cli/shell.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/address.h"
#include "net/cli/command.h"
#include "net/cli/editor.h"
#include "net/cli/gql.h"
#include "net/cli/interrupt.h"
#include "net/cli/output.h"
#include "net/cli/reply.h"
#include "net/cli/report.h"
#include "net/cli/text.h"

static const char help[] =
    "SELECT * FROM Person WHERE age >= 18 ORDER BY age LIMIT 10\n"
    "SHOW KINDS | INDEXES | QUERIES | COUNTERS | NAMESPACES      DESCRIBE Person\n"
    "set @@/Person:13 {\"age\":19}     get @@/Person:13            incr @@/#views 1\n"
    "set KEY [FLAGS EXPTIME] VALUE   delete KEY                  stats\n"
    "begin, commit, rollback         use NAMESPACE               quit\n"
    "Tab completes. A backslash at the end of a line continues it.\n";

struct shell {
    struct client *client;
    enum format format;
    struct buffer namespace;
    struct buffer statement;
    bool in_transaction;
    bool quitting;
};

static bool is_gql(struct slice statement)
{
    struct slice first = text_take_word(&statement), second = text_take_word(&statement);
    if (text_is(first, "DELETE")) return text_is(second, "FROM");
    return !text_is_among(first, command_names) &&
           !text_is_among(first, "gql use help quit exit import export backup");
}

static struct slice without_semicolon(struct slice text)
{
    text = text_trim(text);
    bool ends_so = text.size && text.data[text.size - 1] == ';';
    return text_trim(slice_head(text, text.size - ends_so));
}

static bool use(struct shell *shell, struct slice name)
{
    if (name.size && name.data[name.size - 1] == '/') name.size--;
    if (!address_namespace_valid(name)) return report_failure("usage: use NAMESPACE, or use /");
    struct client_reply reply;
    client_queue_gql(shell->client, name, SLICE("SHOW QUERIES"));
    if (!reply_read(shell->client, &reply)) return false;
    buffer_clear(&shell->namespace);
    buffer_append(&shell->namespace, name);
    return true;
}

static bool run_addressed_gql(struct shell *shell, struct slice rest)
{
    struct slice namespace = text_take_word(&rest);
    if (!rest.size || namespace.data[--namespace.size] != '/')
        return report_failure("usage: gql NAMESPACE/ STATEMENT");
    return gql_run(shell->client, namespace, rest, shell->format);
}

static bool begin(struct shell *shell, struct slice namespace)
{
    char line[sizeof "begin /" + NAMESPACE_NAME_SIZE_MAX];
    if (!namespace.size) namespace = buffer_slice(&shell->namespace);
    if (namespace.size && namespace.data[namespace.size - 1] == '/') namespace.size--;
    if (!address_namespace_valid(namespace)) return report_failure("usage: begin [NAMESPACE/]");
    (void)snprintf(line, sizeof line, "begin %.*s/", SLICE_PRINTF(namespace));
    bool ok = command_run(shell->client, slice_from_string(line), shell->format);
    shell->in_transaction |= ok;
    return ok;
}

static bool dispatch(struct shell *shell, struct slice statement)
{
    struct slice bare = without_semicolon(statement), rest = bare, verb = text_take_word(&rest);
    if (!verb.size) return true;
    if (is_gql(bare))
        return gql_run(shell->client, buffer_slice(&shell->namespace), bare, shell->format);
    if (text_is(verb, "gql")) return run_addressed_gql(shell, rest);
    if (text_is(verb, "use")) return use(shell, rest);
    if (text_is(verb, "begin")) return begin(shell, rest);
    if (text_is(verb, "help")) return fputs(help, stdout) != EOF;
    if (text_is_among(verb, "import export backup"))
        return report_failure("run this from your own shell: kindling-cli %.*s",
                              SLICE_PRINTF(bare));
    shell->quitting = text_is_among(verb, "quit exit");
    if (text_is_among(verb, "commit rollback")) shell->in_transaction = false;
    /* A semicolon after a key or value is part of it. */
    return shell->quitting ||
           command_run(shell->client, rest.size ? statement : bare, shell->format);
}

static bool run_statement(struct shell *shell)
{
    if (shell->statement.failed || shell->namespace.failed) return report_no_memory();
    bool ok = dispatch(shell, text_trim(buffer_slice(&shell->statement))) && output_flush();
    buffer_clear(&shell->statement);
    return ok;
}

static bool run_words(struct shell *shell, char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) buffer_printf(&shell->statement, "%s ", words[i]);
    return run_statement(shell);
}

/* Whether `line` is more of a GQL statement. Running `DELETE FROM Person` without the WHERE on its
 * next line would be a disaster, so a line starts anew only if it looks like a statement. */
static bool continues(struct slice statement, struct slice line)
{
    struct slice last = {0}, rest = line, first = text_take_word(&rest);
    while (statement.size) last = text_take_word(&statement);
    if (text_is_among(last, "AS EXPLAIN SELECT FROM WHERE AND OR BY DELETE") ||
        strchr(",(", last.data[last.size - 1]))
        return true;
    return is_gql(without_semicolon(line)) &&
           !text_is_among(first,
                          "SELECT AGGREGATE DELETE EXPLAIN CREATE DROP ALTER RUN SHOW DESCRIBE");
}

struct script {
    uint64_t line_number;
    size_t last_line_start; /* In the statement. */
};

static bool add_script_line(struct shell *shell, struct script *script, struct slice line)
{
    struct buffer *statement = &shell->statement;
    if (!line.size || line.data[0] == '#' || slice_starts_with(line, SLICE("--"))) return true;
    if (statement->size &&
        !continues(slice_skip(buffer_slice(statement), script->last_line_start), line) &&
        !run_statement(shell))
        return false;

    if (statement->size)
        buffer_append_byte(statement, '\n');
    else
        report_set_script_line(script->line_number);
    script->last_line_start = statement->size;
    buffer_append(statement, line);
    bool ended = statement->failed || line.data[line.size - 1] == ';' ||
                 !(is_gql(buffer_slice(statement)) || text_is(line, "DELETE"));
    return !ended || run_statement(shell);
}

static bool run_script(struct shell *shell)
{
    struct script script = {0};
    char *text = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (ssize_t size; ok && !shell->quitting && (size = getline(&text, &capacity, stdin)) >= 0;) {
        struct slice line = {text, (size_t)size};
        if (++script.line_number == 1) line = text_skip_byte_order_mark(line);
        ok = add_script_line(shell, &script, text_trim(line));
    }
    if (ok && !shell->quitting && !feof(stdin))
        ok = report_failure("cannot read the script: %s", strerror(errno));
    free(text);
    ok = ok && run_statement(shell);
    report_set_script_line(0);
    return ok;
}

/* It may be the first line of a paste, with its WHERE still to come. */
static bool is_unfinished_delete(struct slice statement)
{
    return text_is(text_take_word(&statement), "DELETE") &&
           text_is(text_take_word(&statement), "FROM") && !text_contains(statement, ';') &&
           text_take_word(&statement).size && !statement.size;
}

static bool run_prompt(struct shell *shell)
{
    struct editor *editor = editor_new(&shell->namespace);
    if (!editor) return report_no_memory();
    puts("Type GQL or a memcached command. \"help\" shows examples.");
    while (!shell->quitting && !client_error(shell->client)) {
        interrupt_arm_keyboard();
        /* Looking names up would become part of the transaction, and could fail it. */
        struct client *names = shell->in_transaction ? NULL : shell->client;
        if (!editor_read(editor, names, &shell->statement)) break;
        if (is_unfinished_delete(buffer_slice(&shell->statement)))
            report_failure("to delete a whole kind, end the statement with a semicolon");
        else
            (void)run_statement(shell);
    }
    editor_free(editor);
    return !client_error(shell->client);
}

bool shell_run(struct client *client, const struct options *options)
{
    struct shell shell = {.client = client, .format = options->format};
    buffer_append(&shell.namespace, slice_from_string(options->namespace));
    bool ok = options->word_count    ? run_words(&shell, options->words, options->word_count)
              : isatty(STDIN_FILENO) ? run_prompt(&shell)
                                     : run_script(&shell);
    if (shell.in_transaction)
        ok = report_failure("the transaction was not committed, and is discarded");
    buffer_free(&shell.namespace);
    buffer_free(&shell.statement);
    return ok;
}
