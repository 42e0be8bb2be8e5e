libcore_a_SOURCES += \
	core/entity/catalog.h \
	core/entity/entity.c core/entity/entity.h \
	core/entity/escape.h \
	core/entity/fields.c core/entity/fields.h \
	core/entity/index.c core/entity/index.h \
	core/entity/json.c core/entity/json.h \
	core/entity/key.c core/entity/key.h \
	core/entity/value.c core/entity/value.h
