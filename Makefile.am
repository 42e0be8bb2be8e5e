# One non-recursive build. Each folder's local.mk adds its files to the lists below.

AM_CPPFLAGS = -I$(srcdir) -D_GNU_SOURCE $(JEMALLOC_CFLAGS) $(CORE_CFLAGS) $(URING_CFLAGS) \
	$(SSL_CFLAGS) $(HTTP_CFLAGS) $(EDIT_CFLAGS) $(JANSSON_CFLAGS)
AM_CFLAGS = -std=c17 -pthread -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes $(WERROR_CFLAGS) $(SANITIZER_CFLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
BUILT_SOURCES =
CLEANFILES =
# configure gives up tidying when what it takes for a core dump is our folder of that name.
DISTCLEANFILES = confdefs.h
EXTRA_DIST = bootstrap CHANGELOG.md LICENSE README.md docs package.json \
	debian/changelog debian/control debian/copyright debian/kindling.default debian/kindling.docs \
	debian/kindling.manpages debian/kindling.service debian/kindling.sysusers debian/rules debian/source

# The layers, each with all that it needs to link.
noinst_LIBRARIES = libcore.a libpersist.a libprotocol.a libserver.a
libcore_a_SOURCES =
libpersist_a_SOURCES =
libprotocol_a_SOURCES =
libserver_a_SOURCES =
core_libs = libcore.a $(CORE_LIBS) $(JEMALLOC_LIBS) -lunistring -lm
persist_libs = libpersist.a $(core_libs) $(URING_LIBS)
protocol_libs = libprotocol.a $(persist_libs)
server_libs = libserver.a $(protocol_libs) $(SSL_LIBS) $(SYSTEMD_LIBS) $(HTTP_LIBS)

include core/local.mk
include core/base/local.mk
include core/cache/local.mk
include core/counter/local.mk
include core/entity/local.mk
include core/query/local.mk
include core/transaction/local.mk
include persist/local.mk
include net/protocol/local.mk
include net/io/local.mk
include net/server/local.mk
include net/console/local.mk
include net/cli/local.mk
include bench/local.mk
include tests/local.mk
include tests/fuzz/local.mk
