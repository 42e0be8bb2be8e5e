#include "core/entity/json_tree.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/base/utf8.h"

enum {
    DEPTH_MAX = 2 * JSON_DEPTH_MAX,
    USUAL_NODES = 16,
    INSERTION_SORT_MAX = 12,
    QUOTED_SIZE_MAX = 40,
    SURROGATE_HIGH = 0xd800,
    SURROGATE_LOW = 0xdc00,
    SURROGATE_BITS = 10,
};

/* The calls that take one return false once they have set `status`. */
struct scanner {
    const char *at, *end;
    struct slice text;
    struct json_outline outline;
    struct json_tree *tree;
    struct error *error;
    enum status status;
};

static struct slice rest_of(const struct scanner *scanner)
{
    return (struct slice){scanner->at, (size_t)(scanner->end - scanner->at)};
}

static struct slice taken_since(const struct scanner *scanner, const char *start)
{
    return (struct slice){start, (size_t)(scanner->at - start)};
}

static bool fail(struct scanner *scanner, const char *what)
{
    struct slice found = slice_head(rest_of(scanner), QUOTED_SIZE_MAX);
    if (!found.size) found = SLICE("the end");
    if (!found.data[0]) found = SLICE("a NUL byte");
    scanner->status = refuse(scanner->error, ERROR_BAD_JSON, "%s at byte %td, found %.*s", what,
                             scanner->at - scanner->text.data, SLICE_PRINTF(found));
    return false;
}

static bool run_out_of_memory(struct scanner *scanner)
{
    scanner->status = STATUS_NO_MEMORY;
    return false;
}

/* Zero at the end. */
static inline unsigned char peek(const struct scanner *scanner)
{
    return scanner->at < scanner->end ? (unsigned char)*scanner->at : 0;
}

static inline bool accept(struct scanner *scanner, unsigned char mark)
{
    if (peek(scanner) != mark) return false;
    scanner->at++;
    return true;
}

static bool accept_word(struct scanner *scanner, struct slice word)
{
    if (!slice_starts_with(rest_of(scanner), word)) return false;
    scanner->at += word.size;
    return true;
}

static inline void skip_space(struct scanner *scanner)
{
    for (unsigned char c; (c = peek(scanner)) <= ' '; scanner->at++)
        if (c != ' ' && c != '\n' && c != '\t' && c != '\r') break;
}

/* Strings. */

/* Moves to the next quote, backslash or control byte. */
static inline bool scan_characters(struct scanner *scanner)
{
    const char *start = scanner->at, *at = start;
    unsigned bits = 0;
    for (; at < scanner->end && (unsigned char)*at >= ' ' && *at != '"' && *at != '\\'; at++)
        bits |= (unsigned char)*at;
    scanner->at = at;
    if (bits < 0x80) return true;
    scanner->at = start + utf8_valid_size(taken_since(scanner, start));
    return scanner->at == at || fail(scanner, "expected UTF-8");
}

/* The number in a \uXXXX, or -1. */
static int take_code_unit(struct scanner *scanner)
{
    if (!accept_word(scanner, SLICE("\\u"))) return -1;
    char digits[5] = "";
    for (size_t i = 0; i < 4; i++) {
        if (!isxdigit(peek(scanner))) return -1;
        digits[i] = *scanner->at++;
    }
    return (int)strtol(digits, NULL, 16);
}

/* The character that an escape stands for, or -1. */
static int take_escape(struct scanner *scanner)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter =
        rest_of(scanner).size > 1 ? memchr(letters, scanner->at[1], sizeof letters - 1) : NULL;
    if (letter) {
        scanner->at += 2;
        return meanings[letter - letters];
    }
    const int units = 1 << SURROGATE_BITS;
    int high = take_code_unit(scanner);
    if (high < SURROGATE_HIGH || high >= SURROGATE_LOW + units) return high;
    int low = take_code_unit(scanner);
    if (high >= SURROGATE_LOW || low < SURROGATE_LOW || low >= SURROGATE_LOW + units) return -1;
    return 0x10000 + (high - SURROGATE_HIGH) * units + low - SURROGATE_LOW;
}

/* Goes on from the end of the plain characters in `*string`. */
static bool scan_escaped(struct scanner *scanner, struct slice *string, bool is_name)
{
    /* No string grows, so this is room for all, and none of them moves later. */
    struct buffer *strings = &scanner->tree->strings;
    if (!strings->size && !buffer_reserve(strings, scanner->text.size))
        return run_out_of_memory(scanner);
    char *start = strings->data + strings->size, *to = slice_copy(start, *string);
    while (!accept(scanner, '"')) {
        if (peek(scanner) != '\\')
            return fail(scanner, "expected a closing quote, or an escape for a control byte");
        const char *escape = scanner->at;
        int character = take_escape(scanner);
        if (character < 0 || (character == 0 && is_name)) {
            scanner->at = escape;
            return fail(scanner, character ? "expected an escape such as \\n, or \\u and a whole "
                                             "character in UTF-16"
                                           : "expected a name without \\u0000");
        }
        to += u8_uctomb((uint8_t *)to, (ucs4_t)character, 4);
        const char *plain = scanner->at;
        if (!scan_characters(scanner)) return false;
        to = slice_copy(to, taken_since(scanner, plain));
    }
    buffer_end_at(strings, to);
    *string = (struct slice){start, (size_t)(to - start)};
    return true;
}

/* What follows the opening quote. */
static inline bool scan_string(struct scanner *scanner, struct slice *string, bool is_name)
{
    const char *start = scanner->at;
    if (!scan_characters(scanner)) return false;
    *string = taken_since(scanner, start);
    return accept(scanner, '"') || scan_escaped(scanner, string, is_name);
}

/* Numbers. */

static inline bool scan_digits(struct scanner *scanner)
{
    const char *start = scanner->at, *at = start;
    while (at < scanner->end && *at >= '0' && *at <= '9') at++;
    scanner->at = at;
    return at > start || fail(scanner, "expected a digit");
}

static bool scan_number(struct scanner *scanner, struct json_node *node)
{
    accept(scanner, '-');
    if (!accept(scanner, '0') && !scan_digits(scanner)) return false;
    const char *whole_end = scanner->at;
    if (accept(scanner, '.') && !scan_digits(scanner)) return false;
    if (accept(scanner, 'e') || accept(scanner, 'E')) {
        if (!accept(scanner, '+')) accept(scanner, '-');
        if (!scan_digits(scanner)) return false;
    }
    node->type = scanner->at == whole_end ? VALUE_INTEGER : VALUE_DOUBLE;
    return true;
}

/* Objects and arrays. */

static inline int compare_names(const void *left, const void *right)
{
    const struct json_node *a = left, *b = right;
    if (a->name.size && b->name.size && *a->name.data != *b->name.data)
        return (unsigned char)*a->name.data - (unsigned char)*b->name.data;
    return slice_compare(a->name, b->name);
}

static void copy_sorted(struct json_node *to, const struct json_node *from, size_t count)
{
    if (count > INSERTION_SORT_MAX) {
        qsort(memcpy(to, from, count * sizeof *to), count, sizeof *to, compare_names);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        size_t place = i;
        for (; place && compare_names(&to[place - 1], &from[i]) > 0; place--)
            to[place] = to[place - 1];
        to[place] = from[i];
    }
}

static bool check_names(struct scanner *scanner, const struct json_node *members, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (compare_names(&members[i - 1], &members[i])) continue;
        scanner->status =
            refuse(scanner->error, ERROR_BAD_JSON,
                   "the name \"%.*s\" is repeated in the object that ends at byte %td",
                   SLICE_PRINTF(slice_head(members[i].name, QUOTED_SIZE_MAX)),
                   scanner->at - scanner->text.data);
        return false;
    }
    return true;
}

/* Moves the open nodes from the byte `start` on to the closed ones, as the items of `node`. */
static bool close_items(struct scanner *scanner, struct json_node *node, size_t start)
{
    struct buffer *open = &scanner->tree->open, *closed = &scanner->tree->closed;
    size_t size = open->size - start;
    struct json_node *to = (struct json_node *)buffer_reserve(closed, size);
    if (!to) return run_out_of_memory(scanner);
    node->first_item = closed->size / sizeof *node;
    node->count = size / sizeof *node;
    closed->size += size;
    open->size = start;
    if (node->type == VALUE_ARRAY) {
        memcpy(to, open->data + start, size);
        return true;
    }
    copy_sorted(to, (struct json_node *)(open->data + start), node->count);
    return check_names(scanner, to, node->count);
}

static bool scan_name(struct scanner *scanner, struct slice *name)
{
    skip_space(scanner);
    if (!accept(scanner, '"')) return fail(scanner, "expected a name in double quotes");
    if (!scan_string(scanner, name, true)) return false;
    skip_space(scanner);
    return accept(scanner, ':') || fail(scanner, "expected ':'");
}

static bool keep_item(struct scanner *scanner, const struct json_node *item)
{
    if (!scanner->outline.items_max--) {
        scanner->status = refuse(scanner->error, ERROR_TOO_LARGE, "%s", scanner->outline.excess);
        return false;
    }
    buffer_append(&scanner->tree->open, (struct slice){(const char *)item, sizeof *item});
    return !scanner->tree->open.failed || run_out_of_memory(scanner);
}

static bool scan_value(struct scanner *scanner, struct json_node *node, unsigned depth);

/* What follows the opening bracket. */
static bool scan_items(struct scanner *scanner, struct json_node *node, unsigned depth)
{
    if (depth == DEPTH_MAX) {
        scanner->status =
            refuse(scanner->error, ERROR_TOO_LARGE, "JSON nests at most %d deep", JSON_DEPTH_MAX);
        return false;
    }
    size_t start = scanner->tree->open.size;
    bool is_object = node->type == VALUE_OBJECT;
    unsigned char closer = is_object ? '}' : ']';
    skip_space(scanner);
    for (bool more = peek(scanner) != closer; more; more = accept(scanner, ',')) {
        struct json_node item = {0};
        if (is_object && !scan_name(scanner, &item.name)) return false;
        if (!scan_value(scanner, &item, depth + 1)) return false;
        if (depth < scanner->outline.depth && !keep_item(scanner, &item)) return false;
    }
    if (!accept(scanner, closer))
        return fail(scanner, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    return close_items(scanner, node, start);
}

static bool scan_bare_value(struct scanner *scanner, struct json_node *node, unsigned depth)
{
    unsigned char c = peek(scanner);
    if (c == '-' || (c >= '0' && c <= '9')) return scan_number(scanner, node);
    if (accept(scanner, '"')) {
        node->type = VALUE_STRING;
        return scan_string(scanner, &node->string, false);
    }
    if (accept(scanner, '{') || accept(scanner, '[')) {
        node->type = c == '{' ? VALUE_OBJECT : VALUE_ARRAY;
        return scan_items(scanner, node, depth);
    }
    node->type = c == 'n' ? VALUE_NULL : VALUE_BOOL;
    return accept_word(scanner, SLICE("true")) || accept_word(scanner, SLICE("false")) ||
           accept_word(scanner, SLICE("null")) || fail(scanner, "expected a JSON value");
}

/* Takes the space around it too. */
static bool scan_value(struct scanner *scanner, struct json_node *node, unsigned depth)
{
    skip_space(scanner);
    const char *start = scanner->at;
    if (!scan_bare_value(scanner, node, depth)) return false;
    node->text = taken_since(scanner, start);
    skip_space(scanner);
    return true;
}

static void link_items(struct json_node *node, struct json_node *closed)
{
    if (node->type >= VALUE_OBJECT) node->items = closed + node->first_item;
}

enum status json_tree_parse_outline(struct json_tree *tree, struct slice text,
                                    struct json_outline outline, struct error *error)
{
    if (!text.size) text = SLICE("");
    struct scanner scanner = {text.data, text.data + text.size, text, outline, tree, error,
                              STATUS_OK};
    tree->root = (struct json_node){0};
    buffer_clear(&tree->open);
    buffer_clear(&tree->closed);
    buffer_clear(&tree->strings);
    if (!buffer_reserve(&tree->open, USUAL_NODES * sizeof tree->root) ||
        !buffer_reserve(&tree->closed, USUAL_NODES * sizeof tree->root))
        return STATUS_NO_MEMORY;
    if (scan_value(&scanner, &tree->root, 0) && scanner.at < scanner.end)
        fail(&scanner, "expected the end of the JSON");
    if (scanner.status != STATUS_OK) return scanner.status;

    struct json_node *closed = (struct json_node *)tree->closed.data;
    for (size_t i = 0; i < tree->closed.size / sizeof *closed; i++) link_items(&closed[i], closed);
    link_items(&tree->root, closed);
    return STATUS_OK;
}

enum status json_tree_parse(struct json_tree *tree, struct slice text, struct error *error)
{
    return json_tree_parse_outline(tree, text, (struct json_outline){DEPTH_MAX, SIZE_MAX, ""},
                                   error);
}

void json_tree_free(struct json_tree *tree)
{
    if (!tree->open.data) return;
    buffer_free(&tree->open);
    buffer_free(&tree->closed);
    buffer_free(&tree->strings);
    tree->root = (struct json_node){0};
}

const struct json_node *json_member(const struct json_node *object, struct slice name)
{
    if (object->type != VALUE_OBJECT) return NULL;
    return bsearch(&(struct json_node){.name = name}, object->items, object->count, sizeof *object,
                   compare_names);
}
