libcore_a_SOURCES += \
	core/entity/build.c \
	core/entity/catalog.c core/entity/catalog.h \
	core/entity/changeset.c core/entity/changeset.h \
	core/entity/commit.c core/entity/commit.h \
	core/entity/entity.c core/entity/entity.h \
	core/entity/escape.h \
	core/entity/expiry.c \
	core/entity/fetch.c core/entity/fetch.h \
	core/entity/fields.c core/entity/fields.h \
	core/entity/hash_map.h \
	core/entity/ids.c \
	core/entity/index.c core/entity/index.h \
	core/entity/json.c core/entity/json.h \
	core/entity/json_tree.c core/entity/json_tree.h \
	core/entity/key.c core/entity/key.h \
	core/entity/kind.c core/entity/kind.h \
	core/entity/loader.c core/entity/loader.h \
	core/entity/namespace.c core/entity/namespace.h \
	core/entity/reading.c core/entity/reading.h \
	core/entity/records.c core/entity/records.h \
	core/entity/replay.c \
	core/entity/rules.c core/entity/rules.h \
	core/entity/scan.c \
	core/entity/schema.c core/entity/schema.h \
	core/entity/schema_text.c \
	core/entity/state.h \
	core/entity/value.c core/entity/value.h \
	core/entity/verbs.c

if HAVE_CRITERION
check_PROGRAMS += tests/test-entity
tests_test_entity_SOURCES = \
	tests/core/entity/encoding.c \
	tests/core/entity/fixture.c \
	tests/core/entity/fixture.h \
	tests/core/entity/json.c \
	tests/core/entity/model.c \
	tests/core/entity/namespace.c \
	tests/support/json_model.h
tests_test_entity_LDADD = $(core_libs) $(CRITERION_LIBS) $(JANSSON_LIBS)
# So that the tests can make any allocation fail. Link-time optimisation would go past a wrap of the
# project's own functions.
tests_test_entity_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign
endif
