/* The tables of commands and flags, for a terminal and as a man page. */
#include "base/defaults.h"
#include "cli/flags.h"
#include "cli/invocation.h"
#include "format/template.h"

static const char *usage(const struct command *command)
{
    const char *words = str_or(strstr(command->operands, " -- "), "");
    return str_format("gkube %s %.*s [FLAGS]%s", command->name,
                      (int)(strlen(command->operands) - strlen(words)), command->operands, words);
}

static const char *short_form(const struct flag *flag)
{
    return flag->letter ? str_format("-%c, ", flag->letter) : "";
}

static const char *long_form(const struct flag *flag)
{
    return str_trim(str_format("--%s %s", flag->name, str_or(flag->value, "")));
}

static const char *overview(void)
{
    struct strbuf text = {0};
    strbuf_add(&text, "gkube turns machines that answer SSH into a Kubernetes cluster whose GPUs "
                      "are verified to work.\n\nUsage: gkube COMMAND [INVENTORY] [FLAGS]\n\n");
    EACH_COMMAND(command)
        strbuf_addf(&text, "  %-15s %s\n", command->name, command->summary);
    strbuf_add(&text, "\nStart with `gkube init`. `gkube --version` prints the version.\n");
    return text.data;
}

const char *help_text(const struct command *command)
{
    struct strbuf text = {0};
    strbuf_addf(&text, "Usage: %s\n\n  %s\n\n", usage(command), command->summary);
    EACH_FLAG(flag, command)
        strbuf_addf(&text, "  %4s%-24s %s\n", short_form(flag), long_form(flag), flag->help);
    int width = 0;
    EACH_EXAMPLE(example, command)
        width = MAX(width, (int)strlen(example->line));
    strbuf_add(&text, "\nExamples:\n");
    EACH_EXAMPLE(example, command)
        strbuf_addf(&text, "  %-*s  # %s\n", width, example->line, example->meaning);
    strbuf_addf(&text, "\nThe manual has more in docs/%s.md.\n", command->page);
    return text.data;
}

/* roff would set these as typography, which cannot be pasted into a shell. */
static const char *roff(const char *plain)
{
    static const char *const escapes[128] = {
        ['-'] = "\\-", ['\''] = "\\(aq", ['`'] = "\\(ga", ['~'] = "\\(ti", ['\\'] = "\\e"};
    struct strbuf text = {0};
    strbuf_add(&text, "\\&");
    for (const char *at = plain; *at; at++)
        strbuf_add(&text, str_or(escapes[*at & 127], str_copy_bytes(at, 1)));
    return text.data;
}

static void add_man_section(struct strbuf *page, const struct command *command)
{
    strbuf_addf(page, ".SS %s\n%s\n", roff(usage(command)), roff(command->summary));
    struct strlist names = {0};
    EACH_FLAG(flag, command)
        strlist_add(&names, str_format("--%s", flag->name));
    strbuf_addf(page, ".PP\nFlags: %s\n.PP\n.EX\n", roff(strlist_join(names, ", ")));
    EACH_EXAMPLE(example, command)
        strbuf_addf(page, "# %s\n%s\n", roff(example->meaning), roff(example->line));
    strbuf_add(page, ".EE\n");
}

const char *man_page(void)
{
    struct strbuf page = {0};
    strbuf_add(&page, ".TH GKUBE 1 \"\" \"gkube " GKUBE_VERSION "\"\n");
    strbuf_add(&page, template_text("help/before.man"));
    strbuf_add(&page, ".SH COMMANDS\n");
    EACH_COMMAND(command)
        add_man_section(&page, command);
    strbuf_add(&page, ".SH FLAGS\n");
    for (const struct flag *flag = flags; flag->name; flag++) {
        bool is_rest = flag > flags && str_equal(flag[-1].name, flag->name);
        const char *scope = flag->only
                                ? str_format("for %s: ", strlist_join(str_words(flag->only), ", "))
                            : is_rest ? "otherwise: "
                                      : "";
        strbuf_addf(&page, ".TP\n.B %s%s\n%s%s\n", roff(short_form(flag)), roff(long_form(flag)),
                    roff(scope), roff(flag->help));
    }
    strbuf_add(&page, template_text("help/after.man"));
    return page.data;
}

int command_help(struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->options;
    const struct command *command = NULL;
    if (options->operands.count && !(command = find_command(options->operands.items[0], err)))
        return -1;
    fputs(options->man ? man_page() : command ? help_text(command) : overview(), stdout);
    return 0;
}
