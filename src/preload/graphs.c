/* This file charges the memory that graphs allocate.
 *
 * A node takes nothing until its graph is uploaded or launched, and then from a store that the
 * device keeps for all graphs.  So the charge follows that store, however the node was made.
 */
#include "preload/charge.h"
#include "preload/parts.h"

/* Nodes may reuse each other's memory, so before an upload only the largest is sure to be needed.
 */
struct needs {
    uint64_t largest[MAX_DEVICES];
    uint64_t fitted_at; /* `trims` + 1 when it was last found to fit */
};

/* Only those that allocate; the owner of each is its needs. */
static struct address_table graphs = TABLE_INIT;
static bool any_graph;

/* Under charge_lock(). */
static uint64_t charged[MAX_DEVICES], trims;

static uint64_t stored_on(CUdevice device)
{
    uint64_t bytes;

    return driver.cuDeviceGetGraphMemAttribute(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                               &bytes) == CUDA_SUCCESS
               ? bytes
               : charged[device];
}

static CUresult trim(CUdevice device)
{
    CUresult code = driver.cuDeviceGraphMemTrim(device);

    trims++;
    charge_follow(device, &charged[device], stored_on(device));
    return code;
}

void graphs_trim(CUdevice device)
{
    charge_lock();
    if (charged[device] > 0)
        trim(device);
    charge_unlock();
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    if (!accounts_apply() || !accounts_open(device))
        return driver.cuDeviceGraphMemTrim(device);
    charge_lock();

    CUresult code = trim(device);
    charge_unlock();
    return code;
}

static bool note_node(CUgraphNode node, struct needs *needs)
{
    CUDA_MEM_ALLOC_NODE_PARAMS memory;
    const CUmemLocation *location = &memory.poolProps.location;

    if (driver.cuGraphMemAllocNodeGetParams(node, &memory) != CUDA_SUCCESS ||
        location->type != CU_MEM_LOCATION_TYPE_DEVICE || !accounts_open(location->id))
        return false;
    needs->largest[location->id] = MAX(needs->largest[location->id], memory.bytesize);
    return true;
}

/* Returns whether it allocates. */
static bool note_graph(CUgraph graph, struct needs *needs) // NOLINT(misc-no-recursion): graphs nest
{
    size_t count = 0;
    bool allocates = false;
    CUgraphNode *nodes = driver.cuGraphGetNodes(graph, NULL, &count) == CUDA_SUCCESS && count > 0
                             ? calloc(count, sizeof(void *))
                             : NULL;

    if (!nodes || driver.cuGraphGetNodes(graph, nodes, &count) != CUDA_SUCCESS)
        count = 0;
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type;
        CUgraph child;

        if (driver.cuGraphNodeGetType(nodes[i], &type) != CUDA_SUCCESS)
            continue;
        if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            allocates |= note_node(nodes[i], needs);
        else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
                 driver.cuGraphChildGraphNodeGetGraph(nodes[i], &child) == CUDA_SUCCESS)
            allocates |= note_graph(child, needs);
    }
    free(nodes);
    return allocates;
}

static void follow(const struct needs *needs)
{
    for (CUdevice device = 0; device < MAX_DEVICES; device++)
        if (needs->largest[device] > 0)
            charge_follow(device, &charged[device], stored_on(device));
}

/* A flag may have had it uploaded already. */
static CUresult remember(CUresult code, const CUgraphExec *exec, CUgraph graph)
{
    struct needs found = {0}, *needs;

    if (code != CUDA_SUCCESS || !accounts_apply() || !note_graph(graph, &found) ||
        !(needs = malloc(sizeof(*needs))))
        return code;
    *needs = found;
    charge_lock();
    follow(needs);
    charge_unlock();

    struct charge entry = {.key = (uintptr_t)*exec, .owner = needs};
    if (table_put(&graphs, &entry))
        free(entry.owner);
    __atomic_store_n(&any_graph, true, __ATOMIC_RELEASE);
    return code;
}

CUresult cuGraphInstantiate(CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log,
                            size_t size)
{
    driver_bind(NULL);
    return remember(driver.cuGraphInstantiate(exec, graph, failed, log, size), exec, graph);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log,
                               size_t size)
{
    driver_bind(NULL);
    return remember(driver.cuGraphInstantiate_v2(exec, graph, failed, log, size), exec, graph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    driver_bind(NULL);
    return remember(driver.cuGraphInstantiateWithFlags(exec, graph, flags), exec, graph);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                      struct CUDA_GRAPH_INSTANTIATE_PARAMS_st *parameters)
{
    driver_bind(NULL);
    return remember(driver.cuGraphInstantiateWithParams(exec, graph, parameters), exec, graph);
}

CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec *exec, CUgraph graph,
                                           struct CUDA_GRAPH_INSTANTIATE_PARAMS_st *parameters)
{
    driver_bind(NULL);
    return remember(driver.cuGraphInstantiateWithParams_ptsz(exec, graph, parameters), exec, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    struct charge entry = charge_take(&graphs, (uintptr_t)exec);
    CUresult code = driver.cuGraphExecDestroy(exec);

    if (entry.key != 0 && (code == CUDA_SUCCESS || table_put(&graphs, &entry)))
        free(entry.owner);
    return code;
}

static CUresult prepay(CUdevice device, uint64_t largest, uint64_t *prepaid)
{
    uint64_t bytes = rise(charged[device], largest);

    if (!accounts_reserve(device, bytes)) {
        charge_reclaim(device);
        if (!accounts_reserve(device, bytes = rise(charged[device], largest)))
            return accounts_refuse(device, largest);
    }
    *prepaid = bytes;
    return CUDA_SUCCESS;
}

typedef CUresult graph_call(CUgraphExec exec, CUstream stream);

/* An upload takes the memory and runs nothing, so one that took too much can be undone. */
static CUresult upload_within(struct needs *needs, graph_call *upload, CUgraphExec exec,
                              CUstream stream)
{
    uint64_t prepaid[MAX_DEVICES] = {0};
    CUresult code = CUDA_SUCCESS;

    for (CUdevice device = 0; device < MAX_DEVICES && code == CUDA_SUCCESS; device++)
        if (needs->largest[device] > 0)
            code = prepay(device, needs->largest[device], &prepaid[device]);
    code = code ?: upload(exec, stream);
    for (CUdevice device = 0; device < MAX_DEVICES; device++) {
        if (needs->largest[device] == 0)
            continue;
        if (code != CUDA_SUCCESS)
            accounts_release(device, prepaid[device]);
        else
            code = charge_follow_within(device, &charged[device], stored_on(device),
                                        prepaid[device], rise(charged[device], stored_on(device)));
    }
    for (CUdevice device = 0; device < MAX_DEVICES && code != CUDA_SUCCESS; device++)
        if (needs->largest[device] > 0)
            trim(device);
    needs->fitted_at = code == CUDA_SUCCESS ? trims + 1 : 0;
    return code;
}

static CUresult run(graph_call *call, graph_call *upload, CUgraphExec exec, CUstream stream)
{
    struct charge entry;

    if (!__atomic_load_n(&any_graph, __ATOMIC_ACQUIRE) || !accounts_apply() ||
        !table_get(&graphs, (uintptr_t)exec, &entry))
        return call(exec, stream);

    struct needs *needs = entry.owner;
    charge_lock();
    CUresult code =
        needs->fitted_at == trims + 1 ? CUDA_SUCCESS : upload_within(needs, upload, exec, stream);
    charge_unlock();
    if (code != CUDA_SUCCESS)
        return code;

    code = call(exec, stream);
    charge_lock();
    follow(needs);
    charge_unlock();
    return code;
}

CUresult cuGraphUpload(CUgraphExec exec, CUstream stream)
{
    driver_bind(NULL);
    return run(driver.cuGraphUpload, driver.cuGraphUpload, exec, stream);
}

CUresult cuGraphUpload_ptsz(CUgraphExec exec, CUstream stream)
{
    driver_bind(NULL);
    return run(driver.cuGraphUpload_ptsz, driver.cuGraphUpload_ptsz, exec, stream);
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    driver_bind(NULL);
    return run(driver.cuGraphLaunch, driver.cuGraphUpload, exec, stream);
}

CUresult cuGraphLaunch_ptsz(CUgraphExec exec, CUstream stream)
{
    driver_bind(NULL);
    return run(driver.cuGraphLaunch_ptsz, driver.cuGraphUpload_ptsz, exec, stream);
}
