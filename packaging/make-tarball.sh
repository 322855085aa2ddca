#!/bin/bash
# Writes gpusolve-VERSION.tar.gz into a folder, the current one by default. The same files give the
# same bytes, from a checkout or from the unpacked tarball.
set -euo pipefail

if (($# > 1)) || [[ ! -d ${1:-.} ]]; then
    echo "Usage: make-tarball.sh [EXISTING_FOLDER]" >&2
    exit 2
fi
folder=$(realpath -- "${1:-.}")
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."
name=gpusolve-$(<VERSION)

if [[ -e .git ]] && time=$(git log -1 --format=%ct 2>/dev/null); then
    list_files() { git ls-files -z; }
else
    time=$(stat -c %Y VERSION)
    list_files() {
        find .ci .clang-format .clang-tidy .gitignore CHANGELOG.md CMakeLists.txt CONTRIBUTING.md \
            LICENSE README.md VERSION bindings cmake docs epilog install install.sh jobscripts \
            modulefiles mypy.ini packaging prolog pyproject.toml ruff.toml src tests tools \
            \( -name __pycache__ -o -name '*.tar.gz' -o -type d -exec test -e {}/CMakeCache.txt \; \) \
            -prune -o ! -type d -print0
    }
fi

partial=$(mktemp)
trap 'rm -f "$partial"' EXIT
list_files | LC_ALL=C sort -z |
    tar --create --format=gnu --null --files-from=- --transform="s,^,$name/,S" --hard-dereference \
        --mtime="@${SOURCE_DATE_EPOCH:-$time}" --owner=0 --group=0 --numeric-owner \
        --mode=u+rw,go=u-w,a-s | gzip -9n >"$partial"
install -m 644 "$partial" "$folder/$name.tar.gz"
echo "$folder/$name.tar.gz"
