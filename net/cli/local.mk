noinst_LIBRARIES += libcli.a
libcli_a_SOURCES = \
	net/cli/backup.c net/cli/backup.h \
	net/cli/cell.c net/cli/cell.h \
	net/cli/client.c net/cli/client.h \
	net/cli/column.c net/cli/column.h \
	net/cli/command.c net/cli/command.h \
	net/cli/completion.c net/cli/completion.h \
	net/cli/csv_source.c \
	net/cli/editor.c net/cli/editor.h \
	net/cli/export.c net/cli/export.h \
	net/cli/gql.c net/cli/gql.h \
	net/cli/grid.c net/cli/grid.h \
	net/cli/import.c net/cli/import.h \
	net/cli/input.c net/cli/input.h \
	net/cli/interrupt.c net/cli/interrupt.h \
	net/cli/json_source.c \
	net/cli/loader.c net/cli/loader.h \
	net/cli/options.c net/cli/options.h \
	net/cli/output.c net/cli/output.h \
	net/cli/path.c net/cli/path.h \
	net/cli/rawjson.c net/cli/rawjson.h \
	net/cli/reply.c net/cli/reply.h \
	net/cli/report.c net/cli/report.h \
	net/cli/restore.c net/cli/restore.h \
	net/cli/scratch.c net/cli/scratch.h \
	net/cli/sheet.c net/cli/sheet.h \
	net/cli/shell.c net/cli/shell.h \
	net/cli/source.h \
	net/cli/text.h
cli_libs = libcli.a $(core_libs) $(SSL_LIBS) $(EDIT_LIBS) -lcsv

bin_PROGRAMS += kindling-cli
kindling_cli_SOURCES = net/cli/main.c
kindling_cli_LDADD = $(cli_libs)

if HAVE_CRITERION
check_PROGRAMS += tests/test-cli
tests_test_cli_SOURCES = tests/net/cli/cell.c tests/net/cli/client.c tests/net/cli/rawjson.c
tests_test_cli_LDADD = $(cli_libs) $(CRITERION_LIBS) $(JANSSON_LIBS)
endif
