# shellcheck shell=sh
/usr/share/gpusolve/node-setup.sh prepare
/usr/share/gpusolve/node-setup.sh advise /usr
