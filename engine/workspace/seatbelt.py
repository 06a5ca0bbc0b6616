"""A sandbox policy as a profile for sandbox-exec, on macOS."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from engine.workspace.loans import Loan
from engine.workspace.policy import SandboxPolicy, real

PROBE = ["-p", "(version 1) (allow default)"]
# The least that programs need. Left out: the keychain, the clipboard and launching applications.
_SERVICES = ("system.opendirectoryd.libinfo", "system.logger", "bsd.dirhelper")
_NETWORK = ("trustd.agent", "networkd", "SystemConfiguration.DNSConfiguration", "SystemConfiguration.configd")
# Left out: kern.procargs2, which gives any process's arguments and environment, and the list of processes.
_SYSCTLS = """
    kern.argmax kern.hostname kern.maxfiles kern.maxfilesperproc kern.maxproc kern.ngroups
    kern.osproductversion kern.osrelease kern.ostype kern.osvariant_status kern.osversion kern.version
    kern.secure_kernel kern.tcsm_available kern.tcsm_enable kern.usrstack64 sysctl.proc_cputype vm.loadavg
"""
_SYSCTL_PREFIXES = ("hw.", "machdep.cpu.", "kern.proc.pid.", "kern.proc.pgrp.", "net.routetable.")
_DEVICES = ("null", "zero", "random", "urandom", "fd", "dtracehelper", "autofs_nowait")


def profile(policy: SandboxPolicy, caches: Sequence[Loan] = ()) -> str:
    """Of the rules that match, the last one wins."""
    clone = policy.clone
    own = [clone.path, clone.scratch / "home", clone.scratch / "tmp"]
    lent = [clone.objects, clone.scratch / "site", *(clone.source / path for path in policy.borrowed)]
    lent += [*(clone.source / path for path in clone.shared), *(loan.origin for loan in caches)]
    hidden = [loan.origin / path for loan in caches for path in loan.hidden()]
    fixed = clone.protected
    services = (*_SERVICES, *(_NETWORK if policy.network else ()))
    rules = [
        "(version 1) (deny default)",
        "(allow process-exec process-fork ipc-posix* file-map-executable file-read-metadata)",
        "(allow signal process-info* (target same-sandbox))",
        *(f'(allow sysctl-read (sysctl-name "{name}"))' for name in _SYSCTLS.split()),
        *(f'(allow sysctl-read (sysctl-name-prefix "{prefix}"))' for prefix in _SYSCTL_PREFIXES),
        *(f'(allow mach-lookup (global-name "com.apple.{name}"))' for name in services),
        '(allow file-read* (literal "/"))',
        *(f'(allow file-read* (subpath "/dev/{name}"))' for name in _DEVICES),
        *_rules("allow file-read-data file-read-xattr", policy.readable),
        *_rules("deny file-read-data file-read-xattr", [*policy.hidden, clone.source]),
        *_rules("allow file-read-data file-read-xattr", [*lent, *own]),
        *_rules("deny file-read-data file-read-xattr", hidden),
        *_rules("allow file-write*", [*own, Path(os.devnull), Path("/dev/fd")]),
        *_rules("deny file-write*", fixed),
        *_rules("deny file-write-unlink", [path.parent for path in fixed], "literal"),
    ]
    if policy.network:
        rules.append('(allow network* (local ip) (remote ip) (literal "/private/var/run/mDNSResponder"))')
        rules.append("(allow system-socket)")
    return "\n".join(rules)


def _rules(action: str, paths: Iterable[Path], match: str = "subpath") -> list[str]:
    return [f"({action} ({match} {json.dumps(str(real(path)), ensure_ascii=False)}))" for path in paths]
