# The prefix is known only when installing.  Nothing is enabled.
install(CODE "get_filename_component(absolute_prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
              configure_file(\"${CMAKE_SOURCE_DIR}/packaging/systemd/gpuward-watch.service.in\"
                             \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/systemd/system/gpuward-watch.service\" @ONLY)")
install(FILES packaging/prometheus/gpuward.rules.yml DESTINATION share/gpuward/prometheus)
install(FILES packaging/grafana/gpuward.json DESTINATION share/gpuward/grafana)
