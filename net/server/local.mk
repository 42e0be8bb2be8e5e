libserver_a_SOURCES += \
	net/server/acceptor.c net/server/acceptor.h \
	net/server/clock.h \
	net/server/connection.c net/server/connection.h \
	net/server/listeners.c net/server/listeners.h \
	net/server/log.c net/server/log.h \
	net/server/machine.c net/server/machine.h \
	net/server/meters.h \
	net/server/options.c net/server/options.h \
	net/server/process.c net/server/process.h \
	net/server/server.c net/server/server.h \
	net/server/stats.c net/server/stats.h \
	net/server/worker.c net/server/worker.h

bin_PROGRAMS += kindling
kindling_SOURCES = net/server/main.c
kindling_LDADD = $(server_libs)

if HAVE_CRITERION
check_PROGRAMS += tests/test-server
tests_test_server_SOURCES = tests/net/io/quota.c tests/net/io/stream.c tests/net/server/connection.c \
	tests/net/server/machine.c tests/net/server/server.c
tests_test_server_LDADD = $(server_libs) $(CRITERION_LIBS)
endif
