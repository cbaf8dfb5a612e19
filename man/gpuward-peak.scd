# EXAMPLES

```
srun gpuward peak   # a line for each node of the job
```

# SEE ALSO

*gpuward*(1), *gpuward-report*(1), and _slurm.md_ in the manual.
