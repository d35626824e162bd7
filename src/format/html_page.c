#include "format/html_page.h"

#include "base/file.h"
#include "format/flame.h"
#include "format/markup.h"
#include "format/wording.h"

#include <mbedtls/base64.h>
#include <mbedtls/md.h>

extern const char page_script[];
extern const char page_style[];

static void append_digest(struct buffer *out, const char *text)
{
    unsigned char digest[32];
    unsigned char digits[2 * sizeof(digest)];
    size_t length;

    mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), (const unsigned char *)text,
               strlen(text), digest);
    mbedtls_base64_encode(digits, sizeof(digits), &length, digest, sizeof(digest));
    buffer_printf(out, " 'sha256-%s'", digits);
}

static void append_policy(struct buffer *out)
{
    buffer_append_string(out,
                         "<meta http-equiv=\"Content-Security-Policy\" content=\""
                         "default-src 'none'; base-uri 'none'; form-action 'none'; script-src");
    append_digest(out, flame_script);
    append_digest(out, page_script);
    buffer_append_string(out, "; style-src");
    append_digest(out, flame_style);
    append_digest(out, page_style);
    buffer_append_string(out, "\">\n");
}

static void append_element(struct buffer *out, const char *start, const char *text, const char *end)
{
    buffer_append_string(out, start);
    markup_append(out, text);
    buffer_append_string(out, end);
}

void html_begin(struct buffer *out, const struct heading *heading)
{
    buffer_append_string(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n"
                              "<meta charset=\"utf-8\">\n");
    append_policy(out);
    buffer_append_string(out, "<meta name=\"viewport\" content=\"width=device-width\">\n");
    append_element(out, "<title>", heading->title, "</title>\n");
    buffer_printf(out, "<style>%s</style>\n<style>%s</style>\n</head>\n<body>\n<header>\n",
                  flame_style, page_style);
    append_element(out, "<h1>", heading->title, "</h1>\n");
    VECTOR_EACH (line, &heading->lines)
        append_element(out, "<p>", *line, "</p>\n");
    VECTOR_EACH (note, &heading->notes)
        append_element(out, "<details><summary>", *note, "</summary></details>\n");
    buffer_append_string(out, "</header>\n<main>\n"
                              "<section id=\"graph\" tabindex=\"0\" aria-label=\"Flame graph\">\n");
}

void html_begin_table(struct buffer *out, const struct html_column *columns)
{
    buffer_append_string(out, "</section>\n<section id=\"functions\" aria-label=\"Functions\">\n"
                              "<table>\n<thead><tr>");
    for (const struct html_column *column = columns; column->title; column++) {
        buffer_printf(out, "<th scope=\"col\"%s><button", column->is_figure ? " class=\"n\"" : "");
        if (column->help)
            buffer_printf(out, " title=\"%s\"", column->help);
        buffer_printf(out, ">%s</button></th>", column->title);
    }
    buffer_append_string(out, "</thead>\n<tbody>");
}

void html_end(struct buffer *out)
{
    buffer_printf(out,
                  "\n</tbody>\n</table>\n<footer><span id=\"count\"></span> "
                  "<button id=\"more\" hidden>Show all</button></footer>\n</section>\n</main>\n"
                  "<script>%s</script>\n<script>%s</script>\n</body>\n</html>\n",
                  flame_script, page_script);
}

/* HTML lets rows and cells go without end tags. */
void html_begin_row(struct buffer *out)
{
    buffer_append_string(out, "\n<tr>");
}

void html_figure_cell(struct buffer *out, const char *css_class, double value, const char *text)
{
    buffer_printf(out, "<td class=\"n %s\" data-value=\"%.6g\">", css_class, value);
    markup_append(out, text);
}

void html_function_cells(struct buffer *out, const struct profile *profile, uint32_t function,
                         bool is_kernel)
{
    uint32_t object = profile->functions.items[function].object;

    buffer_printf(out, "<td class=\"name%s\">", is_kernel ? " kernel" : "");
    append_element(out, "<button>", function_name(profile, function), "</button>");
    html_faint_cell(out, object ? path_basename(object_path(profile, object)) : "");
}

void html_faint_cell(struct buffer *out, const char *text)
{
    append_element(out, "<td class=\"faint\">", text, "");
}
