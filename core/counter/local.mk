libcore_a_SOURCES += \
	core/counter/cells.c core/counter/cells.h \
	core/counter/commit.c core/counter/commit.h \
	core/counter/counters.c core/counter/counters.h \
	core/counter/listing.c core/counter/listing.h \
	core/counter/records.c \
	core/counter/state.c core/counter/state.h

if HAVE_CRITERION
check_PROGRAMS += tests/test-counter
tests_test_counter_SOURCES = tests/core/counter/counters.c
tests_test_counter_LDADD = $(core_libs) $(CRITERION_LIBS)
endif
