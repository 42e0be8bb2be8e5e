libpersist_a_SOURCES += \
	persist/backup.c persist/backup.h \
	persist/compactor.c persist/compactor.h \
	persist/cursor.c persist/cursor.h \
	persist/directory.c persist/directory.h \
	persist/disk.c persist/disk.h \
	persist/format.c persist/format.h \
	persist/intake.c persist/intake.h \
	persist/keeper.c persist/keeper.h \
	persist/log.c persist/log.h \
	persist/offline.c persist/offline.h \
	persist/persist.c persist/persist.h \
	persist/recovery.c persist/recovery.h \
	persist/scheduling.c persist/scheduling.h \
	persist/snapshot.c persist/snapshot.h \
	persist/restore.c persist/salvage.c

simulation_sources = \
	tests/persist/sim_disk.c tests/persist/sim_disk.h \
	tests/persist/simulation.c tests/persist/simulation.h \
	tests/persist/workload.c tests/persist/workload.h

if HAVE_CRITERION
check_PROGRAMS += tests/test-persist
tests_test_persist_SOURCES = $(simulation_sources) tests/persist/backup.c tests/persist/crashes.c \
	tests/persist/damage.c tests/persist/intake.c tests/persist/space.c
tests_test_persist_LDADD = $(persist_libs) $(CRITERION_LIBS)
endif

EXTRA_PROGRAMS += tests/crash-test
tests_crash_test_SOURCES = $(simulation_sources) tests/persist/crash_test.c
tests_crash_test_LDADD = $(persist_libs)

CRASHES = 1000000
.PHONY: crash-test
crash-test: tests/crash-test$(EXEEXT)
	tests/crash-test$(EXEEXT) $(CRASHES)

EXTRA_DIST += tests/data
