# EXAMPLES

```
gpuward lint                         # the installed files
gpuward lint --slurm-version 25.11   # what breaks on an upgrade?
gpuward lint new/ --hardware nodes.txt
```

# SEE ALSO

*gpuward*(1), *gpuward-plan*(1), *gpuward-impact*(1), *slurm.conf*(5),
*gres.conf*(5), and _lint.md_ in the manual.
