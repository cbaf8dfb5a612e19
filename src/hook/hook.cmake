# slurm.conf cannot give a program arguments, so gpuward tells the hooks apart by these names.
foreach(hook prolog epilog periodic)
    set(link ${CMAKE_BINARY_DIR}/hooks/${hook})
    file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/hooks)
    file(CREATE_LINK ../../bin/gpuward ${link} SYMBOLIC)
    install(FILES ${link} DESTINATION libexec/gpuward)
endforeach()
install(FILES packaging/htcondor/99-gpuward.conf DESTINATION share/gpuward/htcondor)
