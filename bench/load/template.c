#include "bench/load/template.h"

#include "bench/support.h"
#include "core/base/decimal.h"

enum { WIDTH_MAX = 1 << 20, SHORT_LITERAL_SIZE = 16 };

enum field {
    FIELD_ID,
    FIELD_DIGITS,
    FIELD_GROUP,
    FIELD_RANDOM,
    FIELD_LETTERS,
    FIELD_NEXT,
    FIELD_FIRST,
    FIELD_VALUE,
    FIELD_SIZE,
    FIELD_VERSION,
    FIELD_BALANCE,
    FIELD_PACKED_ID,
    FIELD_PACKED_RANDOM,
    FIELD_PACKED_SIZE,
    FIELD_NONE,
};

static const struct {
    const char *name;
    unsigned arguments;
    bool internal; /* Needs what only a built-in command provides. */
} fields[] = {
    [FIELD_ID] = {"id", 0, false},
    [FIELD_DIGITS] = {"digits", 1, false},
    [FIELD_GROUP] = {"group", 1, false},
    [FIELD_RANDOM] = {"random", 2, false},
    [FIELD_LETTERS] = {"letters", 1, false},
    [FIELD_NEXT] = {"next", 0, false},
    [FIELD_FIRST] = {"first", 0, false},
    [FIELD_VALUE] = {"value", 0, true},
    [FIELD_SIZE] = {"size", 0, true},
    [FIELD_VERSION] = {"version", 0, true},
    [FIELD_BALANCE] = {"balance", 0, true},
    [FIELD_PACKED_ID] = {"packed_id", 0, false},
    [FIELD_PACKED_RANDOM] = {"packed_random", 2, false},
    [FIELD_PACKED_SIZE] = {"packed_size", 0, true},
};

/* Some literal bytes, then a field. */
struct step {
    size_t literal_size;
    enum field field;
    uint64_t arguments[2];
};

struct compiler {
    struct pattern *pattern;
    size_t text_used; /* By the steps so far. */
    unsigned key;
};

static struct slice take_word(struct slice *text)
{
    const char *space = text->size ? memchr(text->data, ' ', text->size) : NULL;
    struct slice word = slice_head(*text, space ? (size_t)(space - text->data) : text->size);
    *text = slice_skip(*text, word.size + (space != NULL));
    return word;
}

static bool parse_field(struct slice text, bool allow_internal, struct step *step)
{
    struct slice name = take_word(&text);
    enum field field = 0;
    while (field < FIELD_NONE && !slice_equal(name, slice_from_string(fields[field].name))) field++;
    if (field == FIELD_NONE || (fields[field].internal && !allow_internal)) return false;

    step->field = field;
    uint64_t *arguments = step->arguments;
    for (unsigned i = 0; i < fields[field].arguments; i++)
        if (!decimal_parse(take_word(&text), &arguments[i])) return false;
    if (fields[field].arguments == 1 && (!arguments[0] || arguments[0] > WIDTH_MAX)) return false;
    if (fields[field].arguments == 2 && arguments[0] > arguments[1]) return false;
    return !text.size;
}

static void add_step(struct compiler *compiler, struct step step)
{
    struct pattern *pattern = compiler->pattern;
    step.literal_size = pattern->text.size - compiler->text_used;
    compiler->text_used = pattern->text.size;
    buffer_append(&pattern->steps, (struct slice){(const char *)&step, sizeof step});

    bool padded = step.field == FIELD_DIGITS || step.field == FIELD_LETTERS;
    pattern->fields_size_max += padded ? step.arguments[0] : DECIMAL_SIZE_MAX;
    pattern->values += step.field == FIELD_VALUE;
    if (step.field == FIELD_FIRST) compiler->key = 0;
    if (step.field == FIELD_NEXT && ++compiler->key == pattern->keys) pattern->keys++;
}

/* A macro sees only the macros after it, so none can expand for ever. */
static void expand(struct compiler *compiler, struct slice source,
                   const struct template_macro *macros, bool outermost)
{
    for (const char *open; source.size && (open = memmem(source.data, source.size, "${", 2));) {
        buffer_append(&compiler->pattern->text, slice_head(source, (size_t)(open - source.data)));
        source = slice_skip(source, (size_t)(open - source.data) + 2);
        const char *close = memchr(source.data, '}', source.size);
        if (!close) errx(EXIT_FAILURE, "a template's ${ is never closed");
        struct slice inside = slice_head(source, (size_t)(close - source.data));
        source = slice_skip(source, inside.size + 1);

        const struct template_macro *macro = macros;
        while (macro->name && !slice_equal(inside, slice_from_string(macro->name))) macro++;
        struct step step = {0};
        if (macro->name)
            expand(compiler, macro->source, macro + 1, false);
        else if (parse_field(inside, outermost, &step))
            add_step(compiler, step);
        else
            errx(EXIT_FAILURE, "bad placeholder ${%.*s}; --help lists them", SLICE_PRINTF(inside));
    }
    buffer_append(&compiler->pattern->text, source);
}

void template_compile(struct pattern *pattern, struct slice source,
                      const struct template_macro *macros)
{
    *pattern = (struct pattern){.keys = 1};
    struct compiler compiler = {.pattern = pattern};
    expand(&compiler, source, macros, true);
    add_step(&compiler, (struct step){.field = FIELD_NONE});
    buffer_append(&pattern->text,
                  (struct slice){(char[SHORT_LITERAL_SIZE]){0}, SHORT_LITERAL_SIZE});
    if (pattern->text.failed || pattern->steps.failed) must_have(NULL);
}

void template_free(struct pattern *pattern)
{
    buffer_free(&pattern->text);
    buffer_free(&pattern->steps);
}

static char *pack_sized(char *to, uint64_t number, unsigned size_log2)
{
    size_t size = (size_t)1 << size_log2;
    uint64_t big_endian = htobe64(number);
    *to = (char)(0xcc + size_log2);
    return mempcpy(to + 1, (char *)&big_endian + sizeof big_endian - size, size);
}

/* The shortest form, since Tarantool stores a row as it was sent. */
static char *pack(char *to, uint64_t number)
{
    if (number > INT8_MAX)
        return pack_sized(to, number,
                          (number > UINT8_MAX) + (number > UINT16_MAX) + (number > UINT32_MAX));
    *to = (char)number;
    return to + 1;
}

static char *write_letters(char *to, size_t count, uint64_t *random)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++, bits >>= 4) {
        if (i % 16 == 0) bits = random_next(random);
        to[i] = (char)('a' + bits % 16);
    }
    return to + count;
}

static uint64_t draw(const struct step *step, uint64_t *random)
{
    return step->arguments[0] + random_below(random, step->arguments[1] - step->arguments[0] + 1);
}

void template_render(const struct pattern *pattern, const struct template_input *input,
                     struct buffer *output)
{
    char *to = must_have(buffer_reserve(output, pattern->text.size + pattern->fields_size_max +
                                                    pattern->values * input->value.size));
    const char *text = pattern->text.data;
    unsigned key = 0;
    for (const struct step *step = (const void *)pattern->steps.data;; step++) {
        /* A copy of a fixed size needs no call; both buffers have room for the excess. */
        memcpy(to, text, SHORT_LITERAL_SIZE);
        if (step->literal_size > SHORT_LITERAL_SIZE) memcpy(to, text, step->literal_size);
        to += step->literal_size;
        text += step->literal_size;
        uint64_t id = input->ids[key];
        switch (step->field) {
        case FIELD_ID: to = decimal_write(to, id); break;
        case FIELD_DIGITS: to = digits_write(to, step->arguments[0], id); break;
        case FIELD_GROUP: to = decimal_write(to, (id - 1) / step->arguments[0] + 1); break;
        case FIELD_RANDOM: to = decimal_write(to, draw(step, input->random)); break;
        case FIELD_LETTERS: to = write_letters(to, step->arguments[0], input->random); break;
        case FIELD_NEXT: key++; break;
        case FIELD_FIRST: key = 0; break;
        case FIELD_VALUE: to = slice_copy(to, input->value); break;
        case FIELD_SIZE: to = decimal_write(to, input->value.size); break;
        case FIELD_VERSION: to = decimal_write(to, input->versions[key]); break;
        case FIELD_BALANCE: to = decimal_write(to, input->balances[key]); break;
        case FIELD_PACKED_ID: to = pack(to, id); break;
        case FIELD_PACKED_RANDOM: to = pack(to, draw(step, input->random)); break;
        case FIELD_PACKED_SIZE: to = pack_sized(to, input->value.size, 2); break;
        case FIELD_NONE: buffer_end_at(output, to); return;
        }
    }
}
