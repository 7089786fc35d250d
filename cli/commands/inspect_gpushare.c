/* gkube under the name of a kubectl plugin. It needs a kubeconfig, and no inventory or SSH. */
#include "base/file.h"
#include "cli/cli.h"
#include "cli/render/render.h"
#include "diagnosis/gpu_use.h"

#define USAGE "kubectl inspect gpushare [-d] [--kubeconfig FILE] [--context NAME] [NODE]"

struct request {
    const char *kubeconfig, *context, *node;
    bool details, help;
};

static int parse(char **word, struct request *request, struct error *err)
{
    for (; *word; word++) {
        const char *equals = strchr(*word, '='), *flag = str_split(*word, '=').items[0];
        const char **value = str_equal(flag, "--kubeconfig") ? &request->kubeconfig
                             : str_equal(flag, "--context")  ? &request->context
                                                             : NULL;
        if (value && (equals || word[1]))
            *value = equals ? equals + 1 : *++word;
        else if (str_equal(*word, "-d") || str_equal(*word, "--details"))
            request->details = true;
        else if (str_equal(*word, "-h") || str_equal(*word, "--help"))
            request->help = true;
        else if (**word && **word != '-' && !request->node)
            request->node = *word;
        else
            return error_set(err, ERROR_USAGE, "did not expect \"%s\"", *word),
                   fail_hint(err, "write " USAGE);
    }
    return 0;
}

int inspect_gpushare(char **arguments, struct error *err)
{
    struct request request = {0};
    if (parse(arguments, &request, err))
        return -1;
    if (request.help) {
        puts("Usage: " USAGE "\n\n  show the GPU memory that pods hold; with -d, pod by pod");
        return 0;
    }

    const char *usual = str_or(getenv("KUBECONFIG"), path_resolve("~/.kube/config", "."));
    struct strlist paths =
        request.kubeconfig ? list_of(LIST_OF(request.kubeconfig)) : str_split(usual, ':');
    struct kube *kube = kube_open(paths, request.context, err);
    struct gpu_use use = gpu_use_new();
    bool failed = !kube || gpu_use_read(kube, request.node, &use, err);
    kube_free(kube);
    if (failed)
        return -1;
    fputs(inspect_text(gpu_use_report(&use), request.details), stdout);
    return 0;
}
