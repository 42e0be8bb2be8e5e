#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/cli/backup.h"
#include "net/cli/export.h"
#include "net/cli/import.h"
#include "net/cli/output.h"
#include "net/cli/report.h"
#include "net/cli/shell.h"

enum { EXIT_USAGE = 2, PASSWORD_SIZE_MAX = 1024 };

static bool read_password_file(const char *path, char password[PASSWORD_SIZE_MAX])
{
    FILE *file = fopen(path, "re");
    if (!file) return report_failure("cannot open %s: %s", path, strerror(errno));
    bool found = fgets(password, PASSWORD_SIZE_MAX, file);
    (void)fclose(file);
    if (!found) return report_failure("%s holds no password", path);
    password[strcspn(password, "\r\n")] = '\0';
    return true;
}

static bool find_password(const struct options *options, char password[PASSWORD_SIZE_MAX])
{
    if (options->password_file) return read_password_file(options->password_file, password);
    const char *found = getenv("KINDLING_PASSWORD");
    /* With no terminal, getpass would take the first line of a script for the password. */
    if (!found && isatty(STDERR_FILENO)) found = getpass("Password: ");
    if (!found) return report_failure("--user needs --password-file or KINDLING_PASSWORD");
    (void)snprintf(password, PASSWORD_SIZE_MAX, "%s", found);
    return true;
}

static bool open_connection(struct client *client, const struct options *options)
{
    char password[PASSWORD_SIZE_MAX] = "";
    if (options->user && !find_password(options, password)) return false;
    if (client_connect(client, &options->target) && options->user)
        client_login(client, slice_from_string(options->user), slice_from_string(password));
    return !client_error(client) || report_failure("%s", client_error(client));
}

int main(int argc, char **argv)
{
    static bool (*const actions[])(struct client *, const struct options *) = {
        [ACTION_SHELL] = shell_run,
        [ACTION_IMPORT] = import_run,
        [ACTION_EXPORT] = export_run,
        [ACTION_BACKUP] = backup_run,
    };
    struct options options;
    if (!options_parse(&options, argc, argv)) return EXIT_USAGE;
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);

    struct client *client = client_new(-1);
    bool ok = client ? open_connection(client, &options) : report_no_memory();
    ok = ok && actions[options.action](client, &options) && output_flush();
    report_end_progress();
    client_free(client);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
