# EXAMPLES

```
gpuward plan                                # for this machine
gpuward plan /etc/slurm/slurm.conf -o new   # as a change
gpuward plan --hardware node.txt --gpus 6 --mem-per-gpu 32G
```

# SEE ALSO

*gpuward*(1), *gpuward-lint*(1), *gpuward-impact*(1), and _plan.md_ in the manual.
