/* What hosts send. */
#include "tests/fuzz/fuzz.h"

#include "base/crypto.h"
#include "components/gpu/health/health.h"
#include "components/runtime/unit_flags.h"
#include "host/platform.h"
#include "host/sources.h"
#include "ssh/exec/script.h"
#include "ssh/exec/sudo.h"
#include "workflows/acceptance/outputs.h"

bool fuzz_facts(struct input input)
{
    struct error err = {0};
    const struct facts *facts = facts_parse(input.text, &err);
    if (!facts) {
        HOLDS(*err.hint);
        return false;
    }
    HOLDS(str_ends(input.text, "\nend\n"));
    HOLDS(str_equal(str_printable(facts->kernel), facts->kernel));
    HOLDS(!facts->driver.works || facts->driver.gpu_count);
    HOLDS(facts_service(facts, "docker").name);
    for (size_t i = 0; i < facts->file_count; i++)
        HOLDS(facts_text(facts, facts->files[i].path));
    struct platform platform;
    HOLDS(!platform_find(facts, &platform, &err) || *err.message);
    return true;
}

/* The input is nvidia-smi's XML, the events, the record of GPUs and the history at once. */
bool fuzz_health(struct input input)
{
    struct error err;
    struct strbuf text = {0};
    struct strlist lines = str_lines(input.text);
    STRLIST_EACH(line, lines)
        strbuf_addf(&text, "found smi-xml %s\nfound earlier-xml %s\nfound gpu-event %s\n", line,
                    line, line);
    const char *file = base64_encode(input.text, strlen(input.text));
    struct step_context ctx = {
        .target = NEW(struct target),
        .host = &(struct host){.name = "g1", .gpu_count = GPU_COUNT_ANY},
        .facts = facts_parse(
            str_format("kernel 6\nmachine x86_64\nfound earlier-age 60\n%sfile " HEALTH_DIR
                       "/gpus 600 %s\nfile " HEALTH_HISTORY " 600 %s\nend\n",
                       strbuf_text(&text), file, file),
            &err)};
    HOLDS(ctx.facts);
    json_t *host = health_describe(&ctx, NULL);
    HOLDS(json_text(host, "verdict") && json_member(vendor_report(&ctx), "summary.txt"));
    HOLDS(json_array_size(json_at(host, "gpus")) == assess_health(&ctx)->gpu_count);
    return json_array_size(json_at(host, "gpus"));
}

/* The input is the log of each tool. */
bool fuzz_acceptance(struct input input)
{
    const char *problem;
    double figures[] = {nccl_tests_parse(input.text).bandwidth,
                        all_reduce_parse(input.text).bandwidth, ib_write_bw_parse(input.text)};
    for (size_t i = 0; i < LENGTH(figures); i++)
        HOLDS(figures[i] >= 0 && figures[i] < 1e9);
    const json_t *results = dcgm_parse(input.text, &problem);
    JSON_EACH(result, results)
        HOLDS(json_text(result, "test") && json_text(result, "status"));
    return results;
}

/* The input is a unit's command line, its Environment and its EnvironmentFile at once. */
bool fuzz_unit_flags(struct input input)
{
    struct error err;
    const char *line = strlist_join(str_split(input.text, '\n'), " ");
    const struct facts *facts = facts_parse(
        str_format("kernel 6\nmachine x86_64\nfile /e 644 %s\nunit Id=docker.service\nunit "
                   "ExecStart={ argv[]=d %s\nunit \n"
                   "found docker-unit EnvironmentFiles=/e\nfound docker-unit Environment=%s\nend\n",
                   base64_encode(input.text, strlen(input.text)), line, line),
        &err);
    HOLDS(facts);
    struct unit_flag flag = unit_flag(facts, "docker", str_words("--host -H"));
    HOLDS(flag.name ? flag.values.count && flag.file : !flag.values.count);
    return flag.name;
}

bool fuzz_sudo(struct input input)
{
    struct error err = {0};
    struct sudo sudo = {.user = "ops", .marker = "MARKER"};
    struct strbuf printed = {0};
    strbuf_add_bytes(&printed, input.text, input.length);
    size_t prompts = sudo_prompt_count(&sudo, &printed);
    bool has_started = sudo_has_started_shell(&sudo, &printed);
    HOLDS((!prompts && !has_started) ||
          memmem(input.text, input.length, "MARKER", strlen("MARKER")));
    HOLDS(strlen(sudo_without_prompts(&sudo, input.text)) <= input.length);
    HOLDS(sudo_fail(&sudo, input.text, &err) && err.code == ERROR_SUDO);
    return sudo_wants_terminal(input.text) || sudo_says_password_is_wrong(input.text);
}

static struct sources sources_in(const char *path, const char *text)
{
    struct host_file *file = NEW(struct host_file);
    *file = (struct host_file){path, text, 0644};
    struct sources sources = {0};
    sources_add(&sources, file);
    return sources;
}

/* Commenting every entry out leaves none, and keeps each line in its place. */
static bool check_sources(const char *path, const char *text)
{
    struct sources sources = sources_in(path, text);
    size_t line_count = str_split(text, '\n').count, done = 0;
    EACH_SOURCE(entry, sources) {
        HOLDS(entry->url && entry->first_line + entry->line_count <= line_count);
        HOLDS(source_is_under(entry, entry->url));
        if (entry->first_line >= done)
            text = source_disable(text, entry);
        done = entry->first_line + entry->line_count;
    }
    HOLDS(str_split(text, '\n').count == line_count && !sources_in(path, text).count);
    return sources.count;
}

bool fuzz_sources(struct input input)
{
    check_sources("a.list", input.text);
    bool has_paragraphs = check_sources("a.sources", input.text);
    return check_sources("a.repo", input.text) || has_paragraphs;
}

static struct capture captured(struct input input, size_t piece)
{
    struct capture capture = {0};
    for (size_t at = 0; at < input.length; at += piece)
        capture_add(&capture, "MARKER", input.text + at, MIN(piece, input.length - at));
    return capture;
}

/* How the network cuts the output into pieces makes no difference. */
bool fuzz_capture(struct input input)
{
    struct capture whole = captured(input, input.length);
    struct capture cut = captured(input, 1 + input.length % 7);
    HOLDS(whole.has_begun == cut.has_begun && whole.has_ended == cut.has_ended);
    HOLDS(whole.status == cut.status && str_equal(capture_text(&whole), capture_text(&cut)));
    HOLDS(!whole.has_ended || whole.status || memmem(input.text, input.length, "MARKER000", 9));
    return whole.has_ended;
}
