# The console is a client too, so the connection lives with the server's code.
libserver_a_SOURCES += net/cli/client.c net/cli/client.h
