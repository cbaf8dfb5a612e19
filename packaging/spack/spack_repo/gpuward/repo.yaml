repo:
  namespace: gpuward
  api: v2.0
