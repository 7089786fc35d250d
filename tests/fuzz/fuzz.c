#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <unistd.h>

#include "base/file.h"

#define YAML_WORDS "- : [ ] { } , &a *a <<: --- ... | > ? # \" ' !!str !x ~ null yes 1.30 0x1f \\u "
#define INVENTORY_WORDS                                                                        \
    YAML_WORDS "masters: nodes: hosts: name: address: ssh: port: user: key: bastion: labels: " \
               "taints: gpu: count: driver: branch: kubernetes: version: pod_cidr: kubelet: "  \
               "proxy: url: no_proxy: mirrors: images: registries: data_dir: http:// "         \
               "cloud: provider: aliyun gce zone: allow_from: type: disk: addons: jupyter: "   \
               "sharing: mig profiles: replicas: "                                             \
               "feature_gates: plugin: runtime: internal_address: [1:3] :22 @ ::1 $(id) \u201c"
#define ANSIBLE_WORDS                                                                     \
    YAML_WORDS                                                                            \
    "= [all] [all:vars] :children [kube_node] [etcd] [bastion] hosts: children: vars: "   \
    "[1:3] :22 {{ }} !vault !unsafe ansible_host ansible_port ansible_user ip access_ip " \
    "ansible_password ansible_become_pass ansible_connection local ansible_ssh_args "     \
    "ansible_group_priority node_labels node_taints kube_version kube_feature_gates "     \
    "http_proxy no_proxy %40 "                                                            \
    "kube_override_hostname gkube_ssh gkube_labels gkube_kubernetes -o -J -W -i ProxyJump"

const struct fuzz_parser fuzz_parsers[] = {
    {"yaml", "yaml", fuzz_yaml, YAML_WORDS},
    {"yaml", "yaml_edit", fuzz_yaml_edit, YAML_WORDS},
    {"yaml", "template", fuzz_template, YAML_WORDS "${a} ${ } $(id) `"},
    {"toml", "toml", fuzz_toml,
     "[ ] [[ ]] { } = , . \" ' \"\"\" ''' # \\u \\U true inf 0x 1979-05-27 a.b"},
    {"arguments", "hostlist", fuzz_hostlist, "[ ] , : - 0 09 999999999 a:c [1:3]"},
    {"arguments", "arguments", fuzz_arguments,
     "up plan add-node help -- --limit --timeout --allow --parallel -i = 1h30m 9999999999 , @ :"},
    {"inventory", "inventory", fuzz_inventory, INVENTORY_WORDS},
    {"inventory", "inventory_edit", fuzz_inventory_edit, INVENTORY_WORDS},
    {"ansible", "ansible", fuzz_ansible, ANSIBLE_WORDS},
    {"ansible", "ansible_variables", fuzz_ansible_variables, ANSIBLE_WORDS},
    {"ansible", "ansible_values", fuzz_ansible_values,
     "' \" ''' r' \\ \\x \\u \\U ( ) [ ] { } : , # None"},
    {"host", "facts", fuzz_facts,
     "file unit package pci smi docker time GPU- =0 Id= 0x0302 end , 9999999999"},
    {"host", "sources", fuzz_sources,
     "deb deb-src [ ] signed-by= # Types: URIs: Suites: Enabled: Signed-By: no baseurl= enabled= "
     ":// @"},
    {"host", "unit_flags", fuzz_unit_flags, "--host -H = $A ${A} ${ } A= \" ' \\ # ;"},
    {"host", "acceptance", fuzz_acceptance, "# busbw nan inf -1 1e999 { } [ ] null \" BW"},
    {"host", "health", fuzz_health,
     "<gpu> </gpu> <a/> id= &amp; <![CDATA[ ]]> N/A Yes Xid SXid Fatal \t : . -1 "
     "99999999999999999999"},
    {"host", "sudo", fuzz_sudo, "MARKER %password started sudo: tty Sorry,"},
    {"host", "capture", fuzz_capture, "MARKER MARK 000 127 -1"},
    {"home", "kubeconfig", fuzz_kubeconfig,
     YAML_WORDS "clusters: users: contexts: name: kind: gkube"},
    {"home", "ssh_config", fuzz_ssh_config,
     "Host Match Include HostName User Port IdentityFile ProxyJump ProxyCommand none all host "
     "%h %p %% * ? ! = \" \\ # , @ [ ] : gpu1"},
    {"home", "ssh_keys", fuzz_ssh_keys,
     "ssh-rsa ssh-ed25519 -cert-v01@openssh.com AAAA = \x01 \x0c"},
    {"home", "age", fuzz_age, "-> scrypt X25519 --- 0 -1 99 AAAA ="},
    {"home", "known_hosts", fuzz_known_hosts,
     "@revoked @cert-authority |1| | * ! , # gpu1 ssh-ed25519 ="},
    {0},
};

static struct input current;
static char folder[] = "/tmp/gkube-fuzz-XXXXXX";
static bool has_files;

void fuzz_violated(const char *property, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold for this input:\n%s\n", file, line, property,
            str_printable(current.text));
    abort();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind;
    return walk->level ? remove(path) : 0;
}

static void empty_folder(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void remove_folder(void)
{
    empty_folder();
    rmdir(folder);
}

const char *fuzz_file(const char *name, struct input content)
{
    struct error err;
    const char *path = str_format("%s/%s", folder, name);
    HOLDS(!directory_create(path_directory(path), &err));
    FILE *file = fopen(path, "we");
    HOLDS(file);
    HOLDS(fwrite(content.text, 1, content.length, file) == content.length);
    HOLDS(!fclose(file));
    has_files = true;
    return path;
}

struct input fuzz_text(const char *text)
{
    return (struct input){text, strlen(text)};
}

bool fuzz_run(const struct fuzz_parser *parser, const void *bytes, size_t length)
{
    SCRATCH(scratch);
    current = (struct input){str_copy_bytes(bytes, length), length};
    if (str_ends(folder, "XXXXXX")) {
        HOLDS(mkdtemp(folder) && !setenv("HOME", folder, 1));
        atexit(remove_folder);
    }
    bool accepted = parser->check(current);
    if (has_files)
        empty_folder();
    has_files = false;
    return accepted;
}
