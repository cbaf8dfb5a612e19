# ENVIRONMENT

*CUDA_VISIBLE_DEVICES*, *ROCR_VISIBLE_DEVICES*, *HIP_VISIBLE_DEVICES*
	Without *--devices*, the GPUs that these hide from the command are not measured.

*GPUWARD_MARKS*
	Set for the command: see *gpuward-mark*(1).

# EXAMPLES

```
gpuward run python train.py
gpuward run -o run1 --gpu-mem 8G ./app
gpuward run srun ./app   # in a job script: every node
```

# SEE ALSO

*gpuward*(1), *gpuward-mark*(1), *gpuward-report*(1), and _measuring.md_,
_slurm.md_ and _gpu-memory.md_ in the manual.
