# EXAMPLES

```
gpuward import power.csv --gpu-model A100 -o run1
gpuward import 4242_*.h5 -o job4242
```

# SEE ALSO

*gpuward*(1), *gpuward-report*(1), *nvidia-smi*(1), and _import.md_ in the manual.
