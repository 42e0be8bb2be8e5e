libprotocol_a_SOURCES += \
	net/protocol/admin.c \
	net/protocol/answer.c net/protocol/answer.h \
	net/protocol/auth.c \
	net/protocol/classic.c \
	net/protocol/commands.c net/protocol/commands.h \
	net/protocol/dump.c \
	net/protocol/execute.c \
	net/protocol/lost_write.c net/protocol/lost_write.h \
	net/protocol/meta_parse.c \
	net/protocol/meta_reply.c \
	net/protocol/namespace.c net/protocol/namespace.h \
	net/protocol/parser.c net/protocol/parser.h \
	net/protocol/request.h \
	net/protocol/service.c net/protocol/service.h \
	net/protocol/session.c net/protocol/session.h \
	net/protocol/state.h \
	net/protocol/stats.c \
	net/protocol/tuning.c \
	net/protocol/words.h \
	net/protocol/work.c net/protocol/work.h

if HAVE_CRITERION
check_PROGRAMS += tests/test-protocol
tests_test_protocol_SOURCES = \
	tests/net/protocol/auth.c \
	tests/net/protocol/parser.c \
	tests/net/protocol/rig.c tests/net/protocol/rig.h \
	tests/net/protocol/session.c
tests_test_protocol_LDADD = $(protocol_libs) $(CRITERION_LIBS)
endif
