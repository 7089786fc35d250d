/* From the command line to a command. */
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/defaults.h"
#include "base/stream.h"
#include "cli/invocation.h"

/* Each host takes several sockets, and the usual soft limit is 1,024. */
static void allow_many_connections(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 65536));
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* With a heap for each thread, what the threads freed would be of no use to the rest of the run. */
static void share_one_heap(void)
{
#ifdef M_ARENA_MAX
    mallopt(M_ARENA_MAX, 1);
#endif
}

int command_run(const struct options *options)
{
    struct error err = {0};
    struct invocation invocation = {options, .result = json_object()};
    return invocation_end(&invocation, options->command->run(&invocation, &err) ? &err : NULL);
}

int program_run(int argc, char **argv)
{
    /* A reader that leaves must not kill gkube in the middle of an action. */
    signal(SIGPIPE, SIG_IGN);
    streams_guard_standard();

    struct error err = {0};
    struct options options = {0};
    struct invocation invocation = {&options, .result = json_object()};
    bool failed = false;
    struct strlist words = {(const char **)argv + 1, (size_t)MAX(argc - 1, 0)};
    if ((strlist_has(words, "--version") || strlist_has(words, "version")) &&
        words.count == 1U + strlist_has(words, "--json")) {
        options.json = words.count > 1;
        json_put(invocation.result, "version", GKUBE_VERSION);
        invocation_print(&invocation, "gkube " GKUBE_VERSION "\n");
    } else if (argc && str_ends(argv[0], "kubectl-inspect-gpushare")) {
        failed = inspect_gpushare(argv + 1, &err);
    } else if (argc > 2 && str_equal(argv[1], "__complete")) {
        struct strlist candidates = completions((struct strlist){words.items + 1, words.count - 1});
        STRLIST_EACH(candidate, candidates)
            puts(candidate);
    } else if (options_parse(argc, argv, &options, &err)) {
        failed = true;
    } else if (options.help) {
        fputs(help_text(options.command), stdout);
        invocation.result = NULL;
    } else {
        ending_prepare(&options);
        allow_many_connections();
        share_one_heap();
        return command_run(&options);
    }
    return invocation_end(&invocation, failed ? &err : NULL);
}
