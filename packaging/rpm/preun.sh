# shellcheck shell=sh
# $1 counts the versions that stay, so it is not 0 in an upgrade.
[ "$1" -ne 0 ] || /usr/share/gpusolve/node-setup.sh release /usr
