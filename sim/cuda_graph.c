/* The simulated CUDA: graphs that allocate and free, in the order of their nodes.  A device keeps
 * as much for them as the largest has needed at once, until it is trimmed. */
#include "cuda_state.h"

#define FIRST_ADDRESS (1ULL << 60)

enum { MAX_NODES = 64 };

struct CUgraph_st {
    struct CUgraphNode_st {
        CUgraphNodeType type;
        CUDA_MEM_ALLOC_NODE_PARAMS memory;
        CUgraph child; /* which the graph owns */
    } nodes[MAX_NODES];
    size_t count;
};

struct CUgraphExec_st {
    uint64_t now[SIM_MAX_GPUS], most[SIM_MAX_GPUS];
};

static uint64_t reserved[SIM_MAX_GPUS];

CUresult cuGraphCreate(CUgraph *graph, unsigned int flags)
{
    if (flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    return (*graph = calloc(1, sizeof(**graph))) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuGraphDestroy(CUgraph graph) // NOLINT(misc-no-recursion): graphs nest
{
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i].child)
            cuGraphDestroy(graph->nodes[i].child);
    free(graph);
    return CUDA_SUCCESS;
}

static CUresult add_node(CUgraph graph, struct CUgraphNode_st node, CUgraphNode *added)
{
    if (graph->count == MAX_NODES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *(*added = &graph->nodes[graph->count++]) = node;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    if ((count > 0 && !after) || !cuda_device(parameters->poolProps.location.id))
        return CUDA_ERROR_INVALID_VALUE;
    parameters->dptr = FIRST_ADDRESS + graph->count;
    return add_node(graph, (struct CUgraphNode_st){CU_GRAPH_NODE_TYPE_MEM_ALLOC, *parameters, NULL},
                    node);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, CUgraph child)
{
    if (count > 0 && !after)
        return CUDA_ERROR_INVALID_VALUE;
    return add_node(graph, (struct CUgraphNode_st){CU_GRAPH_NODE_TYPE_GRAPH, .child = child}, node);
}

CUresult cuda_graph_allocate(CUgraph graph, CUdevice device, size_t size, CUdeviceptr *address)
{
    CUDA_MEM_ALLOC_NODE_PARAMS memory = {
        .poolProps.location = {CU_MEM_LOCATION_TYPE_DEVICE, device}, .bytesize = size};
    CUgraphNode node;
    CUresult code = cuGraphAddMemAllocNode(&node, graph, NULL, 0, &memory);

    *address = memory.dptr;
    return code;
}

CUresult cuda_graph_free(CUgraph graph, CUdeviceptr address)
{
    CUgraphNode node;

    if (address - FIRST_ADDRESS >= graph->count)
        return CUDA_ERROR_INVALID_VALUE;
    return add_node(graph,
                    (struct CUgraphNode_st){CU_GRAPH_NODE_TYPE_MEM_FREE,
                                            graph->nodes[address - FIRST_ADDRESS].memory, NULL},
                    &node);
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    return cuGraphCreate(&stream->capture, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    *graph = stream->capture;
    stream->capture = NULL;
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    *status = cuda_stream_capture(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                          : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing_ptsz(CUstream stream, CUstreamCaptureStatus *status)
{
    return cuStreamIsCapturing(stream, status);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    *count = nodes ? MIN(*count, graph->count) : graph->count;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = &graph->nodes[i];
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    *type = node->type;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    *parameters = node->memory;
    return node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child)
{
    return (*child = node->child) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void rehearse(CUgraph graph, CUgraphExec exec) // NOLINT(misc-no-recursion): graphs nest
{
    for (CUgraphNode node = graph->nodes; node < graph->nodes + graph->count; node++) {
        int device = node->memory.poolProps.location.id;

        if (node->child)
            rehearse(node->child, exec);
        else if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            exec->now[device] += node->memory.bytesize;
        else
            exec->now[device] -= node->memory.bytesize;
        exec->most[device] = MAX(exec->most[device], exec->now[device]);
    }
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    if (flags > 1)
        return CUDA_ERROR_INVALID_VALUE;
    if (!(*exec = calloc(1, sizeof(**exec))))
        return CUDA_ERROR_OUT_OF_MEMORY;
    rehearse(graph, *exec);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log,
                               size_t size)
{
    if (failed)
        *failed = NULL;
    if (log && size > 0)
        *log = '\0';
    return cuGraphInstantiateWithFlags(exec, graph, 0);
}

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    free(exec);
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec exec, CUstream stream)
{
    if (cuda_stream_device(stream) < 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    for (CUdevice device = 0; device < SIM_MAX_GPUS; device++) {
        uint64_t growth = rise(reserved[device], exec->most[device]);

        if (growth > 0 && cuda_take(device, growth) != CUDA_SUCCESS)
            return CUDA_ERROR_OUT_OF_MEMORY;
        reserved[device] += growth;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload_ptsz(CUgraphExec exec, CUstream stream)
{
    return cuGraphUpload(exec, stream);
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    return cuGraphUpload(exec, stream) ?: (CUresult)sim_enter(__func__, NULL);
}

CUresult cuGraphLaunch_ptsz(CUgraphExec exec, CUstream stream)
{
    return cuGraphUpload(exec, stream) ?: (CUresult)sim_enter(__func__, NULL);
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    if (!cuda_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    cuda_give_back(device, reserved[device]);
    reserved[device] = 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    if (!cuda_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *(uint64_t *)value = attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT ? reserved[device] : 0;
    return CUDA_SUCCESS;
}
