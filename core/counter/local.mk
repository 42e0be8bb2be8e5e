libcore_a_SOURCES += \
	core/base/skiplist.c \
	core/base/skiplist_node.c core/base/skiplist_node.h \
	core/counter/cells.c core/counter/cells.h \
	core/counter/commit.c core/counter/commit.h \
	core/counter/counters.c core/counter/counters.h \
	core/counter/records.c \
	core/counter/state.c core/counter/state.h

if HAVE_CRITERION
check_PROGRAMS += tests/test-skiplist
tests_test_skiplist_SOURCES = tests/core/base/skiplist.c
tests_test_skiplist_LDADD = $(core_libs) $(CRITERION_LIBS)

check_PROGRAMS += tests/test-counter
tests_test_counter_SOURCES = tests/core/counter/counters.c
tests_test_counter_LDADD = $(core_libs) $(CRITERION_LIBS)
endif
