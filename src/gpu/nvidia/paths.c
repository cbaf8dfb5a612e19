/* This file takes GPU memory in each way that a CUDA program can. */
#include "gpu/nvidia/trial.h"

/* Every GPU since Kepler takes arrays of these sides. */
enum { TEXEL_BYTES = 4 * sizeof(float), WIDE = 16384, SIDE = 1024 };

static CUmemLocation location_of(const struct nvidia_session *session)
{
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = session->device};
}

static CUmemPoolProps pool_on(const struct nvidia_session *session)
{
    return (CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = location_of(session)};
}

static bool take_plain(struct nvidia_session *session, size_t size)
{
    CUdeviceptr address;

    return CUDA_DO(session, cuMemAlloc_v2, &address, size);
}

static bool take_pitched(struct nvidia_session *session, size_t size)
{
    CUdeviceptr address;
    size_t pitch;

    return CUDA_DO(session, cuMemAllocPitch_v2, &address, &pitch, MIB, size / MIB, sizeof(float));
}

static bool take_managed(struct nvidia_session *session, size_t size)
{
    CUdeviceptr address;

    return CUDA_DO(session, cuMemAllocManaged, &address, size, CU_MEM_ATTACH_GLOBAL);
}

static bool take_array(struct nvidia_session *session, size_t size)
{
    const CUDA_ARRAY_DESCRIPTOR shape = {
        .Width = WIDE,
        .Height = size / TEXEL_BYTES / WIDE,
        .Format = CU_AD_FORMAT_FLOAT,
        .NumChannels = 4,
    };
    CUarray array;

    return CUDA_DO(session, cuArrayCreate_v2, &array, &shape);
}

static bool take_volume(struct nvidia_session *session, size_t size)
{
    const CUDA_ARRAY3D_DESCRIPTOR shape = {
        .Width = SIDE,
        .Height = SIDE,
        .Depth = size / TEXEL_BYTES / SIDE / SIDE,
        .Format = CU_AD_FORMAT_FLOAT,
        .NumChannels = 4,
    };
    CUarray array;

    return CUDA_DO(session, cuArray3DCreate_v2, &array, &shape);
}

static bool take_mipmapped(struct nvidia_session *session, size_t size)
{
    const CUDA_ARRAY3D_DESCRIPTOR shape = {
        .Width = WIDE,
        .Height = size / TEXEL_BYTES / WIDE,
        .Format = CU_AD_FORMAT_FLOAT,
        .NumChannels = 4,
    };
    CUmipmappedArray array;

    return CUDA_DO(session, cuMipmappedArrayCreate, &array, &shape, 1);
}

static bool take_in_stream(struct nvidia_session *session, size_t size)
{
    CUdeviceptr address;

    return CUDA_DO(session, cuMemAllocAsync, &address, size, NULL) &&
           CUDA_DO(session, cuStreamSynchronize, NULL);
}

static bool take_from_pool(struct nvidia_session *session, size_t size)
{
    const CUmemPoolProps properties = pool_on(session);
    CUmemoryPool pool;
    CUdeviceptr address;

    return CUDA_DO(session, cuMemPoolCreate, &pool, &properties) &&
           CUDA_DO(session, cuMemAllocFromPoolAsync, &address, size, pool, NULL) &&
           CUDA_DO(session, cuStreamSynchronize, NULL);
}

static bool take_unmapped(struct nvidia_session *session, size_t size)
{
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = location_of(session)};
    CUmemGenericAllocationHandle handle;

    return CUDA_DO(session, cuMemCreate, &handle, size, &properties, 0);
}

static bool take_in_graph(struct nvidia_session *session, size_t size)
{
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = {.poolProps = pool_on(session), .bytesize = size};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;

    return CUDA_DO(session, cuGraphCreate, &graph, 0) &&
           CUDA_DO(session, cuGraphAddMemAllocNode, &node, graph, NULL, 0, &parameters) &&
           CUDA_DO(session, cuGraphInstantiateWithFlags, &exec, graph, 0) &&
           CUDA_DO(session, cuGraphLaunch, exec, NULL) &&
           CUDA_DO(session, cuStreamSynchronize, NULL);
}

static const struct {
    struct gpu_path path;
    bool (*take)(struct nvidia_session *session, size_t size);
} paths[] = {
    {{"plain", "cuMemAlloc", false}, take_plain},
    {{"pitched", "cuMemAllocPitch", false}, take_pitched},
    {{"managed", "cuMemAllocManaged", true}, take_managed},
    {{"array", "cuArrayCreate", false}, take_array},
    {{"array_3d", "cuArray3DCreate", false}, take_volume},
    {{"mipmapped", "cuMipmappedArrayCreate", false}, take_mipmapped},
    {{"stream", "cuMemAllocAsync", false}, take_in_stream},
    {{"pool", "cuMemAllocFromPoolAsync", false}, take_from_pool},
    {{"virtual", "cuMemCreate", false}, take_unmapped},
    {{"graph", "cuGraphAddMemAllocNode", false}, take_in_graph},
};

const struct gpu_path *gpu_path_at(size_t index)
{
    if (index >= COUNT_OF(paths))
        return NULL;
    return &paths[index].path;
}

enum gpu_answer gpu_trial_take(struct gpu_trial *trial, size_t path, uint64_t bytes,
                               struct err *err)
{
    if (paths[path].take(&trial->session, bytes))
        return GPU_GRANTED;
    trial_failure(trial, err);
    if (trial->session.code == CUDA_ERROR_OUT_OF_MEMORY)
        return GPU_OUT_OF_MEMORY;
    if (trial->session.code == CUDA_ERROR_NOT_SUPPORTED)
        return GPU_NOT_OFFERED;
    return GPU_BROKE;
}
