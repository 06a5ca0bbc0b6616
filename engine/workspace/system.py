"""The parts of the operating system that a sandboxed command may read."""

import glob
import sys
from pathlib import Path

# Not all of /usr: images keep applications in /usr/src, and installers keep logins in /usr/local/etc.
_PROGRAMS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32", "libexec")
PROGRAM_FOLDERS = (
    *(f"/{name}/" for name in _PROGRAMS),
    *(f"{prefix}/{name}/" for prefix in ("/usr", "/usr/local") for name in (*_PROGRAMS, "include", "share")),
)
_ETC = """
    passwd group nsswitch.conf shells os-release *-release *_version localtime timezone locale.alias
    hosts host.conf hostname resolv.conf gai.conf networks protocols services
    ld.so.cache ld.so.conf ld.so.conf.d ld-musl-* alternatives mime.types magic terminfo fonts papersize
    ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates crypto-policies
    pki/ca-trust pki/java pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf
    python[23]* perl php php.ini php.d R mono dotnet clang texmf ImageMagick-* xml
    java java*/*.cfg java*/*.properties java*/security maven/m2.conf maven/logging
"""
_LINUX = """
    /usr/*-linux-* /usr/*-mingw32 /usr/local/cuda* /usr/local/ssl/cert* /nix/store /gnu/store /snap
    /sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup /sys/kernel/mm
    /var/lib/ca-certificates /var/lib/texmf /var/cache/fontconfig
"""
_MACOS = """
    /System/Library /System/iOSSupport /System/Cryptexes /System/Volumes/Preboot/Cryptexes
    /Library/Apple /Library/Developer /Library/Frameworks /Library/Java /Library/Preferences/Logging
    /Applications/Xcode*.app /var/select /var/db/timezone /var/db/dyld /var/db/xcode_select_link
"""
# Package mirrors for the whole machine. Commands see copies, without the logins.
SETTINGS = (
    *("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc", "/usr/etc/npmrc"),
    *("/usr/local/etc/npmrc", "/etc/maven/settings.xml", "/etc/maven/toolchains.xml"),
)


def readable() -> list[Path]:
    patterns = [*PROGRAM_FOLDERS, *(f"/etc/{name}" for name in _ETC.split())]
    patterns += (_MACOS if sys.platform == "darwin" else _LINUX).split()
    return [Path(path) for pattern in patterns for path in glob.glob(pattern) if Path(path).exists()]
