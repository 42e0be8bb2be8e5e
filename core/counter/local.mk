libcore_a_SOURCES += \
	core/base/skiplist.c \
	core/base/skiplist_node.c core/base/skiplist_node.h

if HAVE_CRITERION
check_PROGRAMS += tests/test-skiplist
tests_test_skiplist_SOURCES = tests/core/base/skiplist.c
tests_test_skiplist_LDADD = $(core_libs) $(CRITERION_LIBS)
endif
