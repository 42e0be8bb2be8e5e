#include "net/console/page.h"

#define HTML "text/html; charset=utf-8"
#define CSS "text/css; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"
#define SVG "image/svg+xml"

#define FILES(FILE)            \
    FILE(index, html, HTML)    \
    FILE(style, css, CSS)      \
    FILE(flame, svg, SVG)      \
    FILE(app, js, SCRIPT)      \
    FILE(catalog, js, SCRIPT)  \
    FILE(counters, js, SCRIPT) \
    FILE(editor, js, SCRIPT)   \
    FILE(entities, js, SCRIPT) \
    FILE(live, js, SCRIPT)     \
    FILE(protocol, js, SCRIPT) \
    FILE(query, js, SCRIPT)    \
    FILE(results, js, SCRIPT)  \
    FILE(schema, js, SCRIPT)   \
    FILE(values, js, SCRIPT)   \
    FILE(widgets, js, SCRIPT)

/* The assembler reads each file, from a folder that local.mk names. */
#define EMBED(stem, suffix, media_type)                                 \
    __asm__(".pushsection .rodata\n"                                    \
            ".global page_" #stem "_start, page_" #stem "_end\n"        \
            "page_" #stem "_start: .incbin \"" #stem "." #suffix "\"\n" \
            "page_" #stem "_end:\n"                                     \
            ".popsection");                                             \
    extern const char page_##stem##_start[], page_##stem##_end[];
FILES(EMBED)

#define ROW(stem, suffix, media_type) \
    {"/" #stem "." #suffix, media_type, page_##stem##_start, page_##stem##_end},
static const struct page_file files[] = {FILES(ROW)};

const struct page_file *page_find(const char *path)
{
    if (!strcmp(path, "/")) path = "/index.html";
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!strcmp(path, files[i].path)) return &files[i];
    return NULL;
}
