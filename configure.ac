AC_PREREQ([2.71])
AC_INIT([kindling], [0.1.0])
AC_CONFIG_SRCDIR([core/store.h])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects serial-tests tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_PROG_RANLIB
AC_SYS_LARGEFILE

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR_CFLAGS], [-Werror])])

AC_ARG_WITH([sanitizer],
  [AS_HELP_STRING([--with-sanitizer=LIST], [build with -fsanitize=LIST and without jemalloc])],
  [], [with_sanitizer=no])
AS_IF([test "x$with_sanitizer" = xno],
  [PKG_CHECK_MODULES([JEMALLOC], [jemalloc >= 5])],
  [AC_DEFINE([KINDLING_LIBC_MALLOC], [1], [Sanitizers cannot watch jemalloc's memory.])
   AC_SUBST([SANITIZER_CFLAGS],
     ["-fsanitize=$with_sanitizer -fno-sanitize-recover=all -fno-omit-frame-pointer"])])

PKG_CHECK_MODULES([CORE], [libxxhash >= 0.8 libcrypto >= 3])
PKG_CHECK_MODULES([URING], [liburing >= 2.3])
PKG_CHECK_MODULES([SSL], [libssl >= 3])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd])
PKG_CHECK_MODULES([HTTP], [libmicrohttpd gnutls])
PKG_CHECK_MODULES([EDIT], [libedit])
AC_CHECK_HEADERS([uthash.h unistr.h csv.h], [],
  [AC_MSG_ERROR([$ac_header is missing; ./bootstrap installs what the build needs])])

dnl The tests check the project's JSON against Jansson's.
PKG_CHECK_MODULES([CRITERION], [criterion], [have_criterion=yes], [have_criterion=no])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.14], [], [have_criterion=no])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])
AC_ARG_VAR([PYTHON], [the Python that has pytest and the memcached clients])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin$PATH_SEPARATOR$PATH])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
