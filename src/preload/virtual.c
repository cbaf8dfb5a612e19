/* Memory that is made and mapped in separate steps.  It is charged to the GPU that it names,
 * whatever the current context, until it is both released and unmapped.  An imported handle is
 * unknown here, so only its maker pays. */
#include "preload/charge.h"
#include "preload/overhead.h"

struct physical_block {
    CUdevice device;
    uint64_t bytes;
    uint64_t handles; /* how many times it must yet be released; under charge_lock() */
    uint64_t holders; /* those, and its mappings */
};

/* The owner of each is its block.  A mapping of a block that we do not charge has none. */
static struct address_table handles = TABLE_INIT, mappings = TABLE_INIT;

static struct physical_block *hold(struct physical_block *block)
{
    if (block)
        __atomic_add_fetch(&block->holders, 1, __ATOMIC_SEQ_CST);
    return block;
}

static void let_go(struct physical_block *block)
{
    if (block && __atomic_sub_fetch(&block->holders, 1, __ATOMIC_SEQ_CST) == 0) {
        accounts_release(block->device, block->bytes);
        free(block);
    }
}

/* A handle may be 0, and a key may not. */
static uint64_t key_of(CUmemGenericAllocationHandle handle)
{
    return ~handle;
}

static void add_handle(CUmemGenericAllocationHandle handle, struct physical_block *block)
{
    charge_lock();
    if (block->handles++ == 0)
        table_put(&handles, &(struct charge){.key = key_of(handle), .owner = block});
    charge_unlock();
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    if (!accounts_apply() || !properties ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        !accounts_open(properties->location.id))
        return driver.cuMemCreate(handle, size, properties, flags);

    CUdevice device = properties->location.id;
    overhead_keep_fresh(device);

    struct physical_block *block = calloc(1, sizeof(*block));
    CUresult code = block ? charge_reserve(device, size, size) : CUDA_ERROR_OUT_OF_MEMORY;
    if (code != CUDA_SUCCESS) {
        free(block);
        return code;
    }
    *block = (struct physical_block){.device = device, .bytes = size, .holders = 1};
    if ((code = driver.cuMemCreate(handle, size, properties, flags)) != CUDA_SUCCESS) {
        let_go(block); // NOLINT(clang-analyzer-unix.Malloc): it does not follow the count
        return code;   // NOLINT(clang-analyzer-unix.Malloc)
    }
    add_handle(*handle, block);
    accounts_note_grant(device); // NOLINT(clang-analyzer-unix.Malloc)
    return code;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct charge found = {0};

    if (accounts_apply()) {
        charge_lock();
        if (table_get(&handles, key_of(handle), &found) &&
            --((struct physical_block *)found.owner)->handles == 0)
            table_take(&handles, found.key, &found);
        charge_unlock();
    }

    CUresult code = driver.cuMemRelease(handle);
    if (code == CUDA_SUCCESS)
        let_go(found.owner);
    else if (found.owner)
        add_handle(handle, found.owner);
    return code;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    bool capped = accounts_apply();
    CUresult code = driver.cuMemMap(address, size, offset, handle, flags);
    struct charge found = {0};

    if (capped && code == CUDA_SUCCESS) {
        table_get(&handles, key_of(handle), &found);

        struct charge mapping = {.key = address, .bytes = size, .owner = hold(found.owner)};
        if (table_put(&mappings, &mapping))
            let_go(mapping.owner);
    }
    return code;
}

struct unmapping {
    CUdeviceptr address;
    size_t size;
    struct address_table taken;
};

static bool take_if_within(struct charge *mapping, void *arg)
{
    struct unmapping *range = arg;
    bool within = mapping->key - range->address < range->size;

    if (within)
        table_put(&range->taken, mapping);
    return within;
}

static bool finish_unmapping(struct charge *mapping, void *succeeded)
{
    if (*(bool *)succeeded || table_put(&mappings, mapping))
        let_go(mapping->owner);
    return true;
}

/* One call may unmap many.  As a rule they lie end to end, and then no search is needed. */
CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    struct unmapping range = {address, size, TABLE_INIT};
    struct charge mapping;
    uint64_t covered = 0;

    if (!accounts_apply())
        return driver.cuMemUnmap(address, size);
    while (covered < size && table_take(&mappings, address + covered, &mapping)) {
        covered += mapping.bytes;
        table_put(&range.taken, &mapping);
    }
    if (covered < size)
        table_sweep(&mappings, take_if_within, &range);

    CUresult code = driver.cuMemUnmap(address, size);
    table_sweep(&range.taken, finish_unmapping, &(bool){code == CUDA_SUCCESS});
    free(range.taken.cells);
    return code;
}

static bool note_if_around(struct charge *mapping, void *arg)
{
    struct charge *wanted = arg;

    if (wanted->key - mapping->key < mapping->bytes)
        wanted->owner = mapping->owner;
    return false;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    bool capped = accounts_apply();
    CUresult code = driver.cuMemRetainAllocationHandle(handle, address);
    struct charge found = {.key = (uintptr_t)address};

    if (!capped || code != CUDA_SUCCESS)
        return code;
    if (!table_get(&mappings, found.key, &found))
        table_sweep(&mappings, note_if_around, &found);
    if (found.owner)
        add_handle(*handle, hold(found.owner));
    return code;
}
