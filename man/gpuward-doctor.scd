# EXAMPLES

```
gpuward doctor
srun --gpus 1 gpuward doctor              # as a job sees the node
srun --gpus 1 gpuward doctor --selftest   # prove it on a GPU
gpuward doctor --snapshot node.tar.gz     # for a bug report
```

# SEE ALSO

*gpuward*(1), *gpuward-check*(1), *gpuward.conf*(5), and _doctor.md_ in the manual.
