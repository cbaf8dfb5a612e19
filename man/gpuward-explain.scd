# EXAMPLES

```
dmesg | gpuward explain
gpuward explain --json /var/log/kern.log
```

# SEE ALSO

*gpuward*(1), *gpuward-check*(1), *dmesg*(1), and _check.md_ in the manual.
