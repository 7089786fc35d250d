/* Applies ssh_config to one host, as `ssh -G` does. */
#include <fnmatch.h>

#include "inventory/names.h"
#include "ssh/config/config.h"
#include "ssh/config/match_exec.h"

struct pass {
    struct host_config result;
    const char *alias;
    const char *final_hostname; /* set for the final pass */
    bool may_run_commands;
};

/* Only * and ? are special: known_hosts has names such as "[gpu1]:2222". */
static bool wildcard_match(const char *pattern, const char *name)
{
    return fnmatch(str_replace(pattern, "[", "[[]"), name, FNM_NOESCAPE) == 0;
}

bool patterns_match(struct strlist patterns, const char *name)
{
    bool matched = false;
    STRLIST_EACH(pattern, patterns) {
        if (*pattern == '!' && wildcard_match(pattern + 1, name))
            return false;
        matched = matched || wildcard_match(pattern, name);
    }
    return matched;
}

int port_parse(const char *text)
{
    long port;
    return str_to_long(text, &port) && port > 0 && port <= HIGHEST_PORT ? (int)port : 0;
}

const char *config_value(const struct host_config *config, const char *keyword)
{
    return json_string_value(json_array_get(json_object_get(config->values, keyword), 0));
}

bool config_flag(const struct host_config *config, const char *keyword, bool fallback)
{
    const char *value = config_value(config, keyword);
    if (!value)
        return fallback;
    return strcasecmp(value, "no") != 0 && strcasecmp(value, "false") != 0;
}

/* libssh 0.10 knows no prefix, and would take "-a,b" for "only b". */
struct strlist config_algorithms(const struct host_config *config, const char *keyword,
                                 const char *defaults)
{
    const char *value = str_or(config_value(config, keyword), defaults);
    struct strlist known = str_split(defaults, ','), chosen = {0};
    struct strlist patterns = str_split(value + strspn(value, "+-^"), ',');
    if (*value == '-') {
        STRLIST_EACH(name, known)
            if (!patterns_match(patterns, name))
                strlist_add(&chosen, name);
        return chosen;
    }
    if (*value == '+' || *value == '^')
        patterns = str_split(*value == '+' ? str_format("%s,%s", defaults, value + 1)
                                           : str_format("%s,%s", value + 1, defaults),
                             ',');
    STRLIST_EACH(pattern, patterns) {
        STRLIST_EACH(name, known)
            if (wildcard_match(pattern, name))
                strlist_add_once(&chosen, name);
        if (*pattern && !strpbrk(pattern, "*?"))
            strlist_add_once(&chosen, pattern);
    }
    return chosen;
}

static struct tokens tokens_so_far(const struct pass *pass)
{
    const struct host_config *config = &pass->result;
    int port = port_parse(config_value(config, "port"));
    struct tokens tokens = {
        .alias = pass->alias,
        .hostname = pass->alias,
        .user = str_or(config_value(config, "user"), local_user_name()),
        .key_alias = config_value(config, "hostkeyalias"),
        .port = port ? port : USUAL_SSH_PORT,
    };
    const char *hostname = config_value(config, "hostname");
    if (pass->final_hostname)
        tokens.hostname = pass->final_hostname;
    else if (hostname)
        tokens.hostname = tokens_expand(hostname, &tokens);
    return tokens;
}

enum match {
    NO,
    YES,
    UNKNOWN
};

static enum match match_criterion(struct pass *pass, const char *criterion, const char *argument)
{
    if (str_equal(criterion, "all"))
        return YES;
    if (str_equal(criterion, "final") || str_equal(criterion, "canonical"))
        return pass->final_hostname != NULL;

    struct tokens tokens = tokens_so_far(pass);
    if (str_equal(criterion, "host") || str_equal(criterion, "originalhost"))
        return patterns_match(str_split(str_lower(argument), ','),
                              str_lower(*criterion == 'h' ? tokens.hostname : tokens.alias));
    if (str_equal(criterion, "user") || str_equal(criterion, "localuser"))
        return patterns_match(str_split(argument, ','),
                              *criterion == 'u' ? tokens.user : local_user_name());
    if (str_equal(criterion, "tagged"))
        return patterns_match(str_split(argument, ','),
                              str_or(config_value(&pass->result, "tag"), ""));
    const char *line = str_equal(criterion, "exec") && pass->may_run_commands
                           ? tokens_expand_command(argument, &tokens)
                           : NULL;
    if (!line)
        return UNKNOWN;
    enum match_result result = match_exec(line);
    pass->result.is_unfinished |= result == MATCH_UNFINISHED;
    return result == MATCH_UNFINISHED ? UNKNOWN : result == MATCH_SUCCEEDED ? YES : NO;
}

static bool match_applies(struct pass *pass, struct strlist pairs)
{
    SCRATCH(scratch);
    bool applies = pairs.count > 0;
    for (size_t at = 0; at + 1 < pairs.count; at += 2) {
        bool negated = *pairs.items[at] == '!';
        const char *criterion = pairs.items[at] + negated;
        applies = applies &&
                  match_criterion(pass, criterion, pairs.items[at + 1]) == (negated ? NO : YES);
    }
    return applies;
}

/* The first of ProxyJump and ProxyCommand wins, unless it is "ProxyJump none". */
static bool is_overridden(const struct host_config *config, const char *keyword)
{
    if (str_equal(keyword, "proxyjump"))
        return config_value(config, "proxycommand");
    return str_equal(keyword, "proxycommand") &&
           strcasecmp(str_or(config_value(config, "proxyjump"), "none"), "none") != 0;
}

/* The first value wins, except that keys and certificates add up. */
static void store(json_t *values, const char *keyword, struct strlist arguments)
{
    json_t *earlier = json_object_get(values, keyword);
    if (!earlier)
        json_set_member(values, keyword, json_from_strlist(arguments));
    else if (str_equal(keyword, "identityfile") || str_equal(keyword, "certificatefile"))
        json_array_extend(earlier, json_from_strlist(arguments));
}

static void apply(struct pass *pass, const struct config *config)
{
    const char *name = str_lower(str_or(pass->final_hostname, pass->alias));
    bool active = true;
    for (size_t at = 0; at < config->count; at++) {
        const struct config_line *line = &config->lines[at];
        if (str_equal(line->keyword, "host"))
            active = patterns_match(line->arguments, name);
        else if (str_equal(line->keyword, "match"))
            active = match_applies(pass, line->arguments);
        else if (active && line->included)
            apply(pass, line->included);
        else if (active && line->arguments.count && !is_overridden(&pass->result, line->keyword))
            store(pass->result.values, line->keyword, line->arguments);
    }
}

struct host_config config_for_host(const struct config *config, const char *alias, const char *user,
                                   int port)
{
    struct pass pass = {.result.values = json_object(),
                        .alias = alias,
                        .may_run_commands = config->may_run_commands};
    if (user)
        json_set_member(pass.result.values, "user", json_pack("[s]", user));
    if (port)
        json_set_member(pass.result.values, "port", json_pack("[s]", str_format("%d", port)));

    apply(&pass, config);
    pass.final_hostname = str_lower(tokens_so_far(&pass).hostname);
    if (config->has_match_final || config_flag(&pass.result, "canonicalizehostname", false))
        apply(&pass, config);
    pass.result.tokens = tokens_so_far(&pass);
    return pass.result;
}
