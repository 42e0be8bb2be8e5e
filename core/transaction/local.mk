libcore_a_SOURCES += \
	core/transaction/batch.c core/transaction/batch.h \
	core/transaction/draft.c core/transaction/draft.h \
	core/transaction/draft_counters.c \
	core/transaction/export.c core/transaction/export.h \
	core/transaction/export_lines.c core/transaction/export_lines.h \
	core/transaction/moment.c core/transaction/moment.h \
	core/transaction/transaction.c core/transaction/transaction.h

if HAVE_CRITERION
check_PROGRAMS += tests/test-transaction
tests_test_transaction_SOURCES = tests/core/transaction/transaction.c
tests_test_transaction_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
tests_test_transaction_LDADD = $(core_libs) $(CRITERION_LIBS)
endif
