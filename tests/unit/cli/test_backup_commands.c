/* The commands, over SSH, against a master whose etcd is a mock and whose API is down. */
#include "tests/unit/cli/gkube.h"

#include "cli/cli.h"
#include "components/kubernetes/backup/backup.h"
#include "tests/unit/components/context.h"

#define VARIABLE "GKUBE_BACKUP_PASSPHRASE"

static const char master[] =
    "mount -t tmpfs none /var/backups; mount -t tmpfs none /usr/local/sbin\n"
    "rm -f os-release; printf 'ID=debian\\nVERSION_ID=12\\n' >os-release\n"
    "mkdir -p /run/systemd/system /var/lib/gkube /var/lib/etcd/member/snap\n"
    "mkdir -p kubernetes/manifests kubernetes/pki /var/lib/kubelet\n"
    "echo 'port: 10250' >/var/lib/kubelet/config.yaml\n"
    "touch /var/lib/gkube/joined kubernetes/kubelet.conf kubernetes/pki/ca.key\n"
    "head -c 5000000 /dev/urandom >/var/lib/etcd/member/snap/db\n"
    "echo '- --data-dir=/var/lib/etcd' >kubernetes/manifests/etcd.yaml\n"
    "echo 'image: a.io/kube-apiserver:v1.34.3' >kubernetes/manifests/kube-apiserver.yaml\n"
    "echo '{\"format\": 1, \"cluster_id\": \"ours\", \"cluster_name\": \"gkube\", \"node\": "
    "\"m1\",\n"
    "    \"master\": true}' >/var/lib/gkube/host.json\n"
    "program() { printf '#!/bin/sh\\n%s\\n' \"$2\" >/usr/local/sbin/$1; chmod +x "
    "/usr/local/sbin/$1; }\n"
    "for name in systemctl kubectl docker; do program $name 'exit 1'; done\n"
    "program containerd 'echo 2.3.0'\n"
    "program ip 'echo 2: eth0 inet 192.0.2.10/24'\n"
    "program df 'echo; echo 50000000 100000000'\n"
    "program readlink 'case $1 in /proc/*/ns/net) ;; *) exec /bin/readlink \"$@\" ;; esac'\n"
    "program grep 'case $2 in etcd) echo /proc/7/comm ;; kubepods) ;;\n"
    "    *) exec /bin/grep \"$@\" ;; esac'\n"
    "program nsenter 'for last; do :; done\n"
    "    [ $last = health ] || cp /var/lib/etcd/member/snap/db $last'\n";

static struct sshd *start_master(void)
{
    struct sshd *sshd = sshd_start_machine("", master);
    write_home_file(
        "~/inventory.yml",
        str_format("masters: [{name: m1, address: 127.0.0.1, internal_address: 192.0.2.10}]\n"
                   "ssh: {user: root, port: %d, key: key}\n",
                   sshd->host.ssh.port));
    return sshd;
}

static void take_snapshot(const struct sshd *sshd)
{
    const char *script =
        text_written(plan_of(&step_snapshots, master_context("", "")), "/etc/gkube/snapshot.sh");
    sshd_run(sshd, str_format("PATH=/usr/local/sbin:/usr/bin:/bin; exec 2>&1\n%s", script));
}

static const json_t *result(void)
{
    return json_parse(str_last_lines(out, 1), "", &test_error);
}

TEST(an_encrypted_backup_is_taken_whole)
{
    struct sshd *sshd = start_master();
    setenv(VARIABLE, "correct horse", 1);
    if (gkube("backup --json"))
        fail_msg("%s", errors);
    const char *path = json_text(result(), "backup");
    assert_true(str_ends(path, "Z-ours.backup"));
    assert_string_equal(json_compact(json_at(result(), "left_out")),
                        "[{\"path\":\"key\",\"reason\":\"it holds your credentials\"}]");
    assert_string_equal(must_run("head -c 14 %s", path), "age-encryption");

    assert_int_equal(gkube("backup --decrypt %s", path), 0);
    assert_string_equal(must_run("tar -xOf ~/out etcd.db | cksum"),
                        sshd_run(sshd, "cksum </var/lib/etcd/member/snap/db"));
    must_run("! grep -rq 'correct horse' ~");
    unsetenv(VARIABLE);
}

TEST(a_snapshot_is_shown_and_fetched_without_the_api)
{
    struct sshd *sshd = start_master();
    assert_int_equal(gkube("restore --snapshot latest"), EXIT_FAILED);
    assert_contains(errors, "no control-plane node has a snapshot");

    take_snapshot(sshd);
    gkube("status --json");
    const char *name = json_text(result(), "snapshots.newest");
    assert_non_null(name);

    /* Without --confirm it gets as far as the question. */
    assert_int_equal(gkube("restore --snapshot latest --json"), EXIT_FAILED);
    assert_string_equal(json_text(result(), "from"), str_format("m1:/var/backups/gkube/%s", name));
    assert_true(json_is_false(json_at(result(), "restored")));
    assert_contains(errors, "--confirm gkube");
}

TEST(a_run_without_a_reader_finishes_and_gives_up_its_lock)
{
    struct sshd *sshd = start_master();
    take_snapshot(sshd);
    pid_t child =
        start_gkube_into(unread_pipe(), -1, "restore", LIST_OF("--snapshot", "latest", "--json"));
    assert_int_equal(finish(child), EXIT_FAILED);
    assert_contains(errors, "--confirm gkube");
    sshd_run(sshd, "read -r id until holder </run/gkube/lease\n"
                   "[ $until -le $(cut -d. -f1 /proc/uptime) ]");

    assert_int_equal(gkube("backup -o saved"), 0);
    child = start_gkube_into(unread_pipe(), -1, "backup", LIST_OF("--decrypt", "saved"));
    assert_int_equal(finish(child), EXIT_NO_READER);
    assert_string_equal(errors, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(an_encrypted_backup_is_taken_whole),
        SSH_TEST(a_snapshot_is_shown_and_fetched_without_the_api),
        SSH_TEST(a_run_without_a_reader_finishes_and_gives_up_its_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
