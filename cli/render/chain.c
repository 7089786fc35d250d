#include "cli/render/render.h"

enum {
    LONGEST_LINE = 8,
    SMALLEST_SHARE = 50, /* a fiftieth of the whole */
};

json_t *chain_json(const struct run *run)
{
    json_t *links = json_array();
    for (const struct chain_link *link = run->chain; link < run->chain + run->chain_length; link++)
        json_array_append(links, json_pack("{s:s?, s:s, s:I}", "host",
                                           link->host ? link->host->name : NULL, "step", link->step,
                                           "duration_ms", (json_int_t)link->duration));
    return links;
}

static bool is_worth_naming(const struct run *run, const struct chain_link *link, millis whole)
{
    size_t slower = 0;
    for (const struct chain_link *other = run->chain; other < run->chain + run->chain_length;
         other++)
        slower +=
            other->duration > link->duration || (other->duration == link->duration && other < link);
    return slower < LONGEST_LINE && link->duration * SMALLEST_SHARE >= whole;
}

const char *chain_text(const struct run *run)
{
    millis whole = 0;
    struct strlist parts = {0};
    for (size_t i = 0; i < run->chain_length; i++)
        whole += run->chain[i].duration;
    for (const struct chain_link *link = run->chain; link < run->chain + run->chain_length; link++)
        if (is_worth_naming(run, link, whole))
            strlist_add(&parts, str_format("%s%s%s %s", link->host ? link->host->name : "",
                                           link->host ? " " : "", link->step,
                                           duration_text(link->duration)));
    return str_format("Slowest chain, %s: %s.\n", duration_text(whole), strlist_join(parts, " > "));
}
