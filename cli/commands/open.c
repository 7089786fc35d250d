#include "cli/invocation.h"
#include "inventory/names.h"
#include "ssh/forward.h"
#include "workflows/endpoints.h"

static int check_usage(const struct options *options, struct error *err)
{
    struct strlist names = endpoint_names();
    if (options->port > HIGHEST_PORT)
        return fail(err, ERROR_USAGE, "--port needs a number from 1 to %d", HIGHEST_PORT);
    if (options->operands.count && strlist_has(names, options->operands.items[0]))
        return 0;
    error_set(err, ERROR_USAGE, "name what to open: %s", strlist_join(names, ", "));
    return fail_hint(err, "as in `gkube open jupyter`");
}

static void warn(const struct error *err, void *invocation)
{
    invocation_warn(invocation, event_presentable(err->message));
}

/* On the standard output alone: the log gets no secret. */
static void announce(struct invocation *invocation, const struct service_endpoint *endpoint,
                     int port)
{
    const struct options *options = invocation->options;
    const char *name = options->operands.items[0];
    const char *url = str_format("%s://127.0.0.1:%d", endpoint->scheme, port);
    /* One that the inventory names is known already, and may be in use elsewhere. */
    const char *key = endpoint->secret_key;
    const char *secret = key || !endpoint->secret ? NULL : str_printable(endpoint->secret);

    if (options->json)
        json_print_line(json_pack("{s:s, s:s, s:s, s:s?, s:s?}", "type", "open", "name", name,
                                  "url", url, "secret", secret, "fingerprint",
                                  endpoint->fingerprint));
    else if (!endpoint->secret)
        printf("The API server is at %s. With the kubeconfig that `up` saved:\n"
               "  kubectl --server %s --tls-server-name " KUBE_SERVER_NAME " get nodes\n",
               url, url);
    else
        printf("Open %s and log in with %s\n", url,
               secret ? str_format("this %s:\n  %s", endpoint->secret_kind, secret)
                      : str_format("the password that %s names.", key));
    if (!options->json && endpoint->fingerprint)
        printf("Your browser will warn of its certificate. Accept only this SHA-256 fingerprint:\n"
               "  %s\n",
               endpoint->fingerprint);
    fflush(stdout);
    if (!options->json && !options->quiet)
        fputs("Ctrl-C closes it.\n", stderr);
}

int command_open(struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->options;
    if (check_usage(options, err) || invocation_load(invocation, err) ||
        invocation_observe_master(invocation, err))
        return -1;
    struct service_endpoint endpoint;
    if (endpoint_find(invocation->run, options->operands.items[0], &endpoint, err))
        return -1;
    struct forward forward = {.tunnel = invocation->run->tunnel,
                              .address = endpoint.address,
                              .port = endpoint.port,
                              .on_failure = warn,
                              .context = invocation};
    if (forward_listen(&forward, options->port ? (int)options->port : endpoint.usual_local_port,
                       options->port, err))
        return -1;
    announce(invocation, &endpoint, forward.local_port);
    forward_serve(&forward, invocation->run->options.deadline);
    return 0;
}
