# Unit tests are declared beside their sources. `make check` runs those, then the real server.

EXTRA_DIST += tests/e2e tests/support pyproject.toml
TESTS = $(check_PROGRAMS)

pytest = KINDLING_BUILD=$(abs_builddir) KINDLING_SANITIZER="$(SANITIZER_CFLAGS)" \
	$(PYTHON) -B -m pytest $(PYTEST_FLAGS)

check-local: $(bin_PROGRAMS)
	$(pytest) $(srcdir)/tests/e2e

# For a ThreadSanitizer build, under which Criterion's runner does not work.
.PHONY: check-threads
check-threads: $(bin_PROGRAMS)
	$(pytest) $(srcdir)/tests/e2e/test_threads.py $(srcdir)/tests/e2e/test_transactions.py
