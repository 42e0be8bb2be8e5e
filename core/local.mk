libcore_a_SOURCES += \
	core/address.c core/address.h \
	core/caller.h \
	core/commons.c core/commons.h \
	core/job.h \
	core/journal.h \
	core/operation.c core/operation.h \
	core/status.c core/status.h \
	core/store.c core/store.h
