# EXAMPLES

```
gpuward export 4242 -o job.csv   # or job.json, or job.h5
gpuward export run1 --format csv --series gpu -o - | gzip >gpus.gz
```

# SEE ALSO

*gpuward*(1), *gpuward-report*(1), *sh5util*(1), and _export.md_ in the manual.
