/* A service on a real store, with the test in the place of the server and its sockets. */
#pragma once

#include "net/protocol/session.h"

enum { RIG_START = 1800000000, RIG_VALUE_SIZE_MAX = 1 << 20 };

struct rig {
    struct store *store;
    struct persist *persist;
    struct passwords *passwords;
    struct service *service;
    struct caller *caller;
    struct desk *desk;
    struct session *session;

    struct buffer reports; /* A line each. */
    struct buffer input;   /* What the session has left. */
    struct buffer replies;
    enum session_state state;
    size_t input_size_max;  /* The most that the session has left at once. */
    size_t output_size_max; /* The most that one run has written. */
};

/* `passwords` is the text of a password file, or NULL. */
void rig_open(struct rig *rig, const char *passwords);
void rig_close(struct rig *rig);

/* One turn. Adds to `replies`. */
enum session_state rig_turn(struct rig *rig);
/* Adds to the input, and takes turns until the session wants more, parks or closes. */
void rig_feed(struct rig *rig, struct slice bytes);
/* The replies to `requests` alone. Valid until the next call. */
const char *rig_say(struct rig *rig, const char *requests);
