# What a compute node gets besides gpusolve-mps. The hooks find the program relative to themselves.

install(PROGRAMS prolog/prolog.sh prolog/task-prolog.sh epilog/epilog.sh
        DESTINATION libexec/gpusolve)
install(PROGRAMS packaging/node-setup.sh DESTINATION share/gpusolve)
install(FILES LICENSE docs/mps.md docs/mps-admin.md docs/mps-install.md
        DESTINATION share/doc/gpusolve-mps)

# These are read at fixed places, whatever the prefix.
install(FILES packaging/tmpfiles.conf RENAME gpusolve.conf DESTINATION /usr/lib/tmpfiles.d)
install(FILES packaging/sysusers.conf RENAME gpusolve.conf DESTINATION /usr/lib/sysusers.d)
install(CODE "set(template [==[${PROJECT_SOURCE_DIR}/packaging/mps.conf]==])")
install(CODE [[
  if(NOT EXISTS "$ENV{DESTDIR}/etc/gpusolve/mps.conf")
    file(INSTALL "${template}" DESTINATION /etc/gpusolve TYPE FILE)
  endif()]])
