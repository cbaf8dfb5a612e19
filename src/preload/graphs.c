/* This file charges the memory that graphs allocate.
 *
 * A node takes nothing until its graph is uploaded or launched, and then from a store that the
 * device keeps for all graphs.  So the charge follows that store, however the node was made.
 */
#include "preload/charge.h"
#include "preload/parts.h"

/* What a graph needs on each device.  Nodes may reuse each other's memory, so before an upload only
 * the largest is sure to be needed. */
struct needs {
    uint64_t largest[MAX_DEVICES];
    uint64_t fitted_at; /* `trims` + 1 when it was last found to fit */
};

/* This has the executable graphs that allocate.  The owner of each is its needs. */
static struct address_table graphs = TABLE_INIT;
static bool any_graph;

/* charge_lock() guards these. */
static uint64_t charged[MAX_DEVICES], trims;

/* Return what the device keeps for graphs, or the present charge if the driver does not say. */
static uint64_t stored_on(CUdevice device)
{
    uint64_t bytes;
    CUresult code =
        driver.cuDeviceGetGraphMemAttribute(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);

    if (code != CUDA_SUCCESS)
        return charged[device];
    return bytes;
}

/* Have the driver trim the device's store, and follow it with the charge.  Return the driver's
 * result. */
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
    if (!accounts_cover(device))
        return driver.cuDeviceGraphMemTrim(device);
    charge_lock();

    CUresult code = trim(device);
    charge_unlock();
    return code;
}

/* Count an allocation node in `needs`, and return true, if its memory is on a GPU. */
static bool note_node(CUgraphNode node, struct needs *needs)
{
    CUDA_MEM_ALLOC_NODE_PARAMS memory;
    const CUmemLocation *location = &memory.poolProps.location;

    if (driver.cuGraphMemAllocNodeGetParams(node, &memory) != CUDA_SUCCESS)
        return false;
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE || !accounts_open(location->id))
        return false;
    needs->largest[location->id] = MAX(needs->largest[location->id], memory.bytesize);
    return true;
}

/* Return the graph's nodes, for the caller to free, and set *count.  That is 0 on any failure. */
static CUgraphNode *list_nodes(CUgraph graph, size_t *count)
{
    CUgraphNode *nodes = NULL;

    *count = 0;
    if (driver.cuGraphGetNodes(graph, NULL, count) == CUDA_SUCCESS && *count > 0)
        nodes = calloc(*count, sizeof(void *));
    if (!nodes || driver.cuGraphGetNodes(graph, nodes, count) != CUDA_SUCCESS)
        *count = 0;
    return nodes;
}

/* Count every node of a graph and of those inside it in `needs`.  Return true if any allocates. */
static bool note_graph(CUgraph graph, struct needs *needs) // NOLINT(misc-no-recursion): graphs nest
{
    size_t count;
    CUgraphNode *nodes = list_nodes(graph, &count);
    bool allocates = false;

    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type;
        CUgraph child;

        if (driver.cuGraphNodeGetType(nodes[i], &type) != CUDA_SUCCESS)
            continue;
        if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
            if (note_node(nodes[i], needs))
                allocates = true;
        } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
            if (driver.cuGraphChildGraphNodeGetGraph(nodes[i], &child) != CUDA_SUCCESS)
                continue;
            if (note_graph(child, needs))
                allocates = true;
        }
    }
    free(nodes);
    return allocates;
}

/* Bring the charge up to date on each device that the graph uses. */
static void follow(const struct needs *needs)
{
    for (CUdevice device = 0; device < MAX_DEVICES; device++)
        if (needs->largest[device] > 0)
            charge_follow(device, &charged[device], stored_on(device));
}

/* Record the needs of a graph that the driver has just instantiated, and charge what it holds,
 * since a flag may have had it uploaded already.  Return the driver's `code`. */
static CUresult remember(CUresult code, const CUgraphExec *exec, CUgraph graph)
{
    struct needs found = {0};

    if (code != CUDA_SUCCESS || !accounts_apply() || !note_graph(graph, &found))
        return code;

    struct needs *needs = malloc(sizeof(*needs));
    if (!needs)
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

    CUresult code = driver.cuGraphInstantiate(exec, graph, failed, log, size);
    return remember(code, exec, graph);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log,
                               size_t size)
{
    driver_bind(NULL);

    CUresult code = driver.cuGraphInstantiate_v2(exec, graph, failed, log, size);
    return remember(code, exec, graph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    driver_bind(NULL);

    CUresult code = driver.cuGraphInstantiateWithFlags(exec, graph, flags);
    return remember(code, exec, graph);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                      struct CUDA_GRAPH_INSTANTIATE_PARAMS_st *parameters)
{
    driver_bind(NULL);

    CUresult code = driver.cuGraphInstantiateWithParams(exec, graph, parameters);
    return remember(code, exec, graph);
}

CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec *exec, CUgraph graph,
                                           struct CUDA_GRAPH_INSTANTIATE_PARAMS_st *parameters)
{
    driver_bind(NULL);

    CUresult code = driver.cuGraphInstantiateWithParams_ptsz(exec, graph, parameters);
    return remember(code, exec, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    struct charge entry = charge_take(&graphs, (uintptr_t)exec);
    CUresult code = driver.cuGraphExecDestroy(exec);

    if (entry.key == 0)
        return code;
    if (code == CUDA_SUCCESS || table_put(&graphs, &entry))
        free(entry.owner);
    return code;
}

/* Reserve what the store must grow by to hold `largest`, and put that in *prepaid.  Fail as
 * charge_reserve() does. */
static CUresult prepay(CUdevice device, uint64_t largest, uint64_t *prepaid)
{
    uint64_t bytes = rise(charged[device], largest);

    if (!accounts_reserve(device, bytes)) {
        charge_reclaim(device);
        bytes = rise(charged[device], largest);
        if (!accounts_reserve(device, bytes))
            return accounts_refuse(device, largest);
    }
    *prepaid = bytes;
    return CUDA_SUCCESS;
}

typedef CUresult graph_call(CUgraphExec exec, CUstream stream);

/* Upload a graph, and fail if its memory does not fit.  An upload takes the memory and runs
 * nothing, so one that took too much can be undone. */
static CUresult upload_within(struct needs *needs, graph_call *upload, CUgraphExec exec,
                              CUstream stream)
{
    uint64_t prepaid[MAX_DEVICES] = {0};
    CUresult code = CUDA_SUCCESS;

    for (CUdevice device = 0; device < MAX_DEVICES && code == CUDA_SUCCESS; device++)
        if (needs->largest[device] > 0)
            code = prepay(device, needs->largest[device], &prepaid[device]);
    if (code == CUDA_SUCCESS)
        code = upload(exec, stream);
    for (CUdevice device = 0; device < MAX_DEVICES; device++) {
        if (needs->largest[device] == 0)
            continue;
        if (code != CUDA_SUCCESS) {
            accounts_release(device, prepaid[device]);
            continue;
        }

        uint64_t stored = stored_on(device);
        uint64_t growth = rise(charged[device], stored);
        code = charge_follow_within(device, &charged[device], stored, prepaid[device], growth);
    }
    if (code == CUDA_SUCCESS) {
        needs->fitted_at = trims + 1;
        return code;
    }
    for (CUdevice device = 0; device < MAX_DEVICES; device++)
        if (needs->largest[device] > 0)
            trim(device);
    needs->fitted_at = 0;
    return code;
}

/* Make `call`, an upload or a launch, if the graph's memory fits the cap. */
static CUresult run(graph_call *call, graph_call *upload, CUgraphExec exec, CUstream stream)
{
    struct charge entry;

    if (!__atomic_load_n(&any_graph, __ATOMIC_ACQUIRE) || !accounts_apply())
        return call(exec, stream);
    if (!table_get(&graphs, (uintptr_t)exec, &entry))
        return call(exec, stream);

    struct needs *needs = entry.owner;
    CUresult code = CUDA_SUCCESS;
    charge_lock();
    if (needs->fitted_at != trims + 1)
        code = upload_within(needs, upload, exec, stream);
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
