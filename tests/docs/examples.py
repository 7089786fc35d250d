"""Every inventory that the documents show is valid.

YAML counts as an inventory unless it is plainly something else, so that none is skipped by mistake.
"""

import re
import textwrap
from collections.abc import Iterator

import yaml
from binary import INVENTORY, ROOT, refusal
from markdown import blocks
from schema import objection

HERE_DOCUMENT = re.compile(r"^(.*<<-? *['\"]?(\w+)['\"]?.*)\n((?:.*\n)*?)\s*\2$", re.MULTILINE)
HOST_LIST = re.compile(r"^(masters|nodes):", re.MULTILINE)
VARIABLES_FILE = re.compile(r"^# ((?:group|host)_vars/\S+)\n", re.MULTILINE)


def examples() -> Iterator[tuple[str, str, str]]:
    """Where each stands, its language, and its text."""
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        for line, language, text in blocks(page.read_text()):
            where = f"{page.relative_to(ROOT)}:{line}"
            for command, _, body in HERE_DOCUMENT.findall(text):
                body = textwrap.dedent(body)
                if re.search(r"\.ya?ml\b", command) or HOST_LIST.search(body):
                    yield where, "yaml", body
            if language in ("yaml", "yml", "ini"):
                yield where, language, text
            elif HOST_LIST.search(HERE_DOCUMENT.sub("", text)):
                yield where, "yaml", text


def is_manifest_or_workflow(document: dict) -> bool:
    has_script = any(isinstance(job, dict) and "script" in job for job in document.values())
    return {"apiVersion", "kind"} <= document.keys() or "jobs" in document or has_script


def beside_an_ansible_inventory(variables: str) -> dict[str, str]:
    """A comment such as `# host_vars/NAME.yml` begins a file."""
    unnamed, *parts = VARIABLES_FILE.split(variables)
    files = {"group_vars/kube_control_plane.yml": unnamed} | dict(zip(parts[::2], parts[1::2], strict=True))
    hosts = [name.split("/")[1].removesuffix(".yml") for name in files if name.startswith("host_vars/")]
    return files | {INVENTORY: "\n".join(["[kube_control_plane]", "192.0.2.10", "[kube_node]", *hosts, ""])}


def native_faults(text: str) -> list[str]:
    document = yaml.safe_load(text)
    if "masters" not in document:
        text += "masters: [{count: 1}]\n" if "cloud" in document else "masters: [192.0.2.10]\n"
    return [refusal({INVENTORY: text}), objection(yaml.safe_load(text))]


def faults(language: str, text: str) -> list[str]:
    if language == "ini":
        return [refusal({INVENTORY: text})]
    try:
        documents = [document for document in yaml.safe_load_all(text) if document is not None]
    except yaml.YAMLError as error:
        return [str(error)]
    if not documents or not all(isinstance(document, dict) for document in documents):
        return ["not an inventory, a Kubernetes manifest or a CI workflow"]
    if all(map(is_manifest_or_workflow, documents)):
        return []
    if "all" in documents[0]:
        return [refusal({INVENTORY: text})]
    if VARIABLES_FILE.match(text) or all(str(key).startswith(("ansible_", "gkube_")) for key in documents[0]):
        return [refusal(beside_an_ansible_inventory(text))]
    return native_faults(text)


def the_documents_show_valid_inventories() -> Iterator[str]:
    found = list(examples())
    if not any(where.startswith("README.md") for where, _, _ in found):
        yield "the README's inventory was not found"
    for where, language, text in found:
        yield from (f"{where}: {fault}" for fault in faults(language, text) if fault)


def the_starter_is_valid_with_and_without_its_options() -> Iterator[str]:
    text = (ROOT / "inventory.example").read_text()
    for placeholder, address in (("MASTER_ADDRESS", "192.0.2.10"), ("NODE_ADDRESS", "192.0.2.[21:22]")):
        if f"{placeholder} is a placeholder" not in refusal({INVENTORY: text}):
            yield f"the starter is not refused for {placeholder}"
        text = text.replace(placeholder, address)
    # Below the header, an option has no blank after its '#', or has its indentation.
    with_options = re.sub(r"^#(?=\S|  )", "", text.partition("\n\n")[2], flags=re.MULTILINE)
    if yaml.safe_load(with_options).keys() == yaml.safe_load(text).keys():
        yield "no option was found"
    yield from filter(None, native_faults(text) + native_faults(with_options))


CHECKS = [the_documents_show_valid_inventories, the_starter_is_valid_with_and_without_its_options]
