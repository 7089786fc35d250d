/* Logs in with keys and their certificates. */
#include "base/crypto.h"
#include "ssh/auth/login.h"
#include "ssh/public_key.h"

static int request_key_check(ssh_session session, const void *key)
{
    return ssh_userauth_try_publickey(session, NULL, (ssh_key)key);
}

static int request_with_key(ssh_session session, const void *key)
{
    return ssh_userauth_publickey(session, NULL, (ssh_key)key);
}

static int request_with_agent(ssh_session session, const void *unused)
{
    (void)unused;
    return ssh_userauth_agent(session, NULL);
}

static void free_key(ssh_key *key)
{
    ssh_key_free(*key);
}

static ssh_key import_public(struct bytes blob)
{
    ssh_key key = NULL;
    enum ssh_keytypes_e type = ssh_key_type_from_name(public_key_type(blob));
    if (type != SSH_KEYTYPE_UNKNOWN)
        ssh_pki_import_pubkey_base64(base64_encode(blob.data, blob.length), type, &key);
    return key;
}

static enum login_outcome record_outcome(struct login *login, const struct auth_key *auth_key,
                                         int answer)
{
    if (answer == SSH_AUTH_DENIED)
        strlist_add(&login->refused, auth_key->name);
    return login_outcome_of(answer);
}

static enum login_outcome sign_by_agent(struct login *login, const struct auth_key *auth_key,
                                        struct bytes public_key)
{
    struct agent_proxy *proxy = agent_proxy_start(login->connection->session, login->route->agent,
                                                  public_key, auth_key->identity->in_agent);
    int answer = SSH_AUTH_ERROR;
    int failed = proxy ? login_await(login, request_with_agent, NULL, &answer) : 0;
    if (proxy)
        agent_proxy_stop(proxy);
    if (failed)
        return LOGIN_FAILED;
    if (answer == SSH_AUTH_ERROR)
        login_note_problem(login, str_format("the agent did not sign with %s", auth_key->name),
                           "the key may need a confirmation, a PIN or a touch; see `ssh-add -T`");
    return record_outcome(login, auth_key, answer);
}

static enum login_outcome sign_by_file(struct login *login, const struct auth_key *auth_key,
                                       ssh_key public_key)
{
    int answer;
    CLEANUP(free_key) ssh_key key = identity_private_key(login, auth_key->identity);
    if (!key || (auth_key->certificate.length && ssh_pki_copy_cert_to_privkey(public_key, key)))
        return LOGIN_TRY_NEXT;
    return login_await(login, request_with_key, key, &answer)
               ? LOGIN_FAILED
               : record_outcome(login, auth_key, answer);
}

static enum login_outcome try_key(struct login *login, const struct auth_key *auth_key)
{
    const struct identity *identity = auth_key->identity;
    struct bytes blob = auth_key->certificate.length ? auth_key->certificate : identity->public_key;
    CLEANUP(free_key) ssh_key public_key = import_public(blob);

    /* Ask for a passphrase or a touch only if the host would accept the key. */
    if (public_key && (identity->is_encrypted || !identity->text)) {
        int answer;
        if (login_await(login, request_key_check, public_key, &answer))
            return LOGIN_FAILED;
        if (answer != SSH_AUTH_SUCCESS)
            return record_outcome(login, auth_key, answer);
    }
    if (identity->text && !(identity->is_encrypted && identity->in_agent.length))
        return sign_by_file(login, auth_key, public_key);
    return public_key ? sign_by_agent(login, auth_key, blob) : LOGIN_TRY_NEXT;
}

enum login_outcome login_with_keys(struct login *login)
{
    enum login_outcome outcome = LOGIN_TRY_NEXT;
    for (; outcome == LOGIN_TRY_NEXT && login->auth_key_count; login->auth_key_count--)
        outcome = try_key(login, login->auth_keys++);
    return outcome;
}
