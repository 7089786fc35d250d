/* Logs in with keys and their certificates. */
#include "base/crypto.h"
#include "ssh/auth/login.h"
#include "ssh/public_key.h"

static int request_opinion(ssh_session session, const void *key)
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

static enum login_outcome conclude(struct login *login, const struct offer *offer, int answer)
{
    if (answer == SSH_AUTH_DENIED)
        strlist_add(&login->refused, offer->name);
    return login_outcome_of(answer);
}

static enum login_outcome sign_by_agent(struct login *login, const struct offer *offer,
                                        struct bytes shown)
{
    struct agent_view *view = agent_lend(login->connection->session, login->route->agent, shown,
                                         offer->identity->in_agent);
    int answer = SSH_AUTH_ERROR;
    int failed = view ? login_await(login, request_with_agent, NULL, &answer) : 0;
    if (view)
        agent_take_back(view);
    if (failed)
        return LOGIN_FAILED;
    if (answer == SSH_AUTH_ERROR)
        login_note_problem(login, str_format("the agent did not sign with %s", offer->name),
                           "the key may need a confirmation, a PIN or a touch; see `ssh-add -T`");
    return conclude(login, offer, answer);
}

static enum login_outcome sign_by_file(struct login *login, const struct offer *offer,
                                       ssh_key shown)
{
    int answer;
    CLEANUP(free_key) ssh_key key = identity_private_key(login, offer->identity);
    if (!key || (offer->certificate.length && ssh_pki_copy_cert_to_privkey(shown, key)))
        return LOGIN_TRY_NEXT;
    return login_await(login, request_with_key, key, &answer) ? LOGIN_FAILED
                                                              : conclude(login, offer, answer);
}

static enum login_outcome make_offer(struct login *login, const struct offer *offer)
{
    const struct identity *identity = offer->identity;
    struct bytes blob = offer->certificate.length ? offer->certificate : identity->public_key;
    CLEANUP(free_key) ssh_key shown = import_public(blob);

    /* Nobody is asked for a passphrase or a touch for a key that the host would refuse. */
    if (shown && (identity->is_encrypted || !identity->text)) {
        int answer;
        if (login_await(login, request_opinion, shown, &answer))
            return LOGIN_FAILED;
        if (answer != SSH_AUTH_SUCCESS)
            return conclude(login, offer, answer);
    }
    if (identity->text && !(identity->is_encrypted && identity->in_agent.length))
        return sign_by_file(login, offer, shown);
    return shown ? sign_by_agent(login, offer, blob) : LOGIN_TRY_NEXT;
}

enum login_outcome login_with_keys(struct login *login)
{
    enum login_outcome outcome = LOGIN_TRY_NEXT;
    for (; outcome == LOGIN_TRY_NEXT && login->offer_count; login->offer_count--)
        outcome = make_offer(login, login->offers++);
    return outcome;
}
