# EXAMPLES

```
gpuward watch --once
systemctl enable --now gpuward-watch
```

# SEE ALSO

*gpuward*(1), *gpuward.conf*(5), *gpuward-top*(1), and _gpu-memory-site.md_ and
_metrics.md_ in the manual.
