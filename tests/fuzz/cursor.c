/* A cursor's checksum is no secret, so a query must survive any position. The input is
 *
 *     | query | rows before the cursor | use | bytes kept | bytes dropped | patch... |
 *
 * The patch is tried as a cursor's text, and is then spliced into the position of a real cursor,
 * behind the checksum's back. */
#include "core/entity/json.h"
#include "core/query/paging.h"
#include "tests/fuzz/fixture.h"
#include "tests/support/json_model.h"

static const char *const queries[] = {
    "SELECT *",
    "SELECT __key__ FROM Person",
    "SELECT * FROM Person ORDER BY __key__ DESC",
    "SELECT * FROM Person ORDER BY age DESC",
    "SELECT * FROM Person ORDER BY tags",
    "SELECT tags, age FROM Person",
    "SELECT DISTINCT ON (city) city, age FROM Person ORDER BY city, age DESC",
    "SELECT * FROM Person WHERE city = 'Oslo' AND tags = 'b'",
    "SELECT * FROM Person WHERE city IN ARRAY('Oslo', 'Rome') ORDER BY age DESC",
    "SELECT * FROM Person WHERE tags != 'a' OR tags = 'a'",
    "SELECT name FROM Pet WHERE __key__ HAS ANCESTOR KEY(Person, 1) ORDER BY name DESC",
    "SELECT city, tags FROM Person ORDER BY tags DESC, city",
    "SHOW COUNTERS",
    "SHOW KINDS",
    "SHOW INDEXES",
    "SHOW NAMESPACES",
    "DESCRIBE Person",
};

static const char *const uses[] = {"OFFSET @c", "LIMIT @c", "LIMIT 1 OFFSET @c + 1"};

static struct {
    bool armed;
    size_t kept, dropped;
    struct slice patch;
    char *position;
} splice;

static struct slice forge(struct slice real)
{
    struct buffer forged = {0};
    buffer_append(&forged, slice_head(real, splice.kept));
    buffer_append(&forged, splice.patch);
    buffer_append(&forged, slice_skip(real, slice_head(real, splice.kept + splice.dropped).size));
    CHECK(forged.data);
    size_t size = forged.size;
    free(splice.position);
    splice.position = copy_exactly(buffer_slice(&forged));
    buffer_free(&forged);
    return (struct slice){splice.position, size};
}

/* The linker's --wrap puts the second in the place of the first. */
__typeof__(paging_bind) bind_truly __asm__("__real_paging_bind");
__typeof__(paging_bind) bind_forging __asm__("__wrap_paging_bind");

struct paging bind_forging(struct scope *scope, const struct select *select, uint64_t fingerprint)
{
    struct paging paging = bind_truly(scope, select, fingerprint);
    struct slice *position = paging.has_end ? &paging.end : &paging.start;
    if (splice.armed) *position = forge(*position);
    return paging;
}

/* The reply, which the caller frees, or NULL after a refusal. */
static json_t *ask(struct fixture *fixture, const char *query, const char *paging,
                   struct slice cursor)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s %s %s USING {\"c\":", query, paging,
                  strncmp(query, "SELECT", strlen("SELECT")) == 0 ? "ALLOW SCAN" : "");
    json_write_string(&text, cursor);
    buffer_append_byte(&text, '}');
    enum status status = fixture_gql(fixture, buffer_slice(&text), true);
    buffer_free(&text);
    if (status != STATUS_OK) return NULL;
    return json_loadb(fixture->reply.data, fixture->reply.size, JSON_ALLOW_NUL, NULL);
}

/* A bad cursor may be refused, but must not make rows up or repeat them. */
static void check_rows_are_among(json_t *page, json_t *all)
{
    json_t *rows = json_object_get(page, "rows"), *all_rows = json_object_get(all, "rows");
    size_t found = 0;
    for (size_t i = 0; i < json_array_size(all_rows); i++)
        found += json_equal(json_array_get(rows, found), json_array_get(all_rows, i));
    CHECK(found == json_array_size(rows));
    json_decref(page);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = fuzz_input(data, size);
    const char *query = queries[take_byte(&input) % COUNT_OF(queries)];
    char limit[] = "LIMIT 0";
    limit[strlen(limit) - 1] += take_byte(&input) % 4;
    const char *use = uses[take_byte(&input) % COUNT_OF(uses)];
    splice.kept = take_byte(&input) % 64;
    splice.dropped = take_byte(&input) % 64;
    splice.patch = input;

    struct fixture *fixture = fixture_borrow();
    json_t *all = ask(fixture, query, "", SLICE(""));
    json_t *first = ask(fixture, query, limit, SLICE(""));
    CHECK_SHOWING(all && first, slice_from_string(fixture->caller->error.message));
    check_rows_are_among(ask(fixture, query, use, splice.patch), all);
    splice.armed = true;
    check_rows_are_among(ask(fixture, query, use, model_string(json_object_get(first, "cursor"))),
                         all);
    splice.armed = false;
    json_decref(first);
    json_decref(all);
    fixture_return(fixture);
    return 0;
}
