libcore_a_SOURCES += \
	core/query/abbreviation.c core/query/abbreviation.h \
	core/query/advice.c core/query/advice.h \
	core/query/aggregate.c \
	core/query/arena.c core/query/arena.h \
	core/query/branch.c core/query/branch.h \
	core/query/delete.c \
	core/query/document.c core/query/document.h \
	core/query/explain.c \
	core/query/heap.h \
	core/query/lexer.c core/query/lexer.h \
	core/query/listing.c core/query/listing.h \
	core/query/literal.c core/query/literal.h \
	core/query/match.c core/query/match.h \
	core/query/merge.c core/query/merge.h \
	core/query/order.c core/query/order.h \
	core/query/page.c \
	core/query/paging.c core/query/paging.h \
	core/query/parse_query.c \
	core/query/plan.c core/query/plan.h \
	core/query/query.c core/query/query.h \
	core/query/range.h \
	core/query/rows.c core/query/rows.h \
	core/query/scope.h \
	core/query/shortcut.c core/query/shortcut.h \
	core/query/show.c \
	core/query/show_counters.c \
	core/query/sorter.c core/query/sorter.h \
	core/query/statement.c core/query/statement.h \
	core/query/syntax.c core/query/syntax.h \
	core/query/walk.c core/query/walk.h

if HAVE_CRITERION
check_PROGRAMS += tests/test-query
tests_test_query_SOURCES = \
	tests/core/query/statement.c
tests_test_query_LDADD = $(core_libs) $(CRITERION_LIBS) $(JANSSON_LIBS)
endif
