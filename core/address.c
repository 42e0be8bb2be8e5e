#include "core/address.h"

#include "core/base/hash.h"

enum { QUOTED_SIZE_MAX = 120 };

bool address_namespace_valid(struct slice name)
{
    for (size_t i = 0; i < name.size; i++) {
        char c = name.data[i];
        bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        if (!letter && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-') return false;
    }
    return name.size <= NAMESPACE_NAME_SIZE_MAX;
}

/* Reads what follows "@@". Leaves `name` without data if there is no slash. */
static enum keyspace parse_namespaced(struct address *address, struct slice rest)
{
    const char *slash = memchr(rest.data, '/', rest.size);
    address->name = (struct slice){0};
    if (!slash) return KEYSPACE_INVALID;
    address->namespace = slice_head(rest, (size_t)(slash - rest.data));
    address->name = slice_skip(rest, address->namespace.size + 1);
    if (address->key.size > ADDRESS_SIZE_MAX || address->name.size == 0 ||
        !address_namespace_valid(address->namespace))
        return KEYSPACE_INVALID;

    char mark = address->name.data[0];
    if (mark != '#' && mark != '?' && mark != '!') return KEYSPACE_ENTITY;
    address->name = slice_skip(address->name, 1);
    if (mark == '?') return KEYSPACE_STATEMENT;
    if (mark == '#') return address->name.size ? KEYSPACE_COUNTER : KEYSPACE_INVALID;
    return address->name.size ? KEYSPACE_INVALID : KEYSPACE_BATCH;
}

void address_parse(struct address *address, struct slice key, uint64_t hash_seed)
{
    *address = (struct address){.key = key, .keyspace = KEYSPACE_ITEM, .name = key};
    if (slice_starts_with(key, SLICE("@@")))
        address->keyspace = parse_namespaced(address, slice_skip(key, 2));
    address->hash = hash_bytes(address->name, hash_seed);
}

enum status address_refuse(const struct address *address, struct error *error)
{
    struct slice quoted = slice_head(address->key, QUOTED_SIZE_MAX);
    if (address->key.size > ADDRESS_SIZE_MAX)
        return refuse(error, ERROR_TOO_LARGE, "the key %.*s... has %zu bytes; the limit is %d",
                      SLICE_PRINTF(quoted), address->key.size, ADDRESS_SIZE_MAX);

    const char *fault = "the slash must be followed by Kind:identifier, #counter, ?statement or !";
    if (!address->name.data)
        fault = "a slash must follow the namespace, as in @@acme/Person:13 or @@/Person:13";
    else if (!address_namespace_valid(address->namespace))
        fault = "a namespace is at most 100 letters, digits, '.', '_' or '-'";
    return refuse(error, ERROR_BAD_KEY, "in %.*s, %s", SLICE_PRINTF(quoted), fault);
}
