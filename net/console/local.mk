libserver_a_SOURCES += \
	net/console/console.c net/console/console.h \
	net/console/guard.c net/console/guard.h \
	net/console/metrics.c net/console/metrics.h \
	net/console/page.c net/console/page.h \
	net/console/routes.c net/console/routes.h

EXTRA_DIST += net/console/page
# The assembler reads the page's files, which link-time optimisation would put off until too late.
net/console/page.$(OBJEXT): $(wildcard $(srcdir)/net/console/page/*)
net/console/page.$(OBJEXT): override CFLAGS += -fno-lto -Wa,-I$(srcdir)/net/console/page
