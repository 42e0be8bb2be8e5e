libserver_a_SOURCES += \
	net/io/driver.h \
	net/io/epoll.c \
	net/io/loop.c net/io/loop.h \
	net/io/quota.c net/io/quota.h \
	net/io/stream.c \
	net/io/tls.c net/io/tls.h \
	net/io/uring.c
