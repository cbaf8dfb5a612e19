# EXAMPLES

```
dmesg | gpuward explain
gpuward explain --json /var/log/kern.log
clush -b -w gpu01,gpu02 dmesg -x | gpuward explain
```

# SEE ALSO

*gpuward*(1), *gpuward-check*(1), *dmesg*(1), and _check.md_ in the manual.
