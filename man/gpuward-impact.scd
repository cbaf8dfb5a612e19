# EXAMPLES

```
gpuward impact new/slurm.conf   # against the live cluster
gpuward impact new/slurm.conf --old /etc/slurm/slurm.conf
```

# SEE ALSO

*gpuward*(1), *gpuward-lint*(1), *gpuward-plan*(1), and _impact.md_ in the manual.
