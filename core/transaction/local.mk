libcore_a_SOURCES += \
	core/transaction/batch.c core/transaction/batch.h \
	core/transaction/draft.c core/transaction/draft.h \
	core/transaction/draft_counters.c \
	core/transaction/export.c core/transaction/export.h \
	core/transaction/export_lines.c core/transaction/export_lines.h \
	core/transaction/moment.c core/transaction/moment.h \
	core/transaction/spans.c core/transaction/spans.h \
	core/transaction/transaction.c core/transaction/transaction.h
