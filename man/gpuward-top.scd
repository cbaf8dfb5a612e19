# EXAMPLES

```
gpuward top
gpuward top --once --idle       # who holds a GPU without using it?
gpuward top --json --interval 10s
```

# SEE ALSO

*gpuward*(1), *gpuward-watch*(1), and _top.md_ in the manual.
