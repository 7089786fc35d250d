/* From the command line to a command. */
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/defaults.h"
#include "base/stream.h"
#include "cli/cli.h"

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

static int dispatch(int argc, char **argv)
{
    if (argc == 2 && (str_equal(argv[1], "--version") || str_equal(argv[1], "version"))) {
        puts("gkube " GKUBE_VERSION);
        return EXIT_DONE;
    }

    if (argc && str_ends(argv[0], "kubectl-inspect-gpushare"))
        return inspect_gpushare(argv + 1);
    if (argc > 2 && str_equal(argv[1], "__complete")) {
        struct strlist offers =
            completions((struct strlist){(const char **)argv + 2, (size_t)argc - 2});
        STRLIST_EACH(offer, offers)
            puts(offer);
        return EXIT_DONE;
    }

    struct options options;
    struct error err = {0};
    if (options_parse(argc, argv, &options, &err))
        return exit_with(&options, &err);
    if (options.help) {
        fputs(help_text(options.command), stdout);
        return EXIT_DONE;
    }
    ending_prepare(&options);
    allow_many_connections();
    share_one_heap();
    return options.command->run(&options);
}

int program_run(int argc, char **argv)
{
    /* A reader that leaves must not kill gkube in the middle of an action. */
    signal(SIGPIPE, SIG_IGN);
    streams_guard_standard();
    return ending_status(dispatch(argc, argv));
}
