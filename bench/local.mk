bin_PROGRAMS += kindling-bench
kindling_bench_SOURCES = \
	bench/main.c \
	bench/options.c bench/options.h \
	bench/report.c bench/report.h \
	bench/support.h \
	bench/load/canned.c bench/load/canned.h \
	bench/load/compile.c bench/load/compile.h \
	bench/load/histogram.h \
	bench/load/keys.c bench/load/keys.h \
	bench/load/link.c bench/load/link.h \
	bench/load/load.c bench/load/load.h \
	bench/load/memcached.c \
	bench/load/protocol.h \
	bench/load/resp.c \
	bench/load/tarantool.c \
	bench/load/template.c bench/load/template.h \
	bench/load/workload.c bench/load/workload.h \
	bench/micro/micro.c bench/micro/micro.h \
	bench/micro/store.c \
	bench/micro/structures.c
kindling_bench_LDADD = $(persist_libs) $(SSL_LIBS)

EXTRA_DIST += bench/compare

bench_python = PYTHONPATH=$(abs_srcdir)/bench $(PYTHON) -B -m

# For example: make bench BENCH_FLAGS='items counters --alone'; make soak SOAK_FLAGS='--seconds 120'
.PHONY: bench soak
bench: kindling$(EXEEXT) kindling-cli$(EXEEXT) kindling-bench$(EXEEXT)
	$(bench_python) compare --build $(abs_builddir) $(BENCH_FLAGS)
soak: kindling$(EXEEXT) kindling-bench$(EXEEXT)
	$(bench_python) compare.soak --build $(abs_builddir) $(SOAK_FLAGS)
