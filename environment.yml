# Everything that building and testing need, for a machine where you have no root.
name: gpuward
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binutils
  - c-compiler
  - cmake
  - make
  - jansson
  - zlib
  - cmocka
  - bats-core
  - jq
  - procps-ng
  - tmux
  - hdf5
  - h5py
  - pandas
  - libhwloc
  - ncurses
  - bash-completion
  - git
  - patch
  - strace
