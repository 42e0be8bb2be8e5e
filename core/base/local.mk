libcore_a_SOURCES += \
	core/base/biased_lock.c core/base/biased_lock.h \
	core/base/buffer.c core/base/buffer.h \
	core/base/clock.h \
	core/base/decimal.h \
	core/base/hash.h \
	core/base/intervals.c core/base/intervals.h \
	core/base/memory.c core/base/memory.h \
	core/base/prefetch.h \
	core/base/skiplist.c core/base/skiplist.h \
	core/base/skiplist_cursor.c \
	core/base/skiplist_node.c core/base/skiplist_node.h \
	core/base/skiplist_path.h \
	core/base/skiplist_search.h \
	core/base/slice.h \
	core/base/spinlock.h \
	core/base/table.c core/base/table.h \
	core/base/utf8.h \
	core/base/varint.h

if HAVE_CRITERION
check_PROGRAMS += tests/test-base
tests_test_base_SOURCES = tests/core/base/biased_lock.c \
	tests/core/base/decimal.c tests/core/base/intervals.c tests/core/base/table.c
tests_test_base_LDADD = $(core_libs) $(CRITERION_LIBS)

check_PROGRAMS += tests/test-skiplist
tests_test_skiplist_SOURCES = tests/core/base/skiplist.c
tests_test_skiplist_LDADD = $(core_libs) $(CRITERION_LIBS)
endif
