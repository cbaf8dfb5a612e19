# The test stands between gpuward and the user directory, and moves the clock.
target_link_options(test_user PRIVATE LINKER:--wrap=getpwnam,--wrap=getpwuid,--wrap=clock_now_us
    LINKER:--wrap=clock_sleep_until)
