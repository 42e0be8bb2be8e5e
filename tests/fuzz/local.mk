# libFuzzer targets, which only `make fuzz` builds. They need a build directory of their own:
#     ../configure CC=clang --with-sanitizer=address,undefined,fuzzer-no-link
#     make fuzz FUZZ_SECONDS=300 FUZZ_JOBS=2 [FUZZ_TARGETS="gql cursor"]

FUZZ_TARGETS = protocol key entity gql cursor batch replay log snapshot
FUZZ_SECONDS = 10
FUZZ_JOBS = 1
FUZZ_SEED = 1

fuzz_programs = \
	tests/fuzz-protocol tests/fuzz-key tests/fuzz-entity tests/fuzz-gql tests/fuzz-cursor \
	tests/fuzz-batch tests/fuzz-replay tests/fuzz-log tests/fuzz-snapshot
EXTRA_PROGRAMS += $(fuzz_programs)
CLEANFILES += $(EXTRA_PROGRAMS)
EXTRA_DIST += tests/fuzz/run.py tests/fuzz/seeds tests/fuzz/words

fuzz_flags = -fsanitize=fuzzer -Wl,--wrap=memory_alloc,--wrap=memory_alloc_zeroed \
	-Wl,--wrap=memory_alloc_aligned,--wrap=memory_alloc_shared,--wrap=memory_resize
fuzz_sources = tests/fuzz/fuzz.h tests/fuzz/fixture.c tests/fuzz/fixture.h tests/fuzz/sample.c \
	tests/fuzz/scarcity.c tests/fuzz/scarcity.h
fuzz_tape_sources = $(fuzz_sources) tests/fuzz/mutator.c
fuzz_file_sources = $(fuzz_tape_sources) tests/fuzz/files.c tests/fuzz/files.h \
	tests/persist/sim_disk.c

tests_fuzz_protocol_SOURCES = tests/fuzz/protocol.c $(fuzz_sources)
tests_fuzz_protocol_LDADD = $(protocol_libs) $(JANSSON_LIBS)
tests_fuzz_protocol_LDFLAGS = $(fuzz_flags)
tests_fuzz_key_SOURCES = tests/fuzz/key.c $(fuzz_sources)
tests_fuzz_key_LDADD = $(core_libs) $(JANSSON_LIBS)
tests_fuzz_key_LDFLAGS = $(fuzz_flags)
tests_fuzz_entity_SOURCES = tests/fuzz/entity.c $(fuzz_sources)
tests_fuzz_entity_LDADD = $(core_libs) $(JANSSON_LIBS)
tests_fuzz_entity_LDFLAGS = $(fuzz_flags)
tests_fuzz_gql_SOURCES = tests/fuzz/gql.c $(fuzz_sources)
tests_fuzz_gql_LDADD = $(core_libs) $(JANSSON_LIBS)
tests_fuzz_gql_LDFLAGS = $(fuzz_flags)
tests_fuzz_cursor_SOURCES = tests/fuzz/cursor.c $(fuzz_sources)
tests_fuzz_cursor_LDADD = $(core_libs) $(JANSSON_LIBS)
tests_fuzz_cursor_LDFLAGS = $(fuzz_flags) -Wl,--wrap=paging_bind
tests_fuzz_batch_SOURCES = tests/fuzz/batch.c $(fuzz_sources)
tests_fuzz_batch_LDADD = $(core_libs) $(JANSSON_LIBS)
tests_fuzz_batch_LDFLAGS = $(fuzz_flags)
tests_fuzz_replay_SOURCES = tests/fuzz/replay.c $(fuzz_tape_sources)
tests_fuzz_replay_LDADD = $(core_libs) $(JANSSON_LIBS)
tests_fuzz_replay_LDFLAGS = $(fuzz_flags)
tests_fuzz_log_SOURCES = tests/fuzz/log.c $(fuzz_file_sources)
tests_fuzz_log_LDADD = $(persist_libs) $(JANSSON_LIBS)
tests_fuzz_log_LDFLAGS = $(fuzz_flags)
tests_fuzz_snapshot_SOURCES = tests/fuzz/snapshot.c $(fuzz_file_sources)
tests_fuzz_snapshot_LDADD = $(persist_libs) $(JANSSON_LIBS)
tests_fuzz_snapshot_LDFLAGS = $(fuzz_flags)

.PHONY: fuzz
fuzz: $(fuzz_programs)
	$(PYTHON) -B $(srcdir)/tests/fuzz/run.py --seconds $(FUZZ_SECONDS) --jobs $(FUZZ_JOBS) \
		--seed $(FUZZ_SEED) $(FUZZ_TARGETS)
