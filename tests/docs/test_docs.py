#!/usr/bin/python3 -B
"""Holds the schema, the parser, the defaults and the documents to one another. It needs no lab.

The system's Python is the one that has the distribution's yaml and jsonschema. The output is cmocka's,
so that tests/run counts this like a unit test program.
"""

import sys
import traceback

import against_parser
import against_reference
import defaults
import examples
import links


def main() -> int:
    failed = False
    modules = (against_parser, against_reference, defaults, examples, links)
    for check in (check for module in modules for check in module.CHECKS):
        print(f"[ RUN      ] {check.__name__}")
        try:
            faults = list(dict.fromkeys(check()))
        except Exception:
            faults = [traceback.format_exc()]
        print(*faults, f"[{'  FAILED  ' if faults else '       OK '}] {check.__name__}", sep="\n")
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
