# Unit tests are declared beside their sources. `make check` runs those, then the real server.

EXTRA_DIST += tests/e2e tests/support pyproject.toml
TESTS = $(check_PROGRAMS)

check-local: $(bin_PROGRAMS)
	KINDLING_BUILD=$(abs_builddir) $(PYTHON) -B -m pytest $(PYTEST_FLAGS) $(srcdir)/tests/e2e
