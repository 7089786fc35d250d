/* Ansible's connection variables. No message shows ssh's arguments: they may contain a password. */
#include "inventory/ansible/translate.h"

#include <unistd.h>

#include "base/file.h"
#include "format/shell_words.h"
#include "inventory/names.h"

#define FLAGS_WITH_VALUES "BbcDEeFIiJLlmOoPpQRSWw"
/* These change nothing about which machine is reached, or as whom. */
#define HARMLESS_FLAGS "AaCqTtvXxY"
#define HARMLESS_OPTIONS                                                                      \
    "batchmode checkhostip compression connectionattempts connecttimeout controlmaster "      \
    "controlpath controlpersist forwardagent forwardx11 gssapiauthentication identitiesonly " \
    "loglevel serveralivecountmax serveraliveinterval tcpkeepalive"

/* -l ops is the option "user" with the value "ops". A word that is no option has no name. */
struct option {
    const char *name; /* in lower case, or else "-X" */
    const char *shown, *value;
};

struct options {
    struct option *items;
    size_t count;
};

struct ssh_draft {
    struct yaml_value *map;
    bool has_route; /* a proxy is named, or is "none" */
};

/* Ansible resolves a relative path against the current directory. */
static const struct yaml_value *path_value(const struct yaml_value *at, const char *path)
{
    char *directory = path && *path != '~' ? getcwd(NULL, 0) : NULL;
    const char *whole =
        directory && !str_contains(path, "PRIVATE KEY") ? path_resolve(path, directory) : path;
    free(directory);
    return whole ? yaml_new_text(at, whole) : NULL;
}

static struct option long_option(const char *text)
{
    text += strspn(text, " \t");
    const char *name = str_copy_bytes(text, strcspn(text, " \t=")), *value = text + strlen(name);
    value += strspn(value, " \t");
    value = str_trim(value + (*value == '='));
    return (struct option){str_lower(name), name, value};
}

static struct option short_option(char letter, const char *value)
{
    static const char letters[] = "Jlpi";
    static const char *const names[] = {"proxyjump", "user", "port", "identityfile"};
    const char *known = strchr(letters, letter), *shown = str_format("-%c", letter);
    if (letter == 'o')
        return long_option(value);
    return (struct option){known ? names[known - letters] : shown, shown, value};
}

/* Returns an error or NULL. */
static const char *parse_options(const char *text, struct options *options)
{
    struct shell_words split;
    const char *fault = shell_words_split(text, false, &split);
    struct strlist words = split.words;
    for (size_t i = 0; !fault && i < words.count; i++) {
        const char *word = words.items[i];
        if (*word != '-' || !word[1]) {
            APPEND(options->items, options->count) = (struct option){.value = word};
            continue;
        }
        for (word++; *word && !strchr(FLAGS_WITH_VALUES, *word); word++)
            if (!strchr(HARMLESS_FLAGS, *word))
                APPEND(options->items, options->count) = short_option(*word, "");
        if (*word && !word[1] && i + 1 == words.count)
            return str_format("-%c needs a value", *word);
        if (*word) {
            struct option option = short_option(*word, word[1] ? word + 1 : words.items[++i]);
            APPEND(options->items, options->count) = option;
        }
    }
    return fault;
}

static bool is_harmless(const char *name)
{
    return str_contains(" " HARMLESS_OPTIONS " ", str_format(" %s ", name));
}

static const char *endpoint_text(const char *user, const char *host, const char *port)
{
    return str_format("%s%s%s%s%s", str_or(user, ""), user ? "@" : "", host, port ? ":" : "",
                      str_or(port, ""));
}

/* The bastion in a plain `ssh -W %h:%p`; NULL if the command does anything more. */
static const char *jump_of(const char *command)
{
    struct options options = {0};
    if (!str_starts(command, "ssh ") || strpbrk(command, "$`;&|<>~") ||
        parse_options(command + strlen("ssh "), &options))
        return NULL;

    json_t *given = json_object();
    for (size_t i = 0; i < options.count; i++) {
        const char *name = str_or(options.items[i].name, "destination");
        if (is_harmless(name))
            continue;
        if (!strlist_has(str_words("destination user port -W"), name) ||
            json_object_get(given, name))
            return NULL;
        json_set_member(given, name, json_string(options.items[i].value));
    }
    const char *target = json_member(given, "-W"), *host = json_member(given, "destination");
    const char *user = json_member(given, "user"), *port = json_member(given, "port");
    if (!host || strchr(host, ':') ||
        (!str_equal(target, "%h:%p") && !str_equal(target, "[%h]:%p")))
        return NULL;

    const char *jump = endpoint_text(user, host, port);
    struct endpoint hop;
    bool has_two_users = user && strchr(host, '@');
    return has_two_users || endpoint_parse(jump, &hop) || !address_normalize(hop.host) ? NULL
                                                                                       : jump;
}

static void ssh_set_default(struct ssh_draft *ssh, const char *key, const struct yaml_value *value)
{
    if (!yaml_at(ssh->map, key))
        yaml_put(ssh->map, key, value);
}

static void set_route(struct ssh_draft *ssh, const struct yaml_value *at, struct option option)
{
    if (ssh->has_route)
        return;
    ssh->has_route = true;
    const char *jump = str_equal(str_lower(option.value), "none") ? "none"
                       : str_equal(option.name, "proxyjump")      ? option.value
                                                                  : jump_of(option.value);
    yaml_put(ssh->map, jump ? "bastion" : "proxy_command",
             yaml_new_text(at, jump ? jump : option.value));
}

static const char *unquoted(const char *text)
{
    size_t length = strlen(text);
    return length > 1 && *text == '"' && str_ends(text, "\"") ? str_copy_bytes(text + 1, length - 2)
                                                              : text;
}

static void apply(struct ansible *ansible, const struct yaml_value *at, struct option option,
                  struct ssh_draft *ssh)
{
    const char *name = option.name, *value = unquoted(option.value), *word = str_lower(value);
    const char *variable = at->origin->name;
    if (!name)
        ansible_error(ansible, at, "put quotes around a value with spaces: -o ProxyCommand=\"...\"",
                      "%s contains a word that is not an option of ssh", variable);
    else if (str_equal(name, "-F") || str_equal(name, "hostname"))
        ansible_error(
            ansible, at, "move it to ~/.ssh/config, where `Include` can name another file",
            "%s in %s decides which machine is reached, and gkube does not support it there",
            option.shown, variable);
    else if (str_equal(name, "proxyjump") || str_equal(name, "proxycommand"))
        set_route(ssh, at, option);
    else if (str_equal(name, "user") || str_equal(name, "port"))
        ssh_set_default(ssh, name, yaml_new_plain(at, value));
    else if (str_equal(name, "identityfile"))
        ssh_set_default(ssh, "key", path_value(at, value));
    else if (str_equal(name, "stricthostkeychecking"))
        ssh_set_default(ssh, "host_keys",
                        yaml_new_text(at, strlist_has(str_words("yes true ask"), word)
                                              ? "strict"
                                              : "accept-new"));
    else if (!is_harmless(name))
        ansible_warn(ansible, at, "gkube ignores %.60s in %s", option.shown, variable);
}

/* Adds what these arguments set, unless `ssh` has it already. */
static void translate_ssh_arguments(const struct scope *scope, const struct yaml_value *arguments,
                                    struct ssh_draft *ssh)
{
    const char *text = variable_text(scope, arguments);
    struct options options = {0};
    const char *fault = text ? parse_options(text, &options) : NULL;
    if (fault)
        ansible_error(scope->ansible, arguments, "write it as on ssh's command line", "in %s, %s",
                      arguments->origin->name, fault);
    /* An option takes as much work as a value does, however short it is. */
    if (!text || fault || variables_count(scope->ansible, arguments, strlen(text) / 4))
        return;
    for (size_t i = 0; i < options.count; i++)
        apply(scope->ansible, arguments, options.items[i], ssh);
}

/* The name of a plugin, without its collection. */
static const char *plugin_name(const struct scope *scope, const struct yaml_value *value)
{
    const char *text = variable_text(scope, value);
    if (str_starts(text, "ansible.builtin.") || str_starts(text, "ansible.legacy."))
        return strrchr(text, '.') + 1;
    return text;
}

static bool is_local(const struct scope *scope)
{
    const struct yaml_value *value = VARIABLE(scope, "ansible_connection");
    const char *name = plugin_name(scope, value);
    if (name && !strlist_has(str_words("local ssh smart paramiko paramiko_ssh"), name))
        ansible_error(scope->ansible, value, "gkube reaches a host through ssh, or as local",
                      "ansible_connection %.120s is not supported", name);
    return str_equal(name, "local");
}

static void translate_become(const struct scope *scope, struct yaml_value *ssh)
{
    const struct yaml_value *method = VARIABLE(scope, "ansible_become_method");
    const char *name = plugin_name(scope, method);
    const struct yaml_value *user = yaml_at(ssh, "user");
    if (name && !str_equal(name, "sudo") && !(user && str_equal(user->text, "root")))
        ansible_error(scope->ansible, method, "let the user sudo, or log in as root",
                      "ansible_become_method %.120s is not supported", name);
    translate_password(
        scope,
        RAW_VARIABLE(scope, "ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"),
        "sudo_password", ssh);
}

/* ssh keeps the first value that it gets, and this is the order of Ansible's command line. */
static struct ssh_draft login_of(const struct scope *scope)
{
    struct ssh_draft ssh = {.map = yaml_new(YAML_MAP, scope->host->place)};
    translate_ssh_arguments(scope, VARIABLE(scope, "ansible_ssh_args"), &ssh);
    ssh_set_default(&ssh, "user", VARIABLE(scope, USER_NAMES));
    ssh_set_default(&ssh, "port", VARIABLE(scope, PORT_NAMES));
    const struct yaml_value *key = VARIABLE(scope, KEY_NAMES);
    ssh_set_default(&ssh, "key", path_value(key, variable_text(scope, key)));
    translate_ssh_arguments(scope, VARIABLE(scope, "ansible_ssh_common_args"), &ssh);
    translate_ssh_arguments(scope, VARIABLE(scope, "ansible_ssh_extra_args"), &ssh);
    return ssh;
}

const struct yaml_value *translate_ssh(const struct scope *scope, const struct yaml_value *bastion)
{
    struct ssh_draft ssh = {.map = yaml_new(YAML_MAP, scope->host->place)};
    if (is_local(scope)) {
        yaml_put(ssh.map, "connection", yaml_new_text(scope->host->place, "local"));
    } else {
        ssh = login_of(scope);
        yaml_put(ssh.map, "bastion", ssh.has_route ? NULL : bastion);
        translate_password(
            scope,
            RAW_VARIABLE(scope, "ansible_ssh_password", "ansible_ssh_pass", "ansible_password"),
            "password", ssh.map);
    }
    translate_become(scope, ssh.map);
    return ssh.map->count ? ssh.map : NULL;
}

const struct yaml_value *translate_bastion(const struct scope *scope)
{
    const struct yaml_value *address = VARIABLE(scope, ADDRESS_NAMES);
    const char *host = str_or(variable_text(scope, address), scope->host->name);
    const char *user = variable_text(scope, VARIABLE(scope, USER_NAMES));
    const char *port = variable_text(scope, VARIABLE(scope, PORT_NAMES));
    if (port && strchr(host, ':'))
        host = str_format("[%s]", host);
    return yaml_new_text(address ? address : scope->host->place, endpoint_text(user, host, port));
}
