#include "tests/unit/ssh/sshd.h"

#include <arpa/inet.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/unit/test.h"

enum {
    NO_NAMESPACE = 77
};

static pid_t children[16];
static size_t child_count;

millis soon(void)
{
    return clock_now() + SECONDS(30);
}

static pid_t start_shell(const char *command)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/bin/sh", "sh", "-ec", command, NULL);
        _exit(127);
    }
    return pid;
}

pid_t start_in_background(const char *command)
{
    return children[child_count++] = start_shell(str_format("exec %s", command));
}

const char *must_run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *command = str_vformat(format, arguments);
    va_end(arguments);

    const char *log = str_format("%s/output", test_directory());
    int status;
    waitpid(start_shell(str_format("exec >%s 2>&1 </dev/null\n%s", log, command)), &status, 0);
    const char *output = file_read(log, NULL, &(struct error){0});
    if (status)
        fail_msg("%s\n%s", command, output);
    return output;
}

int listen_on_loopback(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 64), 0);
    getsockname(listener, (struct sockaddr *)&address, &size);
    *port = ntohs(address.sin_port);
    return listener;
}

/* Root of one namespace to mount the files, then a plain user of another: root needs /run/sshd. */
static pid_t start_in_namespace(const char *folder)
{
    const char *inside = "mount --bind passwd /etc/passwd; mount --bind shadow /etc/shadow; "
                         "exec unshare --map-user=1000 --map-group=1000 "
                         "/usr/sbin/sshd -D -f $PWD/config -E $PWD/log";
    return start_shell(str_format("cd %s; unshare -rm true || exit %d; exec unshare -rm sh -ec %s",
                                  folder, NO_NAMESPACE, shell_quote(inside)));
}

static const char *log_of(const struct sshd *sshd)
{
    return file_read(str_format("%s/log", sshd->folder), NULL, &(struct error){0});
}

static void await_listening(const struct sshd *sshd)
{
    for (millis deadline = soon(); !str_contains(log_of(sshd), "Server listening");) {
        int status = 0;
        bool has_ended = waitpid(sshd->pid, &status, WNOHANG) > 0;
        if (has_ended && WEXITSTATUS(status) == NO_NAMESPACE)
            skip();
        if (has_ended || clock_now() > deadline)
            fail_msg("sshd did not start: %s", str_or(log_of(sshd), ""));
        clock_sleep(5);
    }
    children[child_count++] = sshd->pid;
}

static struct sshd *prepare(const char *settings)
{
    struct sshd *sshd = NEW(struct sshd);
    const char *folder = sshd->folder = test_directory(), *key = path_resolve("~/key", ".");
    sshd->host = (struct host){.address = "127.0.0.1", .ssh = {.user = "root", .key = key}};
    close(listen_on_loopback(&sshd->host.ssh.port));
    must_run("cd %s; mkdir bin; cp ~/key.pub authorized\n"
             "ssh-keygen -q -N '' -t ed25519 -f ed25519; ssh-keygen -q -N '' -t ecdsa -f ecdsa\n"
             "for user in root ops; do echo $user:*:1000:1000::$PWD:/bin/sh; done >passwd\n"
             "for user in root ops; do echo $user:*:::::::; done >shadow\n"
             "cat >config <<END\n%s\nListenAddress 127.0.0.1:%d\n"
             "HostKey $PWD/ed25519\nHostKey $PWD/ecdsa\nAuthorizedKeysFile $PWD/authorized\n"
             "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n"
             "SetEnv PATH=$PWD/bin:/usr/bin:/bin\nEND",
             folder, settings, sshd->host.ssh.port);
    return sshd;
}

struct sshd *sshd_start(const char *settings)
{
    struct sshd *sshd = prepare(settings);
    sshd->pid = start_in_namespace(sshd->folder);
    await_listening(sshd);
    return sshd;
}

/* Where scripts/deps unpacks them. Found before any test moves HOME. */
static char login_programs[4096];
__attribute__((constructor)) static void find_login_programs(void)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    snprintf(login_programs, sizeof(login_programs), "%s%s/gkube/login-programs-1",
             str_or(cache, str_or(home, "")), str_empty(cache) ? "/.cache" : "");
}

/* Nothing is written until every mount is in place. */
static const char machine_script[] =
    "here=$PWD; mkdir layers\n"
    "mount -t tmpfs none layers; mkdir -m 755 layers/etc layers/work\n"
    "mount -t overlay none -o lowerdir=/etc,upperdir=layers/etc,workdir=layers/work /etc ||\n"
    "    exit $skip\n"
    "mount -t overlay none -o lowerdir=\"$programs/usr\":/usr /usr || exit $skip\n"
    "for folder in /home /run /var/lib /var/log; do mount -t tmpfs -o mode=755 none $folder; done\n"
    "umask 022; mkdir -p /run/sshd /home/ops /home/root; chown 1000 /home/ops\n"
    "cp authorized /run/authorized; chmod 644 /run/authorized; cd /etc\n"
    "printf '%s\\n' root:x:0:0::/home/root:/bin/sh ops:x:1000:1000::/home/ops:/bin/sh \\\n"
    "    sshd:x:100:65534::/run/sshd:/bin/false >passwd\n"
    "hash=$(openssl passwd -5 \"$password\")\n"
    "printf '%s\\n' 'root:*:19000::::::' \"ops:$hash:19000::::::\" >shadow\n"
    "printf '%s\\n' 'auth required pam_unix.so nodelay' 'account required pam_unix.so' \\\n"
    "    'session required pam_permit.so' | tee pam.d/sudo >pam.d/sshd\n"
    "rm -f sudoers; printf '%s\\n' 'Defaults !fqdn, logfile=/var/log/sudo, loglinelen=0' \\\n"
    "    'ops ALL=(ALL) ALL' >sudoers\n"
    "echo \"127.0.0.1 localhost $(uname -n)\" >hosts\n"
    "eval \"$preparation\"\n"
    "exec /usr/sbin/sshd -D -f \"$here/config\" -E \"$here/log\"";

struct sshd *sshd_start_machine(const char *settings, const char *preparation)
{
    if (geteuid() != 0 || !file_exists(str_format("%s/usr/bin/sudo", login_programs)))
        skip();
    struct sshd *sshd =
        prepare(str_format("%s\nUsePAM yes\nAuthorizedKeysFile /run/authorized\n"
                           "KbdInteractiveAuthentication no\nSetEnv PATH=/usr/bin:/bin",
                           settings));
    sshd->host.ssh.user = "ops";
    sshd->pid = start_shell(str_format(
        "cd %s; unshare -m true || exit %d; exec unshare -m sh -ec %s", sshd->folder, NO_NAMESPACE,
        shell_quote(str_format("skip=%d programs=%s password=%s preparation=%s\n%s", NO_NAMESPACE,
                               shell_quote(login_programs), shell_quote(OPS_PASSWORD),
                               shell_quote(preparation), machine_script))));
    await_listening(sshd);
    return sshd;
}

const char *sshd_run(const struct sshd *sshd, const char *command)
{
    return must_run("nsenter -m -t %d sh -ec %s", sshd->pid, shell_quote(command));
}

static void signal_descendants(const char *pid, int number)
{
    const char *path = str_format("/proc/%s/task/%s/children", pid, pid);
    struct strlist pids = str_words(file_read(path, NULL, &(struct error){0}));
    STRLIST_EACH(child, pids) {
        signal_descendants(child, number);
        kill((pid_t)strtol(child, NULL, 10), number);
    }
}

void sshd_drop_connections(const struct sshd *sshd)
{
    signal_descendants(str_format("%d", sshd->pid), SIGKILL);
}

void sshd_freeze_connections(const struct sshd *sshd)
{
    signal_descendants(str_format("%d", sshd->pid), SIGSTOP);
}

size_t sshd_log_count(const struct sshd *sshd, const char *part)
{
    size_t count = 0;
    struct strlist lines = str_lines(log_of(sshd));
    STRLIST_EACH(line, lines)
        count += str_contains(line, part);
    return count;
}

size_t sshd_login_count(const struct sshd *sshd)
{
    return sshd_log_count(sshd, "Accepted ");
}

int ssh_test_setup(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_IGN);
    setenv("HOME", test_directory(), 1);
    unsetenv("SSH_AUTH_SOCK");
    must_run("mkdir ~/.ssh; ssh-keygen -q -N '' -t ed25519 -f ~/key");
    setenv("SHELL", "/bin/sh", 1);
    answer_with(NULL);
    return 0;
}

int ssh_test_teardown(void **state)
{
    (void)state;
    close_test_pool();
    while (child_count) {
        pid_t pid = children[--child_count];
        signal_descendants(str_format("%d", pid), SIGKILL);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return 0;
}
