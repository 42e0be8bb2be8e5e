libcore_a_SOURCES += \
	core/cache/cache.c core/cache/cache.h \
	core/cache/flush.c core/cache/flush.h \
	core/cache/ghosts.c core/cache/ghosts.h \
	core/cache/item.h \
	core/cache/partition.c core/cache/partition.h \
	core/cache/queue.c core/cache/queue.h \
	core/cache/reclaim.c core/cache/reclaim.h \
	core/cache/records.c core/cache/records.h \
	core/cache/replay.c \
	core/cache/verbs.c

if HAVE_CRITERION
check_PROGRAMS += tests/test-cache
tests_test_cache_SOURCES = tests/core/cache/cache.c
tests_test_cache_LDADD = $(core_libs) $(CRITERION_LIBS)
endif
