/* The first reading of a key: which keyspace it names, and in which namespace. */
#pragma once

#include "core/base/slice.h"
#include "core/status.h"

enum { ITEM_KEY_SIZE_MAX = 250, ADDRESS_SIZE_MAX = 6 * 1024, NAMESPACE_NAME_SIZE_MAX = 100 };

enum keyspace {
    KEYSPACE_ITEM,      /* user:13 */
    KEYSPACE_ENTITY,    /* @@acme/Person:13, or @@acme/Person to reserve ids */
    KEYSPACE_COUNTER,   /* @@acme/#views */
    KEYSPACE_STATEMENT, /* @@acme/?SELECT+*+FROM+Person */
    KEYSPACE_BATCH,     /* @@acme/! */
    KEYSPACE_INVALID,   /* Starts with @@, but is none of these. */
};

/* Its slices point into the key. */
struct address {
    struct slice key; /* All of it. */
    enum keyspace keyspace;
    struct slice namespace;
    struct slice name; /* An item's key, or what follows the slash and its '#', '?' or '!'. */
    uint64_t hash;     /* Of `name`. */
};

void address_parse(struct address *address, struct slice key, uint64_t hash_seed);
/* Refuses a KEYSPACE_INVALID address, saying what is wrong with it. */
enum status address_refuse(const struct address *address, struct error *error);
/* The default namespace's empty name is valid. */
bool address_namespace_valid(struct slice name);
