# EXAMPLES

```
gpuward mark train
echo train >>"$GPUWARD_MARKS"   # the same, from any language
```

# SEE ALSO

*gpuward*(1), *gpuward-run*(1), and _measuring.md_ in the manual.
